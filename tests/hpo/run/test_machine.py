"""The cores and memory that workers may use, under cgroups laid out as their managers do it."""

import sys

import pytest

from hpo.run.machine import Machine
from hpo.run.sharing import core_share
from hpo.study import cgroups
from hpo.study.memory import total_bytes
from tests.support.command import hpo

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
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(cgroups, "MOUNT", tmp_path)
    machine = Machine.this()
    assert (total_bytes(), machine.free_bytes, machine.cores) == (300 * MB, 200 * MB, 1)


def test_on_macos_a_worker_has_one_thread_unless_more_are_asked_for(monkeypatch):
    machine = Machine(cores=8, gpus=(), free_bytes=2**34)
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert (machine.share(0, 2), core_share()) == ({"OMP_NUM_THREADS": "1"}, 1)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert (machine.share(0, 2), core_share()) == ({"OMP_NUM_THREADS": "3"}, 3)


@pytest.mark.parametrize("command", ["", "launch", "audit", "audit sample"])
def test_help_shows_no_value_after_a_flag(command):
    shown = hpo(*command.split(), "--help").out
    assert "help" in shown
    assert "<bool>" not in shown
