"""What makes two cells, or two column names, the same."""

import unicodedata

import numpy as np
import pandas as pd

from trainers.data.tables.numbers import MISSING, NO_NUMBER, is_code, parse_either, parse_most
from trainers.errors import InputError, nearest

_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--", "\u200b\ufeff")


def fold(text: str) -> str:
    """Without differences of letter case, spacing, Unicode form, or a word processor's quotes and dashes."""
    return " ".join(printable(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)).split()).casefold()


def find_column(frame: pd.DataFrame, name: str) -> str:
    """The frame's own spelling of a column's name."""
    if name in frame.columns:
        return name
    matches = [column for column in frame.columns if fold(str(column)) == fold(name)]
    if len(matches) != 1:
        raise InputError(f"The table has no column {name!r}. {nearest(name, map(str, frame.columns))}")
    return matches[0]


def holds_numbers(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def spell(value: object) -> str:
    """A cell as text, a whole number having no decimals."""
    if isinstance(value, float | np.floating):
        return str(value + 0.0).removesuffix(".0")
    return str(value).strip()


def as_text(column: pd.Series) -> pd.Series:
    return (
        column
        if column.dtype == "str"
        else column.astype(object).map(spell, na_action="ignore").astype("str")
    )


def printable(text: str) -> str:
    """On one line, and without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def keys_of(column: pd.Series) -> pd.Series:
    """Each cell as the text by which classes are told apart, or NaN if missing.

    A key depends on its own cell alone: 1, "1.0" and " 1" agree, whatever else their files held.
    """
    codes, values = pd.factorize(column)
    keys = pd.Series([fold(spell(value)) for value in np.asarray(values)], dtype="str")
    if not holds_numbers(column):
        numbers = parse_either(keys).mask(is_code(keys)).dropna()
        keys.update(numbers.map(spell).astype("str"))
        keys = keys.mask(keys.isin(MISSING))
    return pd.Series(keys.array.take(codes, allow_fill=True), column.index, name=column.name)


def as_numbers(column: pd.Series, fix: str = "Mend that cell, or leave it empty.") -> pd.Series:
    """A column that has to hold finite numbers, with NaN for the missing ones."""
    if pd.api.types.is_numeric_dtype(column):
        numbers = column.astype(float)
        wrong = np.isinf(numbers)
    else:
        text = column.astype("str").str.strip()
        text = text.mask(text.str.lower().isin(NO_NUMBER))
        numbers = parse_most(text).rename(str(column.name))
        wrong = ~np.isfinite(numbers) & text.notna()
    if wrong.any():
        row = int(np.argmax(wrong))
        label = column.index[row]
        raise InputError(
            f"The column {column.name!r} should hold numbers, but row "
            f"{(label if pd.api.types.is_integer(label) else row) + 1} has {spell(column.iloc[row])!r}. {fix}"
        )
    return numbers
