"""Single numbers for comparing models (CSR) and whole fronts (hypervolume)."""

from collections.abc import Sequence

import moocore
import numpy as np

from trainers.results import Objectives
from trainers.values import Floats

PREFERENCES = {"utility": (0.6, 0.2, 0.2), "fairness": (0.2, 0.6, 0.2), "privacy": (0.2, 0.2, 0.6)}
"""The paper's three weightings of utility, fairness and privacy."""


def csr(points: Sequence[Objectives], weights: Sequence[float]) -> Floats:
    """From 0 to 100: the weighted mean of the objectives, each scaled over `points` so that 1 is best."""
    costs = np.array([point.costs for point in points])
    span = np.ptp(costs, axis=0)
    merits = 1 - (costs - costs.min(0)) / np.where(span > 0, span, 1)
    return 100 * np.average(merits, axis=1, weights=weights)


def hypervolume(points: Sequence[Objectives], best: Objectives, worst: Objectives) -> float:
    """The share of the box from `best` to `worst` that the points dominate. Beating `best` earns nothing."""
    if not points:
        return 0.0
    scaled = (np.array([point.costs for point in points]) - best.costs) / np.subtract(worst.costs, best.costs)
    return float(moocore.hypervolume(scaled.clip(min=0), ref=np.ones(3)))
