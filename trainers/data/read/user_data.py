"""A user's own table, alone or with a folder of images; or a folder of images for each class."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from trainers.data.read.folders import folder_table, image_paths
from trainers.data.read.source import Source
from trainers.data.read.tables import Parser, fold, read_table, skipped_in, unusable
from trainers.data.read.words import Mixture, bounds_in, without_words
from trainers.data.settings import DataSettings
from trainers.errors import Problems


def read_user_data(settings: DataSettings) -> Source:
    table, problems = user_table(settings.folder, settings.text_columns, settings.drop), Problems()
    for name in _untyped_columns(table, settings):
        if reason := unusable(table[name]):
            problems.add(f"The column {name!r} {reason}. Fix it, or name it in data.drop.")
    problems.refuse()
    return source_of(table, settings)


def user_table(
    path: Path, text: Collection[str] = (), unused: Collection[str] = (), parser: type[Parser] = Parser
) -> pd.DataFrame:
    if is_image_folder(path):
        return folder_table(path)
    return read_table(path, text=text, unused=unused, parser=parser)


def source_of(table: pd.DataFrame, settings: DataSettings) -> Source:
    path = settings.folder
    root = settings.root or (path if is_image_folder(path) else path.parent)
    return Source(
        table=table,
        images=image_paths(table, settings.image, root) if settings.image else None,
        notes=(*skipped_in(table), *_bound_notes(table, settings)),
    )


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


def _bound_notes(table: pd.DataFrame, settings: DataSettings) -> list[str]:
    found = []
    for name in _untyped_columns(table, settings):
        column = without_words(table[name], settings.missing)
        if (bounds := bounds_in(column)) and Mixture.of(column).mostly_numbers:
            found.append(f"{', '.join(map(repr, list(bounds)[:3]))} in {name!r}")
    return [f"Bounds among numbers, read as the number that they name: {'; '.join(found)}."] * bool(found)
