"""Utility and the fairness gap of a classifier's decisions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from trainers.data.roles.labels import class_index
from trainers.data.samples import UNKNOWN, Labels, Samples
from trainers.errors import InputError
from trainers.metrics import paired
from trainers.metrics.intervals import (
    Rates,
    block_of,
    expected_gap,
    gap_interval,
    least_ratio,
    mean_interval,
    ratio_gap_interval,
    ratios,
    single_interval,
    sum_interval,
    widest_difference,
)
from trainers.metrics.results import (
    EXPECTED_COST,
    IMPACT_RATIO,
    POSITIVE_RATE,
    GroupFigures,
    Influence,
    Interval,
    Paired,
)
from trainers.metrics.settings import Costs, MetricSettings
from trainers.metrics.utility import Fairness, reliability
from trainers.metrics.utility.custom import CustomMetric, Scored
from trainers.plugins import is_plugin
from trainers.values import Bools, Floats, Ints

ANY_CLASS = "accuracy", "demographic_parity", "impact_ratio"
"""Gaps that can be measured in a group whichever classes it has."""
NEEDED = dict.fromkeys(ANY_CLASS, (False, False)) | {"tpr": (False, True), "fpr": (True, False)}
"""Of two classes, whether a gap needs every group to have negatives, and positives."""
FOLDS = 5


@dataclass(frozen=True)
class Confusion:
    """Weights of rows by class: each array is [..., classes], under any leading axes."""

    hits: Floats
    actual: Floats
    predicted: Floats

    def __getitem__(self, index: int) -> "Confusion":
        return Confusion(self.hits[index], self.actual[index], self.predicted[index])

    @property
    def tpr(self) -> Floats:
        return self.hits / self.actual

    @property
    def fpr(self) -> Floats:
        return (self.predicted - self.hits) / (self.actual.sum(-1, keepdims=True) - self.actual)

    @property
    def selection_rate(self) -> Floats:
        return self.predicted / self.actual.sum(-1, keepdims=True)

    @property
    def accuracy(self) -> Floats:
        return self.hits.sum(-1) / self.actual.sum(-1)

    def cost(self, costs: Costs) -> Floats:
        """Of one decision between two classes, on average."""
        return (self.actual - self.hits) @ [costs.false_positive, costs.false_negative] / self.actual.sum(-1)

    def utility(self, kind: str) -> Floats:
        match kind:
            case "accuracy":
                return self.accuracy
            case "balanced_accuracy":
                return self.tpr.mean(-1)
            case "tpr":
                return counted_classes(self.tpr).mean(-1)
        raise ValueError(f"{kind!r} is not a function of these counts.")

    def compared(self, gap: str) -> Floats:
        """[..., kinds, groups]: the rates in which groups should be equal, from [..., groups, classes]."""
        match gap:
            case "accuracy":
                rates = self.accuracy[..., None]
            case "tpr":
                rates = counted_classes(self.tpr)
            case "fpr":
                rates = counted_classes(self.fpr)
            case "demographic_parity":
                rates = counted_classes(self.selection_rate)
            case "equalised_odds":
                rates = np.concatenate([counted_classes(self.tpr), counted_classes(self.fpr)], axis=-1)
            case _:
                raise ValueError(f"{gap!r} is not a function of these counts.")
        return rates.swapaxes(-1, -2)


def counted_classes(rates: Floats) -> Floats:
    """Of two classes the positive one counts; of more, each does, against the rest."""
    return rates[..., 1:] if rates.shape[-1] == 2 else rates


class Events(NamedTuple):
    """What `Rates.of` takes."""

    values: Floats
    cells: Ints
    weights: Floats
    units: Ints


def utility_error(targets: Sequence[Events], metrics: MetricSettings) -> tuple[Interval, Influence | None]:
    """Of the mean utility over some targets. Their errors go together where they are of the same people."""
    counts, tail = np.array([each.cells.max() + 1 for each in targets]), (1 - metrics.confidence) / 2
    starts = counts.cumsum() - counts
    apart = (each._replace(cells=each.cells + start) for each, start in zip(targets, starts, strict=True))
    rates = Rates.of(*map(np.concatenate, zip(*apart, strict=True)))
    if (costs := metrics.costs) and metrics.utility == "cost":
        prices = np.tile([costs.false_positive, costs.false_negative], len(targets)) / len(targets)
        low, high = sum_interval(rates, prices, tail)
        return (-high, -low), paired.of_sum(rates, -prices, len(targets))
    weights = (counts.mean() / counts).repeat(counts)
    if metrics.utility != "auc":
        return mean_interval(rates, tail, weights), paired.of_mean(rates, weights=weights)
    # Each class's mean placement is the area, whose error is the sum of theirs.
    low, high = np.clip(2 * np.array(mean_interval(rates, tail)) - rates.value.mean(), 0, 1).tolist()
    return (low, high), paired.of_mean(rates, scale=2)


class ClassificationEvaluator:
    """Scores decisions on some rows. A row of unknown group counts in utility, and not in the gap.

    Only the AUC reads `scores`. Without them, it is that of the decisions.
    """

    def __init__(self, samples: Samples, rows: Ints, metrics: MetricSettings) -> None:
        assert isinstance(samples.target, Labels)
        self.rows, self.metrics = rows, metrics
        self.names = samples.sensitive.classes
        self.classes = len(samples.target.classes)
        self.target = samples.target.codes[rows]
        sensitive = samples.sensitive.codes[rows]
        self.group = np.where(sensitive == UNKNOWN, len(self.names), sensitive)
        self.weight = samples.weight[rows]
        self.units = samples.person[rows]
        self.custom_utility, self.custom_gap = (
            CustomMetric(name, self.classes) if is_plugin(name) else None
            for name in (metrics.utility, metrics.gap)
        )

        binary = {
            "utility = 'auc'": metrics.utility == "auc",
            "positive_rate": metrics.positive_rate,
            "costs": metrics.costs,
        }
        for setting in (name for name, given in binary.items() if given and self.classes > 2):
            raise InputError(
                f"metrics.{setting} needs two classes, but {samples.target.name!r} has {self.classes}."
            )
        self.favourable = favourable_index(samples.target, metrics.favourable)
        self.by_ratio = metrics.gap == "impact_ratio"
        if self.by_ratio and self.favourable is None:
            raise InputError(
                f"The impact ratio is of the outcome that people want, and {samples.target.name!r} has "
                f"{self.classes} classes. Name that one in metrics.favourable."
            )
        if self.by_ratio and len(self.names) < 2:
            raise InputError("The impact ratio compares groups, so it needs a sensitive attribute.")
        self.reference = reference_index(samples.sensitive, metrics.reference)
        everyone, groups = self.counts(self.target)
        needed = NEEDED.get(metrics.gap, (True, True)) if self.classes == 2 else metrics.gap not in ANY_CLASS
        empty = (everyone.actual == 0) | (groups.actual.sum(1, keepdims=True) == 0)
        for group, label in np.argwhere((groups.actual == 0) & (empty | needed)):
            raise InputError(
                f"No row has {samples.sensitive.name} {self.names[group]!r} with {samples.target.name} "
                f"{samples.target.classes[label]!r}, so that group's error rates cannot be measured. "
                "Add such rows, or merge the small classes."
            )

    def counts(self, predicted: Ints) -> tuple[Confusion, Confusion]:
        """Of all rows, and of each group."""
        size = (len(self.names) + 1) * self.classes
        hits = self.weight * (predicted == self.target)
        table = np.reshape(
            [
                np.bincount(self.group * self.classes + labels, weight, size)
                for labels, weight in (
                    (self.target, hits),
                    (self.target, self.weight),
                    (predicted, self.weight),
                )
            ],
            (3, -1, self.classes),
        )
        return Confusion(*table.sum(1)), Confusion(*table[:, :-1])

    @cached_property
    def members(self) -> list[Ints]:
        """The places of each group's rows."""
        return [np.flatnonzero(self.group == index) for index in range(len(self.names))]

    def objectives(self, predicted: Ints, scores: Floats | None = None) -> tuple[float, float]:
        """Utility and the gap."""
        overall, groups = self.counts(predicted)
        if self.custom_gap:
            gap = np.ptp([self.custom_gap(rows) for rows in self._by_group(predicted)])
        else:
            with np.errstate(invalid="ignore"):  # A group may lack a class that the gap does not need.
                favoured = groups.selection_rate[:, self.favourable]
                gap = self._gap(favoured if self.by_ratio else groups.compared(self.metrics.gap)).max()
        return self._utility(overall, predicted, scores, slice(None)), float(gap)

    def measure(self, predicted: Ints, scores: Floats | None = None, *, tuned: bool = False) -> Fairness:
        """A model that was `tuned` until these rows show no gap still has that of their sampling error."""
        utility, gap = self.objectives(predicted, scores)
        _, groups = self.counts(predicted)
        extra = self._further(groups)
        compared = self.compared(predicted)
        gap_limits = self.gap_interval(compared, self.metrics.confidence)
        if self.custom_gap:
            extra[self.custom_gap.name] = compared[0].value
        elif tuned:
            gap = float(np.clip(expected_gap(compared, self._gap), *gap_limits))
        if self.custom_utility:
            estimate = self.custom_utility.estimates([self._scored(predicted)])
            utility_limits = single_interval(estimate, (1 - self.metrics.confidence) / 2)
            utility_influence = paired.of_cells(estimate)
        else:
            utility_limits, utility_influence = utility_error([self.useful(predicted, scores)], self.metrics)
        with np.errstate(invalid="ignore"):  # A group may lack a class that the gap does not need.
            group_figures = tuple(
                GroupFigures(
                    name=name,
                    rows=len(rows),
                    utility=_defined(self._utility(groups[index], predicted, scores, rows)),
                    tpr=_defined(counted_classes(groups.tpr)[index].mean()),
                    fpr=_defined(counted_classes(groups.fpr)[index].mean()),
                    extra={figure: values[index] for figure, values in extra.items()},
                    calibration=self._calibration(predicted, rows),
                )
                for index, (name, rows) in enumerate(zip(self.names, self.members, strict=True))
            )
        for_pairing = Paired(
            utility=utility_influence,
            compared=paired.of_ratios(compared[0]) if self.by_ratio else paired.of_gap(compared),
            reference=self.reference,
            merited=self._merited(predicted),
            decisions=tuple(paired.pack_decisions(predicted[rows]) for rows in self.members),
        )
        return Fairness(utility, gap, utility_limits, gap_limits, group_figures, for_pairing)

    def compared(self, predicted: Ints) -> list[Any]:
        """The `Means` in which groups should be equal. Those of a gap that is built in are `Rates`."""
        if self.custom_gap:
            return [self.custom_gap.estimates(self._by_group(predicted))]
        return self._compared(predicted)

    def gap_interval(self, compared: list[Any], confidence: float) -> Interval:
        if self.by_ratio:
            return ratio_gap_interval(compared[0], self.reference, confidence)
        return gap_interval(compared, confidence, np.inf if self.custom_gap else 1.0)

    def useful(self, predicted: Ints, scores: Floats | None) -> Events:
        """Those whose rates make up a utility that is built in."""
        values, cells = (predicted == self.target) * 1.0, self.target
        rows: Ints | slice = slice(None)
        if self.metrics.utility == "auc":  # For DeLong's interval.
            values = _placements(self.target, _ranking(predicted, scores), self.weight)
        elif self.metrics.utility == "cost":
            # Each kind of error is a rate of its own, since a rare and costly one may be missing by chance.
            wrong = np.r_[predicted > self.target, predicted < self.target] * 1.0
            kind = np.arange(2).repeat(len(predicted))
            return Events(wrong, kind, np.tile(self.weight, 2), np.tile(self.units, 2))
        elif self.metrics.utility == "accuracy":
            cells = 0 * self.target
        elif self.metrics.utility == "tpr" and self.classes == 2:
            cells, rows = 0 * self.target, np.flatnonzero(self.target == 1)
        return Events(values[rows], cells[rows], self.weight[rows], self.units[rows])

    def overall(self, predicted: Ints) -> dict[str, float]:
        """The usual rates over all rows, whichever is the utility."""
        counts, _ = self.counts(predicted)
        rates = {
            "accuracy": float(counts.accuracy),
            "balanced accuracy": float(counts.utility("balanced_accuracy")),
            "TPR": float(counted_classes(counts.tpr).mean()),
            "FPR": float(counted_classes(counts.fpr).mean()),
        }
        if self.classes == 2:
            rates[POSITIVE_RATE] = float(counts.selection_rate[1])
        if self.metrics.costs:
            rates[EXPECTED_COST] = float(counts.cost(self.metrics.costs))
        return rates

    def gap_bound(self, predicted: Ints) -> float:
        """A one-sided upper confidence limit, for a gap that is built in."""
        compared, risk = self._compared(predicted), 1 - self.metrics.confidence
        if self.by_ratio:
            return 1 - least_ratio(compared[0], self.reference, risk)[0]
        return min(widest_difference(compared, risk)[1], 1.0)

    @property
    def cell_sizes(self) -> Floats:
        """[kinds, groups]: how many people of equal weight each rate in such a gap rests on."""
        return np.array([rates.worth(1 - self.metrics.confidence) for rates in self._compared(self.target)])

    def check(self) -> None:
        """Tries the user's own metric, so that a wrong one fails before any training."""
        if self.custom_utility or self.custom_gap:
            self.measure(np.roll(self.target, 1))
            self.guess_utility()

    def guess_utility(self) -> float:
        """The best that can be had without looking at the input."""
        if self.metrics.utility == "tpr":
            return self.metrics.fpr
        if rate := self.metrics.stated_rate:  # A guess has to meet that rate too.
            if not self.custom_utility:
                never, always = (self.objectives(np.full_like(self.target, label))[0] for label in (0, 1))
                return (1 - rate) * never + rate * always
            decided, weight = np.arange(2).repeat(len(self.rows)), np.kron([1 - rate, rate], self.weight)
            return self.custom_utility(
                Scored(np.tile(self.target, 2), decided, weight, np.tile(self.units, 2))
            )
        return max(self.objectives(np.full_like(self.target, label))[0] for label in range(self.classes))

    def threshold(self, scores: Floats, among: Bools | bool = True) -> float:
        """At the operating point: the lowest cut within its FPR, the nearest to its rate, or the cheapest.

        The scores lie between 0 and 1. Only the rows `among` them count.
        """
        negative, weight = self.target == 0, self.weight * among
        levels, level = np.unique(scores, return_inverse=True)
        if self.metrics.utility == "tpr":
            allowed = 1 - self.metrics.fpr - 1e-12
            last = np.quantile(scores[negative], allowed, weights=weight[negative], method="inverted_cdf")
        elif costs := self.metrics.costs:
            refusal = weight * np.where(negative, -costs.false_positive, costs.false_negative)
            last = np.r_[0, levels][np.r_[0, np.bincount(level, refusal).cumsum()].argmin()]
        else:
            rate = self.metrics.stated_rate
            refused = (1 - rate) * weight.sum() if rate else weight[negative].sum()
            excess = np.bincount(level, weight).cumsum() - refused
            last = levels[np.abs(excess[: max(len(levels) - 1, 1)]).argmin()]
        # Half-way to the next score, so that rounding on another machine changes no decision.
        return float(last + scores[scores > last].min(initial=1.0)) / 2

    @cached_property
    def folds(self) -> list[Bools]:
        """Of whole people. Without validation rows, what is fitted for one fold is fitted on the others."""
        fold = block_of(self.units) % FOLDS
        return [fold == index for index in np.unique(fold)]

    def _gap(self, rates: Floats) -> Floats:
        """Between the rates of [..., groups]."""
        return 1 - ratios(rates, self.reference).min(-1) if self.by_ratio else np.ptp(rates, axis=-1)

    def _further(self, groups: Confusion) -> dict[str, Floats]:
        """Each group's further figures."""
        further = {POSITIVE_RATE: groups.selection_rate[:, 1]} if self.classes == 2 else {}
        if self.metrics.costs and self.metrics.utility == "cost":
            further[EXPECTED_COST] = groups.cost(self.metrics.costs)
        if self.by_ratio:
            favoured = groups.selection_rate[:, self.favourable]
            if (self.classes, self.favourable) != (2, 1):
                further["favourable rate"] = favoured
            if favoured.any() if self.reference is None else favoured[self.reference]:
                further[IMPACT_RATIO] = ratios(favoured, self.reference)
        return further

    def _calibration(self, predicted: Ints, rows: Ints) -> dict[str, float]:
        """Of the positive class or, among more than two, of the favourable one."""
        if (label := 1 if self.classes == 2 else self.favourable) is None:
            return {}
        positive, decided = ((codes[rows] == label) * 1.0 for codes in (self.target, predicted))
        return reliability.of_decisions(positive, decided, self.weight[rows])

    def _utility(
        self, counts: Confusion, predicted: Ints, scores: Floats | None, rows: Ints | slice
    ) -> float:
        """Of some `rows`, whose `counts` these are."""
        if self.custom_utility:
            return self.custom_utility(self._scored(predicted).of(rows))
        if self.metrics.utility == "auc":
            return auc(self.target[rows], _ranking(predicted, scores)[rows], self.weight[rows])
        if self.metrics.costs and self.metrics.utility == "cost":
            return -float(counts.cost(self.metrics.costs))
        return float(counts.utility(self.metrics.utility))

    def _merited(self, predicted: Ints) -> Influence | None:
        """Among more than two classes of which none is favourable, everyone merits their own."""
        merits = (self.group < len(self.names)) & (self.weight > 0)
        if self.favourable is not None:
            merits &= self.target == self.favourable
        if not merits.any():
            return None
        cells = np.searchsorted(np.unique(self.group[merits]), self.group)
        return paired.of_cells(self._rates(predicted == self.target, cells, merits))

    def _scored(self, predicted: Ints) -> Scored:
        return Scored(self.target, predicted, self.weight, self.units)

    def _by_group(self, predicted: Ints) -> list[Scored]:
        return [self._scored(predicted).of(rows) for rows in self.members]

    def _compared(self, predicted: Ints) -> list[Rates]:
        """The rates of `Confusion.compared`, each with a cell for every group."""
        gap, known = self.metrics.gap, self.group < len(self.names)
        if gap == "accuracy":
            return [self._rates(predicted == self.target, self.group, known)]
        if self.by_ratio:
            return [self._rates(predicted == self.favourable, self.group, known)]
        kinds = []
        for label in range(self.classes == 2, self.classes):
            actual = self.target == label
            among = {
                "tpr": [actual],
                "fpr": [~actual],
                "equalised_odds": [actual, ~actual],
                "demographic_parity": [known],
            }
            kinds += [self._rates(predicted == label, self.group, known & rows) for rows in among[gap]]
        return kinds

    def _rates(self, events: Bools, cells: Ints, among: Bools) -> Rates:
        rows = np.flatnonzero(among)
        return Rates.of(events[rows] * 1.0, cells[rows], self.weight[rows], self.units[rows])


def favourable_index(target: Labels, name: str | None) -> int | None:
    if name is None:
        return 1 if len(target.classes) == 2 else None
    answers = {"0": 0, "1": 1} if len(target.classes) == 2 and not {"0", "1"} & {*target.classes} else {}
    try:
        return answers[name] if name in answers else class_index(target, name)
    except InputError as error:
        raise InputError(f"metrics.favourable: {error}") from None


def reference_index(groups: Labels, name: str | None) -> int | None:
    try:
        return None if name is None else class_index(groups, name)
    except InputError as error:
        raise InputError(f"metrics.reference: {error}") from None


def _defined(figure: float) -> float | None:
    return None if np.isnan(figure) else figure


def _ranking(predicted: Ints, scores: Floats | None) -> Floats:
    return predicted * 1.0 if scores is None else scores


def auc(target: Ints, scores: Floats, weight: Floats) -> float:
    return float(np.average(_placements(target, scores, weight), weights=weight * target))


def _placements(target: Ints, scores: Floats, weight: Floats) -> Floats:
    """For each row, the share of the other class that it is rightly ranked against. A tie counts half."""
    level = np.unique(scores, return_inverse=True)[1]
    negative, positive = (np.bincount(level, weight * (target == label)) for label in (0, 1))
    below, not_above = ((weights.cumsum() - weights / 2) / weights.sum() for weights in (negative, positive))
    return np.where(target == 1, below[level], 1 - not_above[level])
