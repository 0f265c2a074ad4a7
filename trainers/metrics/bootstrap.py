"""Intervals by the Bayesian bootstrap, over independent units rather than rows.

Each unit gets a random exponential weight in place of a random number of copies. The spread is that
of the ordinary bootstrap, but no resample loses a small cell and leaves its rate undefined.
"""

from itertools import combinations

import numpy as np
from scipy import sparse

from trainers.results import Interval
from trainers.values import Floats, Ints

RESAMPLES = 1000
BLOCK = 4096


def resample(tallies: sparse.csr_array, units: Ints, prior: sparse.csr_array | None = None) -> Floats:
    """[resamples, columns]: the column sums of `tallies`, whose rows belong to `units`.

    Each row of `prior` joins as half a unit. Without it, a group whose three positives were all found
    would have a rate that never varies, and its gap would look certain.
    """
    rng = np.random.default_rng(0)
    _, unit = np.unique(units, return_inverse=True)
    per_unit = sparse.csr_array((np.ones(len(unit)), (unit, np.arange(len(unit))))) @ tallies
    # The weights of n equal units add up to one gamma(n) draw, and without groups nearly all are equal.
    _, first, alike = np.unique(
        per_unit @ rng.random(tallies.shape[1]), return_index=True, return_counts=True
    )
    kinds, mass = per_unit[first], alike.astype(float)
    if prior is not None:
        kinds, mass = sparse.vstack([kinds, prior], format="csr"), np.r_[mass, np.full(prior.shape[0], 0.5)]

    sums = np.zeros((RESAMPLES, tallies.shape[1]))
    for start in range(0, len(mass), BLOCK):
        block = slice(start, start + BLOCK)
        sums += rng.gamma(mass[block], size=(RESAMPLES, len(mass[block]))) @ kinds[block]
    return sums


def interval(point: float, draws: Floats, confidence: float, within: Interval = (0.0, 1.0)) -> Interval:
    """The central share of the draws, moved to stand around the measured figure."""
    tail = (1 - confidence) / 2
    low, high = np.clip(point + np.quantile(draws - draws.mean(), [tail, 1 - tail]), *within)
    return float(low), float(high)


def gap_interval(rates: Floats, draws: Floats, confidence: float, most: float = 1.0) -> Interval:
    """For the widest difference between two groups in any of `rates`, which is [kinds, groups].

    Resampling the gap itself would never reach 0, and would be too narrow near it. So this takes a
    band that holds for all the signed differences at once, and reads the gap's limits from the band.
    """
    first, second = np.array(list(combinations(range(rates.shape[-1]), 2))).T
    differences = np.abs(rates[:, first] - rates[:, second])
    errors = np.empty_like(differences)
    furthest = np.zeros(len(draws))
    for kind in range(len(rates)):
        signed = draws[:, kind, first] - draws[:, kind, second]
        errors[kind] = signed.std(0) + 1e-12
        furthest = np.maximum(furthest, (np.abs(signed - signed.mean(0)) / errors[kind]).max(1))
    margins = np.quantile(furthest, confidence) * errors
    return float(max((differences - margins).max(), 0.0)), float(min((differences + margins).max(), most))
