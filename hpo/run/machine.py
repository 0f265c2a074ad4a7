"""This machine's cores and GPUs, and each local worker's share of them."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from typing import Self

from hpo.study.cgroups import core_limits
from hpo.study.memory import free_bytes

WORKER_BYTES = 1.5 * 2**30
"""Roughly what a worker on frozen features or a table needs."""
WORKERS_A_GPU = 4
"""While one trains, the others fit their trees and keep their books on the CPU."""


@dataclass(frozen=True)
class Machine:
    cores: int
    gpus: tuple[str, ...]
    free_bytes: int

    @classmethod
    def this(cls) -> Self:
        """Found without torch, which would stay in the launcher's memory."""
        return cls(usable_cores(), visible_gpus(), free_bytes())

    def workers(self, *, finetunes: bool, stacks: bool = False, each: float = WORKER_BYTES) -> int:
        """A backbone fills a GPU or all the cores. A small model uses one core, even beside a GPU.

        A card serves one process at a time, so a second worker there would only halve the `stacks`.
        """
        least = len(self.gpus) or 1
        # More than 8 would enlarge a default study's population, which makes its search worse.
        most = min(self.cores, int(self.free_bytes / max(each, WORKER_BYTES)), 8)
        if self.gpus:
            most = min(most, WORKERS_A_GPU * least)
        return least if finetunes or (stacks and self.gpus) else max(least, most)

    def share(self, slot: int, workers: int) -> dict[str, str]:
        """The environment of one of `workers`. A thread count that the user has set stays."""
        threads = fixed_threads() or str(max(1, self.cores // workers))
        gpu = {"CUDA_VISIBLE_DEVICES": self.gpus[slot % len(self.gpus)]} if self.gpus else {}
        if 0 < len(self.gpus) < workers and not {"PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"} & {
            *os.environ
        }:
            # Otherwise each worker hoards blocks of memory that only fit the trials it had before.
            gpu["PYTORCH_ALLOC_CONF"] = "expandable_segments:True"
        return {"OMP_NUM_THREADS": threads, **gpu}


def usable_cores() -> int:
    """Within the quota of a container or a job."""
    import joblib

    return min([joblib.cpu_count(), *core_limits()])


def fixed_threads() -> str:
    """OMP_NUM_THREADS. On macOS it defaults to 1: torch and LightGBM each load their own copy of OpenMP
    there, and the two can crash a process that has more threads."""
    return os.environ.get("OMP_NUM_THREADS") or ("1" if sys.platform == "darwin" else "")


def visible_gpus() -> tuple[str, ...]:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return tuple(name for name in visible.replace(",", " ").split() if name != "-1")
    if not shutil.which("nvidia-smi"):
        return ()
    listed = subprocess.run(
        ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True
    )
    return tuple(listed.stdout.split()) if listed.returncode == 0 else ()
