"""Attackers who look a release up among those that they have seen. They need no slow-loading library.

A discrete release is simply counted. A continuous one may repeat too: a score of a few categorical inputs
takes one value for each combination of them. It then identifies those inputs, though its size says nothing
of the private attribute, and no smooth learner notices.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import scipy

from trainers.metrics.privacy.folds import Fold, gather
from trainers.metrics.weights import combined
from trainers.values import Floats, Ints

LOOKUP = "look-up table"
PRIOR_ROWS = 0.01, 2.0
"""How many seen rows the learner's guess is worth: in one table, only enough to break ties."""
LEAST_REPEATED = 0.005
"""The share of rows that must repeat another for a table to be tried."""
STEPS = 8.0 ** np.arange(-7, 0)
"""In standard deviations: the grids on which values that differ by rounding noise may fall together."""
DIRECTIONS, COLUMNS, MANY_VALUES = 4, 3, 32
BLOCK = 4096


def class_weights(codes: Ints, fold: Fold) -> Floats:
    """[codes, classes]: the balanced weight of the known rows, rounded so that rounding breaks no tie."""
    cells = codes.take(fold.known) * np.int64(fold.classes) + fold.labels
    table = np.bincount(cells, fold.balanced, (int(codes.max()) + 1) * fold.classes).astype(float)
    return table.reshape(-1, fold.classes).round(6)


def counting_table(codes: Ints, fold: Fold) -> Floats:
    """For each code, how usual it is in each class: with enough rows, the best attacker."""
    table = class_weights(codes, fold) + 1  # so that a rare code is no certainty
    return (table / table.sum(1, keepdims=True)).take(codes.take(fold.guess), axis=0)


def keys_of(released: Floats) -> list[Ints]:
    """The ways in which rows repeat, whole or in one column. Each gives equal rows one number."""
    random, width = np.random.default_rng(0), released.shape[1]
    sample = released[np.sort(random.permutation(len(released))[:BLOCK])]
    centre, spread = sample.mean(0, dtype=np.float64), sample.std(0, dtype=np.float64)
    directions = random.normal(size=(width, min(width, DIRECTIONS))) / np.where(spread, spread, 1)[:, None]
    factors = random.integers(2**64, size=2 * width, dtype=np.uint64)
    repeating = _repeating_columns(sample) if width > 1 else np.zeros(0, int)
    hashes, projections, columns = [], [], []
    for block in (released[start : start + BLOCK] for start in range(0, len(released), BLOCK)):
        # Adding zero makes −0 and 0 the same bits.
        words = np.ascontiguousarray(block + 0.0, np.result_type(block, np.float32)).view(np.uint32)
        hashes.append(words @ factors[: words.shape[1]])
        projections.append((block - centre) @ directions)
        columns.append(block[:, repeating])

    exact = combined(np.concatenate(hashes))
    keys = [exact, *_despite_noise(np.concatenate(projections), exact)]
    for column in np.concatenate(columns).T:
        same = combined(column)
        keys += [same, *_despite_noise(column[:, None].astype(float), same)]
    # Rows are numbered as they first appear, so keys that group them alike are equal.
    distinct = {key.tobytes(): key for key in keys}
    return [key for key in distinct.values() if key.max() + 1 <= (1 - LEAST_REPEATED) * len(key)]


def tables(keys: Sequence[Ints], folds: Sequence[Fold], learnt: Floats) -> Iterator[Floats]:
    """Scores for every sample, by each key. Where a value is new, they are those of the learner, `learnt`."""
    priors = [scipy.special.softmax(learnt[fold.guess].astype(float), axis=1) for fold in folds]
    counts = ([class_weights(key, fold).take(key[fold.guess], axis=0) for fold in folds] for key in keys)
    for seen, worth in ((seen, worth) for seen in counts for worth in PRIOR_ROWS):
        weights = [count + worth * prior for count, prior in zip(seen, priors, strict=True)]
        yield gather(folds, [each / each.sum(1, keepdims=True) for each in weights], learnt.shape)


def _repeating_columns(sample: Floats) -> Ints:
    """Those in which most values recur. A learner copes with a column of a few values."""
    ordered = np.sort(sample, axis=0)
    again = ordered[1:] == ordered[:-1]
    recurring = (again[1:] & ~again[:-1]).sum(0)
    most = np.argsort(-recurring, kind="stable")[:COLUMNS]
    return most[recurring[most] >= MANY_VALUES]


def _despite_noise(points: Floats, exact: Ints) -> Iterator[Ints]:
    """Keys for values that lie in tight clumps, as one input's do when it is computed in different batches.

    A grid has found clumps if it joins many rows and a coarser one joins few more. Values that are spread
    smoothly go on being joined at every step.
    """
    points = (points - points.mean(0)) / np.where(points.std(0), points.std(0), 1)
    grids = (combined(*np.rint(points / step).T) for step in STEPS)
    for fine, coarse in pairwise(grids):
        joined, further = exact.max() - fine.max(), fine.max() - coarse.max()
        if joined >= LEAST_REPEATED * len(exact) and 2 * further < min(joined, fine.max()):
            yield fine
