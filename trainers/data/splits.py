"""Training, validation, test and calibration rows. Whole people are drawn, whatever their labels."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from trainers.data.samples import Split
from trainers.data.settings import DataSettings
from trainers.data.tables import keys_of
from trainers.data.tables.cells import spell
from trainers.errors import InputError
from trainers.values import Ints, derive_seed

SPELLINGS = {
    **dict.fromkeys(("train", "training"), Split.TRAIN),
    **dict.fromkeys(("validation", "validate", "valid", "val", "dev"), Split.VALIDATION),
    **dict.fromkeys(("test", "testing", "holdout"), Split.TEST),
    "calibration": Split.CALIBRATION,
}
CUT_FROM_TRAINING = "These rows were drawn from the existing model's training rows, which flatters it"
"""Starts a note on a study from before format 3."""


def lots(names: pd.Series, *seed: int | str) -> Ints:
    """A random number for each name, which depends on nothing but the name and the seed."""
    return pd.util.hash_array(names.to_numpy(object), hash_key=f"{derive_seed(*seed):016d}", categorize=False)


def row_names(table: pd.DataFrame) -> pd.Series:
    """By position in the file, and in capitals, which no group's key has."""
    return "ROW " + table.index.to_series().astype("str")


def given_splits(column: pd.Series, people: Sequence[pd.Series]) -> Ints:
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


def completed(split: Ints, unit: Ints, lot: Ints, settings: DataSettings) -> tuple[Ints, list[str]]:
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
        return _moved(split, unit, lot, Split.TRAIN, lacking), []
    if settings.format < 3:
        return _moved(split, unit, lot, Split.TRAIN, lacking), [f"{CUT_FROM_TRAINING}: {names}."]
    donor = next((part for part in (Split.TEST, Split.VALIDATION) if part not in lacking), None)
    if donor is None:
        raise InputError(
            f"{settings.split!r} names no validation or test rows, and the model behind data.score cannot be "
            "measured on its own training rows. Add rows that it has not seen, and call them test."
        )
    total = shares[donor] + sum(lacking.values())
    done = _moved(split, unit, lot, donor, {part: share / total for part, share in lacking.items()})
    return done, [
        f"{(done != split).sum():,} of the {(split == donor).sum():,} {donor.name.lower()} rows of "
        f"{settings.split!r} serve for {names}, since the existing model has seen the training rows."
    ]


def _moved(split: Ints, unit: Ints, lot: Ints, donor: Split, shares: Mapping[Split, float]) -> Ints:
    """With these shares of the `donor`'s rows in other splits."""
    pool = pd.DataFrame({"unit": unit, "lot": lot})[split == donor]
    drawn = pool.groupby("unit")["lot"].agg(["min", "size"]).sort_values("min")
    # A unit belongs where its middle row falls, so that the shares are met as nearly as they can be.
    position = (drawn["size"].cumsum() - drawn["size"] / 2) / len(pool)
    split, start = split.copy(), 0.0
    for part, share in shares.items():
        split[np.isin(unit, position.index[position.between(start, start + share, "left")])] = part
        start += share
    return split
