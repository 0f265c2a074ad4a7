"""Cells that hold more than a number or a word: embeddings, lists of tags, images and durations."""

import hashlib
import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trainers.data.read.tables.cells import mostly, spell
from trainers.data.read.tables.numbers import MISSING, NO_NUMBER

_LIST = re.compile(r"(?:tensor\(|array\()?\[\s*(?:np\.\w+\()?(?:[-+]?\.?\d|nan)[^\]]*\]")
_WRAPPING = r"^[a-z(]*\[\s*|,?\s*\][^\]]*$|np\.\w+\(|\)"
"""What Python, NumPy and torch print around the numbers of a vector."""
_BINARY = "binary data "
_DURATION = r"-?\d+ days?(?:,? \+?\d+:\d\d:\d\d(?:\.\d+)?)?|P-?\d+DT\d+H\d+M[\d.]+S"
"""As pandas, Python and R print one, and as pandas writes one to JSON."""


def first_cell(column: pd.Series) -> object:
    return next(iter(column.dropna()), None)


def vectors_in(column: pd.Series) -> np.ndarray | None:
    """[rows, numbers], if each cell that is not missing lists as many numbers, as a list or as text."""
    if column.dtype == "str":
        if not _LIST.match(str(next((cell for cell in column if not _is_missing(cell)), "")).strip()):
            return None
        known = ~(column.isna() | column.str.strip().str.lower().isin(MISSING)).to_numpy()
        found = _parsed(column[known].str.strip())
    elif column.dtype == object and isinstance(first_cell(column), np.ndarray | list):
        known = column.notna().to_numpy()
        found = _stacked(column[known])
    else:
        return None
    if found is None or known.all():
        return found
    vectors = np.full((len(column), found.shape[1]), np.nan, np.float32)
    vectors[known] = found
    return vectors


def _as_one_value(cell: object) -> object:
    """Tags as "a|b", which `contains` can search, and bytes as their text or, if they are none, a digest."""
    if isinstance(cell, np.ndarray | list):
        words = all(isinstance(each, str) for each in cell)
        return ("|".join(cell) or "none") if words else f"[{', '.join(map(spell, cell))}]"
    if isinstance(cell, Mapping) and set(cell) == {"bytes", "path"}:  # Hugging Face's image.
        cell = cell["bytes"] or cell["path"]
    if isinstance(cell, bytes):
        try:
            return cell.decode()
        except UnicodeDecodeError:
            return _BINARY + hashlib.sha256(cell).hexdigest()[:16]
    return cell


def holds_bytes(column: pd.Series) -> bool:
    return mostly(column, _BINARY + "[0-9a-f]{16}$")


def unusable(column: pd.Series) -> str | None:
    """Why a column that has been read can be no input, as a phrase that follows its name."""
    if holds_bytes(column):
        return "holds embedded images or other binary data"
    # Two numbers in brackets may be a band, such as R's [0,45].
    if not mostly(column, _LIST.pattern) or not column.str.contains(r"\d[^\d.]+\d.*[,\s]+[-.\d]").any():
        return None
    if column.str.contains("...", regex=False).any():
        return (
            'holds embeddings that were cut short with "..." when they were saved; Parquet keeps them whole'
        )
    return "holds lists, but not as many numbers in every row as an embedding has"


def _is_missing(cell: object) -> bool:
    return not isinstance(cell, str) or cell.strip().lower() in MISSING


def _stacked(cells: pd.Series) -> np.ndarray | None:
    try:
        vectors = np.stack(cells.tolist()).astype(np.float32)
    except (ValueError, TypeError):
        return None
    return vectors if vectors.ndim == 2 else None


def _parsed(cells: pd.Series) -> np.ndarray | None:
    if not cells.str.match(_LIST.pattern).all():
        return None
    lists = pc.ascii_split_whitespace(
        pa.array(cells.str.replace(_WRAPPING, "", regex=True).str.replace(",", " ").str.strip())
    )
    if len(pc.unique(pc.list_value_length(lists))) > 1:
        return None
    try:
        numbers = pc.list_flatten(lists).cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    return numbers.astype(np.float32).reshape(len(cells), -1)


def single_values(column: pd.Series) -> pd.Series:
    """With one plain value in each cell, if they are Python objects."""
    if column.dtype != object:
        return column
    kind = pd.api.types.infer_dtype(column)
    if kind == "timedelta":
        return pd.to_timedelta(column)
    if kind not in ("mixed", "bytes", "unknown-array"):
        return column
    return pd.Series([_as_one_value(cell) for cell in column], column.index, object)


def days_in(column: pd.Series) -> pd.Series | None:
    """The durations in days, if every cell that is not missing is one."""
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
