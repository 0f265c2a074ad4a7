"""Words among numbers: "N" or "Exempt" for no amount, "> 75" for the highest, and "V12" among codes."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import pandas as pd

from trainers.data.limits import CROWD
from trainers.data.read.tables import as_numbers, fold, keys_of
from trainers.data.read.tables.cells import FIX, holds_numbers, spell
from trainers.data.read.tables.numbers import MAY_BE_BOUND, NO_NUMBER, Bound, bound_in, is_code, parse_either
from trainers.data.settings import Attribute

MANY = 10
"""Fewer different numbers than this are as likely to be categories."""


@dataclass(frozen=True)
class Mixture:
    """What a column of text holds: for each key, its number of rows."""

    numbers: pd.Series
    others: pd.Series

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        counts = column.value_counts()
        counts = counts.groupby(keys_of(pd.Series(counts.index)).array).sum()
        counts = counts[~counts.index.isin(NO_NUMBER)]
        is_number = parse_either(pd.Series(counts.index, dtype="str")).notna().to_numpy()
        return cls(counts[is_number], counts[~is_number])

    @property
    def mostly_numbers(self) -> bool:
        if self.others.empty:
            return not self.numbers.empty
        return len(self.numbers) >= max(MANY, 2 * len(self.others))

    @property
    def are_codes(self) -> bool:
        """Whether some have a leading zero, or a letter before their digits. One such cell may be a slip."""
        lettered = self.others[self.others.index.str.fullmatch(r"[a-z]{1,3}\d[\d.]*|\d+[a-z]\d[\da-z]*")]
        return bool(is_code(pd.Series(self.numbers.index, dtype="str")).any() or lettered.sum() > 1)

    @property
    def words(self) -> tuple[str, ...]:
        """The keys that have no digit and recur, and so are not typing errors."""
        return tuple(self.others.index[(self.others >= CROWD) & ~self.others.index.str.contains(r"\d")])


def slips_in(column: pd.Series) -> list[str]:
    """The cells among amounts that are neither numbers nor recurring words, if there are only a few."""
    if holds_numbers(column):
        return [spell(value) for value in (-np.inf, np.inf) if (column == value).any()]
    mixture = Mixture.of(column)
    slips = [key for key in mixture.others.index if key not in mixture.words and not bound_in(key)]
    return slips if mixture.mostly_numbers and not mixture.are_codes and len(slips) <= MANY else []


def bounds_in(column: pd.Series) -> dict[str, Bound]:
    """The cells that give only a bound, such as "> 75"."""
    if holds_numbers(column):
        return {}
    cells = pd.Series(column.dropna().unique(), dtype="str")
    worded = cells[cells.str.contains(MAY_BE_BOUND, case=False) & cells.str.contains(r"\d")]
    return {cell: bound for cell in worded if (bound := bound_in(fold(cell)))}


def amounts_in(column: pd.Series, words: Collection[str] = (), fix: str = FIX) -> pd.Series:
    """A column's numbers, with NaN for these `words`. A cell such as "> 75" counts as its bound."""
    column = without_words(column, words)
    numbers = {cell: bound.number for cell, bound in bounds_in(column).items()}
    return as_numbers(column.replace(numbers) if numbers else column, fix)


def without_words(column: pd.Series, words: Collection[str]) -> pd.Series:
    """With NaN for these words, in any spelling. A word may be a number, such as -999."""
    if not words:
        return column
    if holds_numbers(column):
        found = column.isin(numbers_among(tuple(words)))
    else:
        found = keys_of(column).isin(_keys(tuple(words)))
    return column.mask(found) if found.any() else column


@cache
def numbers_among(words: tuple[str, ...]) -> frozenset[float]:
    return frozenset(pd.to_numeric(pd.Series(_keys(words)), errors="coerce").dropna().astype(float))


@cache
def _keys(words: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(keys_of(pd.Series(words, dtype="str")).dropna())


def without_missing(
    table: pd.DataFrame, words: Collection[str], attributes: Iterable[Attribute]
) -> pd.DataFrame:
    """With NaN for the words of `data.missing`, except where an attribute names one as a class."""
    if not words:
        return table
    table = table.copy(deep=False)
    classes: dict[str, set[str]] = defaultdict(set)
    for part in (part for each in attributes for part in each.parts):
        classes[fold(part.column or "")].update(map(fold, part.named))
    for name, column in table.items():
        table[name] = without_words(
            column, [word for word in words if fold(word) not in classes[fold(str(name))]]
        )
    return table


def without_any_word(column: pd.Series) -> pd.Series:
    """For a label that has to be a number: with NaN for cells without a digit, unless all are such."""
    if holds_numbers(column) or (mixture := Mixture.of(column)).numbers.empty:
        return column
    return without_words(column, list(mixture.others.index[~mixture.others.index.str.contains(r"\d")]))
