"""A model beside the baseline: what the test rows support, and what they do not."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median
from typing import Literal, NamedTuple, Self

from hpo.config.definition import Definition
from hpo.front.front import Front
from hpo.front.objectives import Key, favourable_class, target_of
from hpo.front.records import Record, beats_guessing
from hpo.front.verdicts import HARM, Verdict, by_intervals, on_same_rows
from trainers.display import Noted, figure, interval
from trainers.metrics.results import READINGS, Figures, GroupFigures, Objectives, Reading, Result, SweepPoint
from trainers.plugins import is_plugin

SplitName = Literal["validation", "test"]
Rate = Literal["utility", "tpr", "fpr"]

AS_WELL = 0.01
"""By how much a moved threshold may trail a model in any objective, and still do as well."""
FOOLED = 0.05
"""An adversary is a little weaker than the attackers at the best of times: it is one, and they are many."""


class Estimate(NamedTuple):
    """An objective as it is stored and searched. It prints in the user's terms."""

    value: float
    low: float
    high: float
    reading: Reading = READINGS["utility"]

    @classmethod
    def of(cls, figures: Figures, key: Key) -> Self:
        low, high = getattr(figures.intervals, key)
        return cls(getattr(figures, key), low, high, figures.reading(key))

    @classmethod
    def typical(cls, estimates: Sequence[Self]) -> Self:
        """The median figure, between the median limits."""
        values, lows, highs, readings = zip(*estimates, strict=True)
        return cls(median(values), median(lows), median(highs), readings[0])

    @classmethod
    def spanning(cls, seeds: Sequence[Result], key: Key, split: SplitName = "test") -> Self:
        """The seeds' median, within limits that span all their intervals: a lucky seed is then no gain."""
        values, lows, highs, readings = zip(
            *(cls.of(getattr(seed, split), key) for seed in seeds), strict=True
        )
        return cls(median(values), min(lows), max(highs), readings[0])

    @property
    def shown(self) -> tuple[float, float, float]:
        """The figure, and the lower and upper end of its interval, in the user's terms."""
        return self.reading(self.value), *self.reading.ends(self.low, self.high)

    @property
    def cell(self) -> Noted:
        value, low, high = self.shown
        return Noted(figure(value), interval(low, high))

    def __str__(self) -> str:
        return str(self.cell)


def verdict(key: Key, estimate: Estimate, reference: Estimate) -> Verdict:
    """For medians of several trials, and for hypervolumes, which cannot be paired."""
    return by_intervals(key, (estimate.low, estimate.high), (reference.low, reference.high))


class Like(NamedTuple):
    """A release to compare a leak with."""

    results: list[Result]
    """Under each seed."""
    name: str = ""
    """Empty if it is what the baseline releases."""
    trial: int | None = None
    """Whose it is, if not the baseline's."""


class Baseline(NamedTuple):
    """The model trained for utility alone. In a grid that is the cell α = β = 0, over all of its seeds."""

    records: tuple[Record, ...]
    decision: Result | None
    """If it released its decision alone."""
    unpenalised: tuple[Record, ...]
    """Each method's trial for utility alone."""
    confidence: float
    chance: float

    @classmethod
    def of(cls, front: Front) -> Self | None:
        if not (front.baseline and front.references):
            return None
        seeds: tuple[Record, ...] = (front.baseline,)
        if front.definition.file.search.mode == "grid":
            seeds = tuple(r for r in front.records if not any(each.of(r.recipe) for each in front.weights))
        unpenalised = tuple(record for record in front.records if record.unpenalised)
        confidence, references = front.definition.file.metrics.confidence, front.references
        return cls(seeds, references.decision, unpenalised, confidence, references.test.chance)

    @property
    def outputs(self) -> list[Record]:
        """The first seed as it is, and as if it released its decision alone, where that differs."""
        first = self.records[0]
        if not self.decision or first.recipe.bottleneck.discrete:
            return [first]
        recipe = first.recipe.model_copy(update={"bottleneck": "decision"})
        return [first, replace(first, recipe=recipe, result=self.decision)]

    def estimate(self, key: Key, split: SplitName = "test") -> Estimate:
        return Estimate.spanning([record.result for record in self.records], key, split)

    def like(self, record: Record) -> Like:
        """The unpenalised release whose leak compares with the model's.

        Any model leaks less through its decision than through its features, with no training for privacy.
        So a discrete release meets the baseline's decision, or a code its code, and features meet their own
        method's.
        """
        first, itself = self.records[0], Like([seed.result for seed in self.records])
        if record in self.records:
            return itself
        if record.result.certificate:
            codes = record.recipe.bottleneck.kind == first.recipe.bottleneck.kind == "code"
            if codes or not self.decision:
                return itself
            same = self.decision.releases == first.result.releases
            return Like([self.decision], "" if same else "its decision alone")
        for other in self.unpenalised:
            alike = other is not record and other.recipe.method == record.recipe.method
            if alike and other.result.releases != first.result.releases:
                return Like([other.result], f"{other.result.releases} of trial {other.trial}", other.trial)
        return itself

    def compare(self, record: Record, key: Key) -> tuple[Estimate, Verdict | None]:
        """Its figure, and the verdict on the model. None if the releases are unlike."""
        results = [seed.result for seed in self.records]
        if key == "attacker_accuracy":
            results = self.like(record).results
            if bool(record.result.certificate) != bool(results[0].certificate or results[0] is self.decision):
                return Estimate.spanning(results, key), None
        return Estimate.spanning(results, key), self.verdict(record, key, results)

    def verdict(self, record: Record, key: Key, seeds: Sequence[Result]) -> Verdict:
        """It is clear only if every seed agrees."""
        verdicts = {on_same_rows(key, record.result, seed, self.confidence, self.chance) for seed in seeds}
        return verdicts.pop() if len(verdicts) == 1 else "unclear"

    @property
    def groups(self) -> tuple[GroupFigures, ...]:
        """On test rows, each rate being the seeds' median."""
        return tuple(
            seeds[0].model_copy(
                update={
                    rate: median(getattr(group, rate) for group in seeds)
                    for rate in ("utility", "tpr", "fpr")
                    if getattr(seeds[0], rate) is not None
                }
                | {"extra": _medians([group.extra for group in seeds])}
                | {"calibration": _medians([group.calibration for group in seeds])}
            )
            for seeds in zip(*(record.result.test.groups for record in self.records), strict=True)
        )


def _medians(seeds: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: median(seed[name] for seed in seeds if name in seed) for name in seeds[0]}


def is_useful(front: Front, record: Record) -> bool:
    """Whether the model and the baseline beat guessing on validation rows, and again on test rows.

    If not, a narrower gap or a smaller leak is no gain: a model that ignores its input has neither.
    """
    if not (front.baseline and front.references) or front.useless(record):
        return False
    return all(beats_guessing(each.result.test, front.references.test) for each in (record, front.baseline))


class Loss(NamedTuple):
    group: str
    """In quotes, with the finding if there are several."""
    rate: Rate
    before: float
    after: float

    @property
    def size(self) -> float:
        return self.after - self.before if self.rate == "fpr" else self.before - self.after


def losses(
    before: Sequence[GroupFigures],
    after: Sequence[GroupFigures],
    rates_of: Callable[[str | None], list[Rate]],
) -> list[Loss]:
    """Each group's loss in the first of its finding's rates that has one. By rate, and greatest first."""
    found = []
    for old, new in zip(before, after, strict=True):
        rates = rates_of(old.finding)
        pairs = ((rate, getattr(old, rate), getattr(new, rate)) for rate in rates)
        changes = (Loss(old.title, *pair) for pair in pairs if None not in pair)
        found += [(rates.index(loss.rate), -loss.size, loss) for loss in changes if loss.size >= HARM][:1]
    return [loss for *_, loss in sorted(found, key=lambda each: each[:2])]


def harmful_rates(definition: Definition, finding: str | None = None) -> list[Rate]:
    """Those in which a group's loss is harm. Getting the favourable outcome more often is none."""
    metrics, wanted = definition.file.metrics, favourable_class(definition, finding)
    if target_of(definition, finding).class_count == 2 and wanted is not None:
        merited: Rate = "tpr" if wanted else "fpr"
        # An accuracy can fall only by this rate, or by errors in people's favour.
        return [merited, "utility"] if metrics.utility == "auc" or is_plugin(metrics.utility) else [merited]
    rates: list[Rate] = ["tpr", "fpr"]
    return [
        *(rate for rate in rates if metrics.gap == rate or metrics.gap not in ("accuracy", *rates)),
        "utility",
    ]


def fooled(record: Record) -> bool:
    """Whether the model was trained against an adversary that finds far less than a fresh attacker."""
    test = record.result.test
    adversary, least = test.adversary_accuracy, test.intervals.attacker_accuracy[0]
    return record.recipe.beta > 0 and adversary is not None and adversary < least - FOOLED


def still_rising(record: Record) -> bool:
    """Whether an attacker with more rows would probably learn more than the figure says."""
    curve = record.result.test.attacker_curve
    return curve is not None and curve.rising


def useful_sweep(front: Front) -> list[SweepPoint]:
    """The baseline's thresholds, under the rule that keeps useless models off the front."""
    sweep = front.references.sweep if front.references else ()
    return [point for point in sweep if point.validation.utility >= front.least_utility]


def matching_threshold(front: Front, record: Record) -> SweepPoint | None:
    """The baseline's threshold nearest to the model on validation rows, if it does as well on test rows."""
    result = record.result
    nearest = min(
        useful_sweep(front), key=lambda p: _shortfall(p.validation, result.validation), default=None
    )
    return nearest if nearest and _shortfall(nearest.test, result.test) <= 1 else None


def _shortfall(point: Objectives, model: Figures) -> float:
    """How far `point` is behind `model` where it is furthest behind. 1 is as far as it may be."""
    intervals = model.intervals
    worst = -intervals.utility[0], intervals.fairness_gap[1], intervals.attacker_accuracy[1]
    return max(
        (theirs - ours) / max(min(limit - ours, AS_WELL), 1e-9)
        for ours, theirs, limit in zip(model.costs, point.costs, worst, strict=True)
    )
