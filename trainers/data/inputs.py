"""Which columns of a table the model may read, and which rows are copies of each other."""

import re

import numpy as np
import pandas as pd

from trainers.data import limits
from trainers.data.settings import DataSettings
from trainers.data.tables import as_numbers, find_column, fold, keys_of, repeats_of
from trainers.data.tables.cells import as_text, holds_numbers
from trainers.data.tables.numbers import NO_NUMBER, is_code, parse_either
from trainers.errors import InputError
from trainers.values import Ints

BY_CHANCE = 0.01
"""How many others a row may be expected to match, were the columns independent, for a match to be a copy."""
NEARLY_UNIQUE = 0.5
MOST_COPIES = 20
"""A row that occurs more often is a common profile, such as all zeros or all missing."""

_HUMAN = re.compile("patient|person|subject|participant|customer|client|user|student|employee|identity")
_PERSON = re.compile(rf"^(?:id|pid|mrn|(?:{_HUMAN.pattern}) ?(?:id|no|nr|nbr|number|key|name)?)$")


def input_columns(table: pd.DataFrame, settings: DataSettings, *others: str | None) -> pd.DataFrame:
    """The table without the columns behind the labels, the `others` (group and split) and `drop`."""

    def named(*names: str | None) -> set[str]:
        found = {find_column(table, name) for name in names if name}
        return found | {repeat for name in found for repeat in repeats_of(table, name)}

    kept = named(*settings.keep)
    if answers := kept & named(*settings.target.columns):
        raise InputError(
            f"The target is read from {min(answers)!r}, so that cannot be an input. Take it out of data.keep."
        )
    labels = named(*others, *(column for each in settings.attributes for column in each.columns))
    # A row index that pandas or R saved says nothing about a person, but tells the target of a sorted table.
    index = {name for name in table.columns[:1] if name == "Unnamed: 0"}
    withheld, codes = ((labels | index) - kept) | named(*settings.drop), named(*settings.categorical)
    inputs = {
        name: _categories(table[name]) if name in codes else _checked(table[name])
        for name in sorted(table.columns, key=fold)  # So that the file's order of columns changes no result.
        if name not in withheld
    }
    if not inputs:
        raise InputError(
            "No column is left as an input. Take some out of data.drop, or name some in data.keep."
        )
    return pd.DataFrame(inputs)


def person_columns(table: pd.DataFrame) -> list[str]:
    """Columns such as "Patient ID" in which values repeat, as they do when a person has several rows."""
    named = [name for name in table.columns if _PERSON.search(" ".join(words_of(name)))]
    repeating = [
        name for name in named if max(10, len(table) / 100) <= table[name].nunique() < table[name].count()
    ]
    return sorted(repeating, key=lambda name: not _HUMAN.search(" ".join(words_of(name))))


def words_of(name: str) -> list[str]:
    """The words of a column's name, be it patient_id, PatientID or "Patient ID"."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _is_mostly_numbers(column: pd.Series) -> bool:
    """Whether a column of text looks like amounts that a few stray words have spoilt."""
    keys = keys_of(column).dropna()
    distinct = pd.Series(keys[~keys.isin(NO_NUMBER)].unique(), dtype="str")
    numbers = distinct[parse_either(distinct).notna()]
    enough = len(numbers) >= 10 and keys.isin(numbers).mean() > 0.5 and len(numbers) >= 0.7 * len(distinct)
    return bool(enough and not is_code(numbers).any())


def first_copies(inputs: pd.DataFrame) -> Ints:
    """For each row, the first of which it is a copy, or else itself.

    Different people agree in age, job and town all the time. Equal rows are copies only where chance cannot
    explain them: they also share a value that is nearly unique, such as a precise measurement.
    """
    rows = np.arange(len(inputs))
    content, matches, most_values = np.zeros(len(rows), np.int64), float(len(rows)), 0
    for _, column in inputs.items():
        codes = pd.factorize(column if holds_numbers(column) else keys_of(column))[0] + 1
        content = pd.factorize(content * (codes.max() + 1) + codes)[0]
        if content.max() + 1 == len(rows):
            return rows
        matches *= np.square(np.bincount(codes) / len(rows)).sum()
        most_values = max(most_values, codes.max())
    _, first, sizes = np.unique(content, return_index=True, return_counts=True)
    if matches > BY_CHANCE or most_values < NEARLY_UNIQUE * len(first):
        return rows
    return np.where(sizes[content] <= MOST_COPIES, first[content], rows)


def _checked(column: pd.Series) -> pd.Series:
    if holds_numbers(column):
        as_numbers(column)
        return column
    if _is_mostly_numbers(column):
        fix = "Mend or empty that cell; if the values are codes, name the column in data.categorical."
        return as_numbers(column, fix)
    return _categories(column)


def _categories(column: pd.Series) -> pd.Series:
    limits.within(
        column.nunique(),
        limits.CATEGORIES,
        "categories",
        f"The column {column.name!r}",
        "Name it in data.drop.",
    )
    return as_text(column)
