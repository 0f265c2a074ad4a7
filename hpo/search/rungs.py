"""Early stopping for several objectives, which Optuna lacks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from optuna.trial import FrozenTrial

from hpo.front.records import ESTIMATES
from hpo.search.selection import Selection, Values
from hpo.study.file import StudyFile

QUORUM = 3
"""No trial is stopped at a rung before so many others have been there."""


@dataclass(frozen=True)
class Rungs:
    """At a few epochs, a trial is set against the finished ones as they were at that epoch."""

    file: StudyFile
    trials: Callable[[], Sequence[FrozenTrial]]

    @property
    def epochs(self) -> set[int]:
        if not self.file.stops_early:
            return set()
        return {self.file.train.epochs // part for part in (8, 4, 2)} - {0}

    def passes(self, epoch: int, estimate: Values) -> bool:
        trials = self.trials()
        earlier = [own for trial in trials if (own := trial.user_attrs.get(ESTIMATES, {}).get(str(epoch)))]
        if len(earlier) < QUORUM:
            return True
        selection = Selection.of(trials, self.file.metrics)
        return len(earlier) in selection.fittest([*earlier, estimate], len(earlier) // 2 + 1)
