"""Workers on one machine: their cores, memory and GPU, and a GPU that does not work."""

import os
import sys
from contextlib import ExitStack

import pytest
import torch
from threadpoolctl import threadpool_info

from hpo import machine
from hpo.machine import Machine, core_share, limit_threads, take_share, thread_count, total_bytes
from hpo.run.ranks import check_device
from tests.support.command import hpo
from tests.support.tiny import tiny_table
from trainers.data.samples import Images
from trainers.errors import Unavailable

without_gpu = pytest.mark.skipif(torch.accelerator.is_available(), reason="this machine has a GPU")


class Rows:
    def __init__(self, count, inputs=None):
        self.count, self.inputs = count, inputs

    def __len__(self):
        return self.count


IMAGES = Rows(100, Images((), ""))


@pytest.fixture
def _sixteen_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_folder", lambda: tmp_path / "slots")
    monkeypatch.setattr(machine, "usable_cores", lambda: 16)
    monkeypatch.delenv("OMP_NUM_THREADS")


@pytest.mark.usefixtures("_sixteen_cores")
def test_workers_divide_the_cores_as_they_come_and_go():
    with take_share():
        assert thread_count(IMAGES) == 16
        with ExitStack() as peers:
            for _ in range(3):
                peers.enter_context(take_share())
            assert thread_count(IMAGES) == 4
        assert thread_count(IMAGES) == 16


@pytest.mark.usefixtures("_sixteen_cores")
def test_a_table_gets_threads_only_if_it_is_long_and_the_users_limit_holds(monkeypatch):
    assert [thread_count(Rows(count)) for count in (48_842, 400_000, 10**7)] == [1, 4, 16]
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert [thread_count(each) for each in (Rows(48_842), Rows(400_000), IMAGES)] == [1, 3, 3]


@pytest.mark.usefixtures("_sixteen_cores")
def test_the_limit_reaches_every_thread_pool_and_is_undone():
    def threads():
        return {torch.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info())}

    with limit_threads(Rows(200_000)):
        with limit_threads(Rows(100)):
            assert threads() == {1}
        assert threads() == {2}


def share_beside(peers, workers=None):
    """The GPU, the threads and the allocator's setting of a worker that arrives after `peers` others."""
    with ExitStack() as held:
        for _ in range(peers):
            held.enter_context(machine._slot())
        with take_share(workers):
            return os.environ["CUDA_VISIBLE_DEVICES"], core_share(), os.environ.get("PYTORCH_ALLOC_CONF")


@pytest.mark.usefixtures("_sixteen_cores")
def test_workers_take_the_gpus_in_turn_however_they_were_started(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2, 5")
    before, crowded = dict(os.environ), "expandable_segments:True"
    assert [share_beside(peers) for peers in range(3)] == [("2", 16, None), ("5", 8, None), ("2", 5, None)]
    assert [share_beside(peers, 3) for peers in range(3)] == [(gpu, 5, crowded) for gpu in "252"]
    assert share_beside(1, 2) == ("5", 8, None)
    assert os.environ == before
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert share_beside(1)[0] == "2, 5"


@pytest.mark.usefixtures("_sixteen_cores")
def test_on_macos_a_worker_has_one_thread_unless_more_are_asked_for(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert [share_beside(0, workers)[1] for workers in (None, 2)] == [1, 1]
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert [share_beside(0, workers)[1] for workers in (None, 2)] == [3, 3]


MB = 2**20
UNLIMITED = 2**63 - 4096
V1 = {
    "memory.limit_in_bytes": 300 * MB,
    "memory.usage_in_bytes": 250 * MB,
    "memory.stat": f"inactive_file 0\ntotal_inactive_file {100 * MB}\ntotal_active_file {50 * MB}",
}
V2 = {
    "memory.max": 300 * MB,
    "memory.current": 250 * MB,
    "memory.stat": f"anon {100 * MB}\ninactive_file {100 * MB}\nactive_file {50 * MB}",
    "cpu.max": "50000 100000",
}
QUOTA = {"cpu.cfs_quota_us": 100000, "cpu.cfs_period_us": 100000}
LAYOUTS = {
    "container, v2": ("0::/", {"": V2}),
    "container, v1": ("4:memory:/docker/1f\n3:cpu,cpuacct:/docker/1f", {"memory": V1, "cpu": QUOTA}),
    "systemd, v2": (
        "0::/user.slice/run-7.scope",
        {"user.slice": V2, "user.slice/run-7.scope": {"memory.max": "max", "cpu.max": "max 100000"}},
    ),
    "Slurm, v1": (
        "5:memory:/slurm/job_7/step_0\n3:cpu,cpuacct:/slurm/job_7\n0::/",
        {
            "memory": {"memory.limit_in_bytes": UNLIMITED},
            "memory/slurm/job_7": V1,
            "memory/slurm/job_7/step_0": {"memory.limit_in_bytes": UNLIMITED},
            "memory/slurm/job_8": {"memory.limit_in_bytes": MB},
            "cpu": QUOTA | {"cpu.cfs_quota_us": -1},
            "cpu/slurm/job_7": QUOTA,
        },
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_workers_are_sized_by_the_tightest_group_above_the_process(layout, tmp_path, monkeypatch):
    membership, groups = LAYOUTS[layout]
    (tmp_path / "cgroup").write_text(f"{membership}\n")
    for group, files in groups.items():
        (tmp_path / group).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (tmp_path / group / name).write_text(f"{content}\n")
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(machine, "MOUNT", tmp_path)
    found = Machine.this()
    assert (total_bytes(), found.free_bytes, found.cores) == (300 * MB, 200 * MB, 1)


@pytest.mark.parametrize(
    "given",
    [
        {"CPUS_PER_TASK": 3, "CPUS_ON_NODE": 6, "MEM_PER_NODE": 300},
        {"CPUS_ON_NODE": 3, "MEM_PER_CPU": 100},
        {"CPUS_ON_NODE": 3, "MEM_PER_GPU": 150, "GPUS_ON_NODE": 2},
    ],
)
def test_without_cgroups_a_worker_keeps_to_what_slurm_says_it_gave(given, tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "absent")
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    for name, value in given.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    found = Machine.this()
    assert (total_bytes(), found.cores) == (300 * MB, 3)
    assert found.free_bytes < 300 * MB


@pytest.mark.usefixtures("_sixteen_cores")
def test_a_slurm_job_leaves_the_nodes_other_gpus_alone_and_shares_its_cores_with_no_other_job(
    tmp_path, monkeypatch
):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-1\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in "CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID":
        monkeypatch.delenv(name, raising=False)
    assert Machine.this().gpus == ("GPU-1",)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert Machine.this().gpus == ()
    assert share_beside(1)[:2] == ("", 8)
    with machine._slot():
        monkeypatch.setenv("SLURM_JOB_ID", "8")
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
        assert share_beside(0)[:2] == ("2", 16)


@without_gpu
def test_a_worker_that_asked_for_a_gpu_fails_without_one_and_else_names_its_device(tmp_path, monkeypatch):
    worker = "worker", "--study", tiny_table(tmp_path), "--trials", 1
    monkeypatch.setenv("HPO_REQUIRE_GPU", "1")
    ran = hpo(*worker)
    assert ran.status == 1
    assert "asked for a GPU" in ran.err
    assert hpo("status", "--format=json").out == "[]\n"  # It has touched no trial.

    monkeypatch.setenv("HPO_REQUIRE_GPU", "0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    ran = hpo(*worker)
    assert ran.status == 0
    assert "this machine has a GPU, but torch" in ran.err
    assert "Training on CPU." in ran.err


def test_a_gpu_that_runs_no_kernel_is_refused(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with …")

    monkeypatch.setattr(torch, "ones", fail)
    with pytest.raises(Unavailable, match=r"no kernel image is available\. Check"):
        check_device(torch.device("cuda"))


@pytest.mark.parametrize("command", ["", "launch", "audit", "audit sample"])
def test_help_shows_no_value_after_a_flag(command):
    shown = hpo(*command.split(), "--help").out
    assert "help" in shown
    assert "<bool>" not in shown
