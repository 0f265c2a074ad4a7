"""Clopper and Pearson's exact limits on a rate, which the intervals and the certificate share."""

import scipy

from trainers.values import Floats

TINY = 1e-12


def clopper_pearson(
    rate: Floats, trials: Floats, tail: float, unsampled: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """How far the true rate may lie below `rate`, and above, but with probability `tail` each.

    Each limit supposes one more trial that goes against the sample. Where weights are skewed, a further
    share `unsampled` of the weight goes against it too, as in Fay and Feuer's (1997) limits.
    """
    hits, misses = (trials * rate).clip(TINY), (trials * (1 - rate)).clip(TINY)
    against = 1 + trials * unsampled
    low = scipy.special.betaincinv(hits, misses + against, tail)
    high = scipy.special.betaincinv(hits + against, misses, 1 - tail)
    return rate - low, high - rate
