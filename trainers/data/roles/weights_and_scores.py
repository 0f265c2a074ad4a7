"""Row weights, and an existing model's probabilities."""

from dataclasses import replace

import numpy as np
import pandas as pd

from trainers.data.read.tables import as_numbers
from trainers.data.roles.labels import label_column
from trainers.data.samples import Labels, Samples
from trainers.errors import InputError
from trainers.values import Floats

OVERSHOOT = 1e-5
"""How far a sum of float32 votes may lie outside 0 to 1."""
ROUNDING = 0.01
"""By how much each of a row's probabilities may be off, as when they are saved with two decimals."""
WEIGHT_RATIO = 1e9
"""How far a weight may lie from the median, either way. Variances rest on the squares of such ratios."""


def weights_in(table: pd.DataFrame, name: str) -> Floats:
    """Each row's weight as it is given: 0 or more."""
    weights = as_numbers(label_column(table, name), "Fix that cell.")
    _refuse_unless(weights >= 0, weights, "a weight of 0 or more")
    return weights.to_numpy()


def checked_weights(table: pd.DataFrame, name: str) -> Floats:
    """Those of rows that all have a weight above 0."""
    weights = pd.Series(weights_in(table, name), table.index, name=name)
    usual = float(np.quantile(weights, 0.5, method="lower"))
    near = (np.log(weights) - np.log(usual)).abs() <= np.log(WEIGHT_RATIO)
    _refuse_unless(near, weights, f"0 or a weight within a factor of a billion of the median, {usual:g},")
    return weights.to_numpy()


def weighted(samples: Samples, weights: Floats, name: str) -> Samples:
    # First by a power of two, which changes no digit, so that the sum cannot overflow.
    weights = np.ldexp(weights, -np.frexp(weights.max())[1])
    weights = weights / weights.mean()
    return replace(samples, weight=weights, row_weight=weights).noting(f"Rows are weighted by {name!r}.")


def scored(samples: Samples, table: pd.DataFrame, names: tuple[str, ...]) -> Samples:
    """With an existing model's probabilities, which are inputs too."""
    samples = replace(samples, score=_scores_in(table, names, samples.labels))
    if not isinstance(samples.inputs, pd.DataFrame):
        return samples
    given = (probabilities_in(label_column(table, name)) for name in names)
    columns = {str(column.name): column.to_numpy() for column in given}
    return replace(samples, inputs=samples.table.assign(**columns), score_columns=tuple(columns))


def _scores_in(table: pd.DataFrame, names: tuple[str, ...], target: Labels) -> Floats:
    """[rows, classes], from one column for each class or, of two classes, from the positive one's alone."""
    count = len(target.classes)
    if len(names) != count and (len(names), count) != (1, 2):
        raise InputError(
            f"data.score needs a column for each of the {count} classes of {target.name!r}, in this order: "
            f"{', '.join(target.classes[:20])}."
        )
    columns = [probabilities_in(label_column(table, name)) for name in names]
    scores = np.column_stack([1 - columns[0], columns[0]] if len(names) == 1 else columns)
    totals = pd.Series(scores.sum(axis=1), table.index, name=" + ".join(names))
    _refuse_unless((totals - 1).abs() <= min(ROUNDING * count, 0.1), totals, "a sum of 1")
    return scores / totals.to_numpy()[:, None]


def probabilities_in(column: pd.Series) -> pd.Series:
    numbers = as_numbers(column, "Fix that cell.")
    _refuse_unless(are_probabilities(numbers), numbers, "a probability from 0 to 1")
    return numbers.clip(0, 1)


def are_probabilities(numbers: pd.Series) -> pd.Series:
    return numbers.between(-OVERSHOOT, 1 + OVERSHOOT)


def _refuse_unless(right: pd.Series, numbers: pd.Series, what: str) -> None:
    if not right.all():
        row = int(right.argmin())
        found = "nothing" if np.isnan(value := numbers.iloc[row]) else f"{value:g}"
        raise InputError(
            f"{numbers.name!r} should have {what} in every row, but row {numbers.index[row] + 1} has "
            f"{found}. Fix or remove the rows like it: {(~right).sum():,} in all."
        )
