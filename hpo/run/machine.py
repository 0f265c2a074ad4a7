"""Until its last two callers import hpo.machine."""

from hpo import machine
from hpo.machine import fixed_threads as fixed_threads

WORKER_BYTES = 1.5 * 2**30
"""Roughly what a worker on frozen features or a table needs."""
WORKERS_A_GPU = 4
"""While one trains, the others fit their trees and keep their books on the CPU."""


class Machine(machine.Machine):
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
