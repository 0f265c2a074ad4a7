"""The one table that every data source becomes. Nothing downstream knows where it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
import pandas as pd

from trainers.data.images import FULL_RANGE, PixelScale
from trainers.data.settings import Attribute
from trainers.values import Floats, Ints

UNKNOWN = -1
NO_FINDING = "findings are all unknown"
"""Why a row is left out of a study of several findings."""
JOINT = " & "
"""Between the names of combined attributes, and of their classes."""

_T = TypeVar("_T")


class Split(IntEnum):
    TRAIN = 0
    VALIDATION = 1
    TEST = 2
    SPARE = 3
    """Training rows that the skew withholds from the model. Attackers still learn from them."""
    CALIBRATION = 4
    """Kept for the one test of a study's limits. Nothing is fitted, chosen or scored on them."""


SPELLINGS = {
    **dict.fromkeys(("train", "training"), Split.TRAIN),
    **dict.fromkeys(("validation", "validate", "valid", "val", "dev"), Split.VALIDATION),
    **dict.fromkeys(("test", "testing", "holdout"), Split.TEST),
    "calibration": Split.CALIBRATION,
}
"""What a column or a folder may call each split."""


@dataclass(frozen=True)
class Labels:
    """One class a row, or `UNKNOWN`. Of two classes, the second is the positive one."""

    name: str
    codes: Ints
    classes: tuple[str, ...]
    each: tuple["Labels", ...] = ()
    """If these are the combinations of several private attributes, or of several findings: those."""
    attribute: Attribute | None = None
    """The rule by which they were read."""

    @property
    def findings(self) -> dict[str, "Labels"]:
        """As a target: `each`, by what it is called."""
        return dict(zip(self.attribute.findings, self.each, strict=True)) if self.attribute else {}

    def phrase(self, code: int) -> str:
        """One class in words, such as "sex = 'Female'" or "age ≥ 40"."""
        label = self.classes[code]
        return label if label.startswith(f"{self.name} ") else f"{self.name} = {label!r}"


@dataclass(frozen=True)
class Quantities:
    """One number a row: the target of a regression."""

    name: str
    values: Floats


@dataclass(frozen=True)
class Images:
    paths: tuple[Path, ...]
    digest: str
    """Of the files' content, in order, the landmarks and the scale: the same wherever the files lie."""
    landmarks: Floats | None = None
    """For faces, five (x, y) points an image, in ArcFace's order."""
    scale: PixelScale = FULL_RANGE


@dataclass(frozen=True, kw_only=True)
class Samples:
    inputs: pd.DataFrame | Images
    target: Labels | Quantities
    sensitive: Labels
    private: Labels
    probes: tuple[Labels, ...] = ()
    """Labels that no model sees. They measure the utility of a release that has no target."""
    person: Ints
    """The independent unit behind each row; where none repeats, each row is its own."""
    stated_person: Ints | None = None
    """If `person` rests on a guess: the units that remain without it."""
    guessed_person: Ints | None = None
    """In the reading that goes without that guess: the units that it gave."""
    person_columns: tuple[str, ...] = ()
    """The table's columns by which people were told apart."""
    split: Ints
    weight: Floats
    """Each row's weight in training, utility and the gap: `row_weight` times its balancing weight."""
    row_weight: Floats = field(default_factory=lambda: np.empty(0))
    """The user's own weights, such as a survey's: positive, with a mean of 1. All are 1 if none are given."""
    score: Floats | None = None
    """An existing model's probabilities, as [rows, classes], if `data.score` names them."""
    score_columns: tuple[str, ...] = ()
    """Those of a table's `inputs` that `score` was read from. An exported model asks for them."""
    free_text: tuple[str, ...] = ()
    """Those of a table's `inputs` that `data.text` names."""
    column_order: tuple[str, ...] = ()
    """A table's `inputs` are sorted by name. This is their order in the file."""
    missing: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For an input column, the further words that were read as missing, and will be in new rows."""
    notes: tuple[str, ...] = ()
    """What a reader of the figures must know, such as every row left out, and why."""
    format: Literal[1, 2, 3] = 3
    """The study's, from which `formats.rules_of` tells how these inputs are encoded and fingerprinted."""

    def __post_init__(self) -> None:
        if not len(self.row_weight):
            object.__setattr__(self, "row_weight", np.ones(len(self)))

    def __len__(self) -> int:
        return len(self.split)

    @property
    def has_target(self) -> bool:
        return isinstance(self.target, Quantities) or len(self.target.classes) > 1

    @property
    def findings(self) -> tuple[Labels, ...]:
        """Those of a target that is `each` of several. Unlike any other target, one may be `UNKNOWN`."""
        return self.target.each if isinstance(self.target, Labels) else ()

    @property
    def targets(self) -> tuple[Labels | Quantities, ...]:
        return self.findings or (self.target,)

    @property
    def class_counts(self) -> tuple[int, ...]:
        """Of each finding, or of the one target."""
        return tuple(len(labels.classes) for labels in self.findings or (self.labels,))

    @property
    def privates(self) -> tuple[Labels, ...]:
        """The attributes that are attacked. A study without any has one class in `private`."""
        return self.private.each or (self.private,) * (len(self.private.classes) > 1)

    @property
    def readings(self) -> tuple["Samples", ...]:
        """These samples and, if their people were guessed, the same without the guess.

        A guessed person may be a district, from whose other rows an attacker does learn. So every attack and
        every bound on one is made under each reading, and the worst counts.
        """
        if self.stated_person is None:
            return (self,)
        return self, replace(self, person=self.stated_person, stated_person=None, guessed_person=self.person)

    @property
    def clusters(self) -> Ints:
        """The units of sampling error. A guess counts in every reading, since splits were drawn by it."""
        return self.person if self.guessed_person is None else self.guessed_person

    @property
    def labels(self) -> Labels:
        return _as(Labels, self.target)

    @property
    def quantities(self) -> Quantities:
        return _as(Quantities, self.target)

    @property
    def table(self) -> pd.DataFrame:
        return _as(pd.DataFrame, self.inputs)

    @property
    def images(self) -> Images:
        return _as(Images, self.inputs)

    def noting(self, *notes: str) -> "Samples":
        return replace(self, notes=(*self.notes, *notes))

    def rows(self, *splits: Split) -> Ints:
        return np.flatnonzero(np.isin(self.split, splits))


def _as(kind: type[_T], part: object) -> _T:
    if not isinstance(part, kind):
        raise TypeError(f"These samples have {type(part).__name__}, not {kind.__name__}.")
    return part
