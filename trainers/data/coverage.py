"""Refusing data on which one of the three objectives could not be measured."""

import numpy as np

from trainers.data import limits
from trainers.data.samples import UNKNOWN, Labels, Samples, Split
from trainers.errors import InputError

_NAMES = {Split.TRAIN: "training", Split.VALIDATION: "validation", Split.TEST: "test"}
_FEWER = "Use more data, or fewer classes: merge some with one_of, or list the large ones in classes."


def check_classes(labels: Labels, role: str, limit: int | None) -> None:
    owner = f"The {role} {labels.name!r}"
    if limit:
        fix = "Cut it with at_least or one_of" + (
            ", or set data.regression = true." if role == "target" else "."
        )
        limits.within(len(labels.classes), limit, "classes", owner, fix)
    found = np.unique(labels.codes[labels.codes != UNKNOWN])
    if len(found) < 2:
        state = f"is {labels.classes[found[0]]!r} in every row" if len(found) else "is known for no row"
        raise InputError(
            f"{owner} {state}, but needs two classes or more. Choose another column, rule or cut."
        )


def check_coverage(samples: Samples, *, identities: bool) -> None:
    for split, name in _NAMES.items():
        if not len(samples.rows(split)):
            raise InputError(
                f"The {name} split is empty: there are {len(samples):,} rows in "
                f"{len(np.unique(samples.group)):,} groups. "
                "Use more data, or change data.split, data.validation or data.test."
            )
    target = samples.target if isinstance(samples.target, Labels) and not identities else None
    for split, name in _NAMES.items():
        rows = samples.rows(split)
        for labels in filter(None, (target, samples.sensitive, samples.private)):
            absent = np.setdiff1d(np.arange(len(labels.classes)), labels.codes[rows])
            if len(absent):
                raise InputError(
                    f"No {name} row has {labels.phrase(absent[0])}, which "
                    f"{(labels.codes == absent[0]).sum():,} of all {len(samples):,} rows have. {_FEWER}"
                )
        if target is not None and split != Split.TRAIN:
            _check_cells(samples, target, split)


def unknown_notes(samples: Samples) -> list[str]:
    return [
        f"{labels.name!r} is unknown for {count:,} of the rows, which {measure} leaves out."
        for labels, measure in ((samples.sensitive, "the gap"), (samples.private, "the attack"))
        if (count := (labels.codes == UNKNOWN).sum())
    ]


def _check_cells(samples: Samples, target: Labels, split: Split) -> None:
    rows, sensitive = samples.rows(split), samples.sensitive
    for code in range(len(sensitive.classes)):
        absent = np.setdiff1d(
            np.arange(len(target.classes)), target.codes[rows[sensitive.codes[rows] == code]]
        )
        if len(absent):
            raise InputError(
                f"No {_NAMES[split]} row has {sensitive.phrase(code)} and {target.phrase(absent[0])}, "
                f"so that group's error rate cannot be measured. {_FEWER}"
            )
