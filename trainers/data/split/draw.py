"""Training, validation, test and calibration rows. Whole people are drawn, whatever their labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from trainers.data.read.source import Source
from trainers.data.read.tables import fold, keys_of
from trainers.data.read.tables.cells import Keys, spell
from trainers.data.roles.labels import label_column
from trainers.data.roles.people import People, linked
from trainers.data.samples import SPELLINGS, Labels, Split
from trainers.data.settings import DataSettings
from trainers.errors import InputError
from trainers.values import Ints, derive_seed

NEGLIGIBLE = 0.005
"""Attackers are measured once only, if a guess ties a smaller share of each private class to other rows."""


@dataclass(frozen=True)
class Placement:
    rows: Ints
    """Those that are kept."""
    unit: Ints
    stated_unit: Ints | None
    """Without the people and the copies that were only guessed, if there are any."""
    split: Ints
    notes: list[str]


def place(
    source: Source,
    people: People,
    copies: Ints,
    private: Labels,
    settings: DataSettings,
    keys_from: Keys,
    all_test: bool,
) -> Placement:
    """No person and no input lies in two splits. `copies` has a number for each distinct input."""
    table = source.table
    guesses = [] if settings.is_named_set else _guessed(people, settings.group)
    keys = [keys_from(table[column], ()) for column in people.columns]
    notes = list(_people_notes(people, guesses, keys))
    split: Ints = np.full(len(table), Split.TEST if all_test else Split.TRAIN, np.int64)
    rows: Ints = np.arange(len(table))
    if source.split and (settings.split != "" or settings.format < 3):
        split = _given_splits(label_column(table, source.split), keys)
        rows = _in_one_split(split, copies, settings, notes)
    _, first, inverse = np.unique(copies[rows], return_index=True, return_inverse=True)
    if repeated := len(rows) - len(first):
        notes.append(f"Rows that copy another's input, and so share its group and split: {repeated:,}.")
    ties = {key.name: pd.factorize(key.iloc[rows])[0] for key in keys}
    unit, split = linked(inverse, *ties.values()), split[rows]
    if not all_test:
        names = keys[0].fillna(row_names(table)) if keys else row_names(table)
        split, drawn = _completed(
            split, unit, random_ranks(names.iloc[rows], "split", settings.seed), settings
        )
        notes += drawn
    # Equal files are one photograph, but equal rows may be different people of one kind.
    stated = linked(
        np.arange(len(rows)) if source.images is None else inverse,
        *(codes for name, codes in ties.items() if name not in guesses),
    )
    tied = pd.Series(np.bincount(unit)[unit] > np.bincount(stated)[stated])
    matters = tied.groupby(private.codes[rows]).mean().max() >= NEGLIGIBLE
    if matters and not guesses:
        notes.append("Equal rows may be different people of one kind, so attackers are measured both ways.")
    return Placement(rows, unit, stated if matters else None, split, notes)


def random_ranks(names: pd.Series, *seed: int | str) -> Ints:
    """A random number for each name, which depends on nothing but the name and the seed."""
    return pd.util.hash_array(names.to_numpy(object), hash_key=f"{derive_seed(*seed):016d}", categorize=False)


def row_names(table: pd.DataFrame) -> pd.Series:
    """A name for each row's position in the file. It has capitals, so it cannot equal a group's key."""
    return "ROW " + table.index.to_series().astype("str")


def _guessed(people: People, group: str | None) -> list[str]:
    """The columns that tie rows together although the user did not say so."""
    return [name for name in people.columns if fold(name) != fold(group or "")]


def _people_notes(people: People, guesses: Sequence[str], keys: Sequence[pd.Series]) -> Iterator[str]:
    if guesses:
        yield (
            f"Rows with the same {' or '.join(map(repr, guesses))} count as one person in splits and "
            "intervals. That is a guess, so attackers are also measured without it, and the worse figure "
            'counts. To settle it, set data.group (--group) to the column that names people, or to "" for '
            "none."
        )
    if people.overruled:
        yield (
            f"People are told apart by {people.columns[0]!r}, as stated, but those with the same "
            f"{people.overruled[0]!r} share their labels. If that column names the person, the figures "
            "flatter the model: make it data.group (--group)."
        )
    if keys and (nameless := keys[0].isna().sum()):
        yield f"Rows without a {keys[0].name!r}, each taken for a group of its own: {nameless:,}."


def _given_splits(column: pd.Series, people: Sequence[pd.Series]) -> Ints:
    """The splits that a column states, which have to keep each person on one side."""
    split = keys_of(column).map(SPELLINGS)
    if split.isna().any():
        row = int(column.index[split.isna()][0])
        found = "nothing" if pd.isna(column.loc[row]) else repr(spell(column.loc[row]))
        raise InputError(
            f"The column {column.name!r} should say train, validation or test, but row {row + 1} "
            f"has {found}. Fix it, or take out data.split to have the rows split at random."
        )
    for person in people:
        if (spans := split.groupby(person).nunique() > 1).any():
            raise InputError(
                f"{spans.sum():,} groups of {person.name!r}, such as {spans.idxmax()!r}, lie in more than "
                f"one split of {column.name!r}, so the model would be scored on people whom it has seen. "
                "Fix the column, or take out data.split to have whole groups split at random. "
                'If they are not people, set data.group to the column that names them, or to "".'
            )
    return split.to_numpy(np.int64)


def _in_one_split(split: Ints, copies: Ints, settings: DataSettings, notes: list[str]) -> Ints:
    """The rows to keep: of copies, those in the latest split, unless an existing model was trained on one."""
    among_copies = pd.Series(split).groupby(copies)
    kept, why = among_copies.transform("max"), "a later split holds a copy of their input"
    if settings.score:
        kept = kept.mask(among_copies.transform("min") == Split.TRAIN, Split.TRAIN)
        why = "the existing model's training rows, or else a later split, hold a copy of their input"
    if left_out := (split != kept).sum():
        notes.append(f"Rows left out because {why}: {left_out:,}.")
    return np.flatnonzero(split == kept)


def _completed(split: Ints, unit: Ints, rank: Ints, settings: DataSettings) -> tuple[Ints, list[str]]:
    """Moves whole units to whichever of the held-out splits has no rows yet. With notes on that.

    They come from the training rows, unless those are an existing model's, whose scores are too good there.
    Then the test rows are shared out or, if there are none, the validation rows.
    """
    # Calibration comes last, so that studies with and without it share their other held-out rows.
    shares = {
        Split.TEST: settings.test,
        Split.VALIDATION: settings.validation,
        Split.CALIBRATION: settings.calibration or 0,
    }
    lacking = {part: share for part, share in shares.items() if share and not (split == part).any()}
    names = " and ".join(part.name.lower() for part in lacking)
    if not (lacking and settings.score and settings.split):
        return _moved(split, unit, rank, Split.TRAIN, lacking), []
    donor = next((part for part in (Split.TEST, Split.VALIDATION) if part not in lacking), None)
    if donor is None:
        raise InputError(
            f"{settings.split!r} names no validation or test rows, and the model behind data.score cannot be "
            "measured on its own training rows. Add rows that it has not seen, and call them test."
        )
    total = shares[donor] + sum(lacking.values())
    done = _moved(split, unit, rank, donor, {part: share / total for part, share in lacking.items()})
    return done, [
        f"{(done != split).sum():,} of the {(split == donor).sum():,} {donor.name.lower()} rows of "
        f"{settings.split!r} serve for {names}, since the existing model has seen the training rows."
    ]


def _moved(split: Ints, unit: Ints, rank: Ints, donor: Split, shares: Mapping[Split, float]) -> Ints:
    """Moves these `shares` of the `donor`'s rows to other splits, in whole units and in order of `rank`."""
    pool = pd.DataFrame({"unit": unit, "rank": rank})[split == donor]
    drawn = pool.groupby("unit")["rank"].agg(["min", "size"]).sort_values("min")
    # A unit belongs where its middle row falls, so that the shares are met as nearly as they can be.
    position = (drawn["size"].cumsum() - drawn["size"] / 2) / len(pool)
    split, start = split.copy(), 0.0
    for part, share in shares.items():
        split[np.isin(unit, position.index[position.between(start, start + share, "left")])] = part
        start += share
    return split
