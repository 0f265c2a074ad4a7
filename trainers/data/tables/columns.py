"""From a sheet to a table: each column gets a name of its own, and holds either numbers or text."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from trainers.data.tables.cells import fold, holds_numbers
from trainers.data.tables.header import numbered
from trainers.data.tables.nested import as_one_value, first_cell, vectors_in
from trainers.data.tables.numbers import NO_NUMBER, typed
from trainers.data.tables.sheet import Sheet, check_size

_DURATION = r"-?\d+ days?(?:,? \+?\d+:\d\d:\d\d(?:\.\d+)?)?|P-?\d+DT\d+H\d+M[\d.]+S"
"""As pandas, Python and R print one, and as pandas writes one to JSON."""


@dataclass(frozen=True)
class Reading:
    """What the caller knows of a table's columns, by their folded names."""

    text: frozenset[str]
    ids: frozenset[str]
    unused: frozenset[str]
    format: int

    @classmethod
    def of(
        cls,
        text: Collection[str] = (),
        ids: Collection[str] = (),
        unused: Collection[str] = (),
        format: int = 3,
    ) -> "Reading":
        text, ids, unused = (frozenset(map(fold, names)) for names in (text, ids, unused))
        return cls(text | ids, ids, unused, format)


def table_of(sheet: Sheet, reading: Reading) -> pd.DataFrame:
    columns, repeats = named_columns(sheet, reading)
    cells = {}
    for name, column in columns.items():
        if column.dtype != "str":
            continue
        if fold(repeats.get(name, name) if reading.format > 2 else name) in reading.text:
            columns[name] = (stripped := column.str.strip()).mask(stripped == "")
        elif reading.format > 2 and (days := _days_in(column)) is not None:
            columns[name] = days
        else:
            cells[name] = column.rename(name)
    parsed, notation = typed(cells, sheet.notation)
    table = pd.DataFrame(columns | parsed)
    codes = {name: dict(labels) for name, labels in sheet.codes.items() if fold(name) in reading.text}
    table.attrs = {"notes": sheet.notes, "repeats": repeats, "notation": notation, "codes": codes}
    table.attrs["format"] = reading.format
    if sheet.header == numbered(len(sheet.header)):
        table.attrs["headless"] = True
    return table


def named_columns(sheet: Sheet, reading: Reading) -> tuple[dict[str, pd.Series], dict[str, str]]:
    """The columns under distinct names, and the file's name for each that had to be renamed."""
    flat = [
        each
        for name, column in zip(sheet.header, sheet.columns, strict=True)
        for each in _flattened(name, column, reading)
    ]
    if reading.format > 2:
        check_size(0, len(flat), "With a column for each number of an embedding, the table")
    columns: dict[str, pd.Series] = {}
    repeats = {}
    taken = {name for name, _ in flat}
    for position, (name, column) in enumerate(flat):
        if not name and not column.astype("str").str.strip().any():
            continue
        unique, copy = name or f"Unnamed: {position}", 0
        while unique in columns or (copy and unique in taken):
            unique = f"{name}.{(copy := copy + 1)}"
        if copy:
            repeats[unique] = name
        columns[unique] = column
    return columns, repeats


def _flattened(name: str, column: pd.Series, reading: Reading) -> list[tuple[str, pd.Series]]:
    """One column of numbers or of text, or one for each number of an embedding."""
    if holds_numbers(column):
        return [(name, _numbers(column, fold(name), reading))]
    is_list = column.dtype == object and isinstance(first_cell(column), np.ndarray | list)
    spreads = fold(name) not in reading.text | reading.unused if reading.format > 2 else is_list
    if spreads and (vectors := vectors_in(column)) is not None:
        return [(f"{name}_{at}", pd.Series(each, column.index)) for at, each in enumerate(vectors.T)]
    if column.dtype == object and (is_list or reading.format > 2):
        column = _single_values(column)
    return [(name, column.astype("str"))]


def _single_values(column: pd.Series) -> pd.Series:
    kind = pd.api.types.infer_dtype(column)
    if kind == "timedelta":
        return pd.to_timedelta(column)
    if kind not in ("mixed", "bytes", "unknown-array"):
        return column
    return pd.Series([as_one_value(cell) for cell in column], column.index, object)


def _numbers(column: pd.Series, name: str, reading: Reading) -> pd.Series:
    if name in reading.ids and column.hasnans:
        return column.convert_dtypes()
    if isinstance(column.dtype, np.dtype):
        return column
    with_gaps = pd.api.types.is_integer_dtype(column) and column.hasnans
    if with_gaps and reading.format > 2 and column.abs().ge(2**53).any():
        return column.astype("str")  # A float would lose its last digits.
    return pd.Series(column.to_numpy(), column.index)


def _days_in(column: pd.Series) -> pd.Series | None:
    """If every cell that is not missing is a duration."""
    first = next(
        (cell for cell in column if isinstance(cell, str) and cell.strip().lower() not in NO_NUMBER), ""
    )
    if not re.fullmatch(_DURATION, first.strip()):
        return None
    cells = column.str.strip()
    cells = cells.mask(cells.str.lower().isin(NO_NUMBER))
    if not cells.dropna().str.fullmatch(_DURATION).all():
        return None
    return pd.to_timedelta(cells, errors="coerce") / pd.Timedelta(days=1)
