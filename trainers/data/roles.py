"""The columns that are no inputs: the labels, row weights and probabilities."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from trainers.data import format1, limits
from trainers.data.coverage import check_classes
from trainers.data.labels import Tones, label_column, labels_from, numbers_in
from trainers.data.samples import Labels, Quantities, Samples
from trainers.data.settings import Attribute, DataSettings
from trainers.data.tables import as_numbers
from trainers.errors import InputError
from trainers.values import Floats

OVERSHOOT = 1e-5
"""How far a sum of float32 votes may lie outside 0 to 1."""
WEIGHT_RATIO = 1e9
"""How far a weight may lie from the median, either way. Variances rest on the squares of such ratios."""

Trained = Sequence[tuple[Attribute, tuple[str, ...]]]
"""The classes that a model was trained with, if they are known. They keep their codes; others are refused."""


def target_of(table: pd.DataFrame, settings: DataSettings, classes: Trained = ()) -> Labels | Quantities:
    if any(part.skin_tone for part in settings.target.parts):
        raise InputError("Skin tone is a surrogate measured from the pixels, so it cannot be the target.")
    if not settings.regression:
        known = _known(settings.target, classes)
        return labels_from(table, settings.target, known, keys=format1.keys_for(settings.format))
    column = label_column(table, settings.target.columns[0])
    return Quantities(str(column.name), numbers_in(column).to_numpy())


def checked_target(table: pd.DataFrame, settings: DataSettings) -> Labels | Quantities:
    target = target_of(table, settings)
    if not settings.has_target:
        return target
    if isinstance(target, Labels):
        check_classes(target, "target", None if settings.identities else limits.CLASSES)
    elif np.ptp(target.values) == 0:
        raise InputError(f"The target {target.name!r} is the same in every row. Choose another column.")
    return target


def attribute_of(
    table: pd.DataFrame,
    attribute: Attribute,
    role: str,
    tones: Tones,
    settings: DataSettings,
    classes: Trained,
) -> Labels:
    known = _known(attribute, classes)
    labels = labels_from(table, attribute, known, tones, format1.keys_for(settings.format))
    if known is None and (attribute.parts or role == "probed"):
        for each in (*labels.each, labels):
            check_classes(each, f"{role} attribute", limits.GROUPS)
    return labels


def _known(attribute: Attribute, classes: Trained) -> tuple[str, ...] | None:
    return next((names for trained, names in classes if trained == attribute and names), None)


def weights_in(table: pd.DataFrame, name: str) -> Floats:
    """Each row's weight as it is given: 0 or more."""
    weights = as_numbers(label_column(table, name), "Fix that cell.")
    refuse_unless(weights >= 0, weights, "a weight of 0 or more")
    return weights.to_numpy()


def weighted(samples: Samples, table: pd.DataFrame, name: str) -> Samples:
    weights = weights_in(table, name)
    if samples.format > 2:
        given = pd.Series(weights, table.index, name=name)
        usual = float(np.quantile(given, 0.5, method="lower"))
        near = (np.log(given) - np.log(usual)).abs() <= np.log(WEIGHT_RATIO)
        refuse_unless(near, given, f"0 or a weight within a factor of a billion of the median, {usual:g},")
    # First by a power of two, which changes no digit, so that the sum cannot overflow.
    weights = np.ldexp(weights, -np.frexp(weights.max())[1])
    weights = weights / weights.mean()
    note = f"Rows are weighted by {name!r}."
    return replace(samples, weight=weights, row_weight=weights, notes=(*samples.notes, note))


def probabilities_in(column: pd.Series) -> pd.Series:
    numbers = as_numbers(column, "Fix that cell.")
    refuse_unless(are_probabilities(numbers), numbers, "a probability from 0 to 1")
    return numbers.clip(0, 1)


def are_probabilities(numbers: pd.Series) -> pd.Series:
    return numbers.between(-OVERSHOOT, 1 + OVERSHOOT)


def refuse_unless(right: pd.Series, numbers: pd.Series, what: str) -> None:
    if not right.all():
        row = int(right.argmin())
        found = "nothing" if np.isnan(value := numbers.iloc[row]) else f"{value:g}"
        raise InputError(
            f"{numbers.name!r} should have {what} in every row, but row {numbers.index[row] + 1} has "
            f"{found}. Fix or remove the rows like it: {(~right).sum():,} in all."
        )
