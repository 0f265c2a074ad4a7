"""Data in memory as a study's. Workers are other processes, so it is saved where they can read it."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd

from hpo.config.file import StudyFile
from trainers.data.read.arrays import IMAGE, INPUTS, as_array, image_file, is_embedded, items_of, table_of
from trainers.data.read.tables.cells import as_text
from trainers.data.read.tables.nested import first_cell
from trainers.errors import InputError


def save_study(frame: pd.DataFrame, name: str, data: Mapping[str, Any], folder: Path) -> Path:
    """A study file for `frame`. Both are named after their content, so no study's data is ever replaced."""
    frame = _storable(frame.rename(columns=str))
    if (image := data.get("image")) and image in frame.columns and is_embedded(first_cell(frame[image])):
        names = [image_file(cell, folder / "images") for cell in frame[image]]
        frame, data = frame.assign(**{image: names}), {**data, "root": folder / "images"}
    try:
        table = frame.to_parquet(index=False)
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(
            f"The DataFrame cannot be saved as Parquet ({error}). "
            "Give each column a name of its own and values of one type."
        ) from error
    keys = {
        "kind": "images" if data.get("image") else "table",
        **data,
        "path": _path(folder, table, ".parquet"),
    }
    if data.get("image"):
        keys["root"] = Path(data.get("root") or ".").expanduser().absolute()
    tables = {"name": name, "data": keys}
    StudyFile.of(tables)  # A wrong key is refused before anything is written.

    file = json.dumps(tables, default=str, indent=2).encode()
    _write(keys["path"], table)
    return _write(_path(folder, file, ".json"), file)


def save_arrays(
    inputs: Iterable[Any], columns: Mapping[str, Any], name: str, data: Mapping[str, Any], folder: Path
) -> Path:
    """`columns` holds an array for each key of [data] that names a column, such as `target`."""
    table, keys = table_of(inputs, folder / "images"), dict(data)
    if IMAGE in table:
        keys |= {"image": IMAGE, "root": folder / "images"}
    for role, given in columns.items():
        values = as_array(given)
        if values.shape not in ((len(table),), (len(table), 1)):
            raise InputError(
                f"{role} has the shape {values.shape}, and needs one value for each of {len(table):,} inputs."
            )
        table = pd.concat([table, pd.Series(values.ravel(), name=role)], axis="columns")
        keys.setdefault(role, role)
    return save_study(table, name, keys, folder)


def save_dataset(
    dataset: Any, fields: Sequence[str], name: str, data: Mapping[str, Any], folder: Path
) -> Path:
    columns: dict[str, list[Any]] = defaultdict(list)

    def inputs() -> Iterator[Any]:
        for item in items_of(dataset):
            named = isinstance(item, Mapping)
            if not (set(fields) <= set(item) if named else len(item) == len(fields)) or INPUTS not in fields:
                raise InputError(
                    f"Each item must hold {', '.join(fields)}. Say what it does hold with fields=."
                )
            parts = {key: item[key] for key in fields} if named else dict(zip(fields, item, strict=True))
            yield parts.pop(INPUTS)
            for role, value in parts.items():
                columns[role].append(as_array(value))

    return save_arrays(inputs(), columns, name, data, folder)


def _storable(frame: pd.DataFrame) -> pd.DataFrame:
    """Without exact repeats of a column, and with cells of the types that Parquet has."""
    repeated = frame.columns.duplicated()
    for at in map(int, np.flatnonzero(repeated)):
        repeated[at] = frame.iloc[:, at].equals(frame[[frame.columns[at]]].iloc[:, 0])
    frame = frame.loc[:, ~repeated]
    for at, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            frame.isetitem(at, _storable_cells(frame.iloc[:, at]).array)
    return frame


def _storable_cells(column: pd.Series) -> pd.Series:
    cell = first_cell(column)
    if getattr(cell, "ndim", 0):
        return column.map(as_array, na_action="ignore")
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    mixed = values.dtype == object and {isinstance(each, str) for each in values.dropna()} == {True, False}
    # The bands of pd.cut, or a word such as "> 75" among numbers.
    return as_text(column) if isinstance(cell, pd.Interval) or mixed else column


def _path(folder: Path, content: bytes, suffix: str) -> Path:
    return folder / f"{hashlib.sha256(content).hexdigest()[:16]}{suffix}"


def _write(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(uuid4().hex)
    draft.write_bytes(content)
    return draft.replace(path)
