"""Tables as people save them, each read as its suffix says."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd

from trainers.data.tables import sizes
from trainers.data.tables.cells import as_text, find_column
from trainers.data.tables.columns import Reading, named_columns, table_of
from trainers.data.tables.delimited import delimited_parts, read_delimited
from trainers.data.tables.frames import FORMATS, FORMATS_BEFORE_3, JSON, PARQUET, parquet_parts, sheet_of
from trainers.data.tables.numbers import Notation
from trainers.data.tables.sheet import Sheet, uncompressed
from trainers.data.tables.workbooks import WORKBOOKS, read_workbook
from trainers.errors import InputError


def read_table(
    path: Path,
    *,
    text: Collection[str] = (),
    ids: Collection[str] = (),
    unused: Collection[str] = (),
    positions: bool = False,
    format: int = 3,
) -> pd.DataFrame:
    """One row per data row, in order: columns of numbers as numbers, the rest as text, missing as NaN.

    The columns named in `text` hold classes or codes, and stay as they are written. So do `ids`, whose whole
    numbers also stay whole beside a missing one. An embedding becomes a column for each of its numbers,
    unless it is `unused`. With `positions`, the index is each row's position below the header, and so skips a
    number wherever the file has an empty row. `format` is that of the study which reads the table.
    """
    sheet = _read(path, format)
    if format == 1 and sheet.notation == Notation():
        sheet = replace(sheet, notation=Notation(mark="."))
    table = table_of(sheet, Reading.of(() if format == 1 else text, ids, unused, format))
    return table if positions else table.reset_index(drop=True)


def read_parts(
    path: Path, *, text: Collection[str] = (), ids: Collection[str] = (), format: int = 3
) -> Iterator[pd.DataFrame]:
    """The table of `read_table` with `positions`, in parts. Delimited text and Parquet take level memory."""
    suffix, reading = uncompressed(path).suffix.lower(), Reading.of(text, ids, (), format)
    with _reading(path):
        if suffix in PARQUET and path.is_file():
            sizes.check_parquet(path, in_parts=True)
            sheets = parquet_parts(path)
        elif suffix in (*FORMATS, *WORKBOOKS):
            sheets = iter([_read(path, format)])
        else:
            sizes.check_delimited(path)
            sheets = delimited_parts(path, format)
        notation, relied_on = None, False
        for sheet in sheets:
            table = table_of(replace(sheet, notation=notation or sheet.notation), reading)
            if notation and relied_on and (notation.mark or ".") != (table.attrs["notation"].mark or "."):
                raise InputError(
                    f"From row {table.index[0] + 1:,} on, {path.name} shows another decimal mark than the "
                    "rows above were read with. Save it as Parquet, or with commas and decimal points."
                )
            notation, relied_on = table.attrs["notation"], relied_on or _has_marks(sheet, table, reading)
            yield table


def _has_marks(sheet: Sheet, table: pd.DataFrame, reading: Reading) -> bool:
    """Whether any of the numbers that were parsed has a point or a comma."""
    columns = named_columns(sheet, reading)[0]
    parsed = (cells for name, cells in columns.items() if cells.dtype == "str" != table[name].dtype)
    return any(pd.Series(cells.unique()).str.contains("[.,]").any() for cells in parsed)


def table_from(
    frame: pd.DataFrame, *, text: Collection[str] = (), ids: Collection[str] = (), format: int = 3
) -> pd.DataFrame:
    """A DataFrame as `read_table` would give it from a Parquet file."""
    return table_of(sheet_of(frame, "The DataFrame"), Reading.of(text, ids, (), format))


def read_cells(path: Path) -> pd.DataFrame:
    """The rows and columns of `read_table`, with every cell as the text that the file holds."""
    sheet = _read(path, 3)
    columns = named_columns(sheet, Reading.of())[0]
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


def _read(path: Path, format: int) -> Sheet:
    suffix = uncompressed(path).suffix.lower()
    with _reading(path):
        if format > 2:  # A stored study's file was accepted when it began.
            _check_size(path, suffix)
        if suffix in FORMATS:
            return sheet_of((FORMATS if format > 2 else FORMATS_BEFORE_3)[suffix](path), path.name)
        return (read_workbook if suffix in WORKBOOKS else read_delimited)(path, format)


def _check_size(path: Path, suffix: str) -> None:
    if suffix in PARQUET:
        sizes.check_parquet(path)
    elif suffix in WORKBOOKS:
        sizes.check_workbook(path)
    elif suffix in JSON:
        sizes.check_json(path)
    elif suffix not in FORMATS:
        sizes.check_delimited(path)
    elif path != uncompressed(path):
        sizes.check_stream(path)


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
