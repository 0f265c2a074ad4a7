"""From a table's columns to the numbers that a network reads."""

from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field

from trainers.data.tables import as_numbers, find_column, keys_of
from trainers.data.tables.cells import holds_numbers
from trainers.data.tables.numbers import NO_NUMBER
from trainers.values import Floats, Value

WIDE = 64
"""More columns of numbers than this are taken for an embedding, and only standardised."""
BINS = 24
ROWS_PER_BIN = 100
RARE = 5
"""A category with fewer training rows is pooled, so that no exported model lists people's names."""
COMMONEST = 256
CLIP = 20.0
"""In standard deviations: one wild cell must not swamp a batch."""


class Numbers(Value):
    """A column of amounts. With `edges`, each bin between two of them is a ramp from 0 to 1."""

    kind: Literal["numbers"] = "numbers"
    name: str
    centre: float
    """Stands in for a missing value."""
    scale: float = 1.0
    edges: tuple[float, ...] = ()
    marks_missing: bool

    @classmethod
    def fit(cls, column: pd.Series, *, binned: bool) -> Self:
        known = as_numbers(column).dropna().to_numpy()
        name, gaps = str(column.name), len(known) < len(column)
        distinct, counts = np.unique(known, return_counts=True)
        if len(distinct) < 2:
            return cls(name=name, centre=known[0] if len(known) else 0.0, marks_missing=gaps)
        if not binned:
            return cls(name=name, centre=known.mean(), scale=known.std(), marks_missing=gaps)
        # Quantiles of the rows would all fall on a value such as a capital gain of 0, and miss the
        # rarer ones that tell most. So no value weighs more than one bin's share of the other rows.
        bins = int(np.clip(len(known) // ROWS_PER_BIN, 2, BINS))
        weights = np.minimum(counts, max(1, (len(known) - counts.max()) / bins))
        edges = np.quantile(distinct, np.linspace(0, 1, bins + 1), weights=weights, method="inverted_cdf")
        edges = distinct if len(distinct) <= bins + 1 else np.unique(edges)
        return cls(name=name, centre=float(np.median(known)), edges=tuple(edges.tolist()), marks_missing=gaps)

    @property
    def width(self) -> int:
        return max(1, len(self.edges) - 1) + self.marks_missing

    def encode(self, column: pd.Series, out: Floats) -> None:
        numbers = as_numbers(column)
        values = numbers.fillna(self.centre).to_numpy()[:, None]
        if self.edges:
            out[:, : len(self.edges) - 1] = np.clip((values - self.edges[:-1]) / np.diff(self.edges), 0, 1)
        else:
            out[:, :1] = np.clip((values - self.centre) / self.scale, -CLIP, CLIP)
        if self.marks_missing:
            out[:, -1] = numbers.isna()


class Categories(Value):
    """A column of text, one-hot. A missing value is the category ""."""

    kind: Literal["categories"] = "categories"
    name: str
    known: tuple[str, ...]
    pools: bool
    """Whether a last feature stands for all other categories. Without it, they set no feature."""

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        counts = _categories(column).value_counts().sort_index()
        known = counts[counts >= RARE].nlargest(COMMONEST).sort_index()
        return cls(name=str(column.name), known=tuple(known.index), pools=len(known) < len(counts))

    @property
    def width(self) -> int:
        return len(self.known) + self.pools

    def encode(self, column: pd.Series, out: Floats) -> None:
        codes = pd.Index(self.known, dtype="str").get_indexer(pd.Index(_categories(column)))
        rows = np.flatnonzero((codes >= 0) | self.pools)
        out[rows, codes[rows]] = 1


class TableEncoder(Value):
    format: Literal[1] = 1
    columns: tuple[Annotated[Numbers | Categories, Field(discriminator="kind")], ...]

    @classmethod
    def fit(cls, frame: pd.DataFrame) -> Self:
        """Learn bins and categories from the training rows."""
        binned = sum(holds_numbers(column) for _, column in frame.items()) <= WIDE
        return cls(
            columns=tuple(
                Numbers.fit(column, binned=binned) if holds_numbers(column) else Categories.fit(column)
                for _, column in frame.items()
            )
        )

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    def transform(self, frame: pd.DataFrame) -> Floats:
        """A float32 matrix that needs no further scaling. Columns are found by name; others are ignored."""
        matrix = np.zeros((len(frame), self.width), np.float32)
        start = 0
        for column in self.columns:
            column.encode(frame[find_column(frame, column.name)], matrix[:, start : start + column.width])
            start += column.width
        return matrix

    def unseen(self, frame: pd.DataFrame) -> dict[str, int]:
        """For each column that has any, the rows whose category was absent from training or rare in it."""
        counts = {
            column.name: int((~_categories(frame[find_column(frame, column.name)]).isin(column.known)).sum())
            for column in self.columns
            if isinstance(column, Categories)
        }
        return {name: count for name, count in counts.items() if count}


def _categories(column: pd.Series) -> pd.Series:
    # A file in which the other cells happen to be numbers gives "none" as missing, so all files must.
    keys = keys_of(column)
    return keys.mask(keys.isin(NO_NUMBER)).fillna("")
