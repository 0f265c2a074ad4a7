"""What the calibration rows prove of one model that was chosen without them, and what they could prove."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from trainers.certificate import Certificate
from trainers.data.samples import UNKNOWN, Samples, Split
from trainers.metrics.attributes import chance_of, rescaled, to_attack, worst_certificate
from trainers.metrics.certificate import certify, code_numbers
from trainers.metrics.decisions import Evaluator
from trainers.metrics.folds import combined, one_each
from trainers.metrics.intervals import Rates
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
        self.evaluator, attacked = Evaluator(samples, self.rows, metrics), to_attack(samples)
        self.attributes = [each.private for each in attacked]
        self.leaks = [LeakTest(each, self.rows, self.risk) for each in attacked]

    def gap_bound(self, predicted: Ints) -> float:
        return self.evaluator.gap_bound(predicted)

    def attacker_bound(self, released: Floats) -> float:
        """For any attacker on a discrete release: the certificate, on these rows."""
        codes = code_numbers(released)
        certificates = [leak.certify(codes[leak.known]) for leak in self.leaks]
        return worst_certificate(certificates, self.attributes).bound(self.risk)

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
    """The calibration rows whose class of one private attribute is known."""

    def __init__(self, samples: Samples, rows: Ints, risk: float) -> None:
        labels, self.risk = samples.private, risk
        self.known, self.chance = labels.codes[rows] != UNKNOWN, chance_of([labels])
        columns = labels.codes, samples.person, samples.row_weight, samples.clusters
        self.private, self.units, self.weights, self.clusters = (each[rows[self.known]] for each in columns)

    def certify(self, codes: Ints) -> Certificate:
        """`codes` are those of the known rows."""
        return certify(codes, self.private, self.units, self.weights, self.clusters)

    def reach(self, values: int) -> tuple[float, float]:
        """The least and the likely bound of a release whose `values` are drawn by lot."""
        if values == 2:  # The best attacker then gains the widest difference of two classes in one rate.
            weights = self.weights * one_each(self.units, self.private)
            sizes = Rates.of(0 * weights, self.private, weights, self.clusters).worth(self.risk)
            least, likely = _reach_of_difference(sizes[None], self.risk)
            return self.chance * (1 + least), self.chance * (1 + likely)
        random, person = np.random.default_rng(0), combined(self.clusters)
        tosses = (random.integers(values, size=len(person))[person] for _ in range(TOSSES))
        bounds = [self.certify(codes).bound(self.risk) for codes in tosses]
        return min(bounds), float(np.quantile(bounds, POWER))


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
