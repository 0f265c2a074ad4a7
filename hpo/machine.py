"""This machine's cores, GPUs and memory, and each worker's share of them.

Every worker, launched or started by hand, holds a numbered lock file: its slot. The slot picks its GPU, and
the number of slots held divides the cores. The system frees a slot however the worker ends. Each Slurm
job has cores and GPUs of its own, and so its own slots.
"""

import math
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Self

import psutil
from filelock import FileLock, Timeout

from hpo.process import fixed_threads

if TYPE_CHECKING:
    from trainers.data.samples import Samples

MEMBERSHIP, MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
"""Of the cgroups, version 1 or 2, through which a container, Slurm or systemd limits this process."""
ROWS_PER_THREAD = 100_000
"""On a smaller table, an operation is over before a second thread has woken."""
NO_GPU = "-1", "NoDevFiles"
"""In CUDA_VISIBLE_DEVICES. The second is from Slurm."""
BESIDE_GPU = 4
"""Threads for attackers. With 16, the libraries' pools fight for the cores, and take five times as long."""


@dataclass(frozen=True)
class Machine:
    """As much of it as this process may use."""

    cores: int
    gpus: tuple[str, ...]
    free_bytes: int

    @classmethod
    def this(cls) -> Self:
        """Found without torch, which would stay in the launcher's memory."""
        free = min([psutil.virtual_memory().available, *(free for _, free in _memory_limits())])
        return cls(usable_cores(), visible_gpus(), free)


def total_bytes() -> int:
    return min([psutil.virtual_memory().total, *(total for total, _ in _memory_limits())])


def usable_cores() -> int:
    import joblib

    return min([joblib.cpu_count(), *_core_limits(), *_slurm_cores()])


def visible_gpus() -> tuple[str, ...]:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return tuple(name for name in visible.replace(",", " ").split() if name not in NO_GPU)
    # Slurm names the GPUs that it gives a job. Any others on the node are someone else's.
    if _slurm_job() or not shutil.which("nvidia-smi"):
        return ()
    listed = subprocess.run(
        ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True
    )
    return tuple(listed.stdout.split()) if listed.returncode == 0 else ()


@contextmanager
def take_share(workers: int | None = None) -> Iterator[None]:
    """Count this process among the machine's workers, and show CUDA only its own GPU.

    A launcher knows how many `workers` there will be, which fixes their threads before all have arrived.
    """
    gpus, settings = visible_gpus(), {}
    with _slot() as slot:
        if len(gpus) > 1 and "WORLD_SIZE" not in os.environ:  # `accelerate launch` deals them out itself.
            settings["CUDA_VISIBLE_DEVICES"] = gpus[slot % len(gpus)]
        if _slurm_job() and not gpus:
            settings["CUDA_VISIBLE_DEVICES"] = ""
        if workers:
            settings["OMP_NUM_THREADS"] = fixed_threads() or str(max(1, usable_cores() // workers))
            is_stated = {"PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"} & {*os.environ}
            if 0 < len(gpus) < workers and not is_stated:
                # Otherwise each worker hoards blocks of memory that only fit the trials it had before.
                settings["PYTORCH_ALLOC_CONF"] = "expandable_segments:True"
        with _environment(settings):
            yield


@contextmanager
def limit_threads(samples: "Samples", *, beside_gpu: bool = False) -> Iterator[None]:
    """Use no more threads than help on these samples. Enter it for each batch, as workers come and go."""
    import scipy.linalg  # noqa: F401  # Its BLAS, like torch, can only be limited once it is loaded.
    from threadpoolctl import threadpool_limits

    threads = min(thread_count(samples), BESIDE_GPU) if beside_gpu else thread_count(samples)
    with ExitStack() as limits:
        if "torch" in sys.modules:
            import torch

            limits.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        limits.enter_context(threadpool_limits(threads))
        yield


def thread_count(samples: "Samples") -> int:
    """At most this worker's share of the cores: waiting threads spin on theirs."""
    from trainers.data.samples import Images

    share = core_share()
    useful = share if isinstance(samples.inputs, Images) else len(samples) // ROWS_PER_THREAD
    return max(1, min(share, useful))


def core_share() -> int:
    """OMP_NUM_THREADS, or else the cores divided among the machine's workers."""
    stated = fixed_threads()
    return int(stated) if stated.isdecimal() else usable_cores() // max(1, worker_count())


def worker_count() -> int:
    held = 0
    for path in _folder().glob(f"{_slurm_job()}-*.lock"):
        try:
            with FileLock(path, blocking=False):
                pass
        except Timeout:
            held += 1
    return held


@contextmanager
def _slot() -> Iterator[int]:
    """The lowest that is free."""
    _folder().mkdir(mode=0o700, exist_ok=True)
    for slot in count():
        try:
            held = FileLock(_folder() / f"{_slurm_job()}-{slot}.lock").acquire(blocking=False)
        except Timeout:
            continue
        with held:
            yield slot
        return


def _folder() -> Path:
    user = psutil.Process().username().rpartition("\\")[2]
    return Path(tempfile.gettempdir(), f"fairfront-workers-{user}")


@contextmanager
def _environment(settings: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            os.environ.pop(name, None)
        os.environ.update(before)


def _memory_limits() -> Iterator[tuple[int, int]]:
    """Total and free bytes. Cached files count as free: the kernel drops them before it kills a process."""
    if given := _slurm_bytes():
        yield given, max(0, given - psutil.Process().memory_info().rss)
    for group in _groups("memory"):
        limit = _words(group / "memory.max") or _words(group / "memory.limit_in_bytes")
        if limit and limit[0].isdecimal():
            used = _words(group / "memory.current") or _words(group / "memory.usage_in_bytes") or ["0"]
            words = _words(group / "memory.stat")
            stat = dict(zip(words[::2], map(int, words[1::2]), strict=True))
            # Version 1 counts the groups below only in its totals.
            cached = sum(
                stat.get(f"total_{key}", stat.get(key, 0)) for key in ("active_file", "inactive_file")
            )
            yield int(limit[0]), max(0, int(limit[0]) - max(0, int(used[0]) - cached))


def _core_limits() -> Iterator[int]:
    for group in _groups("cpu"):
        share = _words(group / "cpu.max") or [
            *_words(group / "cpu.cfs_quota_us"),
            *_words(group / "cpu.cfs_period_us"),
        ]
        if len(share) == 2 and share[0].isdecimal():
            yield math.ceil(int(share[0]) / int(share[1]))


def _slurm_job() -> str:
    return os.environ.get("SLURM_JOB_ID", "")


def _slurm_cores() -> list[int]:
    """Slurm says what it gives even where it sets up no cgroup to enforce it."""
    return [cores for name in ("CPUS_PER_TASK", "CPUS_ON_NODE") if (cores := _slurm_number(name))]


def _slurm_bytes() -> int:
    """0 if the job may use all there is."""
    return 2**20 * (
        _slurm_number("MEM_PER_NODE")
        or _slurm_number("MEM_PER_CPU") * _slurm_number("CPUS_ON_NODE")
        or _slurm_number("MEM_PER_GPU") * _slurm_number("GPUS_ON_NODE")
    )


def _slurm_number(name: str) -> int:
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0


def _groups(controller: str) -> Iterator[Path]:
    """The process's group and all above it, since the limit of each binds it."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root, group = MOUNT / controller if controllers else MOUNT, Path(name.lstrip("/"))
            yield from (root / each for each in (group, *group.parents))


def _words(path: Path) -> list[str]:
    """A container may see only its own group, as the root, and a group need not have every controller."""
    try:
        return path.read_text().split()
    except OSError:
        return []
