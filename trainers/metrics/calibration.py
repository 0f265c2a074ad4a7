"""What the calibration rows prove of one model that was chosen without them, and what they could prove."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from trainers.data.samples import UNKNOWN, Samples, Split
from trainers.metrics.certificate import certify_rows
from trainers.metrics.intervals import TINY, Rates
from trainers.metrics.privacy.evaluator import PrivacyEvaluator
from trainers.metrics.settings import MetricSettings
from trainers.metrics.utility.classification import ClassificationEvaluator
from trainers.metrics.utility.findings import FindingsEvaluator
from trainers.metrics.weights import combined, one_each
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


class RatioReach(Reach):
    """Of 1 less a ratio, whose logarithm is what narrows with the root of the rows."""

    def growth(self, limit: float) -> float:
        return (math.log(max(1 - self.likely, TINY)) / math.log(1 - limit)) ** 2


class Calibration:
    """A model's outputs, where they are asked for, are those of `rows` alone."""

    def __init__(self, samples: Samples, metrics: MetricSettings) -> None:
        self.rows, self.risk = samples.rows(Split.CALIBRATION), 1 - metrics.confidence
        kind = FindingsEvaluator if samples.findings else ClassificationEvaluator
        self.evaluator = evaluator = kind(samples, self.rows, metrics)
        self.targets = evaluator.each if isinstance(evaluator, FindingsEvaluator) else [evaluator]
        self.privacy = PrivacyEvaluator(samples, metrics)

    def gap_bound(self, predicted: Ints) -> float:
        return self.evaluator.gap_bound(predicted)

    def attacker_bound(self, released: Floats) -> float:
        """For any attacker on a discrete release: the certificate, on these rows."""
        certificate = self.privacy.certificate(self.rows, released)
        assert certificate
        return certificate.bound(self.risk)

    def gap_reach(self) -> Reach:
        """For rates of one half, which are the hardest to measure, and rows of a person that all agree.

        A ratio is the harder to prove the rarer the favourable outcome is, so it is for `favourable_rate`.
        """
        evaluator, sizes = self.targets[0], np.vstack([each.cell_sizes for each in self.targets])
        if not evaluator.by_ratio:
            return Reach(0, *_reach_of_difference(sizes, self.risk))
        # A rate's logarithm varies as a rate of one half does among so many people.
        sizes = sizes * self.favourable_rate / (1 - self.favourable_rate) / 4
        return RatioReach(
            0, *(1 - np.exp(-np.array(_reach_of_difference(sizes, self.risk, evaluator.reference)))).tolist()
        )

    @property
    def favourable_rate(self) -> float:
        """The share of people who get that outcome: as the study states it, or else as many as merit it.

        Of several findings, the rarest counts.
        """
        evaluator = self.targets[0]
        if rate := evaluator.metrics.stated_rate:
            return rate if evaluator.favourable else 1 - rate
        return min(
            float(np.average(each.target == each.favourable, weights=each.weight)) for each in self.targets
        )

    def attacker_reach(self) -> Reach:
        """For a release of the decision alone, and the private attribute that is hardest to prove hidden."""
        chance = self.privacy.chance
        least, likely = zip(*map(self._bounds_without_leak, self.privacy.attacked), strict=True)
        return Reach(chance, self.privacy.worst(least) - chance, self.privacy.worst(likely) - chance)

    def _bounds_without_leak(self, samples: Samples) -> tuple[float, float]:
        """The least and the likely bound on one private attribute, for decisions that are made at random."""
        labels, decisions = samples.private, min(math.prod(samples.class_counts), len(samples))
        rows = self.rows[labels.codes[self.rows] != UNKNOWN]
        private, clusters = labels.codes[rows], samples.clusters[rows]
        if decisions == 2:  # The best attacker then gains the widest difference of two classes in one rate.
            weights = samples.row_weight[rows] * one_each(samples.person[rows], private)
            sizes = Rates.of(0 * weights, private, weights, clusters).worth(self.risk)
            least, likely = _reach_of_difference(sizes[None], self.risk)
            return (1 + least) / len(labels.classes), (1 + likely) / len(labels.classes)
        random, person = np.random.default_rng(0), combined(clusters)
        tosses = (random.integers(decisions, size=len(person))[person] for _ in range(TOSSES))
        bounds = [certify_rows(samples, rows, codes).bound(self.risk) for codes in tosses]
        return min(bounds), float(np.quantile(bounds, POWER))


def _reach_of_difference(sizes: Floats, risk: float, reference: int | None = None) -> tuple[float, float]:
    """The least and the likely bound on the widest difference of equal rates. `sizes` is [kinds, cells]."""
    errors, random = 0.5 / np.sqrt(sizes), np.random.default_rng(0)
    # The two smallest cells decide, and exact limits add half a row to each.
    worst = np.sort(errors)[:, -2:].T
    if reference is not None:
        worst = np.array([errors[:, reference], np.delete(errors, reference, 1).max(1)])
    margins = scipy.special.ndtri(1 - risk) * np.hypot(*worst) + 2 * np.hypot(*worst**2)
    bounds = np.zeros(DRAWS)
    for error, margin in zip(errors, margins, strict=True):
        rates = random.normal(0, error, (DRAWS, len(error)))
        highest = rates.max(1) if reference is None else rates[:, reference]
        bounds = np.maximum(bounds, highest - rates.min(1) + margin)
    return float(margins.max()), float(np.quantile(bounds, POWER))
