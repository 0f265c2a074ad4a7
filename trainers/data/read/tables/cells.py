"""What makes two cells, or two column names, the same."""

import re
import unicodedata
from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from trainers.data.read.tables.numbers import (
    MISSING,
    NO_NUMBER,
    TRUTH,
    Notation,
    is_code,
    parse_either,
    parse_most,
)
from trainers.errors import InputError, nearest
from trainers.values import Ints

Keys = Callable[[pd.Series, Collection[str]], pd.Series]
"""A rule for which cells are the same class, as `keys_of` is."""

FIX = "Fix that cell, or leave it empty."
_DATE = r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4})(?:\b|T)"
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)[ t](\d\d:\d\d:\d\d)(\.\d+)?")
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--", "\u200b\ufeff")


def fold(text: str) -> str:
    """Without differences of letter case, spacing, Unicode form, or a word processor's quotes and dashes."""
    plain = text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    return " ".join(printable(plain).split()).casefold()


def find_column(frame: pd.DataFrame, name: str) -> str:
    """The frame's own spelling of a column's name."""
    if name in frame.columns:
        return name
    matches = [column for column in frame.columns if fold(str(column)) == fold(name)]
    if len(matches) != 1:
        hint = nearest(name, map(str, frame.columns))
        cause = "Its file has no header: add a line of names, or use these. " * ("headless" in frame.attrs)
        raise InputError(f"The table has no column {name!r}. {cause}{hint}")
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
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)


def words_of(name: str) -> list[str]:
    """The words of a column's name, be it patient_id, PatientID or "Patient ID"."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def mostly(column: pd.Series, pattern: str) -> bool:
    """Whether a column holds text, of which nine cells in ten start with `pattern`."""
    known = column.dropna().iloc[:1000]
    return bool(len(known) and known.dtype == "str" and known.str.match(pattern).mean() > 0.9)


def holds_dates(column: pd.Series) -> bool:
    return mostly(column, _DATE)


def moment_of(cell: str) -> str:
    """A folded date without the zeros that pandas adds to it if another in its column has a time of day."""
    if not (match := _MOMENT.fullmatch(cell)):
        return cell
    day, time, fraction = match.groups("")
    return f"{day} {time}{fraction.rstrip('0').rstrip('.')}".removesuffix(" 00:00:00")


def keys_of(column: pd.Series, named: Collection[str] = ()) -> pd.Series:
    """Each cell as the text by which classes are told apart, or NaN if missing and not `named` as a class.

    A key depends on its own cell alone. 1, "1.0", " 1" and "True" agree, whereas the codes 250.1 and 250.10,
    or 08 and 8, do not.
    """
    return keys_by(column, _numbers_meant, named)


def keys_by(
    column: pd.Series, numbers_of: Callable[[pd.Series], pd.Series], named: Collection[str] = ()
) -> pd.Series:
    """Keys under another rule for which folded cells stand for a number."""
    codes, values = pd.factorize(column)
    keys = pd.Series([fold(spell(value)) for value in np.asarray(values)], dtype="str")
    if not holds_numbers(column):
        keys.update(numbers_of(keys).dropna().map(spell).astype("str"))
        keys = keys.mask(keys.isin(MISSING - set(map(fold, named)) | {""}))
    return pd.Series(keys.array.take(codes, allow_fill=True), column.index, name=column.name)


def codes_of(column: pd.Series) -> Ints:
    """A number from 0 for each distinct key, and -1 for a missing one."""
    codes, values = pd.factorize(column)
    if holds_numbers(column):
        return codes
    return np.append(pd.factorize(keys_of(pd.Series(values)))[0], -1)[codes]


def _numbers_meant(keys: pd.Series) -> pd.Series:
    as_written = is_code(keys) | keys.str.fullmatch(r"0\d+\.\d+|\d+\.\d*[1-9]0+")
    return parse_either(keys.replace(TRUTH)).mask(as_written)


def as_numbers(column: pd.Series, fix: str = FIX) -> pd.Series:
    """A column that has to hold finite numbers, with NaN for the missing ones."""
    if pd.api.types.is_numeric_dtype(column):
        numbers = column.astype(float)
        wrong = np.isinf(numbers)
    else:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        text = pd.Series(values).astype("str").str.strip().str.lower().replace(TRUTH)
        text = text.mask(text.isin(NO_NUMBER)).rename(str(column.name))
        parsed = parse_most(text, column.attrs.get("notation", Notation(mark=".")))
        numbers = pd.Series(parsed.to_numpy()[codes], column.index, name=column.name)
        wrong = ~np.isfinite(numbers) & text.notna().to_numpy()[codes]
    if wrong.any():
        row = int(np.argmax(wrong))
        label, others = column.index[row], column[wrong].unique()[1:6]
        more = f", and others have {', '.join(repr(spell(each)) for each in others)}" if len(others) else ""
        raise InputError(
            f"The column {column.name!r} should hold numbers, but row "
            f"{(label if pd.api.types.is_integer(label) else row) + 1} "
            f"has {spell(column.iloc[row])!r}{more}. {fix}"
        )
    return numbers
