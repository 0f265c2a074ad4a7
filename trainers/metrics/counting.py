"""The attacker of a discrete release, which needs none of the slow-loading libraries that others do."""

import numpy as np

from trainers.metrics.folds import Fold
from trainers.values import Floats, Ints


def class_weights(codes: Ints, fold: Fold) -> Floats:
    """[codes, classes]: the balanced weight of the known rows, rounded so that rounding breaks no tie."""
    cells = codes[fold.known] * fold.classes + fold.labels
    table = np.bincount(cells, fold.balanced, (codes.max() + 1) * fold.classes).astype(float)
    return table.reshape(-1, fold.classes).round(6)


def counting_table(codes: Ints, fold: Fold) -> Floats:
    """For each code, how usual it is in each class: with enough rows, the best attacker."""
    table = class_weights(codes, fold) + 1  # so that a rare code is no certainty
    return (table / table.sum(1, keepdims=True)).take(codes[fold.guess], axis=0)
