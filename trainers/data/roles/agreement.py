"""Whether rows that share a value also share their labels, as one person's rows do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from trainers.data.samples import UNKNOWN, Labels, Quantities
from trainers.values import Ints

VALUES, PAIRS = 5_000, 1_000
"""At most this many values are looked at. Where there are few, each gives more pairs: `PAIRS` in all."""
BY_CHANCE = 1e-7


@dataclass(frozen=True)
class Agreement:
    kappa: float
    """Cohen's: 0 if the two rows of a pair agree on the label as often as strangers do, and 1 if always."""
    p_value: float


def label_codes(labels: Sequence[Labels | Quantities]) -> list[Ints]:
    """The classes of each distinct label. A quantity is cut at its median."""
    return [
        each.codes if isinstance(each, Labels) else (each.values > np.median(each.values)).astype(np.int64)
        for each in {each.name: each for each in labels}.values()
    ]


def agreements(values: Ints, labels: Sequence[Ints], *, ordered: bool = False) -> list[Agreement]:
    """For each label, among pairs of rows with the same value. A negative value is missing.

    If the values are `ordered`, a label on which neighbouring values agree too does not count: an income
    fixes its decile without naming anyone.
    """
    rng, sizes = np.random.default_rng(0), np.bincount(values + 1)
    sizes[0] = 0
    repeated = rng.permutation(np.flatnonzero(sizes > 1))[:VALUES] - 1
    rows = rng.permutation(np.flatnonzero(np.isin(values, repeated, kind="table")))
    # Every value counts alike, so that a placeholder such as 0 cannot outvote the people.
    pairs_each = max(1, PAIRS // max(len(repeated), 1))
    rows = pd.Series(rows).groupby(values[rows]).head(1 + pairs_each).to_numpy()
    rows = rows[np.argsort(values[rows], kind="stable")]
    same = values[rows[1:]] == values[rows[:-1]]
    return [_agreement(codes[rows], same, ordered) for codes in labels]


def beyond_chance(found: Sequence[Agreement]) -> bool:
    return bool(np.prod([each.p_value for each in found]) < BY_CHANCE)


def _agreement(codes: Ints, same: np.ndarray, ordered: bool) -> Agreement:
    known, agree = (codes[1:] != UNKNOWN) & (codes[:-1] != UNKNOWN), codes[1:] == codes[:-1]
    pairs, neighbours = agree[known & same], agree[known & ~same]
    if not len(pairs) or not len(neighbours):
        return Agreement(0, 1)
    chance = np.square(np.bincount(codes[1:][known & same]) / len(pairs)).sum()
    if chance >= 1 or (ordered and neighbours.mean() > (1 + chance) / 2):
        return Agreement(0, 1)
    p_value = scipy.special.bdtrc(pairs.sum() - 1, len(pairs), chance)
    return Agreement((pairs.mean() - chance) / (1 - chance), p_value)
