"""How well a model estimates an attribute, and on which input columns that estimate relies."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainers.data.encode.encoder import Numbers
from trainers.data.samples import UNKNOWN, Labels, Samples, Split
from trainers.data.settings import Attribute
from trainers.inputs.readers import Reader, TableReader
from trainers.metrics.results import AttributeEstimate
from trainers.values import Floats, Ints

SWAPPED_ROWS = 2**15
"""For all columns together. Each gets an equal part, within `ROWS_A_COLUMN`."""
ROWS_A_COLUMN = 128, 2048
MOST_NUMBERS = 256
"""More columns of numbers than this are swapped as one, since no single one of an embedding tells much."""
LISTED = 5


def measure_estimates(
    samples: Samples, labels: Labels, attribute: Attribute, probabilities: Floats
) -> list[AttributeEstimate]:
    """From the test rows' `probabilities` of each class of `labels`. Several attributes are scored apart."""
    rows, known, found = samples.rows(Split.TEST), labels.codes != UNKNOWN, []
    for part, stated in zip(labels.each or (labels,), attribute.each or (attribute,), strict=True):
        members = np.zeros((len(labels.classes), len(part.classes)))
        members[labels.codes[known], part.codes[known]] = 1
        chances = probabilities @ members
        guesses, codes = (chances / (chances.mean(0) + 1e-12)).argmax(1), part.codes[rows]
        recalls = [
            np.average(guesses[codes == code] == code, weights=samples.row_weight[rows][codes == code])
            for code in np.unique(codes[codes != UNKNOWN])
        ]
        found.append(AttributeEstimate(name=stated.title, accuracy=np.mean(recalls)))
    return found


class Swaps:
    """Permutation importance: the estimates for some test rows, with each raw column in turn shuffled."""

    def __init__(
        self, samples: Samples, reader: Reader, matrix: Floats, estimate: Callable[[Floats], NDArray[Any]]
    ) -> None:
        columns = _features_by_column(reader)
        count = int(np.clip(SWAPPED_ROWS // max(len(columns), 1), *ROWS_A_COLUMN))
        self.rows = np.random.default_rng(0).permutation(samples.rows(Split.TEST))[:count]
        self._weights, inputs = samples.row_weight[self.rows], matrix[self.rows]
        self._original, self._swapped = estimate(inputs), {}
        for name, features in columns.items():
            values = inputs[:, features]
            inputs[:, features] = np.roll(values, 1, axis=0)
            self._swapped[name] = estimate(inputs)
            inputs[:, features] = values

    def changes(
        self,
        outcome: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray,
        among: Collection[str] | None = None,
    ) -> dict[str, float]:
        """For the columns that matter most, the share of rows whose `outcome` of the estimates changes."""
        before, shares = outcome(self._original), {}
        for name, estimates in self._swapped.items():
            if among is not None and name not in among:
                continue
            changed = (outcome(estimates) != before).reshape(len(before), -1).any(1)
            shares[name] = float(np.average(changed, weights=self._weights))
        largest = sorted(shares, key=shares.__getitem__, reverse=True)[:LISTED]
        return {name: shares[name] for name in largest if shares[name]}


def _features_by_column(reader: Reader) -> dict[str, Ints]:
    """Images have no columns."""
    if not isinstance(reader, TableReader):
        return {}
    columns = reader.encoder.columns
    ends = np.cumsum([column.width for column in columns])
    features = {
        column.name: np.arange(end - column.width, end) for column, end in zip(columns, ends, strict=True)
    }
    numbers = [column.name for column in columns if isinstance(column, Numbers) and not column.is_score]
    if len(numbers) > MOST_NUMBERS:
        together = np.concatenate([features.pop(name) for name in numbers])
        features[f"the {len(numbers):,} columns of numbers"] = together
    return features
