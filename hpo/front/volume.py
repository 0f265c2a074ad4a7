"""Hypervolume on one stated scale: taken on test rows, for the front that validation rows pick."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from statistics import mean
from typing import NamedTuple, Self

import numpy as np

from hpo.front.choice import hypervolume
from hpo.front.compare import Baseline, Estimate, useful_sweep
from hpo.front.front import Front, nondominated
from hpo.front.records import Record
from trainers.metrics.results import Intervals, Objectives
from trainers.values import Floats

STEPS = 200
"""At most so many points of a curve are worked out."""
LEAST_SPAN = 0.01
DIRECTIONS = 64
"""Along each of two angles."""


class Step(NamedTuple):
    trials: int
    validation: float
    test: float


@dataclass(frozen=True)
class Scale:
    best: Objectives
    worst: Objectives

    @classmethod
    def shared_by(cls, fronts: Sequence[Front]) -> Self | None:
        """From the best that was seen or can be, to what is had without trying. None without a baseline."""
        reference = [front.references.test for front in fronts if front.references]
        baselines = list(filter(None, map(Baseline.of, fronts)))
        if not (reference and baselines):
            return None
        # Guessing does a little better on some splits than on others.
        guess, chance = mean(each.guess_utility for each in reference), reference[0].chance
        utilities = [r.result.test.intervals.utility[1] for front in fronts for r in front.members]
        utilities += [point.test.utility for front in fronts for point in useful_sweep(front)]
        leaks = [each.attacker_on_input for each in reference]
        leaks += [baseline.estimate("attacker_accuracy").high for baseline in baselines]
        return cls(
            _point(max([guess + LEAST_SPAN, *utilities]), 0, chance),
            _point(
                guess,
                max(LEAST_SPAN, *(baseline.estimate("fairness_gap").high for baseline in baselines)),
                max(chance + LEAST_SPAN, *leaks),
            ),
        )

    def volume(self, points: Sequence[Objectives]) -> float:
        return hypervolume(points, self.best, self.worst)

    def of_front(self, front: Front) -> Estimate:
        """Its limits put every figure at the worse end of its interval, and then at the better end."""
        tests = [record.result.test for record in front.members]
        low, high = (self.volume([_corner(test.intervals, good) for test in tests]) for good in (False, True))
        return Estimate(self.volume(tests), low, high)

    def of_picks(self, front: Front) -> float:
        """The hypervolume without the luck of test rows.

        A hypervolume sums, over all directions from the worst corner, the cube of how far the furthest model
        reaches. Test rows then decide which model that is, and a large front has more to choose from. Here
        validation rows decide, and test rows only measure.
        """
        results = [record.result for record in front.members]
        if not (whole := self.volume([result.test for result in results])):
            return 0.0
        validation = self._reach([result.validation for result in results])
        test = self._reach([result.test for result in results]) ** 3
        picked = np.take_along_axis(test, validation.argmax(axis=1, keepdims=True), axis=1)
        # As a share of the exact figure, so that the grid of directions adds no error where both rows agree.
        return whole * float(picked.sum() / test.max(axis=1).sum())

    def _reach(self, points: Sequence[Objectives]) -> Floats:
        """[directions, points]. The directions lie evenly on the part of a sphere that faces the box."""
        steps = (np.arange(DIRECTIONS) + 0.5) / DIRECTIONS
        height, turn = (each.ravel() for each in np.meshgrid(steps, steps * np.pi / 2))
        radius = np.sqrt(1 - height**2)
        directions = np.column_stack([radius * np.cos(turn), radius * np.sin(turn), height])
        best, worst = np.array(self.best.costs), np.array(self.worst.costs)
        gains = ((worst - [point.costs for point in points]) / (worst - best)).clip(0, 1)
        return (gains / directions[:, None]).min(axis=2)

    def of_sweep(self, front: Front) -> float | None:
        """The threshold sweep's front is picked as the study's is."""
        if not (sweep := useful_sweep(front)):
            return None
        picked = compress(sweep, nondominated([point.validation for point in sweep]))
        return self.volume([point.test for point in picked])

    def progress(self, front: Front) -> list[Step]:
        """The front that the first trials would have given. On test rows it can shrink as well as grow."""
        stride = max(1, -(-len(front.records) // STEPS))
        steps = []
        members: list[Record] = []
        for start in range(0, len(front.records), stride):
            batch = front.records[start : start + stride]
            members += [r for r in batch if front.baseline and not front.useless(r)]
            members = list(compress(members, nondominated([r.result.validation for r in members])))
            validation, test = [r.result.validation for r in members], [r.result.test for r in members]
            steps.append(Step(batch[-1].trial + 1, self.volume(validation), self.volume(test)))
        return steps


def _point(utility: float, gap: float, attacker: float) -> Objectives:
    return Objectives(utility=utility, fairness_gap=gap, attacker_accuracy=attacker)


def _corner(intervals: Intervals, good: bool) -> Objectives:
    return _point(
        intervals.utility[good], intervals.fairness_gap[not good], intervals.attacker_accuracy[not good]
    )
