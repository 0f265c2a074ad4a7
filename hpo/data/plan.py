"""What `hpo init` proposes for a table: the finest of a few studies that would launch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from hpo.data import guess
from hpo.data.guess import names_splits, why_no_input
from hpo.data.image_column import ImageColumn, find_images
from trainers.data.checks.leakage import target_leakage
from trainers.data.load import samples_from
from trainers.data.read.folders import image_paths
from trainers.data.read.source import Source
from trainers.data.read.tables import find_column, repeats_of, skipped_in
from trainers.data.read.user_data import is_image_folder, user_table
from trainers.data.read.words import slips_in, without_words
from trainers.data.roles.inputs import typed_input
from trainers.data.roles.labels import source_columns
from trainers.data.roles.people import find_people, named_like_people
from trainers.data.scan import Scan, require_images
from trainers.data.settings import DataSettings
from trainers.errors import InputError

ROLES = "target", "sensitive", "private"


@dataclass(frozen=True, kw_only=True)
class Plan:
    rows: int
    choices: Mapping[str, guess.ClassRule]
    """For each of the three roles."""
    columns: Mapping[str, str]
    """For image, group, split, weight and score, where there is one."""
    root: Path
    missing: tuple[str, ...]
    inputs: tuple[str, ...] = ()
    drop: Mapping[str, str] = field(default_factory=dict)
    doubtful: Mapping[str, str] = field(default_factory=dict)
    """Like `drop`, each column with the reason."""
    warnings: tuple[str, ...] = ()
    likely_group: str | None = None
    """A column that may name people, if the user named none."""

    def settings(self, path: Path) -> DataSettings:
        roles = {role: choice.attribute for role, choice in self.choices.items()}
        kind = {"kind": "images", "root": self.root} if "image" in self.columns else {"drop": list(self.drop)}
        return DataSettings.model_validate(
            {"path": path, "missing": self.missing, **kind, **roles, **self.columns}
        )


def plan_for(path: Path, given: Mapping[str, str], targets: Sequence[str], root: Path | None = None) -> Plan:
    """`given` has the other columns that the user named, by their key in a study file."""
    table = user_table(path)
    findings = [guess.finding_named(table, name) for name in targets]
    # While columns are given their roles, each finding after the first has one of its own.
    roles = ["target", *(f"target {at}" for at in range(1, len(findings))), *ROLES[1:]]
    named = {role: finding.columns[0] for role, finding in zip(roles, findings, strict=False)}
    words = {role: finding for role, finding in zip(roles, findings, strict=False) if finding.contains}
    named |= {key: find_column(table, name) for key, name in given.items()}
    if is_image_folder(path):
        images = ImageColumn("image", path)
    else:
        free = table.drop(columns=[name for key, name in named.items() if key != "image"])
        images = find_images(free, path.parent.absolute(), named.get("image"), root)
    split = next((name for name in table.columns if names_splits(table[name])), None)
    found = {key: name for key, name in (("image", images.name), ("split", split)) if name}
    named = _with_roles(table, found | named, path)

    amounts = {named[role] for role in roles if guess.is_amount(table[named[role]])}
    # Again, as a study reads it: a column of classes keeps its spellings.
    table = user_table(path, {named[role] for role in roles} - amounts)
    free_names = [name for name in table.columns if name not in named.values()]
    missing = tuple(
        sorted(
            {
                word
                for name in amounts | set(() if images.name else free_names)
                for word in slips_in(table[name])
            }
        )
    )
    *each, sensitive, private = [
        guess.choices_for_word(table, words[role])
        if role in words
        else guess.choices_for(
            table.assign(**{name: without_words(table[name], missing)}) if name in amounts else table,
            name,
            amount=name in amounts,
            missing=missing,
        )
        for role, name in ((role, named[role]) for role in roles)
    ]
    choices = guess.side_by_side(table, each) if each[1:] else each[0], sensitive, private
    columns = {key: name for key, name in named.items() if key not in roles}
    warnings = *skipped_in(table), *images.doubts
    first = Plan(
        rows=len(table), choices={}, columns=columns, root=images.root, missing=missing, warnings=warnings
    )
    return _first_accepted(table, path, (_completed(table, plan) for plan in _plans(first, *choices)))


def _with_roles(table: pd.DataFrame, named: dict[str, str], path: Path) -> dict[str, str]:
    people = named_like_people(table)
    for role in (role for role in ROLES if role not in named):
        likely = guess.likely_target if role == "target" else guess.likely_personal
        if not (
            name := likely(table, [each for each in table.columns if each not in (*people, *named.values())])
        ):
            hint = " ".join((f"Name one with --{role}.", *skipped_in(table)))
            raise InputError(f"No column of {path.name} stands out for `{role}`. {hint}")
        named = named | {role: name}
    return named


def _plans(
    plan: Plan, target: guess.ClassRules, sensitive: guess.ClassRules, private: guess.ClassRules
) -> Iterator[Plan]:
    """The table's own split is given up last, and never beside a score, whose model has seen its `train`."""
    ladder = (
        (target.every, sensitive.large, private.large),
        (target.large, sensitive.large, private.large),
        (target.large, sensitive.two, private.two),
        (target.two, sensitive.large, private.large),
        (target.two, sensitive.two, private.two),
    )
    distinct = {repr([choice.attribute for choice in step]): step for step in ladder}.values()
    plans = [replace(plan, choices=dict(zip(ROLES, step, strict=True))) for step in distinct]
    yield from plans
    if (split := plan.columns.get("split")) and "score" not in plan.columns:
        columns = {key: name for key, name in plan.columns.items() if key != "split"}
        warning = f"The splits in {split!r} cannot be used. To see why, add: split = {split!r}"
        for each in plans:
            yield replace(
                each, columns=columns, drop={split: "names splits"}, warnings=(*each.warnings, warning)
            )


def _completed(table: pd.DataFrame, plan: Plan) -> Plan:
    """The plan with its group and its inputs filled in."""
    labels = [choice.labels for choice in plan.choices.values()]
    people = find_people(table, labels, plan.columns.get("group")).identifiers
    if people and "group" not in plan.columns:
        # A stated group is trusted, so a place that only looks like a person must not be written as one.
        by_name = next((name for name in named_like_people(table) if name in people), None)
        columns = {**plan.columns, "group": by_name} if by_name else plan.columns
        plan = replace(plan, columns=columns, likely_group=by_name or people[0])
    if "image" in plan.columns:
        return plan
    taken = *plan.columns.values(), *people, *source_columns(labels)
    inputs, drop = _usable(
        table, [name for name in table.columns if name not in (*taken, *plan.drop)], plan.missing
    )
    rows = np.arange(len(table))
    suspects = (
        target_leakage(pd.DataFrame(inputs, copy=False), plan.choices["target"].labels, rows, rows)
        if inputs
        else []
    )
    doubtful = {each.column: each.evidence for each in suspects}
    # One column that was filled in after the outcome shows that the other suspects may be too.
    if any(each.certain for each in suspects):
        drop, doubtful = drop | doubtful, {}
    drop = {name: drop[name] for name in table.columns if name in drop} | dict(plan.drop)
    return replace(
        plan, inputs=tuple(name for name in inputs if name not in drop), drop=drop, doubtful=doubtful
    )


def _usable(
    table: pd.DataFrame, names: Sequence[str], missing: Sequence[str]
) -> tuple[dict[str, pd.Series], dict[str, str]]:
    """The columns that a model could read, as it would, and why it could not read each of the others."""
    drop = {
        copy: f"repeats {name!r}"
        for name in table.columns
        for copy in repeats_of(table, name)
        if copy in names and table[copy].equals(table[name])
    }
    inputs = {}
    for name in (name for name in names if name not in drop):
        try:
            column, _ = typed_input(without_words(table[name], missing))
            reason = why_no_input(column)
        except InputError as error:
            reason = why_no_input(table[name]) or str(error)
        if reason:
            drop[name] = reason
        else:
            inputs[name] = column
    return inputs, drop


def _first_accepted(table: pd.DataFrame, path: Path, plans: Iterator[Plan]) -> Plan:
    """The first plan that would launch, or else the first with a warning, so that the user can edit it."""
    refused = []
    for plan in plans:
        try:
            paths = image_paths(table, plan.columns["image"], plan.root) if "image" in plan.columns else None
            source = Source(table=table, images=paths)
            samples_from(source, plan.settings(path), lambda kept: Scan.unread(kept.images or ()))
        except InputError as error:
            refused.append(_warned(plan, error))
            continue
        try:
            require_images(paths or ())
        except InputError as error:
            return _warned(plan, error)
        return plan
    return refused[0]


def _warned(plan: Plan, error: InputError) -> Plan:
    return replace(plan, warnings=(*plan.warnings, f"This draft cannot run yet. {error}"))
