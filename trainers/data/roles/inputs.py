"""Which columns of a table the model may read, and whether as amounts or as categories."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from trainers.data import limits
from trainers.data.read.tables import as_numbers, find_column, fold, repeats_of
from trainers.data.read.tables.cells import as_text, holds_numbers
from trainers.data.read.words import Mixture, amounts_in
from trainers.data.settings import DataSettings
from trainers.errors import Problems
from trainers.values import Ints

_FIX = "Fix such cells, or name them in data.missing. If the values are codes, use data.categorical."

Typed = tuple[pd.Series, tuple[str, ...]]
"""A column as amounts or as categories, and the words in it that were taken for missing values."""


@dataclass(frozen=True)
class InputColumns:
    table: pd.DataFrame
    missing: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each column, the further words that mean a missing value in it."""
    notes: Sequence[str] = ()
    free_text: tuple[str, ...] = ()

    def rows(self, rows: Ints) -> pd.DataFrame:
        return (self.table if len(rows) == len(self.table) else self.table.iloc[rows]).reset_index(drop=True)


def input_columns(
    table: pd.DataFrame,
    whole: pd.DataFrame,
    settings: DataSettings,
    identifiers: Sequence[str],
    split: str | None,
    problems: Problems,
    typed: Callable[[pd.Series], Typed],
) -> InputColumns:
    """The table without `drop`, the `identifiers` of people, and the columns that have another role.

    `whole` still has the rows that were left out. Those to be predicted will have their words too.
    """

    def named(*names: str | None) -> set[str]:
        found = set()
        for name in filter(None, names):
            with problems.collected():
                found.add(find_column(table, name))
        return found | {repeat for name in found for repeat in repeats_of(table, name)}

    kept = named(*settings.keep)
    if answers := kept & named(*settings.target.columns):
        problems.add(
            f"The target is read from {min(answers)!r}, so that cannot be an input. Take it out of data.keep."
        )
    if probed := kept & named(*(name for each in settings.probes for name in each.columns)):
        problems.add(
            f"A probe is read from {min(probed)!r}, so that cannot be an input. Take it out of data.keep."
        )
    # A row index that pandas or R saved says nothing about a person, but tells the target of a sorted table.
    index = {name for name in table.columns[:1] if name == "Unnamed: 0"}
    withheld = ((named(*identifiers, split, *settings.role_columns) | index) - kept) | named(*settings.drop)
    names = sorted(set(table.columns) - withheld, key=lambda name: (fold(name), table.columns.get_loc(name)))
    if not names:
        problems.add("No column is left as an input. Take some out of data.drop, or name some in data.keep.")
    columns, words, codes = {}, {}, named(*settings.categorical)
    texts = named(*settings.text)
    if unread := texts - set(names):
        problems.add(
            f"{min(unread)!r} is in data.text, but is dropped or has another role. Keep one of the two."
        )
    for name in names:  # In order, so that the file's order of columns changes no result.
        with problems.collected():
            if name in texts:
                columns[name] = as_text(table[name])
            elif name in codes:
                columns[name] = as_categories(table[name])
            else:
                columns[name], words[name] = typed(table[name])
                if (
                    len(whole) > len(table)
                    and holds_numbers(columns[name])
                    and not holds_numbers(whole[name])
                ):
                    words[name] = Mixture.of(whole[name]).words
    found = "; ".join(f"{', '.join(map(repr, each))} in {name!r}" for name, each in words.items() if each)
    stated = set(map(fold, (settings.group or "", *settings.drop, *settings.keep)))
    unasked = ", ".join(repr(name) for name in identifiers if fold(name) not in stated)
    notes = {
        f"Words among numbers, read as missing values: {found}.": found,
        f"These columns seem to name people, and so are no inputs unless data.keep has them: {unasked}.": (
            unasked and settings.kind == "table"
        ),
    }
    return InputColumns(
        pd.DataFrame(columns, table.index, copy=False),
        {name: absent for name in columns if (absent := (*settings.missing, *words.get(name, ())))},
        [note for note, applies in notes.items() if applies],
        tuple(name for name in columns if fold(name) in map(fold, settings.text)),
    )


def typed_input(column: pd.Series) -> Typed:
    if holds_numbers(column):
        as_numbers(column)
        return column, ()
    mixture = Mixture.of(column)
    if not mixture.mostly_numbers or mixture.are_codes:
        return as_categories(column), ()
    return amounts_in(column, mixture.words, _FIX), mixture.words


def as_categories(column: pd.Series) -> pd.Series:
    owner = f"The column {column.name!r}"
    limits.within(column.nunique(), limits.CATEGORIES, "categories", owner, "Name it in data.drop.")
    return as_text(column)
