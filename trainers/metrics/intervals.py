"""Confidence intervals in closed form, over independent units (people) rather than rows.

A rate has Clopper and Pearson's limits at its effective sample size (Korn and Graubard, 1998). Sums and
differences take their limits from those of their terms (MOVER; Zou and Donner, 2008). Unlike a bootstrap,
this knows that three positives, all found, prove little.

Where units' weights are skewed, most samples lack the heaviest ones, and then look both steadier and, if
those units fare worse, better than they are. So limits also allow for weight that was not sampled.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Self

import numpy as np
import pandas as pd
import scipy

from trainers.metrics.weights import combined
from trainers.values import Floats, Ints

Interval = tuple[float, float]

TINY = 1e-12
PRIOR_UNITS = 2
"""A cell's variance is estimated as if it also held this many units of a cautious kind."""
UNSAMPLED_DEVIATIONS = 2
"""How far from the mean of an unbounded value the units that a sample lacks are supposed to lie."""
BLOCKS = 50
"""Units fall into so many random blocks, the same for every model, for paired comparisons."""


def clopper_pearson(
    rate: Floats, trials: Floats, tail: float, unsampled: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """How far the true rate may lie below `rate`, and above, but with probability `tail` each.

    Each limit supposes one more trial that goes against the sample. Where weights are skewed, a further
    share `unsampled` of the weight goes against it too, as in Fay and Feuer's (1997) limits.
    """
    hits, misses = (trials * rate).clip(TINY), (trials * (1 - rate)).clip(TINY)
    against = 1 + trials * unsampled
    low = scipy.special.betaincinv(hits, misses + against, tail)
    high = scipy.special.betaincinv(hits + against, misses, 1 - tail)
    return rate - low, high - rate


def block_of(units: Ints) -> Ints:
    return (pd.util.hash_array(units.astype(np.int64)) % BLOCKS).astype(np.int64)


@dataclass(frozen=True)
class Means:
    """The weighted mean of some values in each cell, with Student's limits."""

    value: Floats
    covariance: Floats
    size: Floats
    """How many units of equal weight each cell is worth (Kish)."""
    unsampled: Floats = field(default_factory=lambda: np.zeros(1), kw_only=True)
    """The share of each cell's weight that the sample may lack. It is 0 if units weigh the same."""
    influence: Floats | None = field(default=None, kw_only=True)
    """[cells, BLOCKS]: each block's share of each mean's sampling error."""
    rows: Floats | None = field(default=None, kw_only=True)
    """How many rows of equal weight each cell is worth."""

    @classmethod
    def of(cls, values: Floats, cells: Ints, weights: Floats, units: Ints) -> Self:
        """Every cell from 0 to the last must have some weight."""
        total = np.bincount(cells, weights)
        value = np.bincount(cells, weights * values) / total
        share = weights / total[cells]
        error = share * (values - value[cells])
        influence = np.bincount(cells * BLOCKS + block_of(units), error, len(value) * BLOCKS).astype(float)
        row_size = 1 / np.bincount(cells, share**2)
        unit = combined(units)
        if unit[-1] == len(units) - 1:  # Each row is a unit of its own.
            covariance = np.diag(np.bincount(cells, error**2).astype(float))
        else:
            shares, errors = (scipy.sparse.csr_array((rows, (unit, cells))) for rows in (share, error))
            covariance, cells, share = (errors.T @ errors).toarray(), shares.indices, shares.data
        size, heaviest = 1 / np.bincount(cells, share**2), np.zeros(len(value))
        np.maximum.at(heaviest, cells, share)
        # The heaviest unit's excess, and more of it the longer the tail: set by simulating lognormal weights.
        unsampled = (heaviest - 1 / size).clip(0) * (1 + np.log(np.bincount(cells) / size))
        influence = influence.reshape(-1, BLOCKS)
        return cls(value, covariance, size, unsampled=unsampled, influence=influence, rows=row_size)

    @property
    def trials(self) -> Floats:
        """How many observations each mean rests on."""
        return self.size if self.rows is None else self.rows

    @property
    def correlation(self) -> Floats:
        spread = np.sqrt(self.covariance.diagonal()) + TINY
        return np.where(np.eye(len(spread)), 1.0, self.covariance / np.outer(spread, spread))

    def margins(self, tail: float) -> tuple[Floats, Floats]:
        """How far each true mean may lie below its value, and above, but with probability `tail` each."""
        freedom = (self.size - 1).clip(1)
        variance = self.covariance.diagonal() * self.size**2 / freedom
        # A few skewed values mostly miss the long tail, and then look too steady: borrow from all cells.
        borrowed = (freedom * variance + PRIOR_UNITS * np.average(variance, weights=freedom)) / (
            freedom + PRIOR_UNITS
        )
        sampling = scipy.special.stdtrit(freedom, 1 - tail) / np.sqrt(self.size)
        margin = (sampling + UNSAMPLED_DEVIATIONS * self.unsampled) * np.sqrt(np.maximum(variance, borrowed))
        return margin, margin


class Rates(Means):
    """Means of values between 0 and 1."""

    @property
    def trials(self) -> Floats:
        """The number of coin tosses that would tell as much about each rate."""
        # 1 if all of a unit's rows agree, as is assumed until enough units show otherwise.
        agreement = (self.covariance.diagonal() * self.size + TINY) / (_variance(self.value) + TINY)
        return (self.size + PRIOR_UNITS) / (agreement + PRIOR_UNITS / self.size)

    def margins(self, tail: float) -> tuple[Floats, Floats]:
        return clopper_pearson(self.value, self.trials, tail, self.unsampled)

    def worth(self, tail: float) -> Floats:
        """How many units of equal weight would give a rate of one half the margin that it has here."""
        return (self.size**-0.5 + self.unsampled / max(scipy.special.ndtri(1 - tail), TINY)) ** -2


def mean_interval(rates: Rates, tail: float, weights: Floats | float = 1.0) -> Interval:
    """For the mean of the cells' rates, such as a balanced accuracy. Any `weights` have a mean of 1."""
    correlation, point = rates.correlation, (weights * rates.value).mean(keepdims=True)

    def of_mean(margins: Floats) -> float:
        margins = weights * margins
        return float(np.sqrt(np.abs(margins @ correlation @ margins))) / len(margins)

    # Where all the rates are near 0 or 1, the terms' limits are too short, and the mean's own take over.
    error = of_mean(np.sqrt(_variance(rates.value) / (rates.trials - 1).clip(1)))
    trials = _variance(point) / error**2 if error > 1e-6 else rates.trials.sum()
    below, above = np.maximum(
        [of_mean(margins) for margins in rates.margins(tail)], np.ravel(clopper_pearson(point, trials, tail))
    )
    return float(max(point[0] - below, 0)), float(min(point[0] + above, 1))


def sum_interval(rates: Rates, weights: Floats, tail: float) -> Interval:
    """For a sum of the cells' rates with positive weights, such as an expected cost."""
    point, (below, above) = weights @ rates.value, weights * np.array(rates.margins(tail))
    correlation = rates.correlation
    below, above = (np.sqrt(np.abs(margins @ correlation @ margins)) for margins in (below, above))
    return float(max(point - below, 0)), float(point + above)


def single_interval(means: Means, tail: float) -> Interval:
    """For the only cell."""
    below, above = means.margins(tail)
    return float(means.value[0] - below[0]), float(means.value[0] + above[0])


def gap_interval(kinds: Sequence[Means], confidence: float, most: float = 1.0) -> Interval:
    """For the widest difference between two cells in any of `kinds`, such as the groups' TPRs and FPRs.

    It is read from a band that holds for all the signed differences at once, so it can reach 0.
    """
    low, high = widest_difference(kinds, _band_tail(max(len(kinds[0].value), 2), len(kinds), confidence))
    return low, min(high, most)


def widest_difference(kinds: Sequence[Means], tail: float) -> Interval:
    """The greatest lower and upper limit of any signed difference, each of which errs with chance `tail`.

    The upper one alone needs no correction for the number of pairs: it is too low only if that of the
    truly widest pair is.
    """
    low = high = 0.0
    for means in kinds:
        below, above = means.margins(tail)
        difference = means.value[:, None] - means.value
        variance = above[:, None] ** 2 + below**2 - 2 * means.correlation * np.outer(above, below)
        rise = np.sqrt(variance.clip(0)) * ~np.eye(len(below), dtype=bool)
        low, high = max(low, (difference - rise.T).max()), max(high, (difference + rise).max())
    return float(low), float(high)


def ratios(rates: Floats, reference: int | None) -> Floats:
    """[..., cells]: each rate over the reference's, or the highest. 0 over 0 is 0: it shows no parity."""
    base = rates.max(-1, keepdims=True) if reference is None else rates[..., [reference]]
    return np.divide(rates, base, out=(rates > 0) * 1.0, where=base > 0)


def ratio_gap_interval(rates: Rates, reference: int | None, confidence: float) -> Interval:
    """For 1 less the least ratio, from a band that holds for all the ratios at once."""
    low, high = least_ratio(rates, reference, _band_tail(max(len(rates.value), 2), 1, confidence))
    return 1 - high, 1 - low


def least_ratio(rates: Rates, reference: int | None, tail: float) -> Interval:
    """The least lower and upper limit of any cell's rate over another's, or over the reference's; at most 1.

    The lower limit of a / b is the θ at which that of the difference a − θb reaches 0 (Donner and Zou, 2012).
    As for a difference, it needs no correction for the number of pairs.
    """
    value, (below, above) = rates.value, rates.margins(tail)
    quadratic = value**2 - above**2
    linear = np.outer(value, value) - rates.correlation * np.outer(below, above)
    constant = (value**2 - below**2).clip(0)[:, None]
    lower = constant / (linear + np.sqrt((linear**2 - quadratic * constant).clip(0))).clip(TINY)
    lower[value == 0] = 0
    pairs = ~np.eye(len(value), dtype=bool)
    if reference is not None:
        pairs &= np.arange(len(value)) == reference
    return float(lower[pairs].min(initial=1)), float(1 / lower.T[pairs].max(initial=1))


def expected_gap(kinds: Sequence[Rates], gap: Callable[[Floats], Floats]) -> float:
    """The posterior mean of the widest `gap` of [..., cells], under Jeffreys' prior for each rate."""
    beta = np.random.default_rng(0).beta
    draws = [
        beta(
            rates.value * rates.trials + 0.5, (1 - rates.value) * rates.trials + 0.5, (2000, len(rates.value))
        )
        for rates in kinds
    ]
    return float(gap(np.array(draws)).max(0).mean())


def jackknife_margin(left_out: Floats, tail: float) -> float:
    """Half the width of an interval for a statistic, from its values with each unit left out in turn."""
    count, squares = len(left_out), (left_out - left_out.mean()) ** 2
    # Satterthwaite: a variance that rests on a few outlying units has few degrees of freedom.
    freedom = np.clip(2 * count * squares.mean() ** 2 / (squares.var() + 1e-300), 1, max(count - 1, 1))
    return float(scipy.special.stdtrit(freedom, 1 - tail) * np.sqrt((count - 1) * squares.mean()))


def _variance(rate: Floats) -> Floats:
    return (rate * (1 - rate)).clip(0)


@cache
def _band_tail(cells: int, kinds: int, confidence: float) -> float:
    """The risk left to each signed difference: Tukey's range over the cells, Šidák's rule over the kinds."""
    # scipy.stats has this quantile, but importing it would be a third of the time of `hpo measure`.
    ndtr, (highest, step) = scipy.special.ndtr, np.linspace(-10, 10, 401, retstep=True)
    density = cells * step * np.exp(-(highest**2) / 2) / np.sqrt(2 * np.pi)
    low, high = 0.0, 16.0
    for _ in range(50):
        widest = (low + high) / 2
        within = density @ (ndtr(highest) - ndtr(highest - widest)) ** (cells - 1)
        low, high = (widest, high) if within < confidence ** (1 / kinds) else (low, widest)
    return float(ndtr(-high / np.sqrt(2)))
