"""CSV that is safe to open in a spreadsheet: users' text stays text, and numbers stay numbers."""

import re
from pathlib import Path
from typing import TextIO

import pandas as pd

FORMULA = re.compile(r"\s*[=+\-@]")
NUMBER = re.compile(r"\s*[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*")


def write_csv(table: pd.DataFrame, out: Path | TextIO, *, header: bool = True) -> None:
    """In UTF-8, without the index. A cell or heading that would run as a formula gets a leading `'`."""
    safe = table.copy(deep=False)
    for position, (_, column) in enumerate(table.items()):
        if not pd.api.types.is_numeric_dtype(column):
            safe.isetitem(position, column.astype(object).map(_as_text).to_numpy())
    # With any other ending, a carriage return in a cell is left unquoted and starts a row of its own.
    safe.rename(columns=_as_text).to_csv(out, index=False, header=header, lineterminator="\r\n")


def _as_text(cell: object) -> object:
    runs = isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell)
    return f"'{cell}" if runs else cell
