"""What the calibration rows prove of one model that was chosen without them, and what they could prove."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from trainers.data.samples import UNKNOWN, Labels, Samples, Split
from trainers.metrics.attributes import chance_of, rescaled
from trainers.metrics.certificate import certify, code_numbers
from trainers.metrics.decisions import Evaluator
from trainers.metrics.folds import combined, one_each
from trainers.metrics.intervals import Rates, widest_difference
from trainers.metrics.settings import MetricSettings
from trainers.values import Floats, Ints

POWER = 0.8
"""How often a flawless model passes a limit that is within reach."""
DRAWS, TOSSES = 2000, 100


@dataclass(frozen=True)
class Reach:
    """The limits that some rows can prove of a flawless model, as distances above its `ideal` figure."""

    ideal: float
    least: float
    """If the rows happen to show no flaw at all."""
    likely: float
    """With probability `POWER`."""

    def growth(self, limit: float) -> float:
        """By what factor the rows must grow for `limit` to be likely."""
        return (self.likely / (limit - self.ideal)) ** 2 if limit > self.ideal else math.inf


class Calibration:
    """A model's outputs, where they are asked for, are those of `rows` alone."""

    def __init__(self, samples: Samples, metrics: MetricSettings) -> None:
        self.rows, self.risk = samples.rows(Split.CALIBRATION), 1 - metrics.confidence
        self.evaluator, self.attributes = Evaluator(samples, self.rows, metrics), samples.privates
        self.leaks = [LeakTest(samples, labels, self.rows, self.risk) for labels in self.attributes]

    def gap_bound(self, predicted: Ints) -> float:
        return self.evaluator.gap_bound(predicted)

    def attacker_bound(self, released: Floats, *, binary: bool) -> float:
        """For any attacker on a discrete release. `binary` says that it never has more than two values."""
        return self._worst([leak.bound(code_numbers(released), binary=binary) for leak in self.leaks])

    def gap_reach(self) -> Reach:
        """For rates of one half, which are the hardest to measure, and rows of a person that all agree."""
        return Reach(0, *_reach_of_difference(self.evaluator.cell_sizes, self.risk))

    def attacker_reach(self) -> Reach:
        """For a release of the decision alone, and the private attribute that is hardest to prove hidden."""
        chance = chance_of(self.attributes)
        least, likely = zip(*(leak.reach(self.evaluator.classes) for leak in self.leaks), strict=True)
        return Reach(chance, self._worst(least) - chance, self._worst(likely) - chance)

    def _worst(self, accuracies: Sequence[float]) -> float:
        pairs = zip(accuracies, self.attributes, strict=True)
        return max(rescaled(accuracy, labels, self.attributes) for accuracy, labels in pairs)


class LeakTest:
    """Upper limits on the best attacker of one private attribute."""

    def __init__(self, samples: Samples, labels: Labels, rows: Ints, risk: float) -> None:
        self.known, self.chance, self.risk = labels.codes[rows] != UNKNOWN, chance_of([labels]), risk
        self.private, self.units, self.weights = (
            own[rows[self.known]] for own in (labels.codes, samples.person, samples.row_weight)
        )

    def bound(self, codes: Ints, *, binary: bool) -> float:
        """On two values, the best attacker gains just the widest difference between two classes in the rate
        of one. That is tested as a gap is, with half the margin of the certificate."""
        if binary and codes.max() <= 1:
            _, widest = widest_difference([self._rates(codes[self.known])], self.risk)
            return self.chance * (1 + min(widest, 1))
        return self._certified(codes[self.known])

    def reach(self, values: int) -> tuple[float, float]:
        """The least and the likely bound of a release whose `values` are drawn by lot."""
        if values == 2:
            least, likely = _reach_of_difference(self._rates(self.private).size[None], self.risk)
            return self.chance * (1 + least), self.chance * (1 + likely)
        random, person = np.random.default_rng(0), combined(self.units)
        tossed = [self._certified(random.integers(values, size=len(person))[person]) for _ in range(TOSSES)]
        return self._certified(0 * person), float(np.quantile(tossed, POWER))

    def _rates(self, codes: Ints) -> Rates:
        """Of the code 1, in each private class. People weigh as they do in the certificate."""
        weights = self.weights * one_each(self.units, self.private)
        return Rates.of((codes == 1) * 1.0, self.private, weights, self.units)

    def _certified(self, codes: Ints) -> float:
        return certify(codes, self.private, self.units, self.weights).bound(self.risk)


def _reach_of_difference(sizes: Floats, risk: float) -> tuple[float, float]:
    """The least and the likely bound on the widest difference of equal rates. `sizes` is [kinds, cells]."""
    errors, random = 0.5 / np.sqrt(sizes), np.random.default_rng(0)
    # The two smallest cells decide, and exact limits add half a row to each.
    worst = np.sort(errors)[:, -2:].T
    margins = scipy.special.ndtri(1 - risk) * np.hypot(*worst) + 2 * np.hypot(*worst**2)
    bounds = np.zeros(DRAWS)
    for own, margin in zip(errors, margins, strict=True):
        bounds = np.maximum(bounds, np.ptp(random.normal(0, own, (DRAWS, len(own))), axis=1) + margin)
    return float(margins.max()), float(np.quantile(bounds, POWER))
