"""The `[limits]` table of a study file, and the studies in which limits can be guaranteed."""

from collections.abc import Iterable

from pydantic import Field

from hpo.config.space import MethodSpace
from trainers.data.settings import DataSettings
from trainers.display import rounded_down, rounded_up
from trainers.errors import InputError
from trainers.metrics.results import Objectives
from trainers.metrics.settings import MetricSettings
from trainers.plugins import is_plugin
from trainers.ranges import Choice
from trainers.recipe import Bottleneck
from trainers.settings import Setup
from trainers.values import Value

CALIBRATION = 0.2
"""The share of the rows that limits set aside, unless `data.calibration` says otherwise."""


class Limits(Value):
    """The most gap and leak that a model may have, or its least ratio. Without any, this is false."""

    gap: float | None = Field(default=None, gt=0)
    attacker: float | None = Field(default=None, gt=0, le=1)
    impact_ratio: float | None = Field(default=None, gt=0, lt=1)

    def __bool__(self) -> bool:
        return self.most_gap is not None or self.attacker is not None

    def __str__(self) -> str:
        stated = (
            ("gap ≤", self.gap),
            ("impact ratio ≥", self.impact_ratio),
            ("attacker accuracy ≤", self.attacker),
        )
        return " and ".join(f"{name} {limit:g}" for name, limit in stated if limit is not None)

    @property
    def most_gap(self) -> float | None:
        """The limit on the gap as it is stored and searched."""
        return self.gap if self.impact_ratio is None else 1 - self.impact_ratio

    def proved(self, gap: float, attacker: float) -> str:
        """These upper limits of what is limited, in words."""
        words = {
            "gap": f"gap ≤ {rounded_up(gap)}"
            if self.impact_ratio is None
            else f"impact ratio ≥ {rounded_down(1 - gap)}",
            "attacker accuracy": f"attacker accuracy ≤ {rounded_up(attacker)}",
        }
        return " and ".join(words[name] for name, _, _ in self.beside(gap, attacker))

    def with_gap(self, metrics: MetricSettings) -> MetricSettings:
        """A limit on the impact ratio makes that the study's gap, unless another one is stated."""
        if self.impact_ratio is not None and "gap" not in metrics.model_fields_set:
            metrics = metrics.model_copy(update={"gap": "impact_ratio"})
        if self.impact_ratio is not None and metrics.gap != "impact_ratio":
            raise InputError(
                f"limits.impact_ratio needs metrics.gap = 'impact_ratio', and the gap is {metrics.gap!r}. "
                "Change metrics.gap, or leave it out."
            )
        if self.gap is not None and metrics.gap == "impact_ratio":
            raise InputError(
                "The study's gap is the impact ratio, of which more is better. In place of limits.gap, "
                "write the least that it may be, such as limits.impact_ratio = 0.8."
            )
        return metrics

    def beside(self, gap: float, attacker: float) -> list[tuple[str, float, float]]:
        """Each limit that is set: its name, itself, and the figure that is held against it."""
        both = ("gap", self.most_gap, gap), ("attacker accuracy", self.attacker, attacker)
        return [(name, limit, figure) for name, limit, figure in both if limit is not None]

    def refuse_absent(self, data: DataSettings) -> None:
        for name, role in ("gap", "sensitive"), ("impact_ratio", "sensitive"), ("attacker", "private"):
            if getattr(self, name) is not None and not getattr(data, role).parts:
                figure = name.replace("_", " ")
                raise InputError(f"A limit on the {figure} needs a {role} attribute, and the study has none.")

    def excess(self, figures: Objectives) -> float:
        """By how much the figures break the limits, in sum."""
        held = self.beside(figures.fairness_gap, figures.attacker_accuracy)
        return sum(max(0.0, figure - limit) for _, limit, figure in held)


def why_unprovable(limits: Limits, setup: Setup, spaces: Iterable[MethodSpace]) -> str | None:
    """A clause that says why no number of rows could prove these limits, if that is so."""
    if not setup.classifies:
        return "only a classifier's limits can be tested"
    if limits.gap is not None and is_plugin(setup.metrics.gap):
        return "there is no test for a gap in a metric of your own"
    releases = [
        Bottleneck.parse(release)
        for space in spaces
        if isinstance(choice := space.parameters.get("bottleneck"), Choice)
        for release in choice.values
    ]
    if limits.attacker is not None and not any(release.discrete for release in releases):
        return "only a decision or a code can be proved against every attacker, and this search has neither"
    return None
