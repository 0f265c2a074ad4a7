"""Rule lists, and the conditions that they are made of."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd

from hpo.audit.cases import MOST_CATEGORIES
from trainers.data.read.tables import as_numbers, keys_of
from trainers.values import Bools, Value

CUTS = 12
"""How many thresholds are tried on a column of numbers."""


class Condition(Value):
    """A missing number is neither above nor below anything."""

    column: str
    test: Literal["<=", ">", "is", "is not", "is missing"]
    value: float | str | None = None

    def holds(self, table: pd.DataFrame) -> Bools:
        """On any table with this column, however it spells its cells."""
        if isinstance(self.value, float):
            return self.holds_for(as_numbers(table[self.column]))
        key = keys_of(pd.Series([self.value], dtype="str")).iloc[0]
        return self.model_copy(update={"value": key}).holds_for(keys_of(table[self.column]))

    def holds_for(self, cells: pd.Series) -> Bools:
        match self.test:
            case "<=":
                return cells.le(self.value).to_numpy()
            case ">":
                return cells.gt(self.value).to_numpy()
            case "is":
                return cells.eq(str(self.value)).to_numpy()
            case "is not":
                return cells.ne(str(self.value)).to_numpy()
            case "is missing":
                return cells.isna().to_numpy()

    def __str__(self) -> str:
        value = f"{self.value:.15g}" if isinstance(self.value, float) else self.value
        return f"{self.column} {self.test} {value or ''}".rstrip()


class Rule(Value):
    conditions: tuple[Condition, ...]
    positive: bool


class RuleList(Value):
    """The first rule whose conditions all hold decides."""

    rules: tuple[Rule, ...]
    otherwise: bool

    def decide(self, table: pd.DataFrame, *, typed: bool = False) -> Bools:
        """`typed` says that `table` is an audit's own features, whose cells need no reading."""

        def holds(condition: Condition) -> Bools:
            return condition.holds_for(table[condition.column]) if typed else condition.holds(table)

        return np.select(
            [np.all([holds(condition) for condition in rule.conditions], axis=0) for rule in self.rules]
            + [np.ones(len(table), dtype=bool)],
            [rule.positive for rule in self.rules] + [self.otherwise],
            default=False,
        )

    def __str__(self) -> str:
        words = ("negative", "positive")
        tests = [
            f"if {' and '.join(map(str, rule.conditions))}: {words[rule.positive]}" for rule in self.rules
        ]
        return "\nelse ".join([*tests, words[self.otherwise]]) if tests else f"always {words[self.otherwise]}"


def conditions_on(features: pd.DataFrame) -> Iterator[Condition]:
    """Every condition worth trying on these rows."""
    for name in features.columns:
        cells = features[name]
        if cells.isna().any():
            yield Condition(column=name, test="is missing")
        if pd.api.types.is_float_dtype(cells):
            for cut in _cuts(cells.dropna()):
                yield Condition(column=name, test="<=", value=cut)
                yield Condition(column=name, test=">", value=cut)
        else:
            common = cells.value_counts().index[:MOST_CATEGORIES]
            yield from (Condition(column=name, test="is", value=value) for value in common)
            if len(common) > 2:
                yield from (Condition(column=name, test="is not", value=value) for value in common)


def _cuts(numbers: pd.Series) -> list[float]:
    """Quantiles with each value's weight capped, or a column that is mostly 0 would get only one cut."""
    counts = numbers.value_counts().sort_index()
    if len(counts) <= 2 * CUTS:
        return counts.index[:-1].tolist()
    weights = counts.clip(upper=(len(numbers) - counts.max()) / CUTS)
    levels = np.arange(1, CUTS + 1) / (CUTS + 1)
    return np.unique(np.quantile(counts.index, levels, weights=weights, method="inverted_cdf")).tolist()
