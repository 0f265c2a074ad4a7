"""The certificate of a discrete release. It is stored with each trial, so its fields are a format.

Why it limits every attacker:

1. The best attacker on the population is one fixed map from codes to classes, whatever rows are drawn.
   Its hits in each private class are binomial, so each class's recall has an exact upper limit.
2. Balanced accuracy is the mean of the recalls. Its margin is the root of the sum of their squared
   margins, over the number of classes (Newcombe's rule).
3. Which map is the best is not known, so the bound is the highest limit of any map. It is too low only if
   the limit of that one map is, and so the risk is not divided among maps, classes or private attributes.
"""

import math
from functools import lru_cache

import numpy as np
import scipy

from trainers.binomial import clopper_pearson
from trainers.values import Value


class Recalls(Value):
    """How one attacker does in each class of one private attribute."""

    rates: tuple[float, ...]
    trials: tuple[float, ...]
    """How many independent people of equal weight each rate is worth."""
    unsampled: tuple[float, ...]
    """The share of weight that the sample may lack, where weights are skewed."""
    scale: float = 1.0
    """What its error rate is multiplied by, on the scale that several private attributes share."""

    def limit(self, risk: float) -> float:
        """The upper confidence limit on its balanced accuracy."""
        rates, trials = np.array(self.rates), np.array(self.trials)
        _, exact = clopper_pearson(rates, trials, risk, np.array(self.unsampled))
        # Near a recall of 1, exact margins are too short to be added as squares over many classes.
        margins = np.maximum(exact, -scipy.special.ndtri(risk) * np.sqrt(rates * (1 - rates) / trials))
        return float(1 - self.scale * (1 - rates.mean() - np.linalg.norm(margins) / len(rates)))


class Certificate(Value):
    """What some rows prove about every attacker who sees one discrete release."""

    best_on_sample: float
    squared_weights: float
    """The sum of the squares of the independent units' weights."""
    attackers: tuple[Recalls, ...] = ()
    """No attacker has a higher limit than these. Formats 1 and 2 lack them, and use McDiarmid's bound."""

    def bound(self, risk: float) -> float:
        """The balanced accuracy that no attacker exceeds, but with probability `risk`.

        It is rounded up here to the three digits that are shown, since a lower figure would not be proved.
        """
        if self.attackers:
            exact = _highest_limit(self.attackers, risk)
        else:
            exact = self.best_on_sample + math.sqrt(math.log(1 / risk) / 2 * self.squared_weights)
        return min(1.0, math.ceil(1000 * exact) / 1000)


@lru_cache(4096)
def _highest_limit(attackers: tuple[Recalls, ...], risk: float) -> float:
    """A report asks for every model's bound again for each model that it shows."""
    return max(attacker.limit(risk) for attacker in attackers)
