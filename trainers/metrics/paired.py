"""Compare two models on the same rows, without the rows.

Two models err on much the same people, so their difference is far surer than their two intervals suggest.
People fall into fixed random blocks, and each model keeps each block's share of its figures' errors. The
variance of a difference is then the sum of the squared differences of those shares (the random group method).
"""

import base64
import zlib
from collections.abc import Sequence

import numpy as np
import scipy

from trainers.metrics.intervals import BLOCKS, TINY, Means
from trainers.results import Influence
from trainers.values import Bools, Floats, Ints

MOST_COMPARED = 256
"""Rates that a trial stores for its gap. With more classes and groups, gaps are compared by intervals."""


def of_cells(means: Means) -> Influence | None:
    return None if means.influence is None else influence(means.value, means.size, _errors(means))


def of_mean(means: Means, scale: float = 1) -> Influence | None:
    """Of the plain mean of the cells, whose error counts `scale` times."""
    if means.influence is None:
        return None
    size = len(means.size) ** 2 / (1 / means.size).sum()
    return influence(means.value.mean(keepdims=True), np.array([size]), scale * _errors(means).mean(0))


def of_gap(kinds: Sequence[Means]) -> tuple[Influence, ...]:
    few = sum(len(means.value) for means in kinds) <= MOST_COMPARED
    return tuple(filter(None, map(of_cells, kinds))) if few else ()


def influence(values: Floats, sizes: Floats, errors: Floats) -> Influence:
    packed = base64.b64encode(errors.astype("<f4").tobytes()).decode()
    return Influence(values=tuple(values), sizes=tuple(sizes), errors=packed)


def pack_decisions(predicted: Ints) -> str:
    return base64.b64encode(zlib.compress(predicted.astype("<i2").tobytes(), 1)).decode()


def unpack_decisions(packed: str) -> Ints:
    return np.frombuffer(zlib.decompress(base64.b64decode(packed)), "<i2")


def exceeds(first: Influence, second: Influence, tail: float) -> bool:
    """Whether the only figure of `first` is clearly above that of `second`."""
    return bool(_above_zero(_terms(first) - _terms(second), min(*first.sizes, *second.sizes), tail).all())


def wider(first: tuple[Influence, ...], second: tuple[Influence, ...], tail: float) -> bool:
    """Whether the widest difference between groups in `first` clearly exceeds every one in `second`.

    Beating them all needs no correction, but the widest was picked among all pairs, which share the risk.
    """
    (ours, our_sizes), (theirs, their_sizes) = _differences(first), _differences(second)
    widest = ours[:, 0].argmax()
    sizes = np.minimum(our_sizes[widest], their_sizes)
    return bool(_above_zero(ours[widest] - theirs, sizes, 2 * tail / len(ours)).all())


def falls_below_least(before: Influence, after: Influence, tail: float) -> bool:
    """Whether some figure of `after` is clearly below the least of `before`."""
    least = int(np.argmin(before.values))
    sizes = np.minimum(before.sizes[least], after.sizes)
    return bool(_above_zero(_terms(before)[least] - _terms(after), sizes, tail).any())


def _errors(means: Means) -> Floats:
    """Widened as a 95% interval is, for heavy people whom the sample may lack."""
    assert means.influence is not None
    return means.influence * (1 + means.unsampled * np.sqrt(means.size))[:, None]


def _terms(figures: Influence) -> Floats:
    """[figures, 1 + blocks]: each value, and then its errors. Differences of figures are those of these."""
    errors = np.frombuffer(base64.b64decode(figures.errors), "<f4").reshape(len(figures.values), BLOCKS)
    return np.c_[figures.values, errors]


def _differences(kinds: tuple[Influence, ...]) -> tuple[Floats, Floats]:
    """The terms of each ordered pair of groups in each kind of rate, and the size of its smaller group."""
    terms, sizes = np.array([_terms(kind) for kind in kinds]), np.array([kind.sizes for kind in kinds])
    first, second = np.nonzero(1 - np.eye(terms.shape[1]))
    differences = (terms[:, first] - terms[:, second]).reshape(-1, 1 + BLOCKS)
    return differences, np.minimum(sizes[:, first], sizes[:, second]).ravel()


def _above_zero(terms: Floats, sizes: Floats | float, tail: float) -> Bools:
    """As in McNemar's test, the variance is that of no difference, and one person's worth is taken off."""
    difference, errors = terms[:, 0], terms[:, 1:]
    variance = np.square(errors).sum(1) * BLOCKS / (BLOCKS - 1) + difference**2 / sizes
    return (difference - 1 / sizes) / np.sqrt(variance + TINY) > scipy.special.stdtrit(BLOCKS - 1, 1 - tail)
