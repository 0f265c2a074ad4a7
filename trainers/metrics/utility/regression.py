"""Utility and the fairness gap of a regression."""

import numpy as np

from trainers.data.samples import UNKNOWN, Quantities, Samples
from trainers.errors import InputError
from trainers.metrics import paired
from trainers.metrics.intervals import (
    BLOCKS,
    TINY,
    Means,
    block_of,
    gap_interval,
    jackknife_margin,
    single_interval,
)
from trainers.metrics.results import GroupFigures, Influence, Interval, Paired
from trainers.metrics.settings import MetricSettings
from trainers.metrics.utility import Fairness
from trainers.metrics.utility.custom import CustomMetric, Scored
from trainers.metrics.weights import combined
from trainers.plugins import is_plugin
from trainers.values import Floats, Ints

ROWS, TARGET, SQUARED_TARGET, PREDICTION, ERROR, SQUARED_ERROR = range(6)


class RegressionEvaluator:
    """Utility is R². The gap is in the mean prediction or the mean error, in the target's deviations.

    The user's own metric may stand for either.
    A row of unknown group counts in utility, and not in the gap.
    """

    def __init__(self, samples: Samples, rows: Ints, metrics: MetricSettings) -> None:
        assert isinstance(samples.target, Quantities)
        self.rows, self.metrics, self.units = rows, metrics, samples.person[rows]
        self.names = samples.sensitive.classes
        self.target = samples.target.values[rows]
        self.weight = samples.weight[rows]
        self.centre = np.average(self.target, weights=self.weight)
        self.spread = np.sqrt(np.average((self.target - self.centre) ** 2, weights=self.weight))
        self.custom_utility, self.custom_gap = (
            CustomMetric(name) if is_plugin(name) else None for name in (metrics.utility, metrics.gap)
        )
        self.compared = PREDICTION if metrics.gap == "demographic_parity" else ERROR
        sensitive = samples.sensitive.codes[rows]
        self.group = np.where(sensitive == UNKNOWN, len(self.names), sensitive)
        self.members = [np.flatnonzero(self.group == index) for index in range(len(self.names))]
        for name, members in zip(self.names, self.members, strict=True):
            if len(np.unique(self.target[members])) < 2:
                raise InputError(
                    f"{samples.target.name} does not vary in the scored rows with {samples.sensitive.name} "
                    f"{name!r}, so that group's R² cannot be measured. Add rows, or merge the small classes."
                )

    def objectives(self, predicted: Floats) -> tuple[float, float]:
        """Utility and the gap."""
        sums, scored = (
            _sums(self._moments(predicted), self.group, len(self.names) + 1),
            self._scored(predicted),
        )
        compared = sums[:-1, self.compared] / sums[:-1, ROWS]
        if self.custom_gap:
            compared = np.array([self.custom_gap(scored.of(rows)) for rows in self.members])
        return self._utility(sums.sum(0), scored), float(np.ptp(compared))

    def measure(self, predicted: Floats) -> Fairness:
        confidence, scored, moments = (
            self.metrics.confidence,
            self._scored(predicted),
            self._moments(predicted),
        )
        utility, gap = self.objectives(predicted)
        sums = _sums(moments, self.group, len(self.names) + 1)
        left_out = sums.sum(0) - _sums(moments, combined(self.units))
        means = sums[:-1].T / sums[:-1, ROWS]
        extra = {
            "mean prediction": self.centre + self.spread * means[PREDICTION],
            "mean error": self.spread * means[ERROR],
            "RMSE": self.spread * np.sqrt(means[SQUARED_ERROR]),
        }
        if self.custom_utility:
            utility_limits = single_interval(self.custom_utility.estimates([scored]), (1 - confidence) / 2)
        else:
            utility_limits = self._utility_interval(utility, left_out)
        if self.custom_gap:
            compared = self.custom_gap.estimates([scored.of(rows) for rows in self.members])
            extra[self.custom_gap.name], gap_limits = (
                compared.value,
                gap_interval([compared], confidence, np.inf),
            )
        else:
            known, values = self.group < len(self.names), moments[self.compared] / self.weight
            compared = Means.of(values[known], self.group[known], self.weight[known], self.units[known])
            gap_limits = self._gap_interval(gap, compared, left_out)
        groups = tuple(
            GroupFigures(
                name=name,
                rows=len(rows),
                utility=self._utility(sums[index], scored.of(rows)),
                extra={figure: values[index] for figure, values in extra.items()},
            )
            for index, (name, rows) in enumerate(zip(self.names, self.members, strict=True))
        )
        influence = None if self.custom_utility else self._utility_influence(utility, moments)
        for_pairing = Paired(utility=influence, compared=paired.of_gap([compared]))
        return Fairness(utility, gap, utility_limits, gap_limits, groups, for_pairing)

    def check(self) -> None:
        """Tries the user's own metric, so that a wrong one fails before any training."""
        self.objectives(np.full(len(self.target), self.centre))

    def guess_utility(self) -> float:
        """That of always predicting the mean."""
        return (
            self.custom_utility(self._scored(np.full(len(self.target), self.centre)))
            if self.custom_utility
            else 0
        )

    def _scored(self, predicted: Floats) -> Scored:
        return Scored(self.target, predicted, self.weight, self.units)

    def _utility(self, sums: Floats, scored: Scored) -> float:
        return self.custom_utility(scored) if self.custom_utility else float(_explained(sums))

    def _moments(self, predicted: Floats) -> Floats:
        """[moments, rows], in the target's deviations, times the rows' weights."""
        target, predicted = ((values - self.centre) / self.spread for values in (self.target, predicted))
        error = predicted - target
        return self.weight * np.stack([np.ones(len(target)), target, target**2, predicted, error, error**2])

    def _utility_interval(self, utility: float, left_out: Floats) -> Interval:
        """1 − R² is a ratio of two variances, and so is closest to normal as a logarithm."""
        low, high = self._factors(1 - _explained(left_out))
        return 1 - (1 - utility) * high, 1 - (1 - utility) * low

    def _utility_influence(self, utility: float, moments: Floats) -> Influence:
        """What R² loses without each block of people."""
        without = _explained(moments.sum(1) - _sums(moments, block_of(self.units), BLOCKS))
        units, rows = (
            np.array([weights.sum() ** 2 / np.square(weights).sum()])
            for weights in (np.bincount(combined(self.units), self.weight), self.weight)
        )
        return paired.influence(np.array([utility]), units, rows, utility - without)

    def _gap_interval(self, gap: float, means: Means, left_out: Floats) -> Interval:
        """The groups' means are uncertain, and so is the deviation in which their gap is counted."""
        low, high = gap_interval([means], self.metrics.confidence, np.inf)
        less, more = self._factors(_variance(left_out) ** -0.5)
        below, above = np.hypot(gap - low, gap * (1 - less)), np.hypot(high - gap, gap * (more - 1))
        return float(max(gap - below, 0)), float(gap + above)

    def _factors(self, left_out: Floats) -> Interval:
        """By how much a positive statistic may have to be multiplied, from its values without each unit."""
        margin = jackknife_margin(np.log(left_out.clip(TINY)), (1 - self.metrics.confidence) / 2)
        factor = float(np.exp(min(margin, -np.log(TINY))))
        return 1 / factor, factor


def _sums(moments: Floats, cells: Ints, count: int = 0) -> Floats:
    """[cells, moments]"""
    return np.column_stack([np.bincount(cells, moment, count) for moment in moments])


def _variance(sums: Floats) -> Floats:
    rows = sums[..., ROWS].clip(TINY)
    return (sums[..., SQUARED_TARGET] / rows - (sums[..., TARGET] / rows) ** 2).clip(TINY)


def _explained(sums: Floats) -> Floats:
    return 1 - sums[..., SQUARED_ERROR] / sums[..., ROWS].clip(TINY) / _variance(sums)
