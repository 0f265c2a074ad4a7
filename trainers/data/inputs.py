"""Which columns of a table the model may read, and which rows are copies of each other."""

import numpy as np
import pandas as pd

from trainers.data import limits
from trainers.data.settings import DataSettings
from trainers.data.tables import as_numbers, find_column, keys_of, repeats_of
from trainers.data.tables.cells import holds_numbers, spell
from trainers.data.tables.numbers import NO_NUMBER, is_code, parse_either
from trainers.errors import InputError
from trainers.values import Ints

COINCIDENCE = 0.01
"""Equal rows count as copies when a row has fewer than this many matches by chance."""


def input_columns(table: pd.DataFrame, settings: DataSettings, *others: str | None) -> pd.DataFrame:
    """The table without the columns behind the labels, the `others` (group and split) and `drop`."""

    def named(*names: str | None) -> set[str]:
        found = {find_column(table, name) for name in names if name}
        return found | {repeat for name in found for repeat in repeats_of(table, name)}

    kept = named(*settings.keep)
    if answers := kept & named(*settings.target.columns):
        raise InputError(
            f"The target is read from {min(answers)!r}, so that cannot be an input. Take it out of data.keep."
        )
    labels = named(*others, *(column for each in settings.attributes for column in each.columns))
    # A row index that pandas or R saved says nothing about a person, but tells the target of a sorted table.
    index = {name for name in table.columns[:1] if name == "Unnamed: 0"}
    withheld, codes = ((labels | index) - kept) | named(*settings.drop), named(*settings.categorical)
    inputs = {
        name: _as_text(table[name]) if name in codes else _checked(table[name])
        for name in table.columns
        if name not in withheld
    }
    if not inputs:
        raise InputError(
            "No column is left as an input. Take some out of data.drop, or name some in data.keep."
        )
    return pd.DataFrame(inputs)


def is_mostly_numbers(column: pd.Series) -> bool:
    """Whether a column of text looks like amounts that a few stray words have spoilt."""
    keys = keys_of(column).dropna()
    distinct = pd.Series(keys[~keys.isin(NO_NUMBER)].unique(), dtype="str")
    numbers = distinct[parse_either(distinct).notna()]
    enough = len(numbers) >= 10 and keys.isin(numbers).mean() > 0.5 and len(numbers) >= 0.7 * len(distinct)
    return bool(enough and not is_code(numbers).any())


def first_copies(inputs: pd.DataFrame) -> Ints:
    """For each row, the first that has the same inputs, unless two people could well agree in all of them."""
    content, matches = np.zeros(len(inputs), np.int64), float(len(inputs))
    for _, column in inputs.items():
        codes = pd.factorize(column if holds_numbers(column) else keys_of(column))[0] + 1
        content = pd.factorize(content * (codes.max() + 1) + codes)[0]
        if content.max() + 1 == len(inputs):
            return np.arange(len(inputs))
        matches *= np.square(np.bincount(codes) / len(inputs)).sum()
    if matches > COINCIDENCE:
        return np.arange(len(inputs))
    return np.unique(content, return_index=True)[1][content]


def _checked(column: pd.Series) -> pd.Series:
    if holds_numbers(column):
        as_numbers(column)
    elif is_mostly_numbers(column):
        as_numbers(
            column, "Mend or empty that cell; if the values are codes, name the column in data.categorical."
        )
    else:
        return _as_text(column)
    return column


def _as_text(column: pd.Series) -> pd.Series:
    limits.within(
        column.nunique(),
        limits.CATEGORIES,
        "categories",
        f"The column {column.name!r}",
        "Name it in data.drop.",
    )
    return (
        column
        if column.dtype == "str"
        else column.astype(object).map(spell, na_action="ignore").astype("str")
    )
