"""Calibration within a group: whether a decision, or a probability, means the same for everyone."""

import numpy as np
import scipy

from trainers.values import Floats, Ints

BINS = 10


def of_decisions(positive: Floats, decided: Floats, weight: Floats) -> dict[str, float]:
    """The share of positives among all rows, and among those decided either way. Both arrays are 0 or 1."""
    among = {
        "base rate": weight,
        "precision": weight * decided,
        "false omission rate": weight * (1 - decided),
    }
    return {name: float(positive @ rows / rows.sum()) for name, rows in among.items() if rows.any()}


def of_probabilities(positive: Ints, probabilities: Floats, weight: Floats) -> tuple[float, float]:
    """Their mean, and the expected calibration error in `BINS` bins of equal width."""
    bins = np.minimum(probabilities * BINS, BINS - 1).astype(np.int64)
    error = np.abs(np.bincount(bins, weight * (positive - probabilities))).sum()
    return float(np.average(probabilities, weights=weight)), float(error / weight.sum())


def calibrated(scores: Floats, taught: Floats, positive: Ints, weight: Floats) -> Floats:
    """`scores` as probabilities, by an isotonic regression on other rows, whose scores are `taught`."""
    levels, level = np.unique(taught[weight > 0], return_inverse=True)
    positives, totals = (np.bincount(level, rows[weight > 0]) for rows in (weight * positive, weight))
    return np.interp(scores, levels, scipy.optimize.isotonic_regression(positives / totals, weights=totals).x)
