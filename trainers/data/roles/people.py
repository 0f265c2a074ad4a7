"""Who is who in a table: the columns that name a person, and the independent units that follow."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from trainers.data.read.source import Source
from trainers.data.read.tables.cells import codes_of, fold, holds_dates, holds_numbers, words_of
from trainers.data.read.tables.numbers import parse_either
from trainers.data.roles.agreement import Agreement, agreements, beyond_chance, label_codes
from trainers.data.roles.copies import contents, copies_in
from trainers.data.roles.labels import label_column, source_columns
from trainers.data.samples import Labels, Quantities
from trainers.data.settings import DataSettings
from trainers.values import Ints

FEWEST = 10
"""A column with fewer values is a category."""
CONSTANT = 0.8
"""The kappa from which a label counts as constant within a value."""
SAME_PEOPLE = 0.9
"""A column is another name for the stated group if it tells this share of its people apart."""
LIKE_AN_ID = 0.04
"""One constant label is enough only if two rows share a value as seldom as this, as among 25 people."""

_HUMAN = re.compile("patient|person|subject|participant|customer|client|user|student|employee|identity")
_PERSON = re.compile(rf"^(?:id|pid|mrn|(?:{_HUMAN.pattern}) ?(?:id|no|nr|nbr|number|key|name)?)$")


@dataclass(frozen=True)
class People:
    columns: tuple[str, ...] = ()
    """Rows that agree in any of these columns are one person's."""
    identifiers: tuple[str, ...] = ()
    """The columns that name a person, such as a number, a name and an address. They are no inputs."""
    overruled: tuple[str, ...] = ()
    """Columns that look much like people, and are coarser than the group that the user stated."""


def units_in(
    table: pd.DataFrame, inputs: pd.DataFrame | Ints, labels: Sequence[Labels | Quantities], group: str | None
) -> Ints:
    """A number for each row, shared by the rows of one person and by their copies.

    `inputs` are the columns that the model reads, or a hash of each row's image. `labels` are the target and
    the attributes. `group` is as in a study file.
    """
    people = find_people(table, labels, group)
    return linked(copies_in(table, inputs, labels), *(codes_of(table[name]) for name in people.columns))


def people_in(
    source: Source, labels: Sequence[Labels | Quantities], settings: DataSettings, outputs: Sequence[str]
) -> People:
    """A column that the user has given a use, such as one of a model's `outputs`, is not taken for people."""
    if settings.is_named_set:
        return declared_people(source)
    used = *settings.text, *settings.keep, *settings.categorical, *settings.role_columns, *outputs
    return find_people(source.table, labels, settings.group, used)


def declared_people(source: Source) -> People:
    named = (str(label_column(source.table, source.group).name),) if source.group else ()
    return People(named, named)


def find_people(
    table: pd.DataFrame, labels: Sequence[Labels | Quantities], group: str | None, used: Collection[str] = ()
) -> People:
    """The column `group` or, if it is None, those that seem to name people. With "", there is none."""
    people = likely_people(table, labels, group, used)
    return _as_stated(table, people.identifiers, label_codes(labels)) if group else people


def likely_people(
    table: pd.DataFrame, labels: Sequence[Labels | Quantities], group: str | None, used: Collection[str]
) -> People:
    """By `group` and every other column that seems to name people, but for those that are `used` otherwise.

    A person's sex, race or outcome is the same in all of their rows, whereas a job or a town has people of
    every kind.
    """
    if group == "":
        return People()
    named = [str(label_column(table, group).name)] if group else named_like_people(table)
    exempt, folded = {*named, *source_columns(labels)}, set(map(fold, used))
    free = [name for name in table.columns if name not in exempt and fold(name) not in folded]
    codes = label_codes(labels)
    found = [name for name in free if _names_people(table[name], codes)]
    if any(holds_numbers(table[name]) for name in found):
        # A measurement also repeats in copies of a row, so judge it again without them.
        distinct = np.unique(contents(table), return_index=True)[1]
        found = [
            name
            for name in found
            if not holds_numbers(table[name])
            or _names_people(table[name].iloc[distinct], [each[distinct] for each in codes])
        ]
    found.sort(key=lambda name: table[name].nunique())
    identifiers = named + [name for name in found if not _holds_amounts(table[name])]
    if identifiers:
        return People(_nested(table, identifiers), tuple(identifiers))
    # Without an id, the most precise measurement that never changes ties a person's rows.
    return People(tuple(found[-1:]))


def _as_stated(table: pd.DataFrame, identifiers: Sequence[str], labels: Sequence[Ints]) -> People:
    """The first of the `identifiers` is the user's group. No other column ties any rows."""
    stated = linked(codes_of(table[identifiers[0]]))
    one_each = np.unique(stated, return_index=True)[1]
    aliases, overruled = [], []
    for name in identifiers:
        values = codes_of(table[name])
        if linked(stated, values).max() + 1 >= SAME_PEOPLE * len(one_each):
            aliases.append(name)
        elif len(_constant(values[one_each], [codes[one_each] for codes in labels])) > 1:
            overruled.append(name)
    return People((identifiers[0],), tuple(aliases), tuple(overruled))


def named_like_people(table: pd.DataFrame) -> list[str]:
    """Columns such as "Patient ID" in which values repeat, as they do when a person has several rows."""
    named = [name for name in table.columns if _PERSON.search(" ".join(words_of(name)))]
    repeating = [name for name in named if FEWEST <= table[name].nunique() < table[name].count()]
    return sorted(repeating, key=lambda name: not _HUMAN.search(" ".join(words_of(name))))


def linked(*values: Ints) -> Ints:
    """Numbers the sets of rows that any of `values` ties together. A negative value ties nothing."""
    rows = np.arange(len(values[0]))
    firsts = []
    for each in values:
        _, first, inverse = np.unique(each, return_index=True, return_inverse=True)
        firsts.append(np.where(each < 0, rows, first[inverse]))
    ends = np.tile(rows, len(values)), np.concatenate(firsts)
    links = scipy.sparse.coo_array((np.ones(len(ends[0]), bool), ends), (len(rows),) * 2)
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1].astype(np.int64)


def _names_people(column: pd.Series, labels: Sequence[Ints]) -> bool:
    values, distinct = pd.factorize(column)
    if not FEWEST <= len(distinct) < (values >= 0).sum():
        return False
    if not (constant := _constant(values, labels)):
        return False
    numbers = pd.Series(distinct) if holds_numbers(column) else parse_either(pd.Series(distinct, dtype="str"))
    if numbers.count() > len(numbers) / 2:
        ranks = np.append(numbers.rank(method="first").fillna(0).to_numpy(np.int64) - 1, -1)
        constant = _constant(ranks[values], labels, ordered=True)
    if _holds_amounts(column) or holds_dates(column):
        # A sampling weight goes with sex and race, and a date of birth with age, but not without exception.
        return sum(each.kappa >= 0.95 for each in constant) > 1
    shares = np.bincount(values[values >= 0]) / (values >= 0).sum()
    return len(constant) > (0 if np.square(shares).sum() <= LIKE_AN_ID else 1)


def _constant(values: Ints, labels: Sequence[Ints], *, ordered: bool = False) -> list[Agreement]:
    found = [each for each in agreements(values, labels, ordered=ordered) if each.kappa >= CONSTANT]
    return found if beyond_chance(found) else []


def _holds_amounts(column: pd.Series) -> bool:
    """Serial numbers are whole, and either follow one another closely or are long and of one length."""
    if not holds_numbers(column):
        return False
    values = column.dropna().unique()
    low, high = np.quantile(values, [0.02, 0.98])
    serial = low >= 1e5 and int(np.log10(low)) == int(np.log10(high))
    return bool((values % 1).any() or (high - low > 5 * len(values) and not serial))


def _nested(table: pd.DataFrame, names: Sequence[str]) -> tuple[str, ...]:
    """These columns, but for any that cuts across the earlier ones and would merge many people into one."""
    chosen: list[str] = []
    units: Ints = np.arange(len(table))
    for name in names:
        alone = linked(codes_of(table[name]))
        joint = linked(units, alone)
        if not chosen or min(units.max(), alone.max()) / 2 <= joint.max() < units.max():
            chosen.append(name)
            units = joint
    return tuple(chosen)
