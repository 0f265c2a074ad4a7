"""From a file as people save it, to a table in which each column has its own name, and numbers or text."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from trainers.data.read.tables import sizes
from trainers.data.read.tables.cells import as_text, find_column, fold, holds_numbers
from trainers.data.read.tables.delimited import SEPARATORS, delimited_parts
from trainers.data.read.tables.frames import FRAME_READERS, JSON, PARQUET, parquet_parts, sheet_of
from trainers.data.read.tables.grid import WORKBOOKS, Sheet, joined, read_workbook
from trainers.data.read.tables.header import Header, Line, header_in, numbered
from trainers.data.read.tables.nested import days_in, single_values, vectors_in
from trainers.data.read.tables.numbers import typed
from trainers.errors import InputError

Column = tuple[str, pd.Series]


class Parser:
    """The steps from a file to a sheet, and from that to a table. The arguments are those of `read_table`."""

    separators: tuple[str, ...] = SEPARATORS
    frame_readers: Mapping[str, Callable[[Path], pd.DataFrame]] = FRAME_READERS

    def __init__(self, text: Collection[str] = (), ids: Collection[str] = (), unused: Collection[str] = ()):
        self.ids, self.unused = set(map(fold, ids)), set(map(fold, unused))
        self.text = set(map(fold, text)) | self.ids

    def sheet(self, path: Path) -> Sheet:
        suffix = _suffix(path)
        with _reading(path):
            self.check_size(path)
            if suffix in self.frame_readers:
                return sheet_of(self.frame_readers[suffix](path), path.name)
            if suffix in WORKBOOKS:
                return read_workbook(path, self.header)
            return joined(delimited_parts(path, self.separators, self.header), path.name)

    def sheet_in_parts(self, path: Path) -> Iterator[Sheet]:
        suffix = _suffix(path)
        if suffix in PARQUET and path.is_file():
            sizes.check_parquet(path, in_parts=True)
            return parquet_parts(path)
        if suffix in (*self.frame_readers, *WORKBOOKS):
            return iter([self.sheet(path)])
        sizes.check_delimited(path)
        return delimited_parts(path, self.separators, self.header)

    def check_size(self, path: Path) -> None:
        suffix = _suffix(path)
        if suffix in PARQUET:
            sizes.check_parquet(path)
        elif suffix in WORKBOOKS:
            sizes.check_workbook(path)
        elif suffix in JSON:
            sizes.check_json(path)
        elif suffix not in self.frame_readers:
            sizes.check_delimited(path)
        elif path != sizes.uncompressed(path):
            sizes.check_stream(path)

    def header(self, preview: list[Line], source: str) -> Header:
        return header_in(preview, source)

    def table(self, sheet: Sheet) -> pd.DataFrame:
        columns, repeats = _named(self.columns(sheet))
        cells = {}
        for name, column in columns.items():
            if column.dtype != "str":
                continue
            if self.is_text(name, repeats):
                columns[name] = (stripped := column.str.strip()).mask(stripped == "")
            elif (days := self.durations(column)) is not None:
                columns[name] = days
            else:
                cells[name] = column.rename(name)
        parsed, notation = typed(cells, sheet.notation)
        table = pd.DataFrame(columns | parsed)
        codes = {name: dict(labels) for name, labels in sheet.codes.items() if fold(name) in self.text}
        table.attrs = {"notes": sheet.notes, "repeats": repeats, "notation": notation, "codes": codes}
        if sheet.header == numbered(len(sheet.header)):
            table.attrs["headless"] = True
        return table

    def columns(self, sheet: Sheet) -> list[Column]:
        """Each of numbers or of text. An embedding gives one for each of its numbers."""
        flat: list[Column] = []
        for name, column in zip(sheet.header, sheet.columns, strict=True):
            if holds_numbers(column):
                as_digits = fold(name) not in self.ids and _too_long_for_floats(column)
                flat.append((name, column.astype("str") if as_digits else self.numbers(name, column)))
            elif fold(name) not in self.text | self.unused and (vectors := vectors_in(column)) is not None:
                flat += spread(name, vectors, column.index)
            else:
                flat.append((name, single_values(column).astype("str")))
        sizes.check_size(0, len(flat), "With a column for each number of an embedding, the table")
        return flat

    def numbers(self, name: str, column: pd.Series) -> pd.Series:
        if fold(name) in self.ids and column.hasnans:
            return column.convert_dtypes()
        return column if isinstance(column.dtype, np.dtype) else pd.Series(column.to_numpy(), column.index)

    def is_text(self, name: str, repeats: Mapping[str, str]) -> bool:
        return fold(repeats.get(name, name)) in self.text

    def durations(self, column: pd.Series) -> pd.Series | None:
        return days_in(column)


def read_table(
    path: Path,
    *,
    text: Collection[str] = (),
    ids: Collection[str] = (),
    unused: Collection[str] = (),
    positions: bool = False,
    parser: type[Parser] = Parser,
) -> pd.DataFrame:
    """One row per data row, in order: columns of numbers as numbers, the rest as text, missing as NaN.

    The columns named in `text` hold classes or codes, and stay as they are written. So do `ids`, whose whole
    numbers also stay whole beside a missing one. An embedding becomes a column for each of its numbers,
    unless it is `unused`. With `positions`, the index is each row's position below the header, and so skips a
    number wherever the file has an empty row.
    """
    steps = parser(text, ids, unused)
    table = steps.table(steps.sheet(path))
    return table if positions else table.reset_index(drop=True)


def read_parts(
    path: Path, *, text: Collection[str] = (), ids: Collection[str] = (), parser: type[Parser] = Parser
) -> Iterator[pd.DataFrame]:
    """The table of `read_table` with `positions`, in parts. Delimited text and Parquet take level memory."""
    steps, notation, relied_on = parser(text, ids), None, False
    with _reading(path):
        for sheet in steps.sheet_in_parts(path):
            table = steps.table(replace(sheet, notation=notation or sheet.notation))
            if notation and relied_on and (notation.mark or ".") != (table.attrs["notation"].mark or "."):
                raise InputError(
                    f"From row {table.index[0] + 1:,} on, {path.name} shows another decimal mark than the "
                    "rows above were read with. Save it as Parquet, or with commas and decimal points."
                )
            notation = table.attrs["notation"]
            relied_on = relied_on or _has_marks(steps.columns(sheet), table)
            yield table


def table_from(
    frame: pd.DataFrame,
    *,
    text: Collection[str] = (),
    ids: Collection[str] = (),
    parser: type[Parser] = Parser,
) -> pd.DataFrame:
    """A DataFrame as `read_table` would give it from a Parquet file."""
    return parser(text, ids).table(sheet_of(frame, "The DataFrame"))


def read_cells(path: Path) -> pd.DataFrame:
    """The rows and columns of `read_table`, with every cell as the text that the file holds."""
    sheet = Parser().sheet(path)
    columns, _ = _named(Parser().columns(sheet))
    cells = pd.DataFrame({name: as_text(column).fillna("") for name, column in columns.items()})
    cells.attrs = {"notes": sheet.notes}
    return cells.reset_index(drop=True)


def skipped_in(table: pd.DataFrame) -> tuple[str, ...]:
    """Notes on the parts of a table's file that were not read as data."""
    return tuple(table.attrs.get("notes", ()))


def repeats_of(table: pd.DataFrame, name: str) -> list[str]:
    """The later columns that the file also calls `name`. They are read as name.1, name.2 and so on."""
    return [new for new, old in table.attrs.get("repeats", {}).items() if old == name]


def value_codes(table: pd.DataFrame, name: str) -> dict[str, float]:
    """The number that Stata or SPSS stores for each value label of a column that was read as `text`."""
    return dict(table.attrs.get("codes", {}).get(find_column(table, name), {}))


def spread(name: str, vectors: np.ndarray, index: pd.Index) -> list[Column]:
    return [(f"{name}_{at}", pd.Series(numbers, index)) for at, numbers in enumerate(vectors.T)]


def _named(flat: list[Column]) -> tuple[dict[str, pd.Series], dict[str, str]]:
    """The columns under distinct names, and the file's name for each that had to be renamed."""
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


def _too_long_for_floats(column: pd.Series) -> bool:
    """Whole numbers beside a missing one become floats, which lose the last digits of a long id."""
    return bool(pd.api.types.is_integer_dtype(column) and column.hasnans and column.abs().ge(2**53).any())


def _has_marks(flat: list[Column], table: pd.DataFrame) -> bool:
    """Whether any of the numbers that were parsed has a point or a comma."""
    columns, _ = _named(flat)
    parsed = (cells for name, cells in columns.items() if cells.dtype == "str" != table[name].dtype)
    return any(pd.Series(cells.unique()).str.contains("[.,]").any() for cells in parsed)


def _suffix(path: Path) -> str:
    return sizes.uncompressed(path).suffix.lower()


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    if not path.exists():
        raise InputError(f"There is no table at {path}. Correct the path.")
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each library has errors of its own for a damaged file.
        reason = (
            getattr(error, "strerror", None) or str(error).strip().partition("\n")[0] or type(error).__name__
        )
        raise InputError(
            f"{path} cannot be read as a table ({reason}). Check the path and the file."
        ) from error
