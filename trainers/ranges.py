"""Where the search looks for one parameter."""

import math
from dataclasses import dataclass, field

from trainers.errors import InputError

Scalar = bool | int | float | str


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`. With `low == high`, the parameter is fixed."""

    low: float
    high: float
    log: bool = False
    whole: bool = field(default=False, repr=False)
    """Whether they are whole numbers."""

    def __post_init__(self) -> None:
        if not (self.low == self.high or (0 if self.log else -math.inf) < self.low < self.high < math.inf):
            raise InputError(f"{self} needs low ≤ high and, on a log scale, 0 < low.")
        if self.whole and (self.low % 1 or self.high % 1):
            raise InputError(f"{self} needs whole numbers at its ends.")

    def at(self, share: float) -> float:
        """The number that lies this share of the way from `low` to `high`."""
        if self.log and self.low < self.high:
            return self.clip(self.low * (self.high / self.low) ** share)
        return self.clip(self.low + (self.high - self.low) * share)

    def clip(self, value: float) -> float:
        value = min(max(value, self.low), self.high)
        return round(value) if self.whole else value


@dataclass(frozen=True, init=False)
class Choice:
    """One of some values."""

    values: tuple[Scalar, ...]

    def __init__(self, first: Scalar, *others: Scalar) -> None:
        object.__setattr__(self, "values", (first, *others))

    def __str__(self) -> str:
        return ", ".join(map(repr, self.values))


Domain = Range | Choice
