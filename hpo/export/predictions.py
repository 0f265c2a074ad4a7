"""Predictions as a file, which takes the place of nothing but earlier predictions."""

import shutil
from collections.abc import Iterable, Sequence
from io import StringIO, TextIOWrapper
from pathlib import Path, PurePath
from tempfile import TemporaryFile
from typing import IO, TextIO

import pandas as pd
from PIL import Image

from hpo.output import require_replaceable, staged, staged_file
from hpo.spreadsheet import append_csv, write_csv
from trainers.errors import InputError
from trainers.serving.manifest import MANIFEST
from trainers.serving.model import ExportedModel, Note
from trainers.values import Progress

INDEX = "index.csv"
CELLS_AT_ONCE = 2**22


def write_predictions(
    model: ExportedModel,
    data: Path,
    out: Path | TextIO,
    *,
    ids: Sequence[str],
    image: Sequence[str],
    root: Path | None,
    force: bool,
    note: Note,
    progress: Progress,
) -> int:
    """The number of rows written. Nothing is written unless every row could be predicted."""
    writes_faces = model.manifest.task == "perturbation"
    if isinstance(out, Path):
        _check(out, needed=[data, *(model.folder / name for name in (MANIFEST, *model.manifest.files))])
        # Staging refuses these too, but only after what may be an hour of predicting.
        if writes_faces:
            _check_face_folder(out, force)
        else:
            require_replaceable(out, "predict", force=force)
    elif writes_faces:
        raise InputError("This model writes images. Name a new folder for them with --out.")

    parts = model.stream(data, id=ids, image=image, root=root, note=note, progress=progress)
    if isinstance(out, Path) and writes_faces:
        _write_faces(table := pd.concat(parts), out, force)
        return len(table)
    if not isinstance(out, Path):
        return _write_when_whole(parts, out)
    with staged_file(out, "predict", force=force) as draft, draft.open("wb") as file:
        return _write(parts, file)


def _write_when_whole(parts: Iterable[pd.DataFrame], out: TextIO) -> int:
    """What has gone down a pipe cannot be taken back, so it waits in a file."""
    with TemporaryFile() as spool:
        rows = _write(parts, spool)
        spool.seek(0)
        with TextIOWrapper(spool, "utf-8", newline="") as text:
            shutil.copyfileobj(text, out)
    return rows


def _write(parts: Iterable[pd.DataFrame], out: IO[bytes]) -> int:
    rows = 0
    for part in parts:
        if not rows:
            out.write(_header(part.columns))
        # Arrow holds at most 2 GB of text in one piece.
        for start in range(0, len(part), step := max(1, CELLS_AT_ONCE // part.shape[1])):
            append_csv(part.iloc[start : start + step], out)
        rows += len(part)
    return rows


def _header(names: Iterable[str]) -> bytes:
    write_csv(pd.DataFrame(columns=list(names)), line := StringIO())
    return line.getvalue().encode()


def _check(out: Path, needed: list[Path]) -> None:
    if out.suffix.lower() in (".xlsx", ".xls", ".parquet", ".json", ".tsv"):
        raise InputError(
            f"Predictions are written as CSV, and {out} is no such file. Try --out predictions.csv."
        )
    if out.exists() and any(path.exists() and out.samefile(path) for path in needed):
        raise InputError(
            f"{out} is the input or a part of the model, and would be lost. Choose another --out."
        )


def _face_paths(out: Path) -> tuple[Path, Path]:
    """The faces' folder and their index. A CSV file is the index, of the folder of that name beside it."""
    return (out.with_suffix(""), out) if out.suffix.lower() == ".csv" else (out, out / INDEX)


def _check_face_folder(out: Path, force: bool) -> None:
    """Perturbed faces must not mix with others, which could then be released with them."""
    folder, _ = _face_paths(out)
    if folder.is_file() or (any(folder.glob("*")) and not force):
        raise InputError(
            f"{folder} is in use, and the perturbed faces need a new folder. Choose another --out, "
            "or give --force."
        )


def _write_faces(table: pd.DataFrame, out: Path, force: bool) -> None:
    """As PNG, which keeps every shade. The index names each file in place of its pixels."""
    folder, index = _face_paths(out)
    faces = table.dropna(subset="perturbed")
    names = [f"{PurePath(str(name)).stem}.png" for name in faces["image"]]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{row}_{name}" for row, name in enumerate(names, 1)]
    with staged(index.parent, force=force) as draft:
        pictures = draft / folder.relative_to(index.parent)
        pictures.mkdir(exist_ok=True)
        for name, face in zip(names, faces["perturbed"], strict=True):
            Image.fromarray(face).save(pictures / name)
        write_csv(table.assign(perturbed=pd.Series(names, faces.index)), draft / index.name)
