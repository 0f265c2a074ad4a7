"""What a reader yields, and what readers of named data sets share."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from trainers.data.read.tables import fold
from trainers.data.settings import DataSettings
from trainers.errors import InputError
from trainers.values import Bools, Floats


@dataclass(frozen=True, kw_only=True)
class Source:
    table: pd.DataFrame
    """Indexed by each row's position in its file."""
    images: Sequence[Path] | None = None
    landmarks: Floats | None = None
    group: str | None = None
    split: str | None = None
    """The data set's own columns, for a study file that names none."""
    notes: tuple[str, ...] = ()

    def without(self, unwanted: Bools, why: str) -> Self:
        """Leaves rows out, and says so: `why` completes "left out because"."""
        if not unwanted.any():
            return self
        if unwanted.all():
            raise InputError(
                f"All {len(unwanted):,} rows are left out because {why}. Check the data's path and columns."
            )
        rows = np.flatnonzero(~unwanted).tolist()
        return replace(
            self,
            table=self.table.iloc[rows],
            images=None if self.images is None else [self.images[row] for row in rows],
            landmarks=None if self.landmarks is None else self.landmarks[rows],
            notes=(*self.notes, f"{unwanted.sum():,} of {len(unwanted):,} rows are left out because {why}."),
        )

    def present(self) -> Self:
        """Only the rows whose image is there: people often hold a part of a large data set."""
        absent = np.array([not os.access(path, os.F_OK) for path in self.images or ()])
        return self.without(absent, "their images are not in the folder")


@dataclass(frozen=True)
class Download:
    """The files of a named data set, which may lie in any of `places`."""

    name: str
    needs: str
    places: Sequence[Path]

    def find(self, *names: str) -> Path | None:
        return next(
            (place / name for place in self.places for name in names if (place / name).exists()), None
        )

    def need(self, *names: str) -> Path:
        if found := self.find(*names):
            return found
        raise InputError(
            f"{self.name} needs {self.needs}. There is no {Path(names[-1]).name} in "
            f"{self.places[0].absolute()}. Put the files there, or name their folder with --data."
        )


def asks_for(settings: DataSettings, column: str) -> bool:
    """Whether a label comes from this column, whose file is then needed."""
    return any(fold(name) == column for each in settings.attributes for name in each.columns)


def with_columns(table: pd.DataFrame, path: Path, *names: str) -> pd.DataFrame:
    if absent := [name for name in names if name not in table.columns]:
        raise InputError(
            f"{path} has no column {absent[0]!r}, so it is not the original file. Download it again."
        )
    return table
