"""The user's own metric: a function of `y_true`, `y_pred` and `sample_weight`, as in scikit-learn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainers import plugins
from trainers.errors import InputError
from trainers.metrics.intervals import Means, Rates
from trainers.metrics.weights import combined
from trainers.values import Floats, Ints

JACKKNIFE_BLOCKS = 50
NUDGE = 1e-5
"""The share of all weight by which a derivative is taken."""


@dataclass(frozen=True)
class Scored:
    """Rows to be measured."""

    target: NDArray[Any]
    predicted: NDArray[Any]
    weight: Floats
    units: Ints

    def of(self, rows: Ints | slice) -> "Scored":
        return Scored(self.target[rows], self.predicted[rows], self.weight[rows], self.units[rows])


@dataclass(frozen=True)
class Stretched(Means):
    """Figures that vary as `rates` do, `stretch` times over."""

    rates: Rates
    stretch: Floats

    @property
    def trials(self) -> Floats:
        return self.rates.trials

    def margins(self, tail: float) -> tuple[Floats, Floats]:
        below, above = self.rates.margins(tail)
        return below * self.stretch, above * self.stretch


class CustomMetric:
    """With `classes`, it is given class numbers from 0; without, a regression's values."""

    def __init__(self, name: str, classes: int | None = None) -> None:
        self.name, self.classes, self.function = name, classes, plugins.resolve(name, "metric")

    def __call__(self, rows: Scored) -> float:
        return self._call(rows.target, rows.predicted, rows.weight)

    def estimates(self, cells: list[Scored]) -> Means:
        """The metric in each of `cells`, with its uncertainty."""
        values = np.array([self(cell) for cell in cells])
        if self.classes is None:
            return self._jackknife(cells, values)
        influences, lowest, highest = zip(*map(self._influences, cells, values), strict=True)
        stretch = np.subtract(highest, lowest)
        cell = np.arange(len(cells)).repeat([len(rows) for rows in influences])
        rates = Rates.of(
            (np.concatenate(influences) - np.take(lowest, cell)) / np.where(stretch, stretch, 1)[cell],
            cell,
            np.concatenate([rows.weight for rows in cells]),
            np.concatenate([rows.units for rows in cells]),
        )
        influence = None if rates.influence is None else rates.influence * stretch[:, None]
        return Stretched(
            values,
            rates.covariance,
            rates.size,
            rates,
            stretch,
            unsampled=rates.unsampled,
            influence=influence,
        )

    def _influences(self, rows: Scored, value: float) -> tuple[Floats, float, float]:
        """How each row moves the metric, and the least and most that any row could (the delta method).

        To first order the metric is the mean of these, and so a rate between those two ends. They include
        mistakes that were never made, so that a few rows without one do not make it certain.
        """
        assert self.classes is not None
        actual = np.unique(rows.target)
        possible = np.r_[actual * self.classes + actual, actual * self.classes + (actual + 1) % self.classes]
        kinds, kind = np.unique(
            np.r_[possible, rows.target * self.classes + rows.predicted], return_inverse=True
        )
        kind, (target, predicted) = kind[len(possible) :], np.divmod(kinds, self.classes)
        weight = np.bincount(kind, rows.weight, len(kinds)).astype(float)
        met = weight > 0
        if not np.isclose(self._call(target[met], predicted[met], weight[met]), value):
            raise InputError(
                f"The metric {self.name!r} must use sample_weight: a weight of 2 has to count as two rows."
            )
        slopes = np.empty(len(kinds))
        for index in range(len(kinds)):
            nudged = weight + NUDGE * weight.sum() * (np.arange(len(kinds)) == index)
            met = nudged > 0
            slopes[index] = (self._call(target[met], predicted[met], nudged[met]) - value) / NUDGE
        return slopes[kind], slopes.min(), slopes.max()

    def _jackknife(self, cells: list[Scored], values: Floats) -> Means:
        """Leaves out a block of units at a time."""
        variances, sizes = [], []
        for cell in cells:
            unit = combined(cell.units)
            block = np.random.default_rng(0).permutation(unit.max() + 1)[unit] % JACKKNIFE_BLOCKS
            if not block.any():
                raise InputError(f"The metric {self.name!r} has no interval for a group of one person.")
            left_out = [self(cell.of(np.flatnonzero(block != index))) for index in range(block.max() + 1)]
            variances.append(block.max() * np.var(left_out))
            sizes.append(
                min(len(left_out), cell.weight.sum() ** 2 / (np.bincount(unit, cell.weight) ** 2).sum())
            )
        return Means(values, np.diag(variances), np.array(sizes))

    def _call(self, target: NDArray[Any], predicted: NDArray[Any], weight: Floats) -> float:
        try:
            value = float(self.function(target, predicted, sample_weight=weight))
        except Exception as error:
            raise InputError(
                f"The metric {self.name!r} must be a function of (y_true, y_pred, sample_weight) that "
                f"returns one number, but it raised {error!r}."
            ) from error
        if not np.isfinite(value):
            raise InputError(
                f"The metric {self.name!r} returned {value}. It must give a number for any predictions, "
                "constant ones too."
            )
        return value
