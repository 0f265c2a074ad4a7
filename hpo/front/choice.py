"""Measures of models and fronts, and which models to put before a person, by validation figures alone."""

from collections.abc import Sequence
from typing import get_args

import moocore
import numpy as np

from hpo.front.objectives import Key
from hpo.front.records import Record
from trainers.metrics.results import Figures, Objectives, References
from trainers.values import Floats

MOST_SHOWN = 20

ALIKE = 0.25
"""A model that is ahead of another by less than this share of its margin of error does not really differ."""

UTILITY_WEIGHT = 2
"""Losing half of the baseline's gain over guessing counts as much as keeping its whole gap, or its leak."""

SLIGHT = 0.1
"""A gap or leak below this is not scaled up: halving one that is already slight is worth little utility."""

PREFERENCES = {"utility": (0.6, 0.2, 0.2), "fairness": (0.2, 0.6, 0.2), "privacy": (0.2, 0.2, 0.6)}
"""The paper's three weightings of utility, fairness and privacy."""


def cautious(figures: Figures) -> Objectives:
    """The worse end of each interval."""
    intervals = figures.intervals
    return Objectives(
        utility=intervals.utility[0],
        fairness_gap=intervals.fairness_gap[1],
        attacker_accuracy=intervals.attacker_accuracy[1],
    )


def comparison_figures(figures: Figures) -> Objectives:
    """The figures by which models are compared: the gap counts at its upper confidence limit.

    A gap rests on the smallest cell, so among many trials some look fair by luck, and most often those
    that were measured on the fewest rows. The other two figures rest on all rows.
    """
    return Objectives(
        utility=figures.utility,
        fairness_gap=figures.intervals.fairness_gap[1],
        attacker_accuracy=figures.attacker_accuracy,
    )


def regrets(records: Sequence[Record], baseline: Record, references: References | None) -> Floats:
    """[records, 3]: the shares of the baseline's gain that are lost, and of its gap and leak that are left.

    The leak is that of the baseline's decision alone, where it has one, since anyone can release just that.
    """
    start, guess, chance = comparison_figures(baseline.result.validation), 0.5, 0.5
    leak = start.attacker_accuracy
    if references:
        guess, chance = references.validation.guess_utility, references.validation.chance
        if references.decision:
            leak = min(leak, references.decision.validation.attacker_accuracy)
        elif references.sweep:
            decision = max((point.validation for point in references.sweep), key=lambda point: point.utility)
            leak = min(leak, decision.attacker_accuracy)
    costs = np.array([comparison_figures(record.result.validation).costs for record in records])
    ideal = min(costs[:, 0].min(), -start.utility), 0, chance
    scale = max(start.utility - guess, 1e-9), max(start.fairness_gap, SLIGHT), max(leak - chance, SLIGHT)
    return ((costs - ideal) / scale).clip(min=0)


def compromise(records: Sequence[Record], baseline: Record, references: References | None) -> Record:
    """The model nearest to the ideal: the best utility, no gap, and an attacker at chance."""
    weighted = regrets(records, baseline, references) * (UTILITY_WEIGHT, 1, 1)
    return records[int(np.linalg.norm(weighted, axis=1).argmin())]


def within_noise(figures: Figures, other: Figures) -> bool:
    """Whether the better end of each of their intervals reaches the `other` figure."""
    ends = figures.intervals
    best = -ends.utility[1], ends.fairness_gap[0], ends.attacker_accuracy[0]
    return all(ours <= theirs for ours, theirs in zip(best, other.costs, strict=True))


def distinct(first: Sequence[Record], others: Sequence[Record]) -> list[Record]:
    """`first`, and then whichever of `others` adds the most hypervolume, until none really differs."""
    records = list({record.trial: record for record in (*first, *others)}.values())
    figures = [record.result.validation for record in records]
    costs = np.array([comparison_figures(each).costs for each in figures])
    slack = ALIKE * np.array([np.subtract(cautious(each).costs, each.costs) for each in figures])
    scaled = (costs - costs.min(0)) / (np.ptp(costs, axis=0) + 1e-12)
    volume = moocore.Hypervolume(ref=np.full(3, 1.1))

    chosen = list(range(len({record.trial for record in first})))
    while len(chosen) < MOST_SHOWN:
        matched = (costs[chosen, None] <= costs + slack).all(axis=2).any(axis=0)
        if matched.all():
            break
        chosen.append(max(np.flatnonzero(~matched).tolist(), key=lambda new: volume(scaled[[*chosen, new]])))
    return [records[index] for index in chosen]


def best(records: Sequence[Record], key: Key) -> Record:
    """On validation rows. Of equals, the more useful."""
    position = get_args(Key).index(key)
    costs = [comparison_figures(record.result.validation).costs for record in records]
    return min(zip(records, costs, strict=True), key=lambda pair: (pair[1][position], pair[1]))[0]


def csr(points: Sequence[Objectives], weights: Sequence[float]) -> Floats:
    """From 0 to 100: the weighted mean of the objectives, each scaled over `points` so that 1 is best."""
    costs = np.array([point.costs for point in points])
    span = np.ptp(costs, axis=0)
    merits = 1 - (costs - costs.min(0)) / np.where(span > 0, span, 1)
    return 100 * np.average(merits, axis=1, weights=weights)


def hypervolume(points: Sequence[Objectives], best: Objectives, worst: Objectives) -> float:
    """The share of the box from `best` to `worst` that the points dominate. Beating `best` earns nothing."""
    if not points:
        return 0.0
    scaled = (np.array([point.costs for point in points]) - best.costs) / np.subtract(worst.costs, best.costs)
    return float(moocore.hypervolume(scaled.clip(min=0), ref=np.ones(3)))
