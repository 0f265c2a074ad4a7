"""The encoders of formats 1 and 2, each as its differences from the next.

Stored weights expect these features, so the rules here never change.
"""

import hashlib
from typing import Annotated, Literal, Self

import pandas as pd
from pydantic import Field

from trainers.data.encode.disclosure import common_categories
from trainers.data.encode.encoder import COMMONEST, Categories, Numbers, TableEncoder, Text, missing_as_empty
from trainers.data.formats import rules_of
from trainers.data.read.tables.cells import holds_numbers, keys_of
from trainers.data.roles.people import linked, units_in
from trainers.data.samples import Samples
from trainers.values import Ints


class Categories2(Categories):
    @staticmethod
    def keys(cells: pd.Series) -> pd.Series:
        """A day and its midnight are two categories."""
        return missing_as_empty(keys_of(cells))


class Encoder2(TableEncoder):
    format: Literal[2] = 2  # type: ignore[assignment]
    columns: tuple[Annotated[Numbers | Categories2 | Text, Field(discriminator="kind")], ...]

    @staticmethod
    def fit_column(column: pd.Series, people: Ints, binned: bool) -> Numbers | Categories:
        if holds_numbers(column):
            return TableEncoder.fit_column(column, people, binned)
        return Categories2.fit(column, people)


class Categories1(Categories):
    @classmethod
    def fit(cls, column: pd.Series, people: Ints) -> Self:
        """Counts rows rather than people, so what may name a person is stored as a digest."""
        name, keys = str(column.name), cls.keys(column)
        counts, common = keys.value_counts().sort_index(), common_categories(keys, people)
        known = counts[counts >= 5].nlargest(COMMONEST).sort_index().index
        stored = tuple(key if key in common.index else _disguised(name, key) for key in known)
        return cls(name=name, known=stored, pools=len(known) < len(counts))

    @staticmethod
    def keys(cells: pd.Series) -> pd.Series:
        return missing_as_empty(rules_of(1).keys(cells, ()))

    def positions(self, keys: list[str], *, from_numbers: bool) -> list[int]:
        stored = [key if key in self.known else _disguised(self.name, key) for key in keys]
        return super().positions(stored, from_numbers=False)


class Encoder1(TableEncoder):
    format: Literal[1] = 1  # type: ignore[assignment]
    columns: tuple[Annotated[Numbers | Categories1, Field(discriminator="kind")], ...]

    @staticmethod
    def fit_column(column: pd.Series, people: Ints, binned: bool) -> Numbers | Categories:
        """Bins are not blurred."""
        if holds_numbers(column):
            return Numbers.fit(column, binned=binned)
        return Categories1.fit(column, people)

    @staticmethod
    def people_in(samples: Samples) -> Ints:
        """The study's groups may have missed the people."""
        labels = samples.target, samples.sensitive, samples.private
        return linked(samples.person, units_in(samples.table, samples.table, labels, None))


def _disguised(column: str, category: str) -> str:
    """A category that may name a person, whose input the trained weights expect. No key has capitals."""
    return "SHA256 " + hashlib.sha256(f"{column}\n{category}".encode()).hexdigest()[:24]


ENCODERS: dict[int, type[TableEncoder]] = {1: Encoder1, 2: Encoder2, 3: TableEncoder}
StoredEncoder = Annotated[Encoder1 | Encoder2 | TableEncoder, Field(discriminator="format")]
