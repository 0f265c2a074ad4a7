"""Finding a table's header among the first rows of a sheet or a text file."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from trainers.data.read.tables.numbers import NO_NUMBER, parse_either

Row = list[str]
Line = tuple[int, Row]
"""A row that is not empty, with its number in the file."""

PREVIEW = 100
"""Rows in which the header and the separator are looked for."""
_CODE = re.compile(r"(?:[A-Za-z]{1,3}[_.]?\d+|[A-Za-z])?")


@dataclass(frozen=True)
class Header:
    names: Row
    top: int
    """The number of the first line below it."""
    skipped: tuple[int, ...]
    notes: tuple[str, ...] = ()


HeaderRule = Callable[[list[Line], str], Header]
"""Finds the header among a file's first lines, given also the name of the file."""


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def numbered(width: int) -> Row:
    """The names of the columns of a file that has no header."""
    return [f"column_{number}" for number in range(1, width + 1)]


def first_full_line(preview: list[Line]) -> Header:
    start = _first_full([row for _, row in preview])
    line, names = preview[start]
    return Header([name.strip() for name in names], line + 1, tuple(number for number, _ in preview[:start]))


def header_in(preview: list[Line], source: str) -> Header:
    """The first full line, unless that is data, lacks a name for R's row names, or is one of two headers."""
    header = first_full_line(preview)
    line, names = header.top - 1, header.names
    below = [(number, [cell.strip() for cell in row]) for number, row in preview if number > line]
    rows = [row for _, row in below if row != names]
    if not rows:
        return header
    if _have_row_names(names, rows):
        note = f"{source} has one name fewer than columns, so the first column is read as row names, as in R."
        return replace(header, names=["", *names], notes=(note,))
    if _Likeness(names, rows).is_data():
        note = f"{source} has no header, so its columns are called column_1, column_2 and so on."
        return replace(header, names=numbered(len(names)), top=line, notes=(note,))
    next_line, second = below[0]
    if len(second) == len(names) and _Likeness(second, rows[1:]).is_header():
        # Either codes such as X1 stand above the names, or units or descriptions below them.
        coded = all(map(_CODE.fullmatch, names))
        skipped = (*header.skipped, line if coded else next_line)
        return Header(second if coded else names, next_line + 1, skipped)
    return header


def _first_full(rows: list[Row]) -> int:
    """The first row that is about as full as the fullest, and as long as most."""
    counts = [filled(row) for row in rows]
    usual = Counter(len(row) for row in reversed(rows)).most_common(1)[0][0]
    fullest = max(count for count, row in zip(counts, rows, strict=True) if len(row) == usual)
    # One name may be absent, as above the index that pandas and R write.
    return next(
        index
        for index, count in enumerate(counts)
        if count >= min(fullest, max(2, fullest - 1)) or count > max(2, 0.7 * fullest)
    )


def _have_row_names(names: Row, rows: list[Row]) -> bool:
    longer = all(len(row) == len(names) + 1 for row in rows) and any(row[-1] for row in rows)
    return longer and len({row[0] for row in rows}) == len(rows) > 1


class _Likeness:
    """How each cell of one row compares with the column below it."""

    def __init__(self, first: Row, rows: list[Row]) -> None:
        cells = np.array([first, *(row for row in rows if len(row) == len(first))], object)
        cells = np.delete(cells, np.s_[40:-40], axis=1)  # Of an embedding's thousands, a few will do.
        numbers = parse_either(pd.Series(cells.ravel(), dtype="str")).to_numpy().reshape(cells.shape)
        self.number, self.below = numbers[0], numbers[1:]
        self.is_number = np.isfinite(self.number)
        self.above_numbers = 2 * np.isfinite(self.below).sum(axis=0) > len(self.below)
        self.above_categories = np.array([2 * len(set(column)) <= len(column) for column in cells[1:].T])
        self.recurs = (cells[1:] == cells[0]).any(axis=0)
        self.missing = np.array([cell.lower() in NO_NUMBER for cell in cells[0]])
        self.word_above_numbers = self.above_numbers & ~self.is_number & ~self.recurs & ~self.missing

    def is_header(self) -> bool:
        words = self.word_above_numbers.sum() >= max(2, self.above_numbers.sum() / 2)
        return bool(words and not (self.is_number | (self.recurs & ~self.missing)).any())

    def is_data(self) -> bool:
        if not len(self.below) or self.word_above_numbers.any():
            return False
        # Years, wavelengths and pandas' 0, 1, 2 are names although they are numbers.
        steps = np.diff(self.number[self.is_number])
        counts_up = (steps == 1).all() or (len(steps) > 2 and (steps > 0).all())
        if len(steps) and counts_up and not self.recurs[~self.above_numbers].any():
            return False
        low, high = np.fmin.reduce(self.below), np.fmax.reduce(self.below)
        in_range = self.above_numbers & (2 * low - high <= self.number) & (self.number <= 2 * high - low)
        like = ~self.missing & (self.recurs | in_range)
        unlike = ~self.missing & ~like & (self.above_categories | self.above_numbers)
        return bool(like.sum() > unlike.sum())
