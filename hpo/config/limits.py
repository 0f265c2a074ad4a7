"""The `[limits]` table of a study file, and the studies in which limits can be guaranteed."""

from collections.abc import Iterable

from pydantic import Field

from hpo.config.space import MethodSpace
from trainers.data.settings import DataSettings
from trainers.errors import InputError
from trainers.metrics.results import Objectives
from trainers.plugins import is_plugin
from trainers.ranges import Choice
from trainers.recipe import Bottleneck
from trainers.settings import Setup
from trainers.values import Value

CALIBRATION = 0.2
"""The share of the rows that limits set aside, unless `data.calibration` says otherwise."""


class Limits(Value):
    """The most that a model may have of each. Without any, this is false."""

    gap: float | None = Field(default=None, gt=0)
    attacker: float | None = Field(default=None, gt=0, le=1)

    def __bool__(self) -> bool:
        return self.gap is not None or self.attacker is not None

    def __str__(self) -> str:
        return " and ".join(f"{name} ≤ {limit:g}" for name, limit, _ in self.beside(0, 0))

    def beside(self, gap: float, attacker: float) -> list[tuple[str, float, float]]:
        """Each limit that is set: its name, itself, and the figure that is held against it."""
        both = ("gap", self.gap, gap), ("attacker accuracy", self.attacker, attacker)
        return [(name, limit, figure) for name, limit, figure in both if limit is not None]

    def refuse_absent(self, data: DataSettings) -> None:
        for name, role in ("gap", "sensitive"), ("attacker", "private"):
            if getattr(self, name) is not None and not getattr(data, role).parts:
                raise InputError(f"A limit on the {name} needs a {role} attribute, and the study has none.")

    def excess(self, figures: Objectives) -> float:
        """By how much the figures break the limits, in sum."""
        held = self.beside(figures.fairness_gap, figures.attacker_accuracy)
        return sum(max(0.0, figure - limit) for _, limit, figure in held)


def why_unprovable(limits: Limits, setup: Setup, spaces: Iterable[MethodSpace]) -> str | None:
    """A clause that says why no number of rows could prove these limits, if that is so."""
    if setup.task != "classification":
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
