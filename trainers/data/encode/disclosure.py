"""What may be stored about a column: nothing that fewer than `CROWD` people (a crowd) account for."""

import math

import numpy as np
import pandas as pd

from trainers.data.limits import CROWD
from trainers.values import Floats, Ints

_EMAIL = r"[^@\s]+@[^@\s]+\.\w\w"


def common_categories(keys: pd.Series, people: Ints) -> pd.Series:
    """How many people have each category that a crowd has. An e-mail address is one person's in any case."""
    counts = pd.Series(people).groupby(keys.array).nunique()
    return counts[(counts >= CROWD) & ~counts.index.str.contains(_EMAIL)]


class Amounts:
    """The values of a column, with the people who have them."""

    def __init__(self, values: Floats, people: Ints) -> None:
        order = np.argsort(values)
        self._values, self._people = values[order], people[order]

    def vary(self) -> bool:
        """Whether at least `CROWD` people differ from the median. If not, a mean would reveal them."""
        others = self._values != self._values[len(self._values) // 2]
        return _crowd_within(self._people[others]) is not None

    def blurred(self, value: float) -> float:
        """`value` if a crowd has it. Otherwise a round number near it, which is not a few people's value."""
        if (first := _crowd_within(self._people)) is None:
            return 0.0
        # No further out than a crowd reaches, or the highest edge would be the richest person's.
        last = len(self._people) - 1 - (_crowd_within(self._people[::-1]) or 0)
        value = float(np.clip(value, *np.sort(self._values[[first, last]])))
        if _crowd_within(self._holders(value)) is not None:
            return value
        at = int(np.searchsorted(self._values, value))
        below, above = (_crowd_within(side) or 0 for side in (self._people[at::-1], self._people[at:]))
        reach = max(value - self._values[at - below], 0), max(self._values[at + above] - value, 0)
        width = min(filter(None, reach), default=abs(value) or 1)
        digits = -math.floor(math.log10(width))
        rounded = round(value, digits)
        if len(holders := self._holders(rounded)) and _crowd_within(holders) is None:
            return round(rounded + 0.5 * 10.0**-digits, digits + 1)
        return rounded

    def blurred_cut(self, cut: float) -> float:
        """A cut near `cut` that locates nobody. A learner's own lies midway between two people's values.

        It is rounded to steps of over a quarter of the range that the nearest crowds on both sides span,
        and stays within that range: so fewer people than a crowd change sides.
        """
        at = int(np.searchsorted(self._values, cut, "right"))
        if at in (0, len(self._values)):
            return cut
        below, above = self._people[at - 1 :: -1], self._people[at:]
        low = float(self._values[at - 1 - (_crowd_within(below) or len(below) - 1)])
        high = float(self._values[at + (_crowd_within(above) or len(above) - 1)])
        step = 2.0 ** math.floor(math.log2((high - low) / 2))
        return step * min(max(round(cut / step), math.floor(low / step) + 1), math.ceil(high / step) - 1)

    def _holders(self, value: float) -> Ints:
        return self._people[
            np.searchsorted(self._values, value) : np.searchsorted(self._values, value, "right")
        ]


def _crowd_within(people: Ints) -> int | None:
    """The position by which a crowd of different people has been met, if it ever is."""
    met = set()
    for position, person in enumerate(people):
        met.add(person)
        if len(met) == CROWD:
            return position
    return None
