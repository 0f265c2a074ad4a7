"""What a table's columns seem to be, judged by their names and values."""

import pandas as pd

from trainers.data.limits import CROWD
from trainers.data.samples import SPELLINGS
from trainers.data.tables import keys_of, unusable
from trainers.data.tables.cells import holds_dates, holds_numbers, words_of
from trainers.data.words import Mixture

_SERIALS = frozenset({"id", "uuid", "index", "key", "nr", "nbr", "unnamed"})


def names_splits(column: pd.Series) -> bool:
    if holds_numbers(column):
        return False
    keys = keys_of(column)
    return bool(keys.isin(list(SPELLINGS)).all() and keys.nunique() > 1)


def why_no_input(column: pd.Series) -> str | None:
    """Why a model should not read this column, as a phrase that follows its name; None if it may."""
    distinct = column.nunique(dropna=False)
    if distinct == 1:
        return "is the same in every row" if column.count() else "is empty"
    if reason := unusable(column):
        return reason
    if holds_dates(column):
        return "holds dates, which new rows will not share"
    if holds_numbers(column):
        if distinct < 0.95 * len(column) or not pd.api.types.is_integer_dtype(column):
            return None
        counts_up = column.max() - column.min() < len(column)
        return "numbers the rows" if counts_up or _SERIALS & set(words_of(str(column.name))) else None
    counts = keys_of(column).value_counts()
    if len(counts) < 0.95 * len(column) and Mixture.of(column).mostly_numbers:
        return None  # Codes have a long tail, but the common ones tell.
    if len(counts) > 10 and counts[counts < CROWD].sum() > 0.5 * counts.sum():
        return "is text that seldom repeats, such as a name, a remark, or a number with its unit"
    return None
