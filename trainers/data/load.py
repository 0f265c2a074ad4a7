"""From the `[data]` settings to samples: read, label, split, and refuse what cannot be measured."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from trainers.data import limits
from trainers.data.balance import balanced, skewed
from trainers.data.coverage import check_classes, check_coverage, unknown_notes
from trainers.data.giveaways import giveaways_in
from trainers.data.inputs import first_copies, input_columns
from trainers.data.labels import Tones, label_column, labels_from
from trainers.data.samples import UNKNOWN, Labels, Quantities, Samples, Split
from trainers.data.scan import Scan, scan_images
from trainers.data.sets import READERS
from trainers.data.sets.source import Source
from trainers.data.settings import DataSettings
from trainers.data.splits import completed, given_splits, lots, units
from trainers.data.tables import as_numbers, keys_of
from trainers.errors import InputError
from trainers.values import Ints, Progress, silent


def load_samples(settings: DataSettings, cache: Path, progress: Progress = silent) -> Samples:
    source = _labelled_rows(settings)
    table = source.table
    if source.images is None:
        inputs: pd.DataFrame | Scan = input_columns(table, settings, source.group, source.split)
        tones: Tones = {}
    else:
        inputs = scan_images(
            source.images, cache, surfaces=settings.surfaces, landmarks=source.landmarks, progress=progress
        )
        tones = inputs.tones
    placed = _place(source, inputs, settings)
    rows = placed.rows
    table, tones = table.iloc[rows], {surface: tone[rows] for surface, tone in tones.items()}
    target, sensitive, private = _attributes(table, settings, tones)
    samples = Samples(
        inputs=inputs.images(rows) if isinstance(inputs, Scan) else inputs.iloc[rows].reset_index(drop=True),
        target=target,
        sensitive=sensitive,
        private=private,
        group=placed.unit,
        split=placed.split,
        weight=np.ones(len(rows)),
        notes=(*source.notes, *placed.notes),
    )
    check_coverage(samples, identities=settings.identities)
    samples = replace(
        samples, notes=(*samples.notes, *unknown_notes(samples), *_answers_among_inputs(samples))
    )
    if isinstance(target, Labels) and settings.skew:
        samples = skewed(samples, target, settings.skew, lots(_row_names(table), "skew", settings.seed))
        check_coverage(samples, identities=False)
    return balanced(samples, target) if isinstance(target, Labels) and settings.balanced else samples


def _labelled_rows(settings: DataSettings) -> Source:
    """The rows that have a target. Every column is looked up here, before the slow pass over images."""
    source = READERS[settings.kind](settings)
    source = replace(source, group=settings.group or source.group, split=settings.split or source.split)
    table = source.table
    for name in filter(
        None, (source.group, source.split, *settings.sensitive.columns, *settings.private.columns)
    ):
        label_column(table, name)
    if any(part.skin_tone for part in settings.target.parts):
        raise InputError("Skin tone is a surrogate measured from the pixels, so it cannot be the target.")
    target = _target(table, settings)
    unknown = target.codes == UNKNOWN if isinstance(target, Labels) else np.isnan(target.values)
    return source.without(unknown, f"their {target.name!r} is unknown")


def _target(table: pd.DataFrame, settings: DataSettings) -> Labels | Quantities:
    if not settings.regression:
        return labels_from(table, settings.target)
    column = label_column(table, settings.target.columns[0])
    return Quantities(str(column.name), as_numbers(column).to_numpy())


def _attributes(
    table: pd.DataFrame, settings: DataSettings, tones: Tones
) -> tuple[Labels | Quantities, Labels, Labels]:
    target = _target(table, settings)
    if isinstance(target, Labels):
        check_classes(target, "target", None if settings.identities else limits.CLASSES)
    elif np.ptp(target.values) == 0:
        raise InputError(f"The target {target.name!r} is the same in every row. Choose another column.")
    sensitive, private = (
        labels_from(table, each, tones=tones) for each in (settings.sensitive, settings.private)
    )
    check_classes(sensitive, "sensitive attribute", limits.GROUPS)
    check_classes(private, "private attribute", limits.GROUPS)
    return target, sensitive, private


@dataclass(frozen=True)
class _Placement:
    rows: Ints
    unit: Ints
    split: Ints
    notes: list[str]


def _place(source: Source, inputs: pd.DataFrame | Scan, settings: DataSettings) -> _Placement:
    """Each row's unit and split. A copy of a held-out row is never trained on."""
    table, notes = source.table, []
    if isinstance(inputs, Scan):
        _, first, inverse = np.unique(inputs.contents, return_index=True, return_inverse=True)
        copies: Ints = first[inverse]
    else:
        copies = first_copies(inputs)
    people = _row_names(table)
    if source.group:
        named = keys_of(label_column(table, source.group))
        people = named.fillna(people)
        if nameless := named.isna().sum():
            notes.append(f"Rows without a {source.group!r}, each taken for a group of its own: {nameless:,}.")
    split: Ints = np.full(len(table), Split.TRAIN, np.int64)
    if source.split:
        split = given_splits(label_column(table, source.split), people, source.group)
    rows = np.flatnonzero(split == pd.Series(split).groupby(copies).transform("max"))
    if leaks := len(table) - len(rows):
        notes.append(f"Rows left out because a later split holds a copy of their input: {leaks:,}.")
    _, first, inverse = np.unique(copies[rows], return_index=True, return_inverse=True)
    if repeated := len(rows) - len(first):
        notes.append(f"Rows that copy another's input, and so share its group and split: {repeated:,}.")
    unit = units(pd.factorize(people.iloc[rows])[0], first[inverse])
    split = completed(split[rows], unit, lots(people.iloc[rows], "split", settings.seed), settings)
    return _Placement(rows, unit, split, notes)


def _answers_among_inputs(samples: Samples) -> list[str]:
    names = ", ".join(repr(each.column) for each in giveaways_in(samples, samples.target) if each.certain)
    note = (
        f"The target can be read off the input {names} alone. Unless that is known before the outcome, "
        "the utility is flattered: name it in data.drop."
    )
    return [note] if names else []


def _row_names(table: pd.DataFrame) -> pd.Series:
    # In capitals, which no group's key has.
    return "ROW " + table.index.to_series().astype("str")
