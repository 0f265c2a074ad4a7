"""The area under the ROC curve, with DeLong's interval."""

import numpy as np

from trainers.metrics.intervals import Rates, mean_interval
from trainers.results import Interval
from trainers.values import Floats, Ints


def auc(target: Ints, scores: Floats, weight: Floats) -> float:
    return float(np.average(_placements(target, scores, weight), weights=weight * target))


def placement_rates(target: Ints, scores: Floats, weight: Floats, units: Ints) -> Rates:
    """Both classes' mean placements equal the area, and its error is the sum of theirs, not the mean."""
    return Rates.of(_placements(target, scores, weight), target, weight, units)


def auc_interval(placements: Rates, tail: float) -> Interval:
    low, high = np.clip(2 * np.array(mean_interval(placements, tail)) - placements.value[1], 0, 1)
    return float(low), float(high)


def _placements(target: Ints, scores: Floats, weight: Floats) -> Floats:
    """For each row, the share of the other class that it is rightly ranked against. A tie counts half."""
    level = np.unique(scores, return_inverse=True)[1]
    negative, positive = (np.bincount(level, weight * (target == label)) for label in (0, 1))
    below, not_above = ((own.cumsum() - own / 2) / own.sum() for own in (negative, positive))
    return np.where(target == 1, below[level], 1 - not_above[level])
