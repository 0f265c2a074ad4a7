"""From a table's columns to the numbers that a network reads."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, count, pairwise
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field

from trainers.data import format1
from trainers.data.disclosure import Amounts, common_categories
from trainers.data.layout import Indicator, Layout, Linear, Parsed
from trainers.data.people import linked, units_in
from trainers.data.roles import probabilities_in
from trainers.data.samples import Samples, Split
from trainers.data.tables import as_numbers, find_column, keys_of
from trainers.data.tables.cells import as_text, fold, holds_numbers, moment_of, spell
from trainers.data.tables.numbers import NO_NUMBER
from trainers.data.words import amounts_in, numbers_among, without_words
from trainers.values import Floats, Ints, Value

WIDE = 64
"""More columns of numbers than this are taken for an embedding, and only standardised."""
BINS = 24
ROWS_PER_BIN = 100
COMMONEST = 256
CLIP = 20.0
"""In standard deviations: one wild cell must not swamp a batch."""
ROWS_AT_ONCE = 4096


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
    def pieces(self) -> list[tuple[float, float, float, float]]:
        """The start, span, least and greatest value of each linear feature."""
        bins = [(low, high - low, 0.0, 1.0) for low, high in pairwise(self.edges)]
        return bins or [(self.centre, self.scale, -CLIP, CLIP)]

    def values(self, column: pd.Series) -> Floats:
        return (probabilities_in(column) if self.is_score else amounts_in(column, self.missing)).to_numpy()


class Categories(_Column):
    """A column of text, one-hot. A missing value is the category ""."""

    kind: Literal["categories"] = "categories"
    known: tuple[str, ...]
    pools: bool
    """Whether a last feature stands for all other categories. Without it, they set no feature."""

    @classmethod
    def fit(cls, column: pd.Series, people: Ints) -> Self:
        keys = _categories(keys_of(column))
        known = common_categories(keys, people).nlargest(COMMONEST).sort_index()
        return cls(name=str(column.name), known=tuple(known.index), pools=len(known) < keys.nunique())

    @classmethod
    def fit_format_1(cls, column: pd.Series, people: Ints) -> Self:
        """Counts rows rather than people, so what may name a person is stored as a digest."""
        name, keys = str(column.name), _categories(format1.keys_of(column))
        counts, common = keys.value_counts().sort_index(), common_categories(keys, people)
        known = counts[counts >= 5].nlargest(COMMONEST).sort_index().index
        stored = tuple(key if key in common.index else format1.disguised(name, key) for key in known)
        return cls(name=name, known=stored, pools=len(known) < len(counts))

    @property
    def width(self) -> int:
        return len(self.known) + self.pools

    def positions(self, column: pd.Series, format: int) -> Ints:
        """Of each row's category among the known ones, or -1."""
        codes, values = pd.factorize(column, use_na_sentinel=False)
        texts: list[str] = ["" if pd.isna(cell) else fold(spell(cell)) for cell in np.asarray(values)]
        known = {key: position for position, key in enumerate(self.known)}
        if format > 2:
            known = {moment_of(key): position for key, position in known.items()} | known
            texts = [text if text in known else moment_of(text) for text in texts]
        # Most cells spell a known category, and finding the key of any other is slow.
        others = pd.Series([text for text in texts if text not in known], dtype="str")
        keys: dict[str, str] = (
            dict(zip(others, self._keys(others, format), strict=True)) if len(others) else {}
        )
        if format > 1 and holds_numbers(column):
            # A code that was turned into a number has lost its last zeros.
            known = {re.sub(r"(\.\d*[1-9])0+$", r"\1", key): at for key, at in known.items()} | known
        return np.array([known.get(keys.get(text, text), -1) for text in texts], np.int64)[codes]

    def _keys(self, cells: pd.Series, format: int) -> list[str]:
        keys = _categories(format1.keys_for(format)(without_words(cells, self.missing), ())).tolist()
        return [key if format > 1 or key in self.known else format1.disguised(self.name, key) for key in keys]


class Text(_Column):
    """A column of free text. The encoder only makes room for its features: a network computes them."""

    kind: Literal["text"] = "text"
    width: int

    def values(self, frame: pd.DataFrame) -> list[str]:
        column = as_text(without_words(frame[find_column(frame, self.name)], self.missing))
        return column.fillna("").tolist()


class TableEncoder(Value):
    format: Literal[1, 2, 3]
    columns: tuple[Annotated[Numbers | Categories | Text, Field(discriminator="kind")], ...]

    @classmethod
    def of(cls, samples: Samples, text_width: int = 0) -> Self:
        """A study's encoder, fitted on its training rows. It is safe to store and to export.

        The columns of `data.score` are its last features.
        """
        inputs, rows = samples.table, samples.rows(Split.TRAIN)
        people = samples.person
        if samples.format == 1:  # Its groups may have missed the people.
            labels = samples.target, samples.sensitive, samples.private
            people = linked(people, units_in(inputs, inputs, labels, None))
        frame = inputs.drop(columns=[*samples.free_text, *samples.score_columns]).iloc[rows]
        embedding = not samples.has_target and all(holds_numbers(column) for _, column in frame.items())
        fitted = cls.fit(frame, people[rows], samples.format, binned=not embedding)
        # One scale for all of an embedding's columns keeps each row's neighbours.
        common = {"scale": float(np.nan_to_num(frame.std().max())) or 1.0} if embedding else {}
        columns = (
            own.model_copy(update=common | {"missing": samples.missing.get(own.name, ())})
            for own in fitted.columns
        )
        scores = (
            Numbers(name=name, centre=0, marks_missing=False, is_score=True) for name in samples.score_columns
        )
        texts = (
            Text(name=name, width=text_width, missing=samples.missing.get(name, ()))
            for name in samples.free_text
        )
        return cls(format=samples.format, columns=(*columns, *texts, *scores))

    @classmethod
    def fit(
        cls,
        frame: pd.DataFrame,
        people: Ints | None = None,
        format: Literal[1, 2, 3] = 3,
        *,
        binned: bool = True,
    ) -> Self:
        """Learn bins and categories. `people` numbers the person behind each row; by default all differ."""
        people = np.arange(len(frame)) if people is None else people
        binned &= sum(holds_numbers(column) for _, column in frame.items()) <= WIDE

        def fitted(column: pd.Series) -> Numbers | Categories:
            if not holds_numbers(column):
                return (Categories.fit_format_1 if format == 1 else Categories.fit)(column, people)
            numbers = Numbers.fit(column, binned=binned)
            return numbers if format == 1 else numbers.blurred(column, people)

        return cls(format=format, columns=tuple(fitted(column) for _, column in frame.items()))

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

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
        return [(own, slice(end - own.width, end)) for own, end in ends if isinstance(own, Text)]

    @cached_property
    def ranges(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """The low and the high ends of the columns of numbers."""
        return tuple(own.range[0] for own in self.numbers), tuple(own.range[1] for own in self.numbers)

    @cached_property
    def layout(self) -> Layout:
        linear, gaps, categories = [], [], []
        feature, number, category = count(), count(), count()
        for column in self.columns:
            if isinstance(column, Numbers):
                at = next(number)
                linear += [Linear(next(feature), at, *piece) for piece in column.pieces]
                gaps += [Indicator(next(feature), at)] if column.marks_missing else []
            elif isinstance(column, Text):
                feature = count(next(feature) + column.width)
            else:
                at, positions = next(category), [*range(len(column.known)), *[-1] * column.pools]
                categories += [Indicator(next(feature), at, position) for position in positions]
        return Layout.of(self.width, [column.centre for column in self.numbers], linear, gaps, categories)

    def parse(self, frame: pd.DataFrame) -> Parsed:
        """Columns are found by name; others are ignored."""
        numbers = np.empty((len(frame), len(self.numbers)), order="F")
        positions = np.empty((len(frame), len(self.categories)), np.int16, order="F")
        for at, column in enumerate(self.numbers):
            numbers[:, at] = column.values(frame[find_column(frame, column.name)])
        for at, own in enumerate(self.categories):
            positions[:, at] = own.positions(frame[find_column(frame, own.name)], self.format)
        return Parsed(numbers, positions)

    def blocks(self, cells: Parsed) -> Iterator[Floats]:
        """The features of some rows at a time."""
        for start in range(0, len(cells.numbers), ROWS_AT_ONCE):
            yield self.layout.encode(cells.rows(start, start + ROWS_AT_ONCE))

    def transform(self, frame: pd.DataFrame) -> Floats:
        """A float32 matrix that needs no further scaling. The features of free text are left at 0."""
        matrix = np.empty((len(frame), self.width), np.float32)
        for start, block in zip(count(0, ROWS_AT_ONCE), self.blocks(self.parse(frame))):
            matrix[start : start + ROWS_AT_ONCE] = block
        return matrix


def _categories(keys: pd.Series) -> pd.Series:
    # A file in which the other cells happen to be numbers gives "none" as missing, so all files must.
    return keys.mask(keys.isin(NO_NUMBER)).fillna("")
