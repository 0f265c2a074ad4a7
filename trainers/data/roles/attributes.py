"""The target and the attributes of a table's rows, and which rows can be used at all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from trainers.data import limits
from trainers.data.read.source import Source
from trainers.data.read.tables.cells import Keys
from trainers.data.read.words import without_missing
from trainers.data.roles.labels import (
    Tones,
    findings_from,
    has_uncertain,
    label_column,
    labels_from,
    numbers_in,
    unlisted_rows,
)
from trainers.data.roles.weights_and_scores import weights_in
from trainers.data.samples import NO_FINDING, UNKNOWN, Labels, Quantities, Samples
from trainers.data.settings import Attribute, DataSettings
from trainers.errors import InputError, Problems
from trainers.values import Bools

Trained = Sequence[tuple[Attribute, tuple[str, ...]]]
"""The classes that a model was trained with, if they are known. They keep their codes; others are refused."""


class Roles(NamedTuple):
    target: Labels | Quantities
    sensitive: Labels
    private: Labels


@dataclass(frozen=True)
class Labeller:
    """Reads the labels that `settings` name."""

    settings: DataSettings
    keys: Keys
    trained: Trained = ()

    def usable_rows(self, source: Source, problems: Problems) -> Source:
        """The rows that have a target, and a weight above 0."""
        settings = self.settings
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
            index = source.table.index
            for why, rows in self._without_label(source.table, self._target(source.table)).items():
                source = source.without(source.table.index.isin(index[rows]), f"their {why}")
        if settings.weight:
            with problems.collected():
                weightless = weights_in(source.table, settings.weight) == 0
                source = source.without(weightless, f"their {settings.weight!r} is 0")
        return source

    def roles(self, table: pd.DataFrame, tones: Tones, problems: Problems) -> Roles | None:
        """None if `problems` says why one of them cannot be read."""
        target = sensitive = private = None
        with problems.collected():
            target = self._target(table) if self.trained else self._checked_target(table)
        with problems.collected():
            sensitive = self._attribute(table, self.settings.sensitive, "sensitive", tones)
        with problems.collected():
            private = self._attribute(table, self.settings.private, "private", tones)
        return Roles(target, sensitive, private) if target and sensitive and private else None

    def probes(self, table: pd.DataFrame, tones: Tones) -> tuple[Labels, ...]:
        return tuple(self._attribute(table, probe, "probed", tones) for probe in self.settings.probes)

    def left_out_notes(self, table: pd.DataFrame, samples: Samples) -> Iterator[str]:
        """On the rows that are kept, but that a finding, the gap or an attack cannot count."""
        findings = samples.labels.findings if samples.findings else {}
        figures = [(labels, f"the finding {name!r}") for name, labels in findings.items()]
        figures += [
            (samples.sensitive, "the gap"),
            *((private, "the attack") for private in samples.privates),
        ]
        for labels, figure in figures:
            for why, rows in self._without_label(table, labels).items():
                if rows.any():
                    yield f"{why} for {rows.sum():,} of the rows, which {figure} leaves out."

    def _without_label(self, table: pd.DataFrame, labels: Labels | Quantities) -> dict[str, Bools]:
        """The rows that lack one, each under one reason: a class that is not listed, or a missing value."""
        if isinstance(labels, Quantities):
            return {f"{labels.name!r} is unknown": np.isnan(labels.values)}
        if labels.each:
            return {NO_FINDING: labels.codes == UNKNOWN}
        found, others = {}, labels.codes == UNKNOWN
        if labels.attribute and others.any():
            for why, rows in unlisted_rows(table, labels.attribute, self.keys):
                found[why], others = rows & others, others & ~rows
        return found | {f"{labels.name!r} is unknown": others}

    def _target(self, table: pd.DataFrame) -> Labels | Quantities:
        target = self.settings.target
        if any(part.skin_tone for part in target.parts):
            raise InputError("Skin tone is a surrogate measured from the pixels, so it cannot be the target.")
        if target.each:
            each = [
                labels_from(table, one, self._trained_classes(one), keys=self.keys) for one in target.each
            ]
            return findings_from(each, target)
        if not self.settings.regression:
            return labels_from(table, target, self._trained_classes(target), keys=self.keys)
        column = label_column(table, target.columns[0])
        return Quantities(str(column.name), numbers_in(column).to_numpy())

    def _checked_target(self, table: pd.DataFrame) -> Labels | Quantities:
        target = self._target(table)
        if not self.settings.has_target:
            return target
        if isinstance(target, Labels) and target.each:
            for finding in target.each:
                _check_finding(finding)
        elif isinstance(target, Labels):
            _check_classes(target, "target", None if self.settings.identities else limits.CLASSES)
        elif np.ptp(target.values) == 0:
            raise InputError(f"The target {target.name!r} is the same in every row. Choose another column.")
        return target

    def _attribute(self, table: pd.DataFrame, attribute: Attribute, role: str, tones: Tones) -> Labels:
        classes = self._trained_classes(attribute)
        labels = labels_from(table, attribute, classes, tones, self.keys)
        if classes is None and (attribute.parts or role == "probed"):
            for each in (*labels.each, labels):
                _check_classes(each, f"{role} attribute", limits.GROUPS)
        return labels

    def _trained_classes(self, attribute: Attribute) -> tuple[str, ...] | None:
        return next((classes for each, classes in self.trained if each == attribute and classes), None)


def _check_finding(finding: Labels) -> None:
    _check_classes(finding, "finding", limits.GROUPS)
    if has_uncertain(finding) and not (finding.attribute and finding.attribute.classes):
        raise InputError(
            f"The finding {finding.name!r} has -1, 0 and 1, and -1 may mean uncertain. To leave those rows "
            f'out of it, write {{ column = "{finding.name}", classes = [0, 1] }}. For three classes, list '
            "all three."
        )


def _check_classes(labels: Labels, role: str, limit: int | None) -> None:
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
