"""What the reader of each kind of file yields: columns, before their text is taken for numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from trainers.data import limits
from trainers.data.tables.numbers import Notation

COMPRESSED = (".gz", ".bz2", ".xz", ".zip", ".zst")


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    columns: list[pd.Series]
    notes: list[str] = field(default_factory=list)
    notation: Notation = field(default_factory=Notation)
    codes: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """For each column with value labels, the number that the file stores for each label."""


def uncompressed(path: Path) -> Path:
    """The name that tells a file's format: loans.csv for loans.csv.gz."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED else path


def check_size(rows: int, columns: int, source: str) -> None:
    limits.within(rows, limits.ROWS, "rows", source, "Use a random sample of them.")
    limits.within(columns, limits.COLUMNS, "columns", source, "Keep the columns that you need.")
    limits.within(rows * columns, limits.CELLS, "cells", source, "Use fewer rows or columns.")
