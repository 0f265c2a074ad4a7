"""From the `[data]` settings to samples: read the file, give columns their roles, split, and check.

A study, `hpo evaluate` and `hpo measure` all build their samples in `_build`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from trainers.data.checks.coverage import coverage_problems
from trainers.data.checks.leakage import leakage_notes
from trainers.data.checks.scores import score_notes
from trainers.data.formats import rules_of
from trainers.data.read.source import Source
from trainers.data.roles.attributes import Labeller, Trained
from trainers.data.roles.inputs import InputColumns, input_columns
from trainers.data.roles.people import People
from trainers.data.roles.weights_and_scores import scored, weighted
from trainers.data.samples import Images, Samples, Split
from trainers.data.scan import Scan, scan_images
from trainers.data.settings import DataSettings
from trainers.data.split.balance import balanced, skewed
from trainers.data.split.draw import random_ranks, row_names
from trainers.errors import Problems
from trainers.values import Progress, silent

Scanner = Callable[[Source], Scan]


@dataclass(frozen=True, kw_only=True)
class ExistingModel:
    """A model that exists already. Every row tests it, and the samples' `inputs` are the whole table."""

    compared: tuple[str, ...] = ()
    """The columns in which copies of a row agree: the model's inputs, or else its features."""
    outputs: tuple[str, ...] = ()
    """The columns that it wrote."""
    classes: Trained = ()


def load_samples(
    settings: DataSettings, cache: Path, progress: Progress = silent, *, gap: str = "equalised_odds"
) -> Samples:
    """A study's samples. `gap` is `metrics.gap`, which says what rows each group needs."""
    read, scan = rules_of(settings.format).read, scanner(settings, cache, progress)
    samples = samples_from(read(settings), settings, scan, gap=gap)
    pa.default_memory_pool().release_unused()  # Else Arrow keeps what the file's text took.
    return samples


def samples_from(
    source: Source, settings: DataSettings, scan: Scanner, *, gap: str = "equalised_odds"
) -> Samples:
    """A study's samples, of data that has been read. One refusal names all the problems that were met."""
    rules, problems = rules_of(settings.format), Problems()
    samples, table = _build(source, settings, scan, problems)

    # Check that every figure can be measured, and note what would flatter it.
    calibrated = bool(settings.calibration)
    problems.add(*coverage_problems(samples, gap, identities=settings.identities, calibrated=calibrated))
    with problems.collected():
        samples = samples.noting(*rules.memorised_notes(samples, settings))
    problems.refuse()
    samples = samples.noting(*leakage_notes(samples))

    # Skew and balance the splits, as the paper does.
    if settings.skew:
        ranks = random_ranks(row_names(table), "skew", settings.seed)
        samples = skewed(samples, samples.labels, settings.skew, ranks, rules.keys)
        problems.add(*coverage_problems(samples, gap, identities=False))
        problems.refuse()
    return balanced(samples, samples.labels) if settings.balanced else samples


def measured_samples(
    source: Source, settings: DataSettings, model: ExistingModel, scan: Scanner | None = None
) -> Samples:
    """For `hpo measure` and `hpo evaluate`. Their table keeps its index, the positions in the `source`."""
    problems = Problems()
    samples, _ = _build(source, settings, scan, problems, model)
    problems.refuse()
    return samples


def scanner(settings: DataSettings, cache: Path, progress: Progress) -> Scanner:
    return lambda source: scan_images(
        source.images or (),
        cache,
        surfaces=settings.surfaces,
        landmarks=source.landmarks,
        scale=rules_of(settings.format).scale,
        progress=progress,
    )


def _build(
    source: Source,
    settings: DataSettings,
    scan: Scanner | None,
    problems: Problems,
    model: ExistingModel | None = None,
) -> tuple[Samples, pd.DataFrame]:
    """The samples, and the rows of the table that they are."""
    rules, whole = rules_of(settings.format), source.table
    labeller = Labeller(settings, rules.keys, model.classes if model else ())

    # Keep the rows that can be used, and open their images.
    source, scanned = labeller.usable_rows(source, problems), None
    if scan and source.images is not None:
        problems.refuse()  # The pass over the images is slow.
        scanned = scan(source)
    table, tones = source.table, scanned.tones if scanned else {}

    # Give the columns their roles: the labels, the people, and the inputs.
    roles, people = labeller.roles(table, tones, problems), People()
    with problems.collected():
        people = rules.people(source, roles or (), settings, model.outputs if model else ())
    if model or scanned:
        columns = InputColumns(table[list(model.compared if model else ())])
    else:
        columns = input_columns(
            table, whole, settings, people.identifiers, source.split, problems, rules.typed_input
        )
    if roles is None:
        raise problems.error()

    # Split. That leaves out copies in another split, so the labels are then those of the other rows.
    with problems.fatal():
        copies = rules.copies(table, scanned.contents if scanned else columns.table, roles)
        placed = rules.place(source, people, copies, roles.private, settings, rules.keys, bool(model))
    if len(placed.rows) < len(table):
        table = table.iloc[placed.rows]
        tones = {surface: tone[placed.rows] for surface, tone in tones.items()}
        if (roles := labeller.roles(table, tones, problems)) is None:
            raise problems.error()

    # Put the rows together, with their weights, scores and probes.
    inputs: pd.DataFrame | Images
    if model:
        inputs = table
    elif scanned:
        inputs = scanned.images(placed.rows, training=placed.rows[placed.split == Split.TRAIN])
    else:
        inputs = columns.rows(placed.rows)
    samples = Samples(
        inputs=inputs,
        missing=columns.missing,
        free_text=columns.free_text,
        column_order=tuple(name for name in table.columns if name in columns.table.columns),
        target=roles.target,
        sensitive=roles.sensitive,
        private=roles.private,
        person=placed.unit,
        stated_person=placed.stated_unit,
        person_columns=people.columns,
        split=placed.split,
        weight=np.ones(len(table)),
        notes=(*source.notes, *columns.notes, *placed.notes),
        format=settings.format,
    )
    samples = samples.noting(*labeller.left_out_notes(table, samples))
    if settings.weight:
        with problems.collected():
            samples = weighted(samples, rules.weights(table, settings.weight), settings.weight)
    if settings.score:
        with problems.collected():
            samples = scored(samples, table, settings.score)
            samples = samples.noting(*score_notes(samples, settings.score))
    with problems.collected():
        samples = replace(samples, probes=labeller.probes(table, tones))
    return samples, table
