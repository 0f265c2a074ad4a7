"""From the `[data]` settings to samples: read, label, split, and refuse what cannot be measured."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from trainers.data.balance import balanced, skewed
from trainers.data.coverage import coverage_problems, unknown_notes
from trainers.data.inputs import InputColumns, input_columns
from trainers.data.labels import Tones, label_column
from trainers.data.leakage import target_leakage_in
from trainers.data.people import People
from trainers.data.placement import Placement, people_in, place
from trainers.data.problems import Problems
from trainers.data.roles import Trained, attribute_of, checked_target, target_of, weighted, weights_in
from trainers.data.samples import UNKNOWN, Images, Labels, Quantities, Samples, Split
from trainers.data.scan import Scan, scan_images
from trainers.data.scores import memorised_notes, scored
from trainers.data.sets import READERS
from trainers.data.sets.source import Source
from trainers.data.settings import DataSettings
from trainers.data.splits import lots, row_names
from trainers.data.tables import fold
from trainers.data.words import without_missing
from trainers.values import Progress, silent

Roles = tuple[Labels | Quantities, Labels, Labels]
"""The target, the sensitive and the private attribute."""
Scanner = Callable[[Source], Scan]


@dataclass(frozen=True, kw_only=True)
class Measured:
    """A model that exists already. Every row tests it, and the samples' `inputs` are the whole table."""

    compared: tuple[str, ...] = ()
    """The columns in which copies of a row agree: the model's inputs, or else its features."""
    outputs: tuple[str, ...] = ()
    """The columns that it wrote."""
    classes: Trained = ()


def load_samples(
    settings: DataSettings, cache: Path, progress: Progress = silent, *, gap: str = "equalised_odds"
) -> Samples:
    """`gap` is `metrics.gap`, which says what rows each group needs."""
    scan = scanner(settings, cache, progress)
    samples = samples_from(READERS[settings.kind](settings), settings, scan, gap=gap)
    pa.default_memory_pool().release_unused()  # Else Arrow keeps what the file's text took.
    return samples


def scanner(settings: DataSettings, cache: Path, progress: Progress) -> Scanner:
    def scan(source: Source) -> Scan:
        paths, surfaces = source.images or (), settings.surfaces
        return scan_images(
            paths,
            cache,
            surfaces=surfaces,
            landmarks=source.landmarks,
            format=settings.format,
            progress=progress,
        )

    return scan


def samples_from(
    source: Source, settings: DataSettings, scan: Scanner, *, gap: str = "equalised_odds"
) -> Samples:
    """A study's. It goes on for as long as it can, and then refuses all the problems that it met at once."""
    problems = Problems()
    samples, table = _built(source, settings, scan, problems)
    calibrated = bool(settings.calibration)
    problems.add(*coverage_problems(samples, gap, identities=settings.identities, calibrated=calibrated))
    with problems.collected():
        samples = replace(samples, notes=(*samples.notes, *memorised_notes(samples, settings)))
    problems.refuse()

    samples = replace(samples, notes=(*samples.notes, *_answers_among_inputs(samples)))
    if settings.skew:
        samples = skewed(
            samples, samples.labels, settings.skew, lots(row_names(table), "skew", settings.seed)
        )
        problems.add(*coverage_problems(samples, gap, identities=False))
        problems.refuse()
    return balanced(samples, samples.labels) if settings.balanced else samples


def measured_samples(
    source: Source, settings: DataSettings, model: Measured, scan: Scanner | None = None
) -> Samples:
    """For `hpo measure` and `hpo evaluate`. Their table keeps its index, the positions in the `source`."""
    problems = Problems()
    samples, _ = _built(source, settings, scan, problems, model)
    problems.refuse()
    return samples


def _built(
    source: Source,
    settings: DataSettings,
    scan: Scanner | None,
    problems: Problems,
    model: Measured | None = None,
) -> tuple[Samples, pd.DataFrame]:
    """The samples, and the rows of the table that they are."""
    whole, classes = source.table, model.classes if model else ()
    source = _usable_rows(source, settings, classes, problems)
    scanned = None
    if scan and source.images is not None:
        problems.refuse()  # The pass over the images is slow.
        scanned = scan(source)
    table, tones = source.table, scanned.tones if scanned else {}
    roles, people = _roles(table, settings, tones, classes, problems), People()
    with problems.collected():
        people = people_in(source, roles or (), settings, model.outputs if model else ())
    inputs: Scan | InputColumns
    if scanned:
        inputs = scanned
    elif model:
        inputs = InputColumns(table[list(model.compared)], {}, [])
    else:
        inputs = input_columns(table, whole, settings, people.identifiers, source.split, problems)
    if roles is None:
        raise problems.error()
    with problems.fatal():
        compared = inputs.contents if isinstance(inputs, Scan) else inputs.table
        placed = place(source, people, compared, roles, settings, all_test=bool(model))
    if len(placed.rows) < len(table):
        table = table.iloc[placed.rows]
        tones = {surface: tone[placed.rows] for surface, tone in tones.items()}
        if (roles := _roles(table, settings, tones, classes, problems)) is None:
            raise problems.error()
    columns = inputs if isinstance(inputs, InputColumns) else InputColumns(pd.DataFrame(), {}, [])
    texts = set(map(fold, settings.text))
    samples = Samples(
        inputs=table if model else _placed_inputs(inputs, placed, settings),
        missing=columns.missing,
        free_text=tuple(str(name) for name in columns.table if fold(str(name)) in texts),
        target=roles[0],
        sensitive=roles[1],
        private=roles[2],
        person=placed.unit,
        stated_person=placed.stated_unit,
        person_columns=people.columns,
        split=placed.split,
        weight=np.ones(len(table)),
        format=settings.format,
    )
    samples = replace(samples, notes=(*source.notes, *columns.notes, *placed.notes, *unknown_notes(samples)))
    with problems.collected():
        samples = weighted(samples, table, settings.weight) if settings.weight else samples
    with problems.collected():
        samples = scored(samples, table, settings.score) if settings.score else samples
    with problems.collected():
        probes = (attribute_of(table, each, "probed", tones, settings, classes) for each in settings.probes)
        samples = replace(samples, probes=tuple(probes))
    return samples, table


def _usable_rows(source: Source, settings: DataSettings, classes: Trained, problems: Problems) -> Source:
    """The rows that have a target, and a weight above 0."""
    source = replace(
        source,
        table=without_missing(source.table, settings.missing, settings.attributes),
        group=settings.group or source.group,
        split=settings.split or source.split,
    )
    for name in filter(None, (source.group, source.split, *settings.role_columns)):
        with problems.collected():
            label_column(source.table, name)
    with problems.collected():
        target = target_of(source.table, settings, classes)
        unknown = target.codes == UNKNOWN if isinstance(target, Labels) else np.isnan(target.values)
        source = source.without(unknown, f"their {target.name!r} is unknown")
    if settings.weight:
        with problems.collected():
            weightless = weights_in(source.table, settings.weight) == 0
            source = source.without(weightless, f"their {settings.weight!r} is 0")
    return source


def _roles(
    table: pd.DataFrame, settings: DataSettings, tones: Tones, classes: Trained, problems: Problems
) -> Roles | None:
    target = sensitive = private = None
    with problems.collected():
        target = target_of(table, settings, classes) if classes else checked_target(table, settings)
    with problems.collected():
        sensitive = attribute_of(table, settings.sensitive, "sensitive", tones, settings, classes)
    with problems.collected():
        private = attribute_of(table, settings.private, "private", tones, settings, classes)
    return (target, sensitive, private) if target and sensitive and private else None


def _placed_inputs(
    inputs: InputColumns | Scan, placed: Placement, settings: DataSettings
) -> pd.DataFrame | Images:
    if isinstance(inputs, InputColumns):
        return inputs.rows(placed.rows)
    training = placed.rows[placed.split == Split.TRAIN]
    return inputs.images(placed.rows, None if settings.format == 1 else inputs.scale(training))


def _answers_among_inputs(samples: Samples) -> list[str]:
    names = ", ".join(
        repr(each.column) for each in target_leakage_in(samples, samples.target) if each.certain
    )
    note = (
        f"The target can be read off the input {names} alone. Unless that is known before the outcome, "
        "the utility is flattered: name it in data.drop."
    )
    return [note] if names else []
