"""A table of decisions, as every audit sees it: who was decided on, how, and what was known of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from trainers.data.read.tables import find_column, keys_of, repeats_of, skipped_in
from trainers.data.read.tables.cells import holds_numbers, spell
from trainers.errors import InputError, nearest
from trainers.values import Bools, Floats, Ints, Value

MOST_GROUPS = 20
MOST_CATEGORIES = 32
"""Of a text column's values only the commonest count: the rest are names and dates, or too rare to matter."""


class Question(Value):
    """What to audit in a table."""

    decision: str
    sensitive: str
    positive: tuple[str, ...] = ()
    """The decisions that count as positive. Of two, by default the later in order: 1, True, yes."""
    groups: tuple[str, ...] = ()
    """The groups to compare; by default, all."""
    use: tuple[str, ...] = ()
    """The columns that describe a case; by default, all that do not give the decision away."""
    drop: tuple[str, ...] = ()

    def spelt_as_in(self, table: pd.DataFrame) -> Self:
        if table.columns.has_duplicates:
            repeated = table.columns[table.columns.duplicated()][0]
            raise InputError(f"Two columns are named {repeated!r}. Rename one.")
        decision, sensitive = find_column(table, self.decision), find_column(table, self.sensitive)
        if decision == sensitive:
            raise InputError(f"{decision!r} is both the decision and the sensitive column. Name two.")
        use, drop = ([find_column(table, name) for name in names] for names in (self.use, self.drop))
        drop += [copy for name in (decision, sensitive, *drop) for copy in repeats_of(table, name)]
        spelt = {"decision": decision, "sensitive": sensitive, "use": tuple(use), "drop": tuple(drop)}
        return self.model_copy(update=spelt)


class Group(Value):
    name: str
    rows: int
    positive_rate: float


@dataclass(frozen=True, kw_only=True)
class Cases:
    rows: Ints
    """Where each case lies in the table."""
    decision: Bools
    group: Ints
    features: pd.DataFrame
    """Neither the decision nor the sensitive column."""
    positive: tuple[str, ...]
    group_names: tuple[str, ...]
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.rows)

    def require_features(self) -> None:
        if self.features.columns.empty:
            raise InputError(
                "No column is left to describe the cases. Join the decisions to the model's inputs, "
                "or name columns with --use."
            )

    @property
    def cell(self) -> Ints:
        """Each case's (group, decision), as an index into the flattened `counts`."""
        return 2 * self.group + self.decision

    def counts(self, among: Ints | slice = slice(None)) -> Ints:
        """A row per group: its negative and its positive decisions."""
        return np.bincount(self.cell[among], minlength=2 * len(self.group_names)).reshape(-1, 2)

    def groups(self, among: Ints | slice = slice(None)) -> tuple[Group, ...]:
        return tuple(
            Group(name=name, rows=no + yes, positive_rate=yes / (no + yes))
            for name, (no, yes) in zip(self.group_names, self.counts(among).tolist(), strict=True)
            if no + yes
        )

    def coordinates(self) -> pd.DataFrame:
        """The features as numbers: standardised, or one indicator a category. Missing is a category."""
        parts = {}
        for name, cells in self.features.items():
            if cells.isna().any():
                parts[f"{name} is missing"] = cells.isna()
            if not pd.api.types.is_float_dtype(cells):
                counts = cells.value_counts()[:MOST_CATEGORIES]
                parts |= {f"{name} is {value}": cells == value for value in counts.index[counts > 1]}
            elif cells.std() > 0:
                parts[str(name)] = ((cells - cells.mean()) / cells.std(ddof=0)).fillna(0)
        return pd.DataFrame(parts, index=self.features.index, dtype=np.float32)


def parity_gap(counts: Ints) -> Floats:
    """The highest positive rate minus the lowest, over the groups that have rows, for (..., group, 2)."""
    with np.errstate(invalid="ignore"):
        rates = counts[..., 1] / counts.sum(axis=-1)
    return np.nanmax(rates, axis=-1) - np.nanmin(rates, axis=-1)


def cases_of(table: pd.DataFrame, question: Question) -> Cases:
    """The rows that have a decision and a group. Every row and column left out gets a note."""
    table = table.rename(columns=str).reset_index(drop=True)
    question = question.spelt_as_in(table)
    decisions, groups = _classes(table[question.decision]), _classes(table[question.sensitive])
    compared = _chosen(question.groups, groups) or _values(groups)
    kept, notes = np.ones(len(table), dtype=bool), list(skipped_in(table))
    for fault, reason in [
        (decisions.isna(), f"{question.decision!r} is missing"),
        (groups.isna(), f"{question.sensitive!r} is missing"),
        (~groups.isin(compared), "their group is not among those compared"),
    ]:
        if lost := int((kept & fault.to_numpy()).sum()):
            notes.append(f"Left out {lost:,} of {len(table):,} rows: {reason}.")
        kept &= ~fault.to_numpy()

    names = _values(groups[kept])
    if not 2 <= len(names) <= MOST_GROUPS:
        raise InputError(
            f"An audit compares 2 to {MOST_GROUPS} groups, and {question.sensitive!r} gives {len(names)}. "
            "Name a column of groups, or choose among its values with --group."
        )
    positive = _chosen(question.positive, decisions) or _later_of_two(decisions[kept])
    decision = decisions[kept].isin(positive).to_numpy()
    if decision.all() or not decision.any():
        raise InputError(f"Every row has the same {question.decision!r}: there is no gap to audit.")

    features, left_out = _features(table[kept].reset_index(drop=True), decision, question)
    return Cases(
        rows=np.flatnonzero(kept),
        decision=decision,
        group=pd.Index(names).get_indexer(pd.Index(groups[kept])),
        features=features,
        positive=positive,
        group_names=names,
        notes=(*notes, *left_out),
    )


def _classes(column: pd.Series) -> pd.Series:
    """Cells as text, each class in the first spelling that it has."""
    keys = keys_of(column)
    return keys.map(column.groupby(keys).first().map(spell)).astype("str")


def _values(column: pd.Series) -> tuple[str, ...]:
    return tuple(sorted(column.dropna().unique(), key=str.casefold))


def _chosen(wanted: Sequence[str], column: pd.Series) -> tuple[str, ...]:
    if not wanted:
        return ()
    values = _values(column)
    known = dict(zip(keys_of(pd.Series(values, dtype="str")), values, strict=True))
    keys = keys_of(pd.Series(wanted, dtype="str"))
    for value, key in zip(wanted, keys, strict=True):
        if key not in known:
            raise InputError(f"{column.name!r} never holds {value!r}. {nearest(value, values)}")
    return tuple(known[key] for key in keys)


def _later_of_two(decisions: pd.Series) -> tuple[str, ...]:
    values = _values(decisions)
    if len(values) > 2:
        raise InputError(
            f"{decisions.name!r} holds {len(values):,} values ({', '.join(values[:4])}"
            f"{', …' if len(values) > 4 else ''}). Name each positive one with --positive."
        )
    return values[-1:]


def _features(table: pd.DataFrame, decision: Bools, question: Question) -> tuple[pd.DataFrame, list[str]]:
    apart = {question.decision, question.sensitive, *question.drop}
    names = [name for name in dict.fromkeys(question.use or table.columns) if name not in apart]
    features = pd.DataFrame({name: _typed(table[name]) for name in names}, index=table.index)
    if question.use:
        return features, []
    predicted = "score" in table and not {"prediction", "z0"}.isdisjoint(table.columns)
    telling = [
        name
        for name in names
        if (predicted and re.fullmatch(r"prediction|score|z\d+", name)) or _decides(features[name], decision)
    ]
    listed = ", ".join(map(repr, telling[:8])) + (f" and {len(telling) - 8} more" if telling[8:] else "")
    note = f"Left out the columns that give the decision away: {listed}. --use names the columns to keep."
    return features.drop(columns=telling), [note] if telling else []


def _typed(column: pd.Series) -> pd.Series:
    return (
        column.astype(float).replace([np.inf, -np.inf], np.nan) if holds_numbers(column) else _classes(column)
    )


def _decides(feature: pd.Series, decision: Bools) -> bool:
    """Whether one threshold, or one set of categories, reproduces every decision."""
    no, yes = feature[~decision], feature[decision]
    if pd.api.types.is_float_dtype(feature):
        return bool(no.max() < yes.min() or yes.max() < no.min())
    return feature.nunique() <= MOST_CATEGORIES and not no.isin(yes.unique()).any()
