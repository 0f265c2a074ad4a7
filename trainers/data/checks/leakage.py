"""Input columns that tell a label by themselves, as those filled in after the outcome do."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trainers.data.read.tables import keys_of
from trainers.data.read.tables.cells import holds_numbers
from trainers.data.samples import UNKNOWN, Images, Labels, Quantities, Samples, Split
from trainers.values import Bools, Ints

CERTAIN = 0.95
SUSPECT = 0.85
"""Balanced accuracies of a look-up table on one column."""
PURE, COMMON = 0.9, 0.6
"""A flag is suspect if one class has the first share of its rows, and no more than the second of all rows."""
FEWEST_FLAGGED = 50
MAIN = 0.9
"""The largest classes that hold this share of the rows are also judged without the rest."""
FEWEST_JUDGED = 20
ROWS_USED = 10_000
LEAKED_TARGET = "The target can be read off the input"
LEAKED_TARGET_ADVICE = (
    "Unless that is known before the outcome, the utility is flattered: name it in data.drop."
)
"""How that note begins and ends. A summary finds it by these words, also in stored studies."""


@dataclass(frozen=True)
class LeakingColumn:
    column: str
    accuracy: float
    evidence: str
    """A phrase that follows the column's name."""

    @property
    def certain(self) -> bool:
        return self.accuracy >= CERTAIN


def target_leakage_in(samples: Samples, labels: Labels | Quantities) -> list[LeakingColumn]:
    """Judged without test rows, since users change their study in answer to it.

    An existing model's scores are judged on validation rows, since it may have memorised the training rows.
    """
    if isinstance(samples.inputs, Images) or (labels is samples.target and not samples.has_target):
        return []
    scores, training = list(samples.score_columns), samples.rows(Split.TRAIN, Split.SPARE)
    found = target_leakage(samples.inputs.drop(columns=scores), labels, training, samples.person)
    if scores:
        found += target_leakage(
            samples.inputs[scores], labels, samples.rows(Split.VALIDATION), samples.person
        )
    return sorted(found, key=lambda each: -each.accuracy)


def leakage_notes(samples: Samples) -> list[str]:
    certain = [each.column for each in target_leakage_in(samples, samples.target) if each.certain]
    names = ", ".join(map(repr, certain))
    return [f"{LEAKED_TARGET} {names} alone. {LEAKED_TARGET_ADVICE}"] if certain else []


def target_leakage(
    inputs: pd.DataFrame, labels: Labels | Quantities, rows: Ints, group: Ints
) -> list[LeakingColumn]:
    """The suspect columns, worst first."""
    if isinstance(labels, Quantities):
        high = labels.values > np.median(labels.values[rows])
        labels = Labels(labels.name, high.astype(np.int64), ("low", "high"))
    if labels.each:
        suspects = (
            found for finding in labels.each for found in target_leakage(inputs, finding, rows, group)
        )
        worst = {found.column: found for found in sorted(suspects, key=lambda each: each.accuracy)}
        return sorted(worst.values(), key=lambda each: -each.accuracy)
    rng = np.random.default_rng(0)
    rows = rng.permutation(rows[labels.codes[rows] != UNKNOWN])[:ROWS_USED]
    codes, half = labels.codes[rows], (rng.random(group.max() + 1) < 0.5)[group[rows]]
    found, parts = [], _without_strays(codes)
    for name, column in inputs.iloc[rows].items():
        bins = _bins(column)
        accuracy = max(_held_out_accuracy(bins[part], codes[part], half[part]) for part in parts)
        if accuracy >= SUSPECT:
            evidence = f"alone predicts {labels.name!r} with a balanced accuracy of {accuracy:.2f}"
            found.append(LeakingColumn(str(name), accuracy, evidence))
        elif flag := _telling_flag(bins, codes, labels):
            found.append(LeakingColumn(str(name), accuracy, flag))
    return sorted(found, key=lambda each: -each.accuracy)


def _without_strays(codes: Ints) -> list[Bools]:
    """The sets of rows to judge on. A few stray labels weigh as much as any class in a balanced accuracy."""
    sizes = np.bincount(codes)
    order = np.argsort(-sizes, kind="stable")
    main = order[: np.searchsorted(np.cumsum(sizes[order]), MAIN * len(codes)) + 1]
    # Where one class has nearly all rows, any other may be the rare outcome.
    sets = [main] if len(main) > 1 else [[*main, code] for code in order[1:6] if sizes[code] >= FEWEST_JUDGED]
    return [np.ones(len(codes), bool), *(np.isin(codes, each) for each in sets if len(each) < len(order))]


def _bins(column: pd.Series) -> Ints:
    """Each row's category or quantile, counted from 1; a missing value is 0."""
    if not holds_numbers(column):
        return pd.factorize(keys_of(column))[0] + 1
    values = column.to_numpy(float)
    count = int(np.clip(len(values) // 20, 2, 64))
    edges = np.unique(known := values[~np.isnan(values)])
    if len(edges) > count:
        edges = np.unique(np.quantile(known, np.linspace(0, 1, count + 1)))
    return np.where(np.isnan(values), 0, np.searchsorted(edges, values) + 1)


def _held_out_accuracy(bins: Ints, codes: Ints, half: np.ndarray) -> float:
    """Of a table from bin to class, counted on one half of the groups and tried on the other."""
    right = np.zeros(len(codes))
    for fitted in half, ~half:
        table = np.zeros((bins.max() + 1, codes.max() + 1))
        np.add.at(table, (bins[fitted], codes[fitted]), 1)
        table /= np.maximum(table.sum(axis=0), 1)
        # A value never seen before is most like the other rare ones, such as one date among many.
        rare = np.bincount(bins[fitted], minlength=len(table)) <= 1
        table[rare] = table[rare].sum(axis=0)
        right[~fitted] = table.argmax(axis=1)[bins[~fitted]] == codes[~fitted]
    sizes = np.bincount(codes)
    return float(np.mean(np.bincount(codes, right)[sizes > 0] / sizes[sizes > 0]))


def _telling_flag(bins: Ints, codes: Ints, labels: Labels) -> str | None:
    """A column that is seldom filled in, or seldom set, and then nearly always for one class."""
    values, counts = np.unique(bins, return_counts=True)
    flags = {"is filled in": bins != 0, "is empty": bins == 0}
    if len(values) == 2:
        flags["takes its rarer value"] = bins == values[counts.argmin()]
    for state, flagged in flags.items():
        if flagged.sum() >= FEWEST_FLAGGED:
            usual = np.bincount(codes[flagged]).argmax()
            share, overall = (codes[flagged] == usual).mean(), (codes == usual).mean()
            if share >= PURE and overall <= COMMON:
                return (
                    f"{state} almost only where {labels.name!r} is {labels.classes[usual]!r} "
                    f"({share:.0%} of such rows, against {overall:.0%} of all)"
                )
    return None
