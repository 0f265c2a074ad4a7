"""Which differences between methods are beyond the noise of seeds whose splits overlap."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr

LEVEL = 0.05
"""The chance that a whole comparison calls any two equal methods different."""
ROUNDING = 1e-12


def corrected_t_test(differences: Sequence[float], test_share: float) -> float:
    """The two-sided p-value of Nadeau and Bengio's corrected resampled t-test, from a difference a seed.

    All seeds draw on the same rows, so their mean keeps those rows' luck, however many seeds there are.
    """
    seeds, spread = len(differences), np.std(differences, ddof=1)
    if spread < ROUNDING:
        return 1.0  # Seeds that agree exactly have not measured the noise.
    error = spread * np.sqrt(1 / seeds + test_share / (1 - test_share))
    return float(2 * stdtr(seeds - 1, -abs(np.mean(differences)) / error))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that they hold together."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(p_values), 0, -1))
    return adjusted.clip(max=1).tolist()
