"""The certificate of a discrete release. It is stored with each trial, so its fields are a format."""

import math

from trainers.values import Value


class Certificate(Value):
    """What the test rows prove about every attacker who sees one discrete release."""

    best_on_sample: float
    squared_weights: float
    """The sum of the squares of the independent units' weights."""

    def bound(self, risk: float) -> float:
        """The balanced accuracy that no attacker exceeds, but with probability `risk` (McDiarmid).

        It is rounded up here to the three digits that are shown, since a lower figure would not be proved.
        """
        exact = self.best_on_sample + math.sqrt(math.log(1 / risk) / 2 * self.squared_weights)
        return min(1.0, math.ceil(1000 * exact) / 1000)
