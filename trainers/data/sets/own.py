"""A user's own table, alone or with a folder of images; or a folder of images for each class."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from trainers.data import format1
from trainers.data.folders import folder_table, image_paths
from trainers.data.people import named_like_people
from trainers.data.problems import Problems
from trainers.data.sets.source import Source
from trainers.data.settings import DataSettings
from trainers.data.tables import fold, read_table, skipped_in, unusable
from trainers.data.words import Mixture, bounds_in, without_words


def read_own(settings: DataSettings) -> Source:
    path = settings.folder
    table = own_table(path, settings.text_columns, settings.format, settings.drop)
    names = _untyped_columns(table, settings)
    if settings.format > 2:
        _refuse_unusable(table, names)
    root = settings.root or (path if is_image_folder(path) else path.parent)
    by_name = settings.format == 1 and settings.group is None
    return Source(
        table=table,
        images=image_paths(table, settings.image, root) if settings.image else None,
        group=format1.person_column(table, named_like_people(table)) if by_name else None,
        notes=(*skipped_in(table), *_bound_notes(table, names, settings)),
    )


def own_table(
    path: Path, text: Collection[str] = (), format: int = 3, unused: Collection[str] = ()
) -> pd.DataFrame:
    if is_image_folder(path):
        return folder_table(path)
    return read_table(path, text=text, unused=unused, format=format)


def is_image_folder(path: Path) -> bool:
    """Any other folder is one Parquet table in many files."""
    return path.is_dir() and path.suffix.lower() not in (".parquet", ".pq")


def _untyped_columns(table: pd.DataFrame, settings: DataSettings) -> list[str]:
    """The columns of text that the study reads, without being told that they hold classes or codes."""
    told = set(map(fold, (*settings.text_columns, *settings.drop, settings.group or "")))
    roles = set(map(fold, settings.role_columns))
    return [
        name
        for name in table.columns
        if table[name].dtype == "str"
        and fold(name) not in told
        and (not settings.has_images or fold(name) in roles)
    ]


def _refuse_unusable(table: pd.DataFrame, names: list[str]) -> None:
    problems = Problems()
    for name in names:
        if reason := unusable(table[name]):
            problems.add(f"The column {name!r} {reason}. Fix it, or name it in data.drop.")
    problems.refuse()


def _bound_notes(table: pd.DataFrame, names: list[str], settings: DataSettings) -> list[str]:
    found = []
    for name in names:
        column = without_words(table[name], settings.missing)
        if (bounds := bounds_in(column)) and Mixture.of(column).mostly_numbers:
            found.append(f"{', '.join(map(repr, list(bounds)[:3]))} in {name!r}")
    return [f"Bounds among numbers, read as the number that they name: {'; '.join(found)}."] * bool(found)
