"""JSON lines, and the documents that pandas writes in each of its orientations."""

import io
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import orjson
import pandas as pd

from trainers.data.read.tables.delimited import text_of
from trainers.data.read.tables.sizes import check_size, uncompressed

LINES_AT_ONCE = 5_000
_LONG_INTEGER = re.compile(r'("(?:[^"\\]|\\.)*")|(?<![\w.+-])(-?\d{16,})(?![\w.])')
"""Strings are matched too, so that digits within them are passed over."""


def read_json(path: Path, lines_at_once: int | None = LINES_AT_ONCE) -> pd.DataFrame:
    # Either suffix is given to either form: one record a line, or one document.
    with text_of(path) as file:
        first, second = islice((*islice(filter(str.strip, file), 2), "", ""), 2)
    one_record = not second and uncompressed(path).suffix.lower() != ".json"
    with text_of(path) as file:
        if not (first.lstrip().startswith("{") and (second.lstrip().startswith("{") or one_record)):
            return _document(file.read().strip())
        lines = filter(str.strip, file)
        return _joined(iter(lambda: "".join(islice(lines, lines_at_once)), ""), path.name)


def _joined(blocks: Iterable[str], source: str) -> pd.DataFrame:
    parts, rows, names = [], 0, set[str]()
    for block in blocks:
        parts.append(part := _frame(block, lines=True))
        names.update(part.columns)
        check_size(rows := rows + len(part), len(names), source)
    # A column that is empty throughout one part says nothing of its type.
    filled = [part.dropna(axis="columns", how="all") for part in parts] if len(parts) > 1 else parts
    order = dict.fromkeys(name for part in parts for name in part.columns)
    exact = {
        name: kind for part in parts for name, kind in part.dtypes.items() if kind in ("Int64", "UInt64")
    }
    filled = [part.astype({name: exact[name] for name in exact if name in part}) for part in filled]
    return pd.concat(filled, ignore_index=True).reindex(columns=list(order))


def _document(text: str) -> pd.DataFrame:
    if re.match(r'{\s*"schema"\s*:\s*{\s*"fields"', text):
        document = orjson.loads(text)
        frame = _frame(orjson.dumps(document["data"]).decode())
        numbered = document["schema"].get("primaryKey") == ["index"]
        return frame.drop(columns="index") if numbered else frame
    if re.match(r'{\s*"columns"\s*:\s*\[', text) and re.search(r'"data"\s*:\s*\[', text):
        return _frame(text, orient="split").reset_index(drop=True)
    frame = _frame(text)
    by_row = text.startswith("{") and _all_digits(frame.columns) and not _all_digits(frame.index)
    return _frame(text, orient="index") if by_row else frame


def _all_digits(names: pd.Index) -> bool:
    return all(str(name).isdigit() for name in names)


def _frame(text: str, **form: object) -> pd.DataFrame:
    def read(text: str) -> pd.DataFrame:
        options = {"dtype": False, "convert_axes": False, "precise_float": True}
        return pd.read_json(io.StringIO(text), **options, **form)  # type: ignore[call-overload]

    frame = read(text)
    # Beside a null, pandas turns whole numbers into floats, which lose the last digits of a long id.
    long = [name for name, cells in frame.select_dtypes("number").items() if cells.abs().max() >= 2**53]
    if long:
        quoted = read(_LONG_INTEGER.sub(lambda match: match[1] or f'"{match[2]}"', text))
        for name in long:
            cells = [None if pd.isna(cell) else cell for cell in quoted[name]]
            if not any(isinstance(cell, float) for cell in cells):
                frame[name] = pd.array([cell and int(cell) for cell in cells])
    return frame
