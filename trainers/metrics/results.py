"""The figures of a trained model. They are stored with each trial, so their fields are a format."""

from collections.abc import Mapping
from itertools import compress
from typing import Any, Literal, NamedTuple, Self

from trainers.metrics.certificate import Certificate
from trainers.metrics.intervals import Interval as Interval
from trainers.values import Value

LOW_FPR = 0.01
"""Where the attackers' TPR is read."""


class Reading(NamedTuple):
    """How an objective is shown. It is stored as it is searched: for more utility, and less of a gap."""

    word: str
    arrow: str
    """Which way is better, as it is shown."""
    origin: float | None = None
    """If given, what is shown is this less the stored figure."""

    def __call__(self, stored: float) -> float:
        return stored if self.origin is None else self.origin - stored

    def ends(self, low: float, high: float) -> Interval:
        return (low, high) if self.origin is None else (self(high), self(low))


READINGS = {
    "utility": Reading("utility", "↑"),
    "fairness_gap": Reading("gap", "↓"),
    "attacker_accuracy": Reading("attacker", "↓"),
    "expected_cost": Reading("cost", "↓", 0.0),
    "impact_ratio": Reading("ratio", "↑", 1.0),
}
Readings = Mapping[str, Literal["expected_cost", "impact_ratio"]]
"""By objective, what it is shown as, where that is not the stored figure."""
EXPECTED_COST, IMPACT_RATIO, POSITIVE_RATE = "expected cost", "impact ratio", "positive rate"
"""Names among the further figures."""


class Objectives(Value):
    utility: float
    fairness_gap: float
    attacker_accuracy: float

    @property
    def values(self) -> tuple[float, float, float]:
        return self.utility, self.fairness_gap, self.attacker_accuracy

    @property
    def costs(self) -> tuple[float, float, float]:
        """The three, signed so that less is better."""
        return -self.utility, self.fairness_gap, self.attacker_accuracy


class Intervals(Value):
    utility: Interval
    fairness_gap: Interval
    attacker_accuracy: Interval


class GroupFigures(Value):
    """How one sensitive group fares. With more than two classes, rates are means over the classes."""

    name: str
    finding: str | None = None
    """With several findings, a group has figures for each, on the rows for which it is known."""
    rows: int
    utility: float | None
    """Like the rates, None if the group lacks a class that it needs."""
    tpr: float | None = None
    fpr: float | None = None
    extra: dict[str, float] = {}
    """Further figures, under names that are fit to print."""
    calibration: dict[str, float] = {}
    """The same, on what a classifier's decisions and scores mean in this group."""

    @property
    def title(self) -> str:
        return f"“{self.name}”" + (f" in {self.finding}" if self.finding else "")


class FindingFigures(Value):
    """One of several findings, on the rows for which it is known. Its intervals hold for it alone."""

    name: str
    rows: int
    unknown: int
    """The rows that are left out."""
    utility: float
    guess_utility: float
    fairness_gap: float | None
    """None without a sensitive attribute."""
    intervals: dict[str, Interval]
    extra: dict[str, float]
    threshold: float | None = None
    """In a study, with two classes: the score above which its decision is positive."""


class AttackerCurve(Value):
    """The strongest attacker against the number of rows that it learns from."""

    rows: tuple[int, ...]
    accuracies: tuple[float, ...]
    rising: bool
    """Whether doubling the rows gained more than noise: then more rows would probably find more."""


class Figures(Objectives):
    """All that is measured on one split."""

    intervals: Intervals
    groups: tuple[GroupFigures, ...]
    findings: tuple[FindingFigures, ...] = ()
    """If there are several. Utility is then the mean of theirs, and the gap the greatest."""
    attackers: dict[str, float]
    """The balanced accuracy of each fresh attacker; the objective is the greatest."""
    attacker_tpr: float | None = None
    """The largest share of one private class that an attacker picks out, at an FPR of `LOW_FPR`.

    An average hides a few people who are fully exposed. Results of format 1 lack it.
    """
    attacker_curve: AttackerCurve | None = None
    """On the test rows, for a continuous release."""
    adversary_accuracy: float | None = None
    """That of the training's own privacy adversary. Far below the attackers', it was only fooled."""
    extra: dict[str, float] = {}
    """Further figures, under names that are fit to print."""
    readings: Readings = {}

    def reading(self, key: str) -> Reading:
        return READINGS[self.readings.get(key, key)]

    @property
    def impact_ratio(self) -> float | None:
        """The least one, if that is what the gap measures."""
        return 1 - self.fairness_gap if "fairness_gap" in self.readings else None

    @property
    def expected_cost(self) -> float | None:
        """Of one decision, if that is what utility measures."""
        return 0 - self.utility if "utility" in self.readings else None

    @property
    def measured(self) -> list[str]:
        """The objectives that mean something: a study may have no sensitive attribute, or no private one."""
        meaningful = True, len({group.name for group in self.groups}) > 1, bool(self.attackers)
        return list(compress(Objectives.model_fields, meaningful))

    def json_value(self) -> dict[str, Any]:
        """For users. An objective that the study does not have is null, and so are its limits."""
        value = self.model_dump(mode="json")
        for key, name in self.readings.items():
            for each in (value, *value["findings"]):
                each[name] = self.reading(key)(each[key])
                each["intervals"][name] = list(self.reading(key).ends(*each["intervals"][key]))
        for key in Objectives.model_fields.keys() - self.measured:
            value[key], value["intervals"][key] = None, [None, None]
        return value


class Influence(Value):
    """Some figures, and how each of a fixed set of random blocks of people moves them."""

    values: tuple[float, ...]
    sizes: tuple[float, ...]
    """How many independent units of equal weight each figure rests on: people, or clusters of them."""
    trials: tuple[float, ...]
    """How many independent observations each figure is worth. A large cluster may be worth several."""
    errors: str
    """[figures, blocks] as float32, in base64: each block's share of each figure's sampling error."""


class Paired(Value):
    """What it takes to compare two models on the same rows. A part that cannot be had is left out."""

    utility: Influence | None = None
    compared: tuple[Influence, ...] = ()
    """Each rate that the gap compares, with a figure for each group. For a ratio, its logarithm."""
    reference: int | None = None
    """The group that the others may not fall short of, if not every pair is compared."""
    attacker: Influence | None = None
    merited: Influence | None = None
    """For each group, how often those who merit the favourable outcome get it."""
    merited_by_finding: tuple[Influence | None, ...] = ()
    """In its place, where there are several findings."""
    decisions: tuple[str, ...] = ()
    """For each group, a classifier's decisions in the order of the rows: int16, compressed, in base64."""


class Curve(Value):
    name: str
    x: tuple[float, ...]
    y: tuple[float, ...]


class Chart(Value):
    """Curves on shared axes, such as ROC curves. Keep each to about a hundred points."""

    title: str
    caption: str
    x_label: str
    y_label: str
    log_x: bool = False
    curves: tuple[Curve, ...]


class Gallery(Value):
    """Small pictures, such as faces before and after they were perturbed."""

    title: str
    caption: str
    strips: dict[str, str]
    """By label, one row of pictures side by side: a JPEG file in base64."""


Exhibit = Chart | Gallery
"""What a model's figures alone cannot show. The report draws it, without knowing what it is of."""


class AttributeEstimate(Value):
    name: str
    accuracy: float
    """Balanced, on the test rows."""


class Disclosure(Value):
    """Of a model whose method may estimate the sensitive or the private attribute from the inputs."""

    estimates: tuple[AttributeEstimate, ...] = ()
    """Those that this model uses, and that its export therefore holds."""
    columns: dict[str, float] = {}
    """The input columns on which the estimates rest most. For each, the share of test rows whose outcome
    changes when the estimators alone are given another row's value of it. The outcome is the decision for
    `postprocess`, and the estimated class for `matching`."""
    cut: float | None = None
    """With two classes, the probability of the target above which a rule that reads no estimate decides
    positive. None too if it decides the same for everyone."""
    departure: float | None = None
    """Of a fitted estimator and its refit: the share of validation rows that they class differently."""


class Result(Value):
    validation: Figures
    test: Figures
    releases: str
    """In words, what the model gives out and the attackers were given."""
    threshold: float | None = None
    certificate: Certificate | None = None
    exhibits: tuple[Exhibit, ...] = ()
    disclosure: Disclosure | None = None
    paired: Paired = Paired()
    """On test rows, but for who merits what: a pick reads that, so it is of validation rows."""

    def amended(self, split: str, **figures: object) -> Self:
        """With what a method adds to the figures of `validation` or of `test`."""
        return self.model_copy(update={split: getattr(self, split).model_copy(update=figures)})


class ReferenceFigures(Value):
    """What is had on one split without any training."""

    guess_utility: float
    chance: float
    attacker_on_input: float
    attacker_on_label: float | None = None


class SweepPoint(Value):
    threshold: float
    validation: Objectives
    test: Objectives


class References(Value):
    """What a study's models are judged against. Measured once, with the baseline."""

    validation: ReferenceFigures
    test: ReferenceFigures
    sweep: tuple[SweepPoint, ...] = ()
    """The baseline releasing its decision alone, at many thresholds: the threshold sweep."""
    decision: Result | None = None
    """A classifier's baseline if it released its decision alone: what a discrete release is compared with."""
    weights: tuple[str, ...] = ()
    """If `data.weight` is given, that of the rows in `Paired.decisions`: float16, in base64."""
