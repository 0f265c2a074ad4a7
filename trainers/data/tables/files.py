"""Tables as people save them, each read as its suffix says."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd

from trainers.data.tables.cells import as_text, fold
from trainers.data.tables.delimited import delimited_parts, read_delimited
from trainers.data.tables.frames import FORMATS, parquet_parts, sheet_of
from trainers.data.tables.header import numbered
from trainers.data.tables.numbers import Notation, typed
from trainers.data.tables.sheet import Sheet, uncompressed
from trainers.data.tables.workbooks import WORKBOOKS, read_workbook
from trainers.errors import InputError


def read_table(
    path: Path, *, text: Collection[str] = (), positions: bool = False, format: int = 3
) -> pd.DataFrame:
    """One row per data row, in order: columns of numbers as numbers, the rest as text, missing as NaN.

    The columns named in `text` hold classes or codes, and stay as they are written. With `positions`, the
    index is each row's position below the header, and so skips a number wherever the file has an empty row.
    `format` is that of the study which reads the table.
    """
    sheet = _read(path, format)
    if format == 1 and sheet.notation == Notation():
        sheet = replace(sheet, notation=Notation(mark="."))
    table = _typed(sheet, () if format == 1 else text)
    return table if positions else table.reset_index(drop=True)


def read_parts(path: Path, *, text: Collection[str] = ()) -> Iterator[pd.DataFrame]:
    """The table of `read_table` with `positions`, in parts. Delimited text and Parquet take level memory."""
    suffix = uncompressed(path).suffix.lower()
    with _reading(path):
        if suffix in (".parquet", ".pq") and path.is_file():
            sheets = parquet_parts(path)
        else:
            sheets = iter([_read(path)]) if suffix in (*FORMATS, *WORKBOOKS) else delimited_parts(path, 3)
        notation, relied_on = None, False
        for sheet in sheets:
            table = _typed(replace(sheet, notation=notation or sheet.notation), text)
            if notation and relied_on and (notation.mark or ".") != (table.attrs["notation"].mark or "."):
                raise InputError(
                    f"From row {table.index[0] + 1:,} on, {path.name} shows another decimal mark than the "
                    "rows above were read with. Save it as Parquet, or with commas and decimal points."
                )
            notation, relied_on = table.attrs["notation"], relied_on or _has_marks(sheet, table)
            yield table


def _has_marks(sheet: Sheet, table: pd.DataFrame) -> bool:
    """Whether any of the numbers that were parsed has a point or a comma."""
    parsed = (cells for name, cells in _named(sheet)[0].items() if cells.dtype == "str" != table[name].dtype)
    return any(pd.Series(cells.unique()).str.contains("[.,]").any() for cells in parsed)


def table_from(frame: pd.DataFrame, *, text: Collection[str] = ()) -> pd.DataFrame:
    """A DataFrame as `read_table` would give it from a Parquet file."""
    return _typed(sheet_of(frame, "The DataFrame"), text)


def read_cells(path: Path) -> pd.DataFrame:
    """The rows and columns of `read_table`, with every cell as the text that the file holds."""
    sheet = _read(path)
    cells = pd.DataFrame({name: as_text(column).fillna("") for name, column in _named(sheet)[0].items()})
    cells.attrs = {"notes": sheet.notes}
    return cells.reset_index(drop=True)


def skipped_in(table: pd.DataFrame) -> tuple[str, ...]:
    """Notes on the parts of a table's file that were not read as data."""
    return tuple(table.attrs.get("notes", ()))


def repeats_of(table: pd.DataFrame, name: str) -> list[str]:
    """The later columns that the file also calls `name`. They are read as name.1, name.2 and so on."""
    return [new for new, old in table.attrs.get("repeats", {}).items() if old == name]


def _read(path: Path, format: int = 3) -> Sheet:
    suffix = uncompressed(path).suffix.lower()
    with _reading(path):
        if suffix in FORMATS:
            return sheet_of(FORMATS[suffix](path), path.name)
        return (read_workbook if suffix in WORKBOOKS else read_delimited)(path, format)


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


def _typed(sheet: Sheet, text: Collection[str]) -> pd.DataFrame:
    columns, repeats = _named(sheet)
    verbatim = set(map(fold, text))
    cells = {name: column.rename(name) for name, column in columns.items() if column.dtype == "str"}
    for name in [name for name in cells if fold(name) in verbatim]:
        stripped = cells.pop(name).str.strip()
        columns[name] = stripped.mask(stripped == "")
    parsed, notation = typed(cells, sheet.notation)
    table = pd.DataFrame(columns | parsed)
    table.attrs = {"notes": sheet.notes, "repeats": repeats, "notation": notation}
    if sheet.header == numbered(len(sheet.header)):
        table.attrs["headless"] = True
    return table


def _named(sheet: Sheet) -> tuple[dict[str, pd.Series], dict[str, str]]:
    """The columns under distinct names, and the file's name for each that had to be renamed."""
    columns: dict[str, pd.Series] = {}
    repeats = {}
    taken = set(sheet.header)
    for position, (name, column) in enumerate(zip(sheet.header, sheet.columns, strict=True)):
        if not name and not column.astype("str").str.strip().any():
            continue
        unique, copy = name or f"Unnamed: {position}", 0
        while unique in columns or (copy and unique in taken):
            unique = f"{name}.{(copy := copy + 1)}"
        if copy:
            repeats[unique] = name
        columns[unique] = column
    return columns, repeats
