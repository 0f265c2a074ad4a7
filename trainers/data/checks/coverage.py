"""Refusing data on which one of the three objectives could not be measured."""

from collections.abc import Iterator

import numpy as np

from trainers.data.samples import Labels, Samples, Split
from trainers.values import Ints

_NAMES = {Split.TRAIN: "training", Split.VALIDATION: "validation", Split.TEST: "test"}
_OVER_ALL_ROWS = "demographic_parity", "impact_ratio", "accuracy"
"""Gaps for which a group needs no row of any one class."""
_FEWER = "Use more data, or fewer classes: merge some with one_of, or list the large ones in classes."


def coverage_problems(samples: Samples, gap: str, *, identities: bool, calibrated: bool = False) -> list[str]:
    """What the splits lack. If a guess about people kept rows together, it is named as a cause."""
    found = list(_lacking(samples, gap, identities=identities, calibrated=calibrated))
    if found and samples.stated_person is not None and samples.person_columns:
        columns = " or ".join(map(repr, samples.person_columns))
        found[-1] += (
            f" Rows with the same {columns} were taken for one person's, and share a split. If they are not, "
            'set data.group to the column that names people, or to "".'
        )
    return found


def _lacking(samples: Samples, gap: str, *, identities: bool, calibrated: bool) -> Iterator[str]:
    """At most one message for each label, and one for each target's classes within the groups."""
    splits = {name: samples.rows(split) for split, name in _NAMES.items()}
    if calibrated:
        splits["calibration"] = samples.rows(Split.CALIBRATION)
    for name, rows in splits.items():
        if not len(rows):
            yield (
                f"The {name} split is empty: there are {len(samples):,} rows in "
                f"{len(np.unique(samples.person)):,} groups. "
                f"Use more data, or change data.split, {'data.calibration, ' * calibrated}"
                "data.validation or data.test."
            )
            return
    targets = [target for target in samples.targets if isinstance(target, Labels) and not identities]
    for labels in (*targets, samples.sensitive, *samples.privates, *samples.probes):
        absent = {code: name for name, rows in reversed(splits.items()) for code in _absent(labels, rows)}
        if absent:
            first, *others = sorted(absent)
            yield (
                f"No {absent[first]} row has {labels.phrase(first)}, which "
                f"{(labels.codes == first).sum():,} of all {len(samples):,} rows have. "
                f"{_likewise([labels.classes[code] for code in others])}{_FEWER}"
            )
    del splits["training"]
    for target in targets if gap not in _OVER_ALL_ROWS else ():
        yield from _empty_cells(target, samples.sensitive, splits)


def _empty_cells(target: Labels, sensitive: Labels, splits: dict[str, Ints]) -> Iterator[str]:
    """The first group that lacks a class of the target which others in its split have."""
    empty: dict[int, tuple[str, int]] = {}
    for name, rows in splits.items():
        for group in range(len(sensitive.classes)):
            members = rows[sensitive.codes[rows] == group]
            if len(members) and (absent := set(_absent(target, members)) - set(_absent(target, rows))):
                empty.setdefault(group, (name, min(absent)))
    for group, (name, code) in list(empty.items())[:1]:
        others = _likewise([sensitive.classes[other] for other in empty if other != group])
        yield (
            f"No {name} row has {sensitive.phrase(group)} and {target.phrase(code)}, "
            f"so that group's error rate cannot be measured. {others}{_FEWER}"
        )


def _absent(labels: Labels, rows: Ints) -> list[int]:
    sizes = np.bincount(labels.codes[rows] + 1, minlength=len(labels.classes) + 1)
    return np.flatnonzero(sizes[1:] == 0).tolist()


def _likewise(classes: list[str]) -> str:
    listed = ", ".join(map(repr, classes[:20])) + (", …" if len(classes) > 20 else "")
    return f"Too rare as well: {listed}. " if classes else ""
