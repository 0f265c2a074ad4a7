"""Compare two models on the same rows, without the rows.

Two models err on much the same people, so their difference is far surer than their two intervals suggest.
People fall into fixed random blocks, and each model keeps each block's share of its figures' errors. The
variance of a difference is then the sum of the squared differences of those shares (the random group method).
"""

import base64
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from trainers.metrics.intervals import BLOCKS, TINY, Means
from trainers.metrics.results import Influence
from trainers.values import Bools, Floats, Ints

MOST_COMPARED = 256
"""Rates that a trial stores for its gap. With more classes and groups, gaps are compared by intervals."""
FIRM_TRIALS, LARGE_FALL = 30, 0.03
"""A rate that rests on so many trials can set the floor, and such a fall in it counts without a test."""
FEWEST_HITS = 10
"""With fewer in some group, a rate's logarithm is far from normal, and ratios are compared by intervals."""


def of_cells(means: Means) -> Influence | None:
    if means.influence is None:
        return None
    return influence(means.value, means.size, means.trials, _errors(means))


def of_mean(means: Means, scale: float = 1, weights: Floats | float = 1.0) -> Influence | None:
    """Of the mean of the cells, whose error counts `scale` times. Any `weights` have a mean of 1."""
    if means.influence is None:
        return None
    # The cells may share their units, so only those of the smallest are counted.
    value, size = (weights * means.value).mean(keepdims=True), means.size.min(keepdims=True)
    trials = len(means.value) ** 2 / (weights**2 / means.trials).sum(keepdims=True)
    return influence(value, size, trials, scale * (weights * _errors(means).T).mean(1))


def of_sum(means: Means, weights: Floats, terms: int = 1) -> Influence:
    """Of a weighted sum of the cells, over the number of `terms`, on a scale where the heaviest is a rate."""
    scaled = weights[None] / np.abs(weights).max() / terms
    size, trials = means.size.min(keepdims=True), means.trials.min(keepdims=True)
    return influence(scaled @ means.value, size, trials, scaled @ _errors(means))


def of_ratios(rates: Means) -> tuple[Influence, ...]:
    """The widest difference of the rates' logarithms is the least ratio. Each rests on its hits."""
    hits = rates.trials * rates.value
    if hits.min() < FEWEST_HITS or len(hits) > MOST_COMPARED:
        return ()
    return (influence(np.log(rates.value), rates.size, hits, _errors(rates) / rates.value[:, None]),)


def of_gap(kinds: Sequence[Means]) -> tuple[Influence, ...]:
    few = sum(len(means.value) for means in kinds) <= MOST_COMPARED
    return tuple(filter(None, map(of_cells, kinds))) if few else ()


def influence(values: Floats, sizes: Floats, trials: Floats, errors: Floats) -> Influence:
    packed = base64.b64encode(errors.astype("<f4").tobytes()).decode()
    return Influence(values=tuple(values), sizes=tuple(sizes), trials=tuple(trials), errors=packed)


def pack_decisions(predicted: Ints) -> str:
    return base64.b64encode(zlib.compress(predicted.astype("<i2").tobytes(), 1)).decode()


def unpack_decisions(packed: str) -> Ints:
    return np.frombuffer(zlib.decompress(base64.b64decode(packed)), "<i2")


def pack_weights(weights: Floats) -> str:
    return base64.b64encode((weights / weights.max()).astype("<f2").tobytes()).decode()


def changed_shares(after: str, before: str, weights: str | None) -> tuple[float, float]:
    """Of one group's packed decisions, the shares that move to a later class and to an earlier one."""
    moves = unpack_decisions(after) - unpack_decisions(before)
    weight = np.frombuffer(base64.b64decode(weights), "<f2").astype(float) if weights else None
    return float(np.average(moves > 0, weights=weight)), float(np.average(moves < 0, weights=weight))


@dataclass(frozen=True)
class _Estimates:
    """Some figures, unpacked. A difference of two rests on no more than the smaller does."""

    values: Floats
    errors: Floats
    """[figures, blocks]"""
    sizes: Floats
    trials: Floats

    @classmethod
    def of(cls, *stored: Influence) -> "_Estimates":
        errors = np.frombuffer(b"".join(base64.b64decode(each.errors) for each in stored), "<f4")
        values, sizes, trials = np.hstack([(each.values, each.sizes, each.trials) for each in stored])
        return cls(values, errors.reshape(-1, BLOCKS).astype(float), sizes, trials)

    def __getitem__(self, index: Ints) -> "_Estimates":
        return _Estimates(self.values[index], self.errors[index], self.sizes[index], self.trials[index])

    def __sub__(self, other: "_Estimates") -> "_Estimates":
        sizes, trials = np.minimum(self.sizes, other.sizes), np.minimum(self.trials, other.trials)
        return _Estimates(self.values - other.values, self.errors - other.errors, sizes, trials)

    def above_zero(self, tail: float) -> Bools:
        """As in McNemar's test, the variance is that of no difference, and one trial's worth is taken off."""
        freedom = (self.sizes - 1).clip(1, BLOCKS - 1)
        variance = np.square(self.errors).sum(1) * (freedom + 1) / freedom + self.values**2 / self.trials
        statistic = (self.values - 1 / self.trials) / np.sqrt(variance + TINY)
        return statistic > scipy.special.stdtrit(freedom, 1 - tail)


def exceeds(first: Influence, second: Influence, tail: float) -> bool:
    """Whether the only figure of `first` is clearly above that of `second`."""
    return bool((_Estimates.of(first) - _Estimates.of(second)).above_zero(tail).all())


def wider(
    first: tuple[Influence, ...], second: tuple[Influence, ...], tail: float, reference: int | None = None
) -> bool:
    """Whether the widest difference between groups in `first` clearly exceeds every one in `second`.

    Beating them all needs no correction, but the widest was picked among all pairs, which share the risk.
    """
    ours, theirs = _differences(first, reference), _differences(second, reference)
    widest = ours[ours.values.argmax(0, keepdims=True)]
    return bool((widest - theirs).above_zero(2 * tail / len(ours.values)).all())


def falls_below_least(before: Influence, after: Influence, tail: float) -> bool:
    """Whether some group's rate both fell and ended below the floor: the least firm rate of `before`.

    A rare group's rate may be near 0 by chance, and would set a floor that no other could fall below.
    """
    old, new = _Estimates.of(before), _Estimates.of(after)
    firm, fall = old.trials >= FIRM_TRIALS, old - new
    floor = (old.values[firm] if firm.any() else old.values).min()
    fell = fall.above_zero(tail) | (firm & (fall.values >= LARGE_FALL))
    return bool((fell & (new.values < floor)).any())


def _errors(means: Means) -> Floats:
    """Widened as a 95% interval is, for heavy people whom the sample may lack."""
    assert means.influence is not None
    return means.influence * (1 + means.unsampled * np.sqrt(means.size))[:, None]


def _differences(kinds: tuple[Influence, ...], reference: int | None) -> _Estimates:
    """In each kind of rate, of each ordered pair of groups, or of the reference and every group."""
    rates, groups = _Estimates.of(*kinds), len(kinds[0].values)
    pairs = 1 - np.eye(groups) if reference is None else np.outer(np.eye(groups)[reference], np.ones(groups))
    first, second = np.nonzero(np.kron(np.eye(len(kinds)), pairs))
    return rates[first] - rates[second]
