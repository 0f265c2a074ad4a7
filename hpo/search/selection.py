"""Which trials are fit to be parents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import moocore
import numpy as np
from optuna.trial import FrozenTrial, TrialState

from hpo.config.definition import Definition
from hpo.front.pareto_testing import headroom
from hpo.front.records import RESULT, Record, least_useful_utility, references_of

Values = Sequence[float]
"""Utility, the gap and the attacker, on validation rows."""

TO_COSTS = np.array([-1, 1, 1])
MARGIN = 0.1
"""How far past the worst figures hypervolume is measured from, so that those count for something too."""
FAR = 1000
"""Stands for the infinite lack of headroom of a release that cannot be certified."""


@dataclass(frozen=True)
class Selection:
    least_utility: float = -np.inf
    """A model that only guesses has no gap and no leak, so nothing would ever dominate it."""
    anchors: tuple[Values, ...] = ()
    """What is had without a model. Hypervolume is measured from there at the least."""
    headroom: Mapping[int, float] | None = None
    """By trial, in a study with limits."""

    @classmethod
    def of(cls, trials: Sequence[FrozenTrial], definition: Definition, guess: float | None = None) -> Self:
        """Until the baseline is complete, the most useful trial stands in for it, given a `guess`'s utility.

        Beside a GPU, half of a study may be over before the baseline's reference attackers are.
        """
        complete, rooms = [trial for trial in trials if trial.state == TrialState.COMPLETE], None
        if definition.file.limits:
            rooms = {
                trial.number: headroom(Record.of(trial, definition), definition)
                for trial in complete
                if RESULT in trial.user_attrs
            }
        unpenalised = [(trial.values[0], found) for trial in complete if (found := references_of(trial))]
        if unpenalised:
            utility, guess = (
                max(utility for utility, _ in unpenalised),
                unpenalised[0][1].validation.guess_utility,
            )
            attacker = unpenalised[0][1].validation.attacker_on_input
        elif guess is not None and complete:
            utility, _, attacker = np.max([trial.values for trial in complete], axis=0)
        else:
            return cls(headroom=rooms)
        least = least_useful_utility(utility, guess, definition.file.metrics)
        return cls(least, ((guess, 0, attacker),), rooms)

    def parents(self, trials: Sequence[FrozenTrial], count: int) -> list[FrozenTrial]:
        """The fittest or, with limits, the best on either side of an even chance to pass them.

        That is where the guaranteed model will lie. The safest trials would only breed needless caution.
        """
        if self.headroom is None:
            return [trials[place] for place in self.fittest([trial.values for trial in trials], count)]
        if not (useful := [trial for trial in trials if trial.values[0] >= self.least_utility]):
            return []
        rooms = np.clip([self.headroom.get(trial.number, -np.inf) for trial in useful], -FAR, FAR)
        ranks = moocore.pareto_rank(np.c_[[trial.values[0] for trial in useful], rooms], maximise=True)
        return [useful[place] for place in np.argsort(ranks + np.abs(rooms), kind="stable")[:count]]

    def fittest(self, points: Sequence[Values], count: int) -> list[int]:
        """The places of `count` useful points, or of all if they are fewer.

        As in NSGA-II, whole fronts are taken while they fit. But with three noisy objectives most points
        are on the first, so the last front is thinned by hypervolume, where NSGA-II would seek only variety.
        """
        useful = np.flatnonzero([point[0] >= self.least_utility for point in points])
        if len(useful) <= count:
            return useful.tolist()
        costs = np.array(points)[useful] * TO_COSTS
        box = np.vstack([costs, *(anchor * TO_COSTS for anchor in self.anchors)])
        reference = box.max(0) + MARGIN * np.ptp(box, axis=0) + 1e-9
        ranks = moocore.pareto_rank(costs)
        last = np.sort(ranks)[count - 1]
        whole, thinned = np.flatnonzero(ranks < last), np.flatnonzero(ranks == last)
        while len(whole) + len(thinned) > count:
            thinned = np.delete(thinned, moocore.hv_contributions(costs[thinned], ref=reference).argmin())
        return sorted(useful[np.r_[whole, thinned]].tolist())
