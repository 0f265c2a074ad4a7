"""From the attackers' scores on some rows to the figures of the strongest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from trainers.data.samples import Split
from trainers.metrics import paired
from trainers.metrics.certificate import certify_rows
from trainers.metrics.intervals import Means, Rates, mean_interval
from trainers.metrics.privacy.folds import UNSEEN, FoldSplitter
from trainers.metrics.results import LOW_FPR, AttackerCurve, Influence, Interval
from trainers.metrics.weights import balance
from trainers.values import Bools, Floats, Ints

LEAST_GAIN = 0.01
"""From twice the rows, for an attacker to count as still rising."""
ROWS_A_CODE = 200
"""With this many rows for each code, the counting table is as good as any attacker."""


@dataclass(frozen=True)
class Leak:
    """The attackers' success on one split."""

    accuracy: float
    interval: Interval
    attackers: dict[str, float]
    tpr: float
    """At an FPR of `LOW_FPR`, for the most exposed class."""
    with_cell_weights: float | None = None
    """Under a balanced evaluation's weights, which hide whatever leaks through the target."""
    curve: AttackerCurve | None = None
    by_attribute: dict[str, float] = field(default_factory=dict)
    """Of several private attributes, each one's accuracy on its own scale."""
    influence: Influence | None = None
    """Of the strongest attacker's accuracy."""


class LeakScorer:
    """Scores attackers on some rows. Classes weigh the same, and within a class so do people."""

    def __init__(self, splitter: FoldSplitter, rows: Ints, confidence: float) -> None:
        self.samples, self.rows, self.risk = splitter.samples, rows, 1 - confidence
        self.labels, self.units = splitter.private[rows], splitter.samples.clusters[rows]
        self.present, self.cells = np.unique(self.labels, return_inverse=True)
        self.shares = balance(self.labels, splitter.weights[rows]) / len(rows)
        self.cell_weights, self.row_weights = splitter.samples.weight[rows], splitter.samples.row_weight[rows]
        self.trained = len(splitter.rows(Split.TRAIN)) > 0
        self.chance = 1 / len(splitter.samples.private.classes)

    def accuracy(self, scores: Mapping[str, Floats]) -> float:
        """Of the strongest attacker. Here and below, scores have a row for every sample."""
        readings = (self._readings(name, found) for name, found in scores.items())
        return max(self.chance, *(float(self.shares @ hits) for ways in readings for _, hits in ways))

    def plain_accuracy(self, scores: Floats) -> float:
        """Of one attacker, who is not read backwards too."""
        return self.accuracy({UNSEEN: scores})

    def leak(self, scores: Mapping[str, Floats], codes: Ints | None) -> Leak:
        """`codes` number the values of a discrete release."""
        readings = {name: self._readings(name, found) for name, found in scores.items()}
        best = {name: max(ways, key=lambda each: self.shares @ each[1]) for name, ways in readings.items()}
        accuracies = {name: min(float(self.shares @ hits), 1.0) for name, (_, hits) in best.items()}
        accuracy = max(self.chance, *accuracies.values())
        tried = [hits for ways in readings.values() for _, hits in ways]
        tpr = max(
            tpr_at(LOW_FPR, ranking[:, label], self.labels == label, self.shares)
            for ranking, _ in best.values()
            for label in self.present
        )
        weighted = None
        if (self.cell_weights != self.row_weights).any():
            weighted = max(
                self.chance, *(float(np.average(hits, weights=self.cell_weights)) for hits in tried)
            )
        recalls = [self._recalls(hits) for hits in tried]
        low, high = self._interval(accuracy, recalls)
        if codes is not None:
            # A trained attacker falls short of the best one, for whom the certificate answers.
            high = max(high, certify_rows(self.samples, self.rows, codes[self.rows]).bound(self.risk / 2))
        influence = paired.of_mean(recalls[np.argmax([self.shares @ hits for hits in tried])])
        return Leak(accuracy, (low, high), accuracies, max(tpr, LOW_FPR), weighted, influence=influence)

    def curve(self, rows: Sequence[int], scores: Sequence[Floats]) -> AttackerCurve:
        """Of one attacker, who learnt from each number of `rows` in turn, each twice the one before."""
        *earlier, last = hits = [found[self.rows].argmax(1) == self.labels for found in scores]
        gains = [
            Means.of(last * 1.0 - fewer, 0 * self.cells, self.shares, self.units) for fewer in earlier[::-1]
        ]
        gained = any(
            gain.value[0] > doublings * max(LEAST_GAIN, np.sqrt(gain.covariance[0, 0]))
            for doublings, gain in enumerate(gains, 1)
        )
        leaks = self._interval(float(self.shares @ last), [self._recalls(last)])[0] > self.chance
        return AttackerCurve(
            rows=tuple(rows),
            accuracies=tuple(float(np.clip(self.shares @ right, self.chance, 1)) for right in hits),
            rising=leaks and gained,
        )

    def _readings(self, name: str, scores: Floats) -> list[tuple[Floats, Bools]]:
        """An attacker's scores and right guesses. Training can reverse a leak on the rows that it fits,
        so an attacker who learnt from those is also read backwards."""
        scored = scores.take(self.rows, axis=0)
        ways = [scored, -scored] if self.trained and not name.endswith(UNSEEN) else [scored]
        return [(way, way.argmax(1) == self.labels) for way in ways]

    def _recalls(self, hits: Bools) -> Rates:
        return Rates.of(hits * 1.0, self.cells, self.shares, self.units)

    def _interval(self, accuracy: float, recalls: list[Rates]) -> Interval:
        limits = [mean_interval(rates, self.risk / 2) for rates in recalls]
        # An attacker who was unlucky enough to score under chance keeps its whole margin.
        high = max(
            top + max(self.chance - rates.value.mean(), 0)
            for rates, (_, top) in zip(recalls, limits, strict=True)
        )
        # The best of several was probably lucky, so the lower limit shares its risk among the contenders.
        contenders = sum(top >= accuracy for _, top in limits)
        strongest = max(recalls, key=lambda rates: rates.value.mean())
        low, _ = mean_interval(strongest, self.risk / max(contenders, 2))
        # Without any leak, parts that are guessed from one another err together, which doubles the variance.
        leaks = accuracy - np.sqrt(2) * (accuracy - low) > self.chance
        return low if leaks else self.chance, float(np.clip(high, accuracy, 1))


def well_counted(codes: Ints) -> bool:
    return bool(len(codes) >= ROWS_A_CODE * np.count_nonzero(np.bincount(codes)))


def tpr_at(fpr: float, scores: Floats, positive: Bools, weights: Floats) -> float:
    """Read off the ROC curve. Among rows of equal score, the attacker picks at random."""
    if positive.all():
        return fpr
    level = pd.factorize(-scores, sort=True, use_na_sentinel=False)[0] + 1
    true, false = (np.bincount(level, weights * members).cumsum() for members in (positive, ~positive))
    return float(np.interp(fpr, false / false[-1], true / true[-1]))
