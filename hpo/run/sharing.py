"""How the workers on one machine share its cores and GPUs, also those started by hand.

Each holds a numbered lock file, its slot. The system frees it however the worker ends.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from hpo.run.machine import fixed_threads, usable_cores, visible_gpus
from trainers.data.samples import Images, Samples

ROWS_PER_THREAD = 100_000
"""On a smaller table, an operation is over before a second thread has woken."""
BESIDE_GPU = 4
"""Threads for attackers. With 16, the libraries' pools fight for the cores, and take five times as long."""


@contextmanager
def worker_slot() -> Iterator[int]:
    """Count this process among the machine's workers, under the lowest number that is free."""
    _folder().mkdir(mode=0o700, exist_ok=True)
    for slot in count():
        try:
            held = FileLock(_folder() / f"{slot}.lock").acquire(blocking=False)
        except Timeout:
            continue
        with held:
            yield slot
        return


@contextmanager
def own_gpu(slot: int) -> Iterator[None]:
    """Of several GPUs, show CUDA only this slot's. `accelerate launch` deals them to its ranks itself."""
    gpus, before = visible_gpus(), os.environ.get("CUDA_VISIBLE_DEVICES")
    if len(gpus) > 1 and "WORLD_SIZE" not in os.environ:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus[slot % len(gpus)]
    try:
        yield
    finally:
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        os.environ.update({} if before is None else {"CUDA_VISIBLE_DEVICES": before})


@contextmanager
def limit_threads(samples: Samples, *, beside_gpu: bool = False) -> Iterator[None]:
    """Use no more threads than help on these samples. Enter it for each batch, as workers come and go."""
    import scipy.linalg  # noqa: F401  # Its BLAS can only be limited once it is loaded.
    import torch
    from threadpoolctl import threadpool_limits

    threads, before = thread_count(samples), torch.get_num_threads()
    threads = min(threads, BESIDE_GPU) if beside_gpu else threads
    torch.set_num_threads(threads)
    try:
        with threadpool_limits(threads):
            yield
    finally:
        torch.set_num_threads(before)


def thread_count(samples: Samples) -> int:
    """At most this worker's share of the cores: waiting threads spin on theirs."""
    share = core_share()
    useful = share if isinstance(samples.inputs, Images) else len(samples) // ROWS_PER_THREAD
    return max(1, min(share, useful))


def core_share() -> int:
    """OMP_NUM_THREADS, or else the cores divided among the machine's workers."""
    stated = fixed_threads()
    return int(stated) if stated.isdecimal() else usable_cores() // max(1, worker_count())


def worker_count() -> int:
    held = 0
    for path in _folder().glob("*.lock"):
        try:
            with FileLock(path, blocking=False):
                pass
        except Timeout:
            held += 1
    return held


def _folder() -> Path:
    user = psutil.Process().username().rpartition("\\")[2]
    return Path(tempfile.gettempdir(), f"fairfront-workers-{user}")
