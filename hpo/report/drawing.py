"""Where things lie in a plot, in percent of its sides. parts.html draws them, at any width and on paper."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

MOST_TICKS = 4
MARGIN = 0.06
"""Of an axis, beyond its furthest values."""
LEAST_MARGIN = 0.001
"""Figures have three decimals, so no axis is finer."""
APART = 3
"""In percent. On the smallest plot, a dot this far from another leaves its centre free to be clicked."""

Point = tuple[float, float]


class Axis(NamedTuple):
    name: str
    low: float
    high: float
    ticks: Sequence[float]
    log: bool = False

    @classmethod
    def around(cls, name: str, values: Iterable[float]) -> Self:
        """With ticks at round numbers."""
        values = list(values)
        low, high = min(values), max(values)
        margin = max(MARGIN * (high - low), LEAST_MARGIN)
        low, high = low - margin, high + margin
        power = 10.0 ** math.floor(math.log10((high - low) / MOST_TICKS))
        steps = (power * factor for factor in (1, 2, 2.5, 5, 10))
        step = next(step for step in steps if math.floor(high / step) - math.ceil(low / step) < MOST_TICKS)
        multiples = range(math.ceil(low / step), math.floor(high / step) + 1)
        return cls(name, low, high, [multiple * step for multiple in multiples])

    @classmethod
    def logarithmic(cls, name: str, values: Iterable[float], ticks: Sequence[float] = ()) -> Self:
        """By default, with ticks at the powers of ten."""
        powers = cls.around(name, map(math.log10, values))
        whole = range(math.ceil(powers.low), math.floor(powers.high) + 1)
        return cls(name, powers.low, powers.high, ticks or [10.0**power for power in whole], log=True)

    def at(self, value: float) -> float:
        return round(
            100 * ((math.log10(value) if self.log else value) - self.low) / (self.high - self.low), 2
        )


class Dot(NamedTuple):
    """A model. It is a link to that model's figures."""

    point: Point
    kind: str
    label: str
    anchor: str


class Line(NamedTuple):
    points: Sequence[Point]
    kind: str
    name: str = ""
    """For the legend."""


class Ring(NamedTuple):
    """Marks a model and its two intervals, while the page is about it."""

    point: Point
    lines: Sequence[Line]
    anchor: str


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    lines: Sequence[Line] = ()
    dots: Sequence[Dot] = ()
    """The most important first."""
    rings: Sequence[Ring] = ()
    chance: float | None = None
    """A value of x to mark."""

    def at(self, point: Point) -> Point:
        return self.x.at(point[0]), self.y.at(point[1])

    @cached_property
    def clear_dots(self) -> list[Dot]:
        """Without those that an earlier one would cover."""
        kept: list[Dot] = []
        for dot in self.dots:
            if all(math.dist(self.at(dot.point), self.at(other.point)) >= APART for other in kept):
                kept.append(dot)
        return kept
