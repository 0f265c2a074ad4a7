"""A table's named, raw columns, as an estimator is fitted on them. Importing this loads no torch."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from trainers.data.encode.encoder import WHOLE, Categories, Numbers, TableEncoder
from trainers.data.samples import Samples, Split
from trainers.errors import UnusableModel
from trainers.inputs.readers import TableReader
from trainers.values import Floats, Ints


@dataclass(frozen=True)
class RawTable:
    """Numbers are those of an export, in float32. A category that the encoder does not know is missing."""

    samples: Samples
    reader: TableReader

    @cached_property
    def columns(self) -> dict[str, Numbers | Categories]:
        """Without free text, and without an existing model's score."""
        encoder = self.reader.encoder
        usable = {
            column.name: column
            for column in encoder.columns
            if isinstance(column, Numbers | Categories) and column.name not in self.samples.score_columns
        }
        return {name: usable[name] for name in self.reader.order or usable if name in usable}

    def fitted_on(self, estimator: object) -> list[str]:
        """The columns that it was fitted on. There are none if that was on an array."""
        known = list(getattr(estimator, "feature_names_in_", ()))
        if known[:1] == ["Column_0"] and "Column_0" not in self.columns:  # LightGBM's name for a nameless one
            return []
        # LightGBM also writes a space as an underscore.
        columns = {name.replace(" ", "_"): name for name in self.columns} | {
            name: name for name in self.columns
        }
        if absent := [name for name in known if name not in columns]:
            raise UnusableModel(
                f"was fitted on {absent[0]!r}, which is no input column of the study. If the model may read "
                "it, name it in data.keep."
            )
        return [columns[name] for name in known]

    def encoder(self, names: list[str]) -> TableEncoder:
        """The one with which a model of these columns is exported."""
        return type(self.reader.encoder)(columns=tuple(self.columns[name] for name in names), raw=True)

    def matrix(self, rows: Ints, names: list[str]) -> Floats:
        """What `encoder(names)` gives for these rows."""
        places = {name: at for at, name in enumerate(self.columns)}
        return self._matrix[rows][:, [places[name] for name in names]]

    @cached_property
    def categories(self) -> dict[str, list[str]]:
        """Each column's, in their commonest spelling. True and false count as the numbers 1 and 0."""
        found, training = {}, self.samples.rows(Split.TRAIN)
        for name, column in self.columns.items():
            if isinstance(column, Categories) and column.named != ("false", "true"):
                spellings = self.samples.table[name].iloc[training].value_counts().index.to_series()
                commonest = spellings.groupby(column.raw(column.parse(spellings))).first()
                found[name] = [commonest.get(code, key) for code, key in enumerate(column.named)]
        return found

    @cached_property
    def _matrix(self) -> Floats:
        if not self.columns:
            return np.empty((len(self.samples), 0), np.float32)
        return self.encoder(list(self.columns)).transform(self.samples.table)


@dataclass(frozen=True)
class TableView:
    """The DataFrame that one estimator is given."""

    table: RawTable
    names: Mapping[str, str]
    """Its columns in order, each with the name that the estimator knows it by."""
    left_out: Collection[str] = ()
    """These hold one value. They keep their place, since an estimator's settings may count or name them."""

    @cached_property
    def read(self) -> list[str]:
        """The columns that an export needs. A graph needs at least one."""
        return [name for name in self.names if name not in self.left_out] or list(self.names)[:1]

    @cached_property
    def categories(self) -> dict[str, pd.Index]:
        """Those that are all whole numbers are given as such."""
        found = {name: self.table.categories[name] for name in self.names if name in self.table.categories}
        return {
            name: pd.Index(labels, dtype="str").astype(int if all(map(WHOLE.fullmatch, labels)) else "str")
            for name, labels in found.items()
        }

    @cached_property
    def constants(self) -> Floats:
        """For each column, the value that it holds if it is left out."""
        columns = (self.table.columns[name] for name in self.names)
        return np.array(
            [column.centre if isinstance(column, Numbers) else 0 for column in columns], np.float32
        )

    @cached_property
    def places(self) -> Ints:
        """For each column, its place among those that are `read`, or -1 if it is left out."""
        return np.array([-1 if name in self.left_out else self.read.index(name) for name in self.names])

    def matrix(self, rows: Ints) -> Floats:
        return self.table.matrix(rows, self.read)

    def frame(self, matrix: Floats) -> pd.DataFrame:
        values = np.where(self.places < 0, self.constants, matrix[:, self.places])
        frame = pd.DataFrame(values.astype(float), columns=list(self.names))
        for name, labels in self.categories.items():
            codes = frame[name].fillna(-1).astype(int).clip(upper=len(labels) - 1)
            frame[name] = pd.Categorical.from_codes(codes, labels)
        return frame.rename(columns=self.names)
