"""A user's own table, alone or with a folder of images; or a folder of images for each class."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from trainers.data import format1
from trainers.data.folders import folder_table, image_paths
from trainers.data.people import named_like_people
from trainers.data.sets.source import Source
from trainers.data.settings import DataSettings
from trainers.data.tables import read_table, skipped_in


def read_own(settings: DataSettings) -> Source:
    path = settings.folder
    table = own_table(path, settings.text_columns, settings.format)
    root = settings.root or (path if is_image_folder(path) else path.parent)
    by_name = settings.format == 1 and settings.group is None
    return Source(
        table=table,
        images=image_paths(table, settings.image, root) if settings.image else None,
        group=format1.person_column(table, named_like_people(table)) if by_name else None,
        notes=skipped_in(table),
    )


def own_table(path: Path, text: Collection[str] = (), format: int = 3) -> pd.DataFrame:
    return folder_table(path) if is_image_folder(path) else read_table(path, text=text, format=format)


def is_image_folder(path: Path) -> bool:
    """Any other folder is one Parquet table in many files."""
    return path.is_dir() and path.suffix.lower() not in (".parquet", ".pq")
