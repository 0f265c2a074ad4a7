"""What a study keeps of its data: enough to describe it, and to notice when it has changed."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trainers.data.formats import rules_of
from trainers.data.read.tables import fold
from trainers.data.read.tables.cells import Keys, holds_numbers
from trainers.data.samples import UNKNOWN, Images, Labels, Quantities, Samples, Split
from trainers.values import Ints, Value

LISTED = 100
"""A target with more classes is counted but not broken down."""
_PARTS = {
    "inputs": "the inputs differ",
    "target": "the target's labels differ",
    "sensitive": "the sensitive labels differ",
    "private": "the private labels differ",
    "probes": "the probes' labels differ",
    "group": "the groups differ",
    "split": "the splits differ",
    "weight": "the weights differ",
    "score": "the existing model's scores differ",
}


class AttributeSummary(Value):
    name: str
    classes: tuple[str, ...]
    """Empty for a quantity, for identities, and for a target with too many to list."""
    class_count: int
    unknown: int
    findings: tuple["AttributeSummary", ...] = ()
    """Of a target that is `each` of several. It then has no classes of its own."""


class SplitSummary(Value):
    split: str
    """train, validation, test, spare or calibration."""
    rows: int
    groups: int


class Cell(Value):
    """The rows of a split that share all three labels. None is an unknown label, or an unlisted target.

    With several findings, each has cells of its own for all rows, and `target` names it beside its class.
    """

    split: str
    target: str | None
    sensitive: str | None
    private: str | None
    rows: int


class DataSummary(Value):
    format: Literal[1] = 1
    rows: int
    columns: tuple[str, ...]
    """The input columns; none for images."""
    person_columns: tuple[str, ...] = ()
    """Those by which people were told apart."""
    target: AttributeSummary
    sensitive: AttributeSummary
    private: AttributeSummary
    splits: tuple[SplitSummary, ...]
    cells: tuple[Cell, ...]
    notes: tuple[str, ...]
    fingerprint: dict[str, str]
    """A hash of each part's content, the same wherever the files lie and however they were saved."""

    def differences(self, other: "DataSummary", ignored: Collection[str] = ()) -> list[str]:
        """How `other` departs from this data, in phrases; none if it is the same."""
        if self.rows != other.rows:
            return [f"there are {other.rows:,} rows instead of {self.rows:,}"]
        ours, theirs = ({fold(name): name for name in each.columns} for each in (self, other))
        found = [f"the input {name!r} is missing" for key, name in ours.items() if key not in theirs]
        found += [f"the input {name!r} is new" for key, name in theirs.items() if key not in ours]
        parts = (part for part in _PARTS if part not in ignored)
        changed = [part for part in parts if self.fingerprint.get(part) != other.fingerprint.get(part)]
        return found + [_PARTS[part] for part in changed if not (found and part == "inputs")]


def summarise(samples: Samples) -> DataSummary:
    inputs = samples.inputs
    labels = {"target": samples.target, "sensitive": samples.sensitive, "private": samples.private}
    keys = rules_of(samples.format).keys
    described = {role: _describe(each, samples.person) for role, each in labels.items()}
    codes: dict[str, Ints | int] = {
        role: each.codes if isinstance(each, Labels) and described[role].classes else UNKNOWN
        for role, each in labels.items()
    }
    names = {role: (*each.classes, None) for role, each in described.items()}
    cells = _cells(samples.split, codes, names)
    if findings := samples.findings and samples.labels.findings:
        each = [_describe(replace(finding, name=name), samples.person) for name, finding in findings.items()]
        described["target"] = AttributeSummary(
            name=", ".join(findings), classes=(), class_count=0, unknown=0, findings=tuple(each)
        )
        cells = []
        for name, finding in findings.items():
            names["target"] = tuple(f"{name}: {one}" for one in (*finding.classes, "unknown"))
            cells += _cells(samples.split, codes | {"target": finding.codes}, names)
    probes = [_labels_digest(each, keys) for each in samples.probes]
    return DataSummary(
        rows=len(samples),
        columns=() if isinstance(inputs, Images) else tuple(map(str, inputs.columns)),
        person_columns=samples.person_columns,
        target=described["target"],
        sensitive=described["sensitive"],
        private=described["private"],
        splits=tuple(
            SplitSummary(
                split=split.name.lower(), rows=len(rows), groups=len(np.unique(samples.person[rows]))
            )
            for split in Split
            if len(rows := samples.rows(split))
        ),
        cells=tuple(cells),
        notes=samples.notes,
        fingerprint={
            "inputs": inputs.digest[:16] if isinstance(inputs, Images) else _table_digest(inputs, keys),
            **{role: _labels_digest(each, keys) for role, each in labels.items()},
            **({"probes": _digest(np.empty(0), probes)} if probes else {}),
            "group": _digest(samples.person),
            "split": _digest(samples.split),
            # Numbers from a file count to 7 digits, like the inputs: spreadsheets keep only 15.
            "weight": _digest(
                samples.weight if (samples.row_weight == 1).all() else samples.weight.astype(np.float32)
            ),
            **({} if samples.score is None else {"score": _digest(samples.score.astype(np.float32))}),
        },
    )


def _cells(
    split: Ints, codes: Mapping[str, Ints | int], names: Mapping[str, tuple[str | None, ...]]
) -> list[Cell]:
    counts = pd.DataFrame({"split": split, **codes}).value_counts().sort_index()
    return [
        Cell(
            split=Split(part).name.lower(),
            target=names["target"][y],
            sensitive=names["sensitive"][s],
            private=names["private"][p],
            rows=rows,
        )
        for part, y, s, p, rows in counts.reset_index().to_numpy().tolist()
    ]


def _describe(labels: Labels | Quantities, people: Ints) -> AttributeSummary:
    if isinstance(labels, Quantities):
        return AttributeSummary(name=labels.name, classes=(), class_count=0, unknown=0)
    # A class that is one person is called by that person's name or number.
    identities = pd.Series(people).groupby(labels.codes).nunique().drop(UNKNOWN, errors="ignore").max() == 1
    return AttributeSummary(
        name=labels.name,
        classes=() if identities or len(labels.classes) > LISTED else labels.classes,
        class_count=len(labels.classes),
        unknown=int((labels.codes == UNKNOWN).sum()),
    )


def _labels_digest(labels: Labels | Quantities, keys: Keys) -> str:
    if isinstance(labels, Quantities):
        return _digest(labels.values)
    return _digest(labels.codes, keys(pd.Series(labels.classes, dtype="str"), labels.classes).tolist())


def _table_digest(table: pd.DataFrame, keys: Keys) -> str:
    parts = []
    for name, column in table.items():
        if holds_numbers(column):
            # As the model reads them: spreadsheets keep only 15 digits.
            parts.append(_digest(column.to_numpy(np.float32), fold(str(name))))
        else:
            codes, categories = pd.factorize(keys(column, ()))
            parts.append(_digest(codes, [fold(str(name)), *categories]))
    return _digest(np.empty(0), parts)


def _digest(numbers: NDArray[Any], words: object = None) -> str:
    canonical = np.nan_to_num(numbers.astype("<f8") + 0.0, nan=np.inf)
    return hashlib.sha256(canonical.tobytes() + repr(words).encode()).hexdigest()[:16]
