"""What an export may replace: an earlier export that is unchanged, and that can be made again."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from hpo.export.card import FIGURES
from hpo.front.records import Record
from hpo.output import unchanged, would_be_lost
from storage import StorageError
from trainers.errors import InputError
from trainers.serving.manifest import MANIFEST, Manifest


class ExportedTrial(NamedTuple):
    """The trial that an export came from."""

    study: str
    trial: int
    seed: int
    utilities: tuple[float, float]
    """On validation and test rows. A study that was deleted and begun again has the same name and numbers."""

    def is_of(self, record: Record) -> bool:
        return (record.trial, record.recipe.seed) == (self.trial, self.seed) and any(
            (result.validation.utility, result.test.utility) == self.utilities
            for result in filter(None, (record.result, record.earlier))
        )


def earlier_export(folder: Path, rehearse: Callable[[ExportedTrial], None], *, force: bool) -> list[Path]:
    """The files of the export in `folder`, if it holds one. A folder that is not safe to use is refused.

    `rehearse` raises the reason why a trial cannot be exported again, if there is one.
    """
    if not folder.exists():
        return []
    if not folder.is_dir():
        raise InputError(f"The export cannot take the place of {folder}. Name a new folder with --out.")
    try:
        earlier = [folder / MANIFEST, *unchanged(folder, Manifest.read(folder).files)]
    except InputError:
        earlier = []
    if force:
        return earlier
    if others := sorted(path for path in folder.glob("[!.]*") if path not in earlier):
        raise InputError(
            f"{folder} holds {others[0].name}, which no export wrote in that form. Name a new folder with "
            "--out, or give --force: files with the names of an export's own would be lost, and others stay."
        )
    try:
        if earlier:
            rehearse(_origin(folder))
    except (InputError, StorageError) as error:
        cause = str(error).partition(". ")[0].rstrip(".")
        raise would_be_lost(
            f"The model in {folder} cannot be exported again ({cause}). It may be the last copy"
        ) from error
    return earlier


def _origin(folder: Path) -> ExportedTrial:
    if not (folder / FIGURES).exists():
        raise InputError(f"Without {FIGURES}, its study is not known.")
    figures = json.loads((folder / FIGURES).read_bytes())
    utilities = figures["validation"]["utility"], figures["test"]["utility"]
    return ExportedTrial(figures["study"]["name"], figures["trial"], figures["seed"], utilities)
