"""Each row's person and split."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from trainers.data import format1
from trainers.data.copies import copies_in
from trainers.data.labels import label_column
from trainers.data.people import People, find_people, linked
from trainers.data.samples import Labels, Quantities, Split
from trainers.data.sets.source import Source
from trainers.data.settings import DataSettings
from trainers.data.splits import completed, given_splits, lots, row_names
from trainers.data.tables import fold
from trainers.values import Ints

NEGLIGIBLE = 0.005
"""A guess that ties a smaller share of each private class to other rows is not worth a second attack."""


@dataclass(frozen=True)
class Placement:
    rows: Ints
    """Those that are kept."""
    unit: Ints
    stated_unit: Ints | None
    """Without the people and the copies that were only guessed, if there are any."""
    split: Ints
    notes: list[str]


def people_in(
    source: Source, labels: Sequence[Labels | Quantities], settings: DataSettings, outputs: Sequence[str] = ()
) -> People:
    """A column that the user has given a use, such as one of a model's `outputs`, is not taken for people."""
    if settings.format == 1 or settings.kind not in ("table", "images"):
        named = (str(label_column(source.table, source.group).name),) if source.group else ()
        return People(named, named)
    used = *settings.keep, *settings.categorical, *settings.role_columns, *outputs
    if settings.format == 2:
        used = settings.keep if settings.group else ()
    keep = set(map(fold, (*settings.text, *used)))
    kept = [name for name in source.table.columns if fold(name) in keep]
    return find_people(source.table, labels, settings.group, kept, settings.format)


def guessed(people: People, settings: DataSettings) -> list[str]:
    """The columns that tie rows together although neither the user nor a named data set says so."""
    users = settings.kind in ("table", "images")
    return [name for name in people.columns if users and fold(name) != fold(settings.group or "")]


def place(
    source: Source,
    people: People,
    inputs: pd.DataFrame | Ints,
    labels: tuple[Labels | Quantities, Labels, Labels],
    settings: DataSettings,
    *,
    all_test: bool = False,
) -> Placement:
    """No input lies in two splits. `inputs` are columns, or a hash of each image."""
    table, guesses = source.table, guessed(people, settings)
    notes = [_guess_note(guesses)] if guesses else []
    if people.overruled:
        notes.append(
            f"People are told apart by {people.columns[0]!r}, as stated, but those with the same "
            f"{people.overruled[0]!r} share their labels. If that column names the person, the figures "
            "flatter the model: make it data.group (--group)."
        )
    if settings.format == 1 and isinstance(inputs, pd.DataFrame):
        copies = format1.copies_in(inputs)
    else:
        copies = copies_in(table, inputs, labels)
    keys = [format1.keys_for(settings.format)(table[column], ()) for column in people.columns]
    if keys and (nameless := keys[0].isna().sum()):
        notes.append(f"Rows without a {keys[0].name!r}, each taken for a group of its own: {nameless:,}.")
    split: Ints = np.full(len(table), Split.TEST if all_test else Split.TRAIN, np.int64)
    rows: Ints = np.arange(len(table))
    if source.split:
        split = given_splits(label_column(table, source.split), keys)
        rows = _in_one_split(split, copies, settings, notes)
    _, first, inverse = np.unique(copies[rows], return_index=True, return_inverse=True)
    if repeated := len(rows) - len(first):
        notes.append(f"Rows that copy another's input, and so share its group and split: {repeated:,}.")
    ties = {key.name: pd.factorize(key.iloc[rows])[0] for key in keys}
    unit, split = linked(inverse, *ties.values()), split[rows]
    # Equal files are one photograph, but equal rows may be different people of one kind.
    stated = linked(
        np.arange(len(rows)) if isinstance(inputs, pd.DataFrame) else inverse,
        *(codes for name, codes in ties.items() if name not in guesses),
    )
    if not all_test:
        names = keys[0].fillna(row_names(table)) if keys else row_names(table)
        split, drawn = completed(split, unit, lots(names.iloc[rows], "split", settings.seed), settings)
        notes += drawn
    tied = pd.Series(np.bincount(unit)[unit] > np.bincount(stated)[stated])
    matters = tied.groupby(labels[2].codes[rows]).mean().max() >= NEGLIGIBLE
    if matters and not guesses:
        notes.append("Equal rows may be different people of one kind, so attackers are measured both ways.")
    return Placement(rows, unit, stated if matters else None, split, notes)


def _in_one_split(split: Ints, copies: Ints, settings: DataSettings, notes: list[str]) -> Ints:
    """The rows to keep: of copies, those in the latest split, unless an existing model was trained on one."""
    among_copies = pd.Series(split).groupby(copies)
    kept, why = among_copies.transform("max"), "a later split holds a copy of their input"
    if settings.score and settings.format > 2:
        kept = kept.mask(among_copies.transform("min") == Split.TRAIN, Split.TRAIN)
        why = "the existing model's training rows, or else a later split, hold a copy of their input"
    if left_out := (split != kept).sum():
        notes.append(f"Rows left out because {why}: {left_out:,}.")
    return np.flatnonzero(split == kept)


def _guess_note(columns: Sequence[str]) -> str:
    return (
        f"Rows with the same {' or '.join(map(repr, columns))} count as one person in splits and intervals. "
        "That is a guess, so attackers are also measured without it, and the worse figure counts. "
        'To settle it, set data.group (--group) to the column that names people, or to "" for none.'
    )
