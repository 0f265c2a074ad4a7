"""Numbers as people write them: either decimal mark, thousands separators, currency, and "75 or older"."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from trainers.errors import InputError
from trainers.values import Ints

Mark = Literal[".", ","]
MARKS: tuple[Mark, ...] = (".", ",")

MISSING = frozenset({"", "?", "na", "n/a", "n.a.", "nan", "null", "<na>", "#n/a", "#na", "nat", "\\n"})
NO_NUMBER = MISSING | {"-", "--", "–", "—", ".", "none", "missing", "#div/0!", "#value!", "#num!", "#ref!"}
"""Beside numbers these mean "missing" too, though elsewhere "-" or "none" can be a label."""
TRUTH = {"false": "0", "true": "1"}

_CODE = r"0\d+|\d{16,}"
"""Digits that a number could not give back: a postcode's leading zero, a long identifier."""
_DECIMAL_POINT = re.compile(r"\.(?!\d{3}\b)|\b0\.")
"""A point that cannot be a thousands separator."""

Sign = Literal[">", ">=", "<", "<="]

_BEFORE: dict[Sign, str] = {
    ">=": ">=|=>|≥|at least",
    "<=": "<=|=<|≤|at most|up to",
    ">": ">|over|above|(?:more|greater|older) than",
    "<": "<|under|below|(?:less|fewer|younger) than",
}
_AFTER: dict[Sign, str] = {
    ">=": r"\+|plus|(?:or|and|&) (?:older|over|above|more|higher|greater|up)",
    "<=": "(?:or|and|&) (?:younger|under|below|less|lower|fewer)",
}
_NUMBER = r"(?P<number>[-$€£]?\d(?:[\d.,]*\d)?%?)"
_UNIT = r"(?: ?(?:y|(?:yr|year|month|week|day|hour|time)s?)(?: old| of age)?)?"
_FORMS = [
    *((sign, re.compile(rf"(?:aged? )?(?:{words}) ?{_NUMBER}{_UNIT}")) for sign, words in _BEFORE.items()),
    *(
        (sign, re.compile(rf"(?:aged? )?{_NUMBER}{_UNIT} ?(?:{words}){_UNIT}"))
        for sign, words in _AFTER.items()
    ),
]
MAY_BE_BOUND = "|".join((*_BEFORE.values(), *_AFTER.values()))
"""A pattern that finds the words of a bound anywhere in a cell."""


@dataclass(frozen=True)
class Notation:
    """What a file tells of cells such as 1,234 and 1.234, which are numbers under either decimal mark."""

    mark: Mark | None = None
    points_may_group: bool = False

    def choose(self, readings: Mapping[Mark, pd.Series], cells: pd.Series) -> pd.Series:
        """The numbers that `cells` stand for, given their reading under each mark that fits."""
        first, *others = readings.values()
        if not others or first.equals(others[0]):
            return first
        row = int(np.argmax(first.notna() & (first != others[0])))
        if self.mark is None and (self.points_may_group or "," in cells.iloc[row]):
            raise InputError(
                f"In the column {cells.name!r}, {cells.iloc[row]!r} could be {first.iloc[row]:g} or "
                f"{others[0].iloc[row]:g}. Save the table as .xlsx or Parquet with numbers as numbers, or as "
                "comma-separated text with decimal points."
            )
        return readings[self.mark or "."]


def parse(cells: pd.Series, mark: Mark) -> pd.Series:
    """Each cell's number when `mark` is the decimal mark, or NaN."""
    if mark == "." and (plain := _plain(cells)) is not None:
        return plain
    if not (has_digit := cells.str.contains(r"[0-9]|[^\x00-\x7f]")).any():
        return pd.Series(np.nan, cells.index)
    if mark == "." and (plain := _plain(cells.where(has_digit))) is not None:
        return plain  # Only words were in the way.
    thousands = f"[{',' if mark == '.' else '.'}'’ ]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{thousands}\d{{2,3}})*{thousands}\d{{3}})"
    point = re.escape(mark)
    text = cells.str.normalize("NFKC").str.replace("−", "-").str.replace(" *[$€£¥₹] *", "", regex=True)
    text = text.str.replace(r"^\((.+)\)$|^(.+)-$", r"-\1\2", regex=True)  # Accountants' negative numbers.
    percent = text.str.endswith("%", na=False)
    text = text.str.removesuffix("%").str.strip()
    valid = text.str.fullmatch(rf"[-+]?(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?", na=False)
    numbers = text.where(valid).str.replace(thousands, "", regex=True).str.replace(",", ".").astype(float)
    return numbers.mask(percent, numbers / 100)


def parse_either(cells: pd.Series) -> pd.Series:
    """For cells that stand among words, where the rest of the file cannot tell the mark."""
    numbers = parse(cells, ".")
    return numbers.fillna(parse(cells, ",")) if cells.str.contains("[.,]").any() else numbers


def parse_most(cells: pd.Series, notation: Notation) -> pd.Series:
    """With the one mark that makes the most cells numbers."""
    readings = {mark: parse(cells, mark) for mark in MARKS}
    most = max(each.count() for each in readings.values())
    return notation.choose({mark: each for mark, each in readings.items() if each.count() == most}, cells)


def is_code(cells: pd.Series) -> pd.Series:
    return cells.str.fullmatch(_CODE, na=False)


def typed(columns: dict[str, pd.Series], notation: Notation) -> tuple[dict[str, pd.Series], Notation]:
    """Columns of text, as numbers where every cell is one, with missing values as NaN.

    A decimal mark that the columns prove overrules the file's `notation`, and is returned in it.
    """
    parsed = {name: _Parsed(cells) for name, cells in columns.items()}
    proven = {next(iter(each.readings)) for each in parsed.values() if len(each.readings) == 1}
    notation = replace(notation, mark=proven.pop()) if len(proven) == 1 else notation
    return {name: parsed.pop(name).column(notation) for name in columns}, notation


class _Parsed:
    """A column's numbers under each decimal mark that makes all of its cells numbers."""

    def __init__(self, cells: pd.Series) -> None:
        self.index = cells.index
        self.readings: dict[Mark, pd.Series] = {}
        self.codes: Ints | slice = slice(None)
        # The usual case comes first, since an embedding has thousands of such columns.
        has_point = _DECIMAL_POINT.search(" ".join(cells.iloc[:20].dropna()))
        if has_point and (plain := _plain(cells.str.strip())) is not None:
            self.values, self.readings = cells, {".": plain}
            return
        # Each distinct cell is parsed once.
        codes, values = pd.factorize(cells, use_na_sentinel=False)
        self.codes, self.values = (
            codes.astype(np.int32),
            pd.Series(values, dtype="str", name=cells.name).str.strip(),
        )
        given = self.values.mask(self.values.str.lower().isin(NO_NUMBER))
        known = given.dropna()
        if known.empty or is_code(known).any():
            return
        for mark in MARKS:
            if self.readings and not known.str.contains("[.,]").any():
                self.readings[mark] = self.readings["."]
            elif parse(known.iloc[:20], mark).notna().all():
                numbers = parse(given, mark)
                if numbers.count() == len(known):
                    self.readings[mark] = numbers

    def column(self, notation: Notation) -> pd.Series:
        if not self.readings:
            text = self.values.mask(self.values.str.lower().isin(MISSING))
            return pd.Series(text.array[self.codes], self.index)
        values = notation.choose(self.readings, self.values).to_numpy()
        whole = np.abs(values).max() < 2**53 and not (values % 1).any()
        return pd.Series((values.astype(np.int64) if whole else values)[self.codes], self.index)


def _plain(cells: pd.Series) -> pd.Series | None:
    """The numbers, if all are written as programs write them."""
    try:
        return pd.Series(pa.array(cells).cast(pa.float64()).to_numpy(zero_copy_only=False), cells.index)
    except pa.ArrowInvalid:
        return None


class Bound(NamedTuple):
    """A top-coded or bottom-coded amount, such as "> 75" or "under 18"."""

    sign: Sign
    number: str
    """As it is written, since only the file can tell its decimal mark."""


def bound_in(cell: str) -> Bound | None:
    """The bound that a folded cell states, if any."""
    matches = ((sign, form.fullmatch(cell)) for sign, form in _FORMS)
    return next((Bound(sign, match["number"]) for sign, match in matches if match), None)
