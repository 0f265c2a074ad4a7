"""From a table's columns to the numbers that a model reads, in two steps.

To parse is to read what users wrote: each cell becomes a number, or the position of a known category.
To encode is arithmetic on those. Training does it here, in numpy, and an export in its ONNX graph.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, count, pairwise
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field

from trainers.data.encode.disclosure import Amounts, common_categories
from trainers.data.read.tables import as_numbers, find_column, keys_of
from trainers.data.read.tables.cells import as_text, fold, holds_numbers, moment_of, spell
from trainers.data.read.tables.numbers import NO_NUMBER
from trainers.data.read.words import amounts_in, numbers_among, without_words
from trainers.data.roles.weights_and_scores import probabilities_in
from trainers.data.samples import Samples, Split
from trainers.values import Bools, Floats, Ints, Value

WIDE = 64
"""More columns of numbers than this are taken for an embedding, and only standardised."""
BINS = 24
ROWS_PER_BIN = 100
COMMONEST = 256
CLIP = 20.0
"""In standard deviations: one wild cell must not swamp a batch."""
ROWS_AT_ONCE = 4096
WHOLE = re.compile(r"0|-?[1-9]\d{0,14}", re.ASCII)


class Parsed(NamedTuple):
    """The cells of a table, a column to a line."""

    numbers: Floats
    """[columns of numbers, rows], with NaN for a missing one."""
    positions: Ints
    """[columns of categories, rows]: of each among its column's known ones, or -1."""

    def blocks(self) -> Iterator["Parsed"]:
        """Few enough rows at a time for their features to stay in a CPU's cache."""
        for start in range(0, self.numbers.shape[1], ROWS_AT_ONCE):
            block = slice(start, start + ROWS_AT_ONCE)
            yield Parsed(self.numbers[:, block], self.positions[:, block])


class _Column(Value):
    name: str
    missing: tuple[str, ...] = ()
    """Further words that mean a missing value in it."""


class Numbers(_Column):
    """A column of amounts. With `edges`, it is encoded piecewise linearly: 0 to 1 across each bin."""

    kind: Literal["numbers"] = "numbers"
    centre: float
    """Stands in for a missing value."""
    scale: float = 1.0
    edges: tuple[float, ...] = ()
    marks_missing: bool
    is_score: bool = False
    """An existing model's probability. It is passed on as it is, and no row may lack it."""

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

    def blurred(self, column: pd.Series, people: Ints) -> Self:
        """With no number that is the value of one person, or of a few."""
        known = column.notna().to_numpy()
        if not known.any():
            return self
        amounts = Amounts(column.to_numpy(float)[known], people[known])
        if not self.edges and amounts.vary():
            return self
        edges = tuple(sorted(set(map(amounts.blurred, self.edges)))) if amounts.vary() else ()
        centre = amounts.blurred(float(column.median()))
        return self.model_copy(
            update={"centre": centre, "scale": 1.0, "edges": edges if len(edges) > 1 else ()}
        )

    @property
    def missing_words(self) -> frozenset[str]:
        return frozenset() if self.is_score else NO_NUMBER.union(word.lower() for word in self.missing)

    @property
    def missing_numbers(self) -> frozenset[float]:
        return numbers_among(self.missing)

    @property
    def range(self) -> tuple[float, float]:
        """Roughly that of the training rows."""
        spread = self.centre - 4 * self.scale, self.centre + 4 * self.scale
        return (self.edges[0], self.edges[-1]) if self.edges else spread

    @property
    def width(self) -> int:
        return max(1, len(self.edges) - 1) + self.marks_missing

    @property
    def pieces(self) -> Floats:
        """A line for each feature that is clip((number - start) / span, least, most), with those four."""
        bins = [(low, high - low, 0.0, 1.0) for low, high in pairwise(self.edges)]
        return np.array(bins or [(self.centre, self.scale, -CLIP, CLIP)])

    def parse(self, column: pd.Series) -> Floats:
        return (probabilities_in(column) if self.is_score else amounts_in(column, self.missing)).to_numpy()

    def encode(self, numbers: Floats) -> Floats:
        """[width, rows]."""
        missing = np.isnan(numbers)
        start, span, least, most = self.pieces.T[..., None]
        features = ((np.where(missing, self.centre, numbers) - start) / span).clip(least, most)
        return np.vstack([features, missing]) if self.marks_missing else features

    def raw(self, numbers: Floats) -> Floats:
        """A number stays missing only if some were in training."""
        return numbers if self.marks_missing else np.where(np.isnan(numbers), self.centre, numbers)


class Categories(_Column):
    """A column of text, one-hot. A missing value is the category ""."""

    kind: Literal["categories"] = "categories"
    known: tuple[str, ...]
    pools: bool
    """Whether a last feature stands for all other categories. Without it, they set no feature."""

    @classmethod
    def fit(cls, column: pd.Series, people: Ints) -> Self:
        keys = cls.keys(column)
        known = common_categories(keys, people).nlargest(COMMONEST).sort_index()
        return cls(name=str(column.name), known=tuple(known.index), pools=len(known) < keys.nunique())

    @staticmethod
    def keys(cells: pd.Series) -> pd.Series:
        """The text by which each cell's category is known. A day is the same with its midnight or without."""
        codes, keys = pd.factorize(missing_as_empty(keys_of(cells)))
        return pd.Series(keys.map(moment_of).take(codes))

    @property
    def indicated(self) -> list[int]:
        """For each feature, the position at which it is 1."""
        return [*range(len(self.known)), *[-1] * self.pools]

    @property
    def width(self) -> int:
        return len(self.known) + self.pools

    def parse(self, column: pd.Series) -> Ints:
        """The position of each row's category among the known ones, or -1."""
        codes, values = pd.factorize(column, use_na_sentinel=False)
        texts = np.array(["" if pd.isna(cell) else fold(spell(cell)) for cell in np.asarray(values)], object)
        # Most cells spell a known category, and finding the key of any other is slow.
        known = set(self.known)
        if others := [at for at, text in enumerate(texts) if text not in known]:
            keys = self.keys(pd.Series([*texts[others], *self.missing], dtype="str")).tolist()
            missing = set(keys[len(others) :])
            texts[others] = ["" if key in missing else key for key in keys[: len(others)]]
        return np.array(self.positions(texts.tolist(), from_numbers=holds_numbers(column)), np.int64)[codes]

    def positions(self, keys: list[str], *, from_numbers: bool) -> list[int]:
        known = {key: position for position, key in enumerate(self.known)}
        if from_numbers:  # A code that was turned into a number has lost its last zeros.
            known = {re.sub(r"(\.\d*[1-9])0+$", r"\1", key): at for key, at in known.items()} | known
        return [known.get(key, -1) for key in keys]

    def encode(self, positions: Ints) -> Bools:
        """[width, rows]."""
        return positions == np.array(self.indicated, positions.dtype)[:, None]

    @property
    def named(self) -> tuple[str, ...]:
        """The known ones but for "". Whole numbers are in their own order."""
        named = tuple(filter(None, self.known))
        return tuple(sorted(named, key=int)) if all(map(WHOLE.fullmatch, named)) else named

    def raw(self, positions: Ints) -> Floats:
        """The position among the `named` ones, or NaN."""
        places = {key: at for at, key in enumerate(self.named)}
        return np.array([*(places.get(key, np.nan) for key in self.known), np.nan])[positions]


class Text(_Column):
    """A column of free text. The encoder only makes room for its features: a network computes them."""

    kind: Literal["text"] = "text"
    width: int

    def values(self, frame: pd.DataFrame) -> list[str]:
        column = as_text(without_words(frame[find_column(frame, self.name)], self.missing))
        return column.fillna("").tolist()


class TableEncoder(Value):
    format: Literal[3] = 3
    """earlier_encoders.py has the others."""
    columns: tuple[Annotated[Numbers | Categories | Text, Field(discriminator="kind")], ...]
    raw: bool = False
    """For an estimator of named columns: each is one feature, the number or the category's position."""

    @classmethod
    def of(cls, samples: Samples, text_width: int = 0) -> Self:
        """A study's encoder, fitted on its training rows. It is safe to store and to export.

        The columns of `data.score` are its last features.
        """
        inputs, rows = samples.table, samples.rows(Split.TRAIN)
        frame = inputs.drop(columns=[*samples.free_text, *samples.score_columns]).iloc[rows]
        embedding = not samples.has_target and all(holds_numbers(column) for _, column in frame.items())
        fitted = cls.fit(frame, cls.people_in(samples)[rows], binned=not embedding)
        # One scale for all of an embedding's columns keeps each row's neighbours.
        common = {"scale": float(np.nan_to_num(frame.std().max())) or 1.0} if embedding else {}
        columns = (
            column.model_copy(update=common | {"missing": samples.missing.get(column.name, ())})
            for column in fitted.columns
        )
        scores = (
            Numbers(name=name, centre=0, marks_missing=False, is_score=True) for name in samples.score_columns
        )
        texts = (
            Text(name=name, width=text_width, missing=samples.missing.get(name, ()))
            for name in samples.free_text
        )
        return cls(columns=(*columns, *texts, *scores))

    @classmethod
    def fit(cls, frame: pd.DataFrame, people: Ints | None = None, *, binned: bool = True) -> Self:
        """Learn bins and categories. `people` numbers the person behind each row; by default all differ."""
        people = np.arange(len(frame)) if people is None else people
        binned &= sum(holds_numbers(column) for _, column in frame.items()) <= WIDE
        return cls(columns=tuple(cls.fit_column(column, people, binned) for _, column in frame.items()))

    @staticmethod
    def fit_column(column: pd.Series, people: Ints, binned: bool) -> Numbers | Categories:
        if holds_numbers(column):
            return Numbers.fit(column, binned=binned).blurred(column, people)
        return Categories.fit(column, people)

    @staticmethod
    def people_in(samples: Samples) -> Ints:
        return samples.person

    @property
    def width(self) -> int:
        return len(self.columns) if self.raw else sum(column.width for column in self.columns)

    @cached_property
    def numbers(self) -> tuple[Numbers, ...]:
        return tuple(column for column in self.columns if isinstance(column, Numbers))

    @cached_property
    def categories(self) -> tuple[Categories, ...]:
        return tuple(column for column in self.columns if isinstance(column, Categories))

    @cached_property
    def texts(self) -> list[tuple[Text, slice]]:
        """Each with the place of its features."""
        ends = zip(self.columns, accumulate(column.width for column in self.columns), strict=True)
        return [(column, slice(end - column.width, end)) for column, end in ends if isinstance(column, Text)]

    @cached_property
    def ranges(self) -> tuple[tuple[float, ...], ...]:
        """The low and the high ends of the columns of numbers."""
        return tuple(tuple(column.range[end] for column in self.numbers) for end in (0, 1))

    def parse(self, frame: pd.DataFrame) -> Parsed:
        """Columns are found by name; others are ignored."""
        numbers = np.empty((len(self.numbers), len(frame)))
        positions = np.empty((len(self.categories), len(frame)), np.int16)
        for at, amounts in enumerate(self.numbers):
            numbers[at] = amounts.parse(frame[find_column(frame, amounts.name)])
        for at, categories in enumerate(self.categories):
            positions[at] = categories.parse(frame[find_column(frame, categories.name)])
        return Parsed(numbers, positions)

    def blocks(self, cells: Parsed) -> Iterator[Floats]:
        """float32 [rows, width], some rows at a time. The features of free text are left at 0."""
        for block in cells.blocks():
            numbers, positions, features = iter(block.numbers), iter(block.positions), []
            for column in self.columns:
                if isinstance(column, Text):
                    features.append(np.zeros((column.width, block.numbers.shape[1]), np.float32))
                else:
                    line = next(numbers if isinstance(column, Numbers) else positions)
                    encoded = column.raw(line)[None] if self.raw else column.encode(line)
                    features.append(encoded.astype(np.float32))
            yield np.ascontiguousarray(np.concatenate(features).T)

    def transform(self, frame: pd.DataFrame) -> Floats:
        """All rows' features, which need no further scaling."""
        matrix = np.empty((len(frame), self.width), np.float32)
        for start, block in zip(count(0, ROWS_AT_ONCE), self.blocks(self.parse(frame))):
            matrix[start : start + ROWS_AT_ONCE] = block
        return matrix


def missing_as_empty(keys: pd.Series) -> pd.Series:
    # A file in which the other cells happen to be numbers gives "none" as missing, so all files must.
    return keys.mask(keys.isin(NO_NUMBER)).fillna("")
