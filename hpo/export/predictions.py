"""Predictions as a file, which never takes the place of the input or of the model."""

from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from hpo.spreadsheet import write_csv
from trainers.errors import InputError
from trainers.release.manifest import MANIFEST
from trainers.release.model import Model, Note
from trainers.values import Progress


def write_predictions(
    model: Model,
    data: Path,
    out: Path | TextIO,
    *,
    image: Sequence[str],
    root: Path | None,
    note: Note,
    progress: Progress,
) -> int:
    """The number of rows written. Nothing is written unless every row could be predicted."""
    if isinstance(out, Path):
        _check(out, needed=[data, *(model.folder / name for name in (MANIFEST, *model.manifest.files))])
    table = model.predict(data, image=image, root=root, note=note, progress=progress)
    try:
        if isinstance(out, Path):
            out.parent.mkdir(parents=True, exist_ok=True)
        write_csv(table, out)
    except BrokenPipeError:
        raise  # as after `| head`, which is no error of the input
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from error
    return len(table)


def _check(out: Path, needed: list[Path]) -> None:
    if out.is_dir() or out.suffix.lower() in (".xlsx", ".xls", ".parquet", ".json", ".tsv"):
        raise InputError(
            f"Predictions are written as CSV, and {out} is no such file. Try --out predictions.csv."
        )
    if out.exists() and any(path.exists() and out.samefile(path) for path in needed):
        raise InputError(
            f"{out} is the input or a part of the model, and would be lost. Choose another --out."
        )
