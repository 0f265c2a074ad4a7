"""The columns that another model wrote, read as the outputs of a model of our own."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from trainers.data.checks.scores import guessing_notes
from trainers.data.read.tables import as_numbers, fold, keys_of, value_codes
from trainers.data.read.tables.cells import spell
from trainers.data.roles.labels import label_column, labels_from
from trainers.data.roles.weights_and_scores import are_probabilities
from trainers.data.samples import UNKNOWN, Labels, Quantities, Samples
from trainers.data.settings import Attribute
from trainers.display import many, missed_rate
from trainers.errors import InputError
from trainers.metrics.settings import MetricSettings
from trainers.metrics.utility.classification import ClassificationEvaluator
from trainers.metrics.weights import combined
from trainers.values import Floats, Ints, Outputs

MOST_CODES, ROWS_A_CODE = 4096, 20
"""A release with no more values than these allow is discrete. With more, a certificate would say little."""

Names = str | Sequence[str] | None
"""A column, or one for each of several findings."""


@dataclass(frozen=True)
class OutputColumns:
    prediction: str | None
    score: str | None
    features: tuple[str, ...]
    threshold: float | None

    def __post_init__(self) -> None:
        if not (self.prediction or self.score):
            raise InputError("Name the model's output: --prediction COLUMN, --score COLUMN, or both.")
        if self.prediction and self.threshold is not None:
            raise InputError("--threshold makes decisions from --score, so leave out --prediction.")

    @classmethod
    def each(
        cls, prediction: Names, score: Names, threshold: float | None, findings: Sequence[str]
    ) -> list["OutputColumns"]:
        """For each of several findings, or for the one target."""
        count, columns = len(findings) or 1, []
        for option, given in ("prediction", prediction), ("score", score):
            names = [given] if isinstance(given, str) else list(given or ())
            if len(names) not in (0, count):
                order = (
                    f"for each finding, in their order ({', '.join(findings)})"
                    if findings
                    else "for one target"
                )
                raise InputError(f"Give --{option} once {order}. It names {many(len(names), 'column')}.")
            columns.append(names or [""] * count)
        return [cls(decided, scored, (), threshold) for decided, scored in zip(*columns, strict=True)]

    @property
    def names(self) -> list[str]:
        return [*filter(None, (self.prediction, self.score)), *self.features]

    def read(
        self, samples: Samples, attribute: Attribute, metrics: MetricSettings
    ) -> tuple[Outputs, list[str]]:
        """With notes on how they were read. `z`, which the attackers get, holds all of them."""
        table, target = samples.table, samples.target
        if metrics.positive_rate and (self.prediction or self.threshold is not None):
            raise InputError(
                "A positive rate says where to cut --score, so leave out --prediction and --threshold."
            )
        outputs: Outputs = {}
        notes = []
        if self.score:
            outputs["score"] = _numbers(table, self.score)
        if not self.prediction:
            outputs["prediction"], note = self._cut(samples, outputs["score"], metrics)
            notes.append(note)
        elif isinstance(target, Quantities):
            outputs["prediction"] = _numbers(table, self.prediction)
        else:
            outputs["prediction"], notes = _decisions(table, self.prediction, target, attribute)
        predicted = outputs["prediction"]
        if isinstance(target, Labels):
            notes += self._doubts(outputs, target)
        decisions = np.eye(len(target.classes))[predicted][:, 1:] if isinstance(target, Labels) else predicted
        scores = [outputs["score"]] if self.score else []
        outputs["z"] = np.column_stack(
            [decisions, *scores, *(_numbers(table, name) for name in self.features)]
        )
        return outputs, notes

    def _cut(self, samples: Samples, scores: Floats, metrics: MetricSettings) -> tuple[Ints, str]:
        table, target = samples.table, samples.target
        if not isinstance(target, Labels) or len(target.classes) != 2:
            raise InputError("A score alone decides between two classes only. Name --prediction too.")
        if self.threshold is None and metrics.sets_threshold:
            evaluator = ClassificationEvaluator(samples, np.flatnonzero(target.codes != UNKNOWN), metrics)
            decided, where = _at_operating_point(evaluator, scores)
            return decided, f"The decision is {target.phrase(1)} where {self.score!r} > {where}"
        if self.threshold is None and not are_probabilities(pd.Series(scores)).all():
            raise InputError(f"{self.score!r} is no probability, so say where to cut it with --threshold.")
        threshold = 0.5 if self.threshold is None else self.threshold
        if not np.isfinite(threshold):
            raise InputError(f"--threshold must be a finite number, not {threshold}.")
        # In the column's own precision: a float32 0.3 lies above the float64 0.3, but is no more than 0.3.
        stored = label_column(table, self.score or "").to_numpy().dtype
        cut = stored.type(threshold) if stored.kind == "f" else threshold
        return (scores > cut) * 1, f"The decision is {target.phrase(1)} where {self.score!r} > {threshold:g}."

    def _doubts(self, outputs: Outputs, target: Labels) -> list[str]:
        """Outputs that are worse than guessing may have been written for another order of the classes."""
        known, notes = target.codes != UNKNOWN, []
        codes, outputs = target.codes[known], {name: values[known] for name, values in outputs.items()}
        if self.score and len(target.classes) == 2:
            ranks = (pd.Series(outputs["score"]).rank().to_numpy() - 0.5) / len(codes)
            notes = guessing_notes(
                f"The scores in {self.score!r}", np.where(codes, ranks, 1 - ranks), codes, target
            )
        if self.prediction:
            right = (outputs["prediction"] == codes) * 1.0
            notes += guessing_notes(f"The decisions in {self.prediction!r}", right, codes, target)
        return notes


def read_outputs(
    each: Sequence[OutputColumns], samples: Samples, target: Attribute, metrics: MetricSettings
) -> tuple[Outputs, list[str]]:
    """Several findings are read one by one, and set side by side."""
    if not target.each:
        return each[0].read(samples, target, metrics)
    found = [
        columns.read(replace(samples, target=finding), attribute, metrics)
        for columns, finding, attribute in zip(each, samples.findings, target.each, strict=True)
    ]
    outputs = {name: np.column_stack([one[name] for one, _ in found]) for name in found[0][0]}
    return outputs, [note for _, notes in found for note in notes]


def _at_operating_point(evaluator: ClassificationEvaluator, scores: Floats) -> tuple[Ints, str]:
    """The decisions, and the end of a sentence on where the scores were cut. Only their order counts."""
    levels, level = np.unique(scores, return_inverse=True)
    ranks, metrics = (level + 0.5) / len(levels), evaluator.metrics
    known = evaluator.rows
    decided = ranks > evaluator.threshold(ranks[known])
    cut = scores[~decided].max() if not decided.all() else -np.inf
    if not metrics.costs:
        rate = np.average(decided[known], weights=evaluator.weight)
        return (
            decided * 1,
            f"{cut!s}. {missed_rate(rate, metrics.stated_rate) or f'That is {rate:.1%} of the rows.'}",
        )
    for rows in evaluator.folds:
        decided[known[rows]] = ranks[known[rows]] > evaluator.threshold(ranks[known], ~rows)
    return decided * 1, (
        f"{cut!s}, the cheapest cut. Since a cut flatters the rows that chose it, each fifth of the people "
        "is measured at the cheapest cut of the others."
    )


def feature_columns(
    table: pd.DataFrame, prefix: str | None, others: list[str]
) -> tuple[tuple[str, ...], list[str]]:
    """The columns of features, and those that were passed over although they start with `prefix`.

    The prefix ends where a word does, so `z` takes z0 and z_a but not zip. If it ends no word, it may
    stand for one of numbered columns, as `emb` for embedding_0 and embedding_1. `others` have another role.
    """
    if not prefix:
        return (), []
    taken, start = set(map(fold, others)), fold(prefix)
    starting = [name for name in table.columns if fold(name).startswith(start) and fold(name) not in taken]
    found = [name for name in starting if not _inside_a_word(name, len(prefix.strip()))]
    found = found or [name for name in starting if re.search(r"\d$", name)]
    if not found:
        other = f" as a whole word, as in {prefix}0 or {prefix}_a" * bool(starting)
        raise InputError(f"No column of features starts with {prefix!r}{other}. Correct --features.")
    return tuple(found), sorted(set(starting) - set(found))


def _inside_a_word(name: str, place: int) -> bool:
    before, after = name[place - 1 : place], name[place : place + 1]
    return before.isalpha() and after.isalpha() and not (before.islower() and after.isupper())


def is_discrete(released: np.ndarray) -> bool:
    most = min(MOST_CODES, max(len(released) // ROWS_A_CODE, 2))
    return all(len(pd.unique(column)) <= most for column in released.T) and combined(*released.T).max() < most


def _numbers(table: pd.DataFrame, name: str) -> np.ndarray:
    numbers = as_numbers(label_column(table, name), "Fix that cell.")
    _refuse_gaps(numbers.isna().to_numpy(), table, name)
    return numbers.to_numpy()


def _decisions(
    table: pd.DataFrame, name: str, target: Labels, attribute: Attribute
) -> tuple[Ints, list[str]]:
    """Written as the target's column is, as its labels' codes, as its classes, or as their numbers from 0."""
    keys = keys_of(label_column(table, name), target.classes)
    _refuse_gaps(keys.isna().to_numpy(), table, name)
    found, numbers = set(keys.unique()), pd.Index(range(len(target.classes))).astype("str")
    classes = pd.Index(keys_of(pd.Series(target.classes), target.classes))
    written = {*classes, *keys_of(pd.Series(list(attribute.names or ()), dtype="str"))}
    if found <= set(classes):
        return classes.get_indexer(pd.Index(keys)), []
    labelled = {} if attribute.combine else value_codes(table, attribute.columns[0])
    meanings = {spell(code): label for label, code in labelled.items()}
    if found <= set(meanings) and not attribute.is_cut:
        worded = pd.DataFrame({name: keys.map(meanings)})
        codes = labels_from(worded, attribute.model_copy(update={"column": name}), target.classes).codes
        _refuse_gaps(codes == UNKNOWN, table, name)
        meant = ", ".join(f"{code} is {meanings[code]!r}" for code in sorted(found)[:5])
        return codes, [f"{name!r} has the codes of {target.name!r}: {meant}{', …' * (len(found) > 5)}."]
    if found <= set(numbers) and (attribute.is_rule or not written & set(numbers)):
        meant = ", ".join(f"{code} is {target.phrase(code)}" for code in range(min(len(classes), 5)))
        return numbers.get_indexer(pd.Index(keys)), [f"In {name!r}, {meant}{', …' * (len(classes) > 5)}."]
    # A rule answers "no" to whatever it does not name, so a column of other words would pass unnoticed.
    seen = set() if attribute.combine else set(keys_of(label_column(table, attribute.columns[0])).dropna())
    if attribute.is_cut or found <= seen:
        codes = labels_from(table, attribute.model_copy(update={"column": name}), target.classes).codes
        if (codes != UNKNOWN).all():
            return codes, [f"{name!r} is read by the same rule as {target.name!r}."]
    strange = ", ".join(map(repr, sorted(found - seen - set(classes) or found)[:5]))
    raise InputError(
        f"{name!r} has {strange}, and {target.name!r} has the classes {', '.join(target.classes[:10])}. "
        "Write the predictions as those classes, or give probabilities with --score."
    )


def _refuse_gaps(missing: np.ndarray, table: pd.DataFrame, name: str) -> None:
    if missing.any():
        raise InputError(
            f"{name!r} is missing in {missing.sum():,} rows, first in row {table.index[missing][0] + 1:,}. "
            "Leaving out the rows that a model did not decide may flatter it: fill them in, or remove them."
        )
