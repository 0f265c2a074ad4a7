"""The [search] table of a study file, and the defaults that depend on what is trained."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, PositiveInt, model_validator

from trainers.recipe import Bottleneck, WrittenBottleneck
from trainers.settings import Setup
from trainers.values import Value

Mode = Literal["pareto", "grid"]

FAMILIES = {
    "narrow": ("narrow 2", "narrow 4"),
    "code": ("code 1x4", "code 2x3", "code 4x3"),
}
"""What the bare words stand for in `search.bottleneck`. One bit would be the decision by another name."""


def _as_pair(value: object) -> object:
    return value if isinstance(value, list | tuple) else (value, value)


def _as_list(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if not (0 < pair[0] <= pair[1] or pair == (0, 0)):
        raise ValueError("write one number, or a range [low, high] with 0 < low ≤ high")
    return pair


def _expanded(value: object) -> list[object]:
    return [one for word in _as_list(value) for one in FAMILIES.get(str(word).strip().lower(), [word])]


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise ValueError("give at least one value")
    return tuple(dict.fromkeys(values))


Range = Annotated[tuple[float, float], BeforeValidator(_as_pair), AfterValidator(_ordered)]
Bottlenecks = Annotated[tuple[WrittenBottleneck, ...], BeforeValidator(_expanded), AfterValidator(_distinct)]
Steps = Annotated[tuple[PositiveInt, ...], BeforeValidator(_as_list), AfterValidator(_distinct)]


class SearchSettings(Value):
    """A range may be one number, which fixes the parameter. The defaults here are a frozen classifier's."""

    mode: Mode = "pareto"
    trials: int = Field(default=64, ge=1, le=100_000)
    seed: int = 0
    sampler: Literal["nsga2", "nsga3", "tpe", "gp", "random"] = "nsga2"
    population: int | None = Field(default=None, ge=2)
    """By default sized to the budget. Never less than the number of workers that create the study."""
    early_stopping: bool = False
    """Stop the trials that fall behind, in a search that fine-tunes a classifier. It loses slow starters."""

    alpha: Range = (0.01, 10.0)
    """On a log scale; exactly 0 is tried too."""
    beta: Range = (0.01, 10.0)
    lr: Range = (1e-3, 1e-2)
    adversary_lr: Range = (1e-3, 1e-2)
    adversary_steps: Steps = (1, 3)
    bottleneck: Bottlenecks = Field(default=("none", "narrow", "code", "decision"), validate_default=True)
    threshold: Range = (0.2, 0.85)

    grid: Annotated[tuple[NonNegativeFloat, ...], AfterValidator(_distinct)] = (
        0,
        0.01,
        0.05,
        0.1,
        0.5,
        1,
        5,
        10,
    )
    """In grid mode, the values of α and of β."""
    grid_seeds: PositiveInt = 3

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if 0 in (*self.lr, *self.adversary_lr):
            raise ValueError("learning rates must be above 0")
        if not 0 < self.threshold[0] <= self.threshold[1] < 1:
            raise ValueError("threshold must lie between 0 and 1")
        if 0 not in self.grid:
            raise ValueError("grid must hold 0, for the baseline")
        return self

    @property
    def grid_size(self) -> int:
        return len(self.grid) ** 2 * self.grid_seeds

    def completed_for(self, setup: Setup) -> "SearchSettings":
        """With every key that the user left out set to what suits `setup`."""
        stated = self.model_dump(exclude_unset=True)
        settings = SearchSettings.model_validate(_defaults(setup) | stated)
        if setup.train.method == "debias" and settings.beta != (0, 0):
            raise ValueError("adversarial debiasing has no privacy adversary; leave beta out")
        if setup.matches_faces and any(bottleneck.discrete for bottleneck in settings.bottleneck):
            raise ValueError("faces are matched on features; let bottleneck be 'none' or, say, 'narrow 64'")
        if self.mode == "pareto":
            return settings
        # The grid is the paper's protocol on the paper's model: only α and β vary.
        trials = stated.get("trials", self.grid_size)
        if trials > self.grid_size:
            raise ValueError(f"the grid has {self.grid_size} trials; leave search.trials out, or lower it")
        paper = {"bottleneck": (Bottleneck(),), "threshold": (0.5, 0.5), "adversary_steps": (1,)}
        return settings.model_copy(update={"trials": trials, **paper})


def _defaults(setup: Setup) -> dict[str, object]:
    defaults: dict[str, object] = {}
    if setup.finetunes:
        defaults |= {"lr": (3e-5, 1e-3), "adversary_lr": (3e-4, 3e-3)}
    if setup.metrics.utility == "tpr":
        # The threshold is set by the FPR, which a code of very few values cannot come close to.
        defaults |= {"bottleneck": ("none", "narrow", "code 1x16", "code 2x4", "code 4x3", "decision")}
    match setup.train.method:
        case "pass":
            defaults |= {
                "bottleneck": ("none", "narrow 96", "narrow 64", "narrow 48", "narrow 32"),
                "adversary_steps": 1,
            }
        case "debias":
            defaults |= {"bottleneck": "decision", "beta": 0, "adversary_steps": 1}
        case "san":
            defaults |= {"bottleneck": "none", "adversary_steps": 1}
    return defaults
