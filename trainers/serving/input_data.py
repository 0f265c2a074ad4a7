"""What a user gives an exported model: a DataFrame, a table's file, one image, or a folder of images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from trainers.data.encode.encoder import Numbers
from trainers.data.formats import rules_of
from trainers.data.images import SUFFIXES
from trainers.data.read.folders import files_under, image_paths, is_image
from trainers.data.read.tables import (
    Parser,
    as_numbers,
    find_column,
    fold,
    read_parts,
    read_table,
    skipped_in,
    table_from,
)
from trainers.data.samples import Images
from trainers.errors import InputError
from trainers.inputs.readers import TableReader
from trainers.serving.manifest import Manifest

Data = pd.DataFrame | Path | str

IMAGE = "image"
LANDMARKS = [
    f"{at}_{axis}" for at in ("lefteye", "righteye", "nose", "leftmouth", "rightmouth") for axis in "xy"
]
"""CelebA's names for the five points by which a face is aligned."""


@dataclass(frozen=True)
class InputData:
    table: pd.DataFrame
    """Indexed as the given DataFrame, or by each row's position below its file's header, counted from 0.
    Empty rows of a file are left out, but counted."""
    root: Path
    """Where the images that the table names are looked for."""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, data: Data, root: Path | str | None, manifest: Manifest, ids: Sequence[str] = ()) -> Self:
        """The columns in `ids` stay as they are written."""
        images = not isinstance(manifest.reader, TableReader)
        text, parser = _text_columns(manifest), _parser_of(manifest)
        if isinstance(data, pd.DataFrame):
            return cls(
                table_from(data, text=text, ids=ids, parser=parser).set_axis(data.index), Path(root or ".")
            )
        path = Path(data).expanduser()
        if not images and (is_image(path.name) or (path.is_dir() and path.suffix != ".parquet")):
            raise InputError(
                f"This model reads a table, and {path} is none. Name a CSV, Excel or Parquet file."
            )
        if images and path.is_dir():
            return cls._listing(path)
        if is_image(path.name):
            return cls(pd.DataFrame({IMAGE: [path.name]}), path.parent)
        table = read_table(path, text=text, ids=ids, positions=True, parser=parser)
        return cls(table, Path(root or path.parent), skipped_in(table))

    @classmethod
    def parts(
        cls, data: Data, root: Path | str | None, manifest: Manifest, ids: Sequence[str] = ()
    ) -> Iterator[Self]:
        """A table's file in parts, and anything else whole."""
        path = None if isinstance(data, pd.DataFrame) else Path(data).expanduser()
        is_table = path and path.is_file() and not is_image(path.name)
        if path and is_table and isinstance(manifest.reader, TableReader):
            for table in read_parts(path, text=_text_columns(manifest), ids=ids, parser=_parser_of(manifest)):
                yield cls(table, path.parent, skipped_in(table))
        else:
            yield cls.of(data, root, manifest, ids)

    @classmethod
    def _listing(cls, folder: Path) -> Self:
        """Every image below `folder`, in the order of their paths. Hidden files belong to the system."""
        files = sorted(files_under(folder))
        found = list(filter(is_image, files))
        if not found:
            raise InputError(f"There is no image in {folder}. Files must end in {', '.join(SUFFIXES)}.")
        others = [name for name in files if not is_image(name)]
        notes = [
            f"Files that are no images were passed over: {len(others):,}, such as {name}."
            for name in others[:1]
        ]
        return cls(pd.DataFrame({IMAGE: found}), folder, tuple(notes))

    def image_column(self, named: str | None, usual: str | None) -> str:
        """The one that is `named`, else the study's `usual` one, else the only one that can be meant."""
        if named:
            return find_column(self.table, named)
        found = [name for name in self.table.columns if usual and fold(name) == fold(usual)]
        found = found or (list(self.table.columns) if self.table.shape[1] == 1 else self._image_columns())
        if len(found) != 1:
            raise InputError(
                "It is not clear which column of the table names the images. Say so with --image."
            )
        return found[0]

    def pair_columns(self, named: str | Sequence[str]) -> list[str]:
        """The two columns of a table of pairs, or none if it is no such table."""
        if isinstance(named, str):
            return []
        found = [find_column(self.table, name) for name in named] or self._image_columns()
        return found if len(found) == 2 else []

    def images(self, column: str) -> Images:
        landmarks = None
        if set(LANDMARKS) <= set(map(fold, self.table.columns)):
            points = np.column_stack([as_numbers(self.table[find_column(self.table, c)]) for c in LANDMARKS])
            if np.isnan(points).any():
                raise InputError("Some landmarks are missing. Fill them in, or remove their rows or columns.")
            landmarks = points.reshape(-1, 5, 2)
        return Images(tuple(image_paths(self.table, column, self.root)), digest="", landmarks=landmarks)

    def _image_columns(self) -> list[str]:
        """Those whose first cell is the name of an image file."""
        return [
            str(name) for name, cell in self.table.iloc[0].items() if str(cell).lower().endswith(SUFFIXES)
        ]


class EmptyRows:
    """Puts back the empty rows of a file, which the positions in its parts' index skip."""

    def __init__(self) -> None:
        self._rows, self._count, self._first = 0, 0, 0

    def restored(self, part: pd.DataFrame) -> pd.DataFrame:
        positions = pd.RangeIndex(self._rows, part.index[-1] + 1)
        self._rows = positions.stop
        if len(positions) == len(part):
            return part
        self._first = self._first or positions[~positions.isin(part.index)][0] + 1
        self._count += len(positions) - len(part)
        # Or a class called 1 would be written as 1.0.
        return part.astype(dict.fromkeys(part.select_dtypes("integer").columns, "Int64")).reindex(positions)

    def notes(self) -> Iterator[str]:
        if self._count:
            yield (
                f"In {self._count:,} of {self._rows:,} rows there is nothing to predict from, first in row "
                f"{self._first:,}. They are left empty, so that every prediction stays in its input's row."
            )


def _parser_of(manifest: Manifest) -> type[Parser]:
    """The rules by which the model's study read its table. Models of format 1 have always used those of 2."""
    reader = manifest.reader
    format = reader.encoder.format if isinstance(reader, TableReader) else manifest.format
    return rules_of(max(2, format)).parser


def _text_columns(manifest: Manifest) -> list[str]:
    """Those that the model's study read as classes or categories, in which 250.10 is not 250.1."""
    reader, protocol = manifest.reader, manifest.protocol
    labels = [each for each in protocol.labels if each.classes]
    inputs = reader.encoder.columns if isinstance(reader, TableReader) else ()
    return [
        *(name for label in labels for name in label.attribute.text_columns),
        *(column.name for column in inputs if not isinstance(column, Numbers)),
    ]
