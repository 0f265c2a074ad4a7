"""Attackers for data that has no validation rows: each part of it is guessed from all the other parts."""

from functools import cached_property

import numpy as np

from trainers.data.samples import Samples
from trainers.errors import InputError
from trainers.metrics.folds import Fold
from trainers.metrics.leak import UNSEEN, Leak, Scoreboard
from trainers.metrics.privacy import PARTS, Attack, Teams
from trainers.metrics.settings import MetricSettings
from trainers.values import Floats


class CrossFit(Attack):
    """The study's attackers, with folds that guess every test row once. No person is on both sides."""

    def __init__(self, samples: Samples, metrics: MetricSettings) -> None:
        super().__init__(samples, metrics)
        first = np.unique(samples.readings[-1].person[self.test], return_index=True)[1]
        counts = np.bincount(samples.private.codes[self.test[first]], minlength=len(samples.private.classes))
        if counts.min() < PARTS:
            raise InputError(
                f"Only {counts.min()} people have {samples.private.name} "
                f"{samples.private.classes[counts.argmin()]!r}, and attackers cannot be measured on "
                f"fewer than {PARTS}. Give more rows."
            )

    @property
    def learning_rows(self) -> int:
        return min(len(fold.known) for fold in self.folds)

    def leak(self, released: Floats, *, discrete: bool) -> Leak:
        return self._leaks(released, 0, discrete)[0]

    @cached_property
    def _boards(self) -> list[Scoreboard]:
        return [Scoreboard(self.dealer, self.test, self.metrics.confidence)]

    @cached_property
    def folds(self) -> list[Fold]:
        return self.dealer.cross(np.r_[self.training, self.validation], self.test, PARTS)

    def _teams(self, parts: int) -> Teams:
        if not len(self.training):
            return {"": self.folds}
        return {"": self.folds, UNSEEN: self.dealer.cross(self.validation, self.test, PARTS)}
