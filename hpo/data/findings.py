"""What a careful colleague would point out in a study's data before any training."""

from collections.abc import Iterator
from itertools import product
from typing import Literal

import numpy as np

from hpo.data.guess import why_no_input
from trainers.data.checks.leakage import target_leakage_in
from trainers.data.samples import Images, Labels, Samples, Split
from trainers.values import Ints, Value

WIDEST_MARGIN = 0.15
"""A rate known less closely than this, at 95%, cannot show a gap of the size that matters."""
LISTED = 8


class Finding(Value):
    kind: Literal["small_cell", "small_class", "gives_target_away", "proxy", "poor_input"]
    message: str


def findings(samples: Samples, *, identities: bool) -> Iterator[Finding]:
    """The worst first."""
    for each in target_leakage_in(samples, samples.target):
        advice = "If it is recorded after the outcome, name it in data.drop."
        yield Finding(kind="gives_target_away", message=f"{each.column!r} {each.evidence}. {advice}")
    if not identities:
        yield from _small_cells(samples)
    yield from _small_classes(samples)
    if isinstance(samples.inputs, Images):
        return
    for labels in (*[samples.sensitive] * (len(samples.sensitive.classes) > 1), *samples.privates):
        for each in target_leakage_in(samples, labels):
            if each.certain:
                advice = "Withholding the attribute hides nothing while this is an input."
                yield Finding(kind="proxy", message=f"{each.column!r} {each.evidence}. {advice}")
    for name, column in samples.inputs.items():
        if name not in samples.free_text and (reason := why_no_input(column)):
            yield Finding(kind="poor_input", message=f"{name!r} {reason}. Name it in data.drop.")


def _small_cells(samples: Samples) -> Iterator[Finding]:
    small = []
    for target, split in product(samples.targets, (Split.VALIDATION, Split.TEST)):
        for group, members in _by_class(samples.sensitive, samples.rows(split)):
            for label, rows in _by_class(target, members) if isinstance(target, Labels) else [("", members)]:
                if (margin := _margin(samples, rows, samples.weight[rows])) > WIDEST_MARGIN:
                    small.append((margin, split, " and ".join(filter(None, (group, label))), rows))
    small.sort(key=lambda cell: -cell[0])
    for margin, split, cell, rows in small[:LISTED]:
        yield Finding(
            kind="small_cell",
            message=f"{_size(samples, rows, split)} {cell}: a rate there, and so the gap, "
            f"may be off by {min(margin, 1):.2f}.",
        )
    if len(small) > LISTED:
        yield Finding(kind="small_cell", message=f"{len(small) - LISTED} more cells are too small as well.")


def _small_classes(samples: Samples) -> Iterator[Finding]:
    for private, split in product(samples.privates, (Split.VALIDATION, Split.TEST)):
        label, rows = min(_by_class(private, samples.rows(split)), key=lambda each: len(each[1]))
        # Balanced accuracy is a mean over the classes, so one class's error counts only in part.
        margin = _margin(samples, rows, np.ones(len(rows))) / len(private.classes)
        if margin > WIDEST_MARGIN / 2:
            yield Finding(
                kind="small_class",
                message=f"{_size(samples, rows, split)} {label}: "
                f"the attacker's accuracy may be off by {margin:.2f}.",
            )


def _by_class(labels: Labels, rows: Ints) -> list[tuple[str, Ints]]:
    return [(labels.phrase(code), rows[labels.codes[rows] == code]) for code in range(len(labels.classes))]


def _margin(samples: Samples, rows: Ints, weight: np.ndarray) -> float:
    """Half the 95% interval of a rate near one half, if all of one person's rows are decided alike."""
    shares = np.bincount(samples.person[rows], weight) / max(weight.sum(), 1e-12)
    return 1.96 * 0.5 * float(np.linalg.norm(shares)) or 1.0


def _size(samples: Samples, rows: Ints, split: Split) -> str:
    count = len(np.unique(samples.person[rows]))
    people = f", of {count:,} {'person' if count == 1 else 'people'}," if count < len(rows) else ""
    noun, verb = ("row", "has") if len(rows) == 1 else ("rows", "have")
    return f"Only {len(rows):,} {split.name.lower()} {noun}{people} {verb}"
