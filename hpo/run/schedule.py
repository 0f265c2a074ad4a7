"""What follows from the costs of a study's methods: its workers, their claims, and who scores."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from hpo.config.definition import Definition
from hpo.config.file import StudyFile
from hpo.config.space import MethodSpace
from hpo.machine import Machine, core_share, worker_count
from hpo.study.memory import expected_bytes
from trainers import plugins
from trainers.context import Context
from trainers.methods.base import Cost

MOST_CLAIMED = 32
MOST_WORKERS = 8
"""By default. More would enlarge a default study's population, which makes its search worse."""
WORKERS_A_GPU = 4
"""While one trains, the others fit their trees and reach the database on the CPU."""
MOST_SCORERS = 16
"""More processes would sit idle, since one worker cannot feed them."""
WORKER_BYTES = 1.5 * 2**30
"""Roughly what a worker on frozen features or a table needs."""
FEATURE_BYTES = 4 * 2048
"""Of an image behind a wide backbone. Each scorer holds its own copy."""


@dataclass(frozen=True)
class Schedule:
    file: StudyFile
    methods: Mapping[str, MethodSpace]
    repeatable: bool = False
    """Whether each trial is scored before the next is trained, so that no proposal depends on timing."""

    def cost(self, method: str) -> Cost:
        return self.methods[method].cost

    @property
    def claim_size(self) -> int:
        """The most trials that a worker claims at once."""
        return 1 if "slow" in self._costs else MOST_CLAIMED

    def priority(self, method: str, *, scorers: bool) -> int:
        """Within a claim, the least goes first.

        Quick trials are over before a baseline's reference attackers are. But scorers should have their
        stacks early, to work on them meanwhile.
        """
        cost = self.cost(method)
        return 0 if scorers and cost == "stacked" else 1 if cost == "quick" else 2

    def workers(self, machine: Machine, needed: float = 0) -> int:
        """How many suit the machine, if each has `needed` bytes.

        A backbone fills a GPU or all the cores, and a small model uses one core, even beside a GPU.
        """
        least = len(machine.gpus) or 1
        if self.file.finetunes or self.fills_gpus(machine):
            return least
        most = min(machine.cores, int(machine.free_bytes / max(needed, WORKER_BYTES)), MOST_WORKERS)
        return max(least, min(most, WORKERS_A_GPU * least) if machine.gpus else most)

    def fills_gpus(self, machine: Machine) -> bool:
        """Whether one worker's stacks and scorers use a card and all its cores.

        A card serves one process at a time, so a second worker there would only halve the stacks.
        """
        return bool(machine.gpus) and self._costs - {"quick"} == {"stacked"}

    def scores_in_thread(self, context: Context) -> bool:
        """Attackers mostly use the CPU, and a GPU with slow trials to train would wait for them.

        But where heads follow a backbone, its figures decide what the worker does next.
        """
        overlaps = "slow" in self._costs and not (self.repeatable or self._has_heads)
        return overlaps and context.device.type != "cpu"

    def scorers(self, definition: Definition, context: Context, workers: int) -> int:
        """How many processes score this worker's stacks. None without a GPU, where more workers do better."""
        machine, metrics = Machine.this(), self.file.metrics
        stacks = "stacked" in self._costs and not self._has_heads
        if self.repeatable or not stacks or not machine.gpus or "WORLD_SIZE" in os.environ:
            return 0
        # Another process would find the class of such an object, without the user's settings.
        stacked = (method for method in self.methods if self.cost(method) == "stacked")
        if any(map(plugins.is_given, (*stacked, metrics.utility, metrics.gap, *metrics.attackers))):
            return 0
        # Half of the memory stays free, for the workers and for what the estimate leaves out.
        room = machine.free_bytes // (2 * max(workers, worker_count()))
        features = FEATURE_BYTES * len(context.samples) if self.file.data.has_images else 0
        fitting = room // (expected_bytes(context.samples, definition) + features)
        return max(0, min(core_share() - 1, fitting, definition.population, MOST_SCORERS))

    @property
    def _costs(self) -> set[Cost]:
        return {space.cost for space in self.methods.values()}

    @property
    def _has_heads(self) -> bool:
        return any(space.on_backbone for space in self.methods.values())
