"""The [search] table of a study file, and what its keys mean for every method that has their parameter."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, PositiveInt, model_validator

from trainers.errors import InputError
from trainers.ranges import Choice, Domain, Range, Scalar
from trainers.recipe import Bottleneck, WrittenBottleneck
from trainers.values import Value

Mode = Literal["pareto", "grid"]

WEIGHTS = "alpha", "beta"
PARAMETERS = *WEIGHTS, "lr", "adversary_lr", "adversary_steps", "bottleneck", "threshold"
"""Those that have a key here. A method may have any others, whose domains it alone declares."""
RATES = "lr", "adversary_lr"
FIXED_IN_GRID: dict[str, Domain] = {
    "threshold": Range(0.5, 0.5),
    "adversary_steps": Choice(1),
    "bottleneck": Choice("none"),
}
"""The paper's protocol on the paper's model: only α and β vary."""
PAPERS_GRID = 0, 0.01, 0.05, 0.1, 0.5, 1, 5, 10
UNBRED_FINETUNES = 4
"""The baseline, its recipe again for heads, and two with adversaries, which are the first parents."""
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


Pair = Annotated[tuple[float, float], BeforeValidator(_as_pair), AfterValidator(_ordered)]
Bottlenecks = Annotated[tuple[WrittenBottleneck, ...], BeforeValidator(_expanded), AfterValidator(_distinct)]
Steps = Annotated[tuple[PositiveInt, ...], BeforeValidator(_as_list), AfterValidator(_distinct)]


class StatedRange(Value):
    range: tuple[int | float, int | float]
    log: bool = False
    whole: bool | None = None
    """By default, whether both ends are written as whole numbers and the parameter is no float."""

    def domain(self, given: object) -> Range:
        whole = all(isinstance(end, int) for end in self.range) and not isinstance(given, float)
        return Range(*self.range, self.log, whole if self.whole is None else self.whole)


def _as_stated(given: object) -> StatedRange | tuple[Scalar, ...]:
    if isinstance(given, Range):
        return StatedRange(range=(given.low, given.high), log=given.log, whole=given.whole or None)
    if isinstance(given, dict | StatedRange):
        return StatedRange.model_validate(given)
    listed = given.values if isinstance(given, Choice) else given
    values = [each.item() if isinstance(each, np.generic) else each for each in _as_list(listed)]
    if not all(isinstance(each, Scalar) for each in values):
        raise ValueError("write { range = [low, high] }, or a list of plain numbers, text, true and false")
    return _distinct(tuple(values))


class SearchSettings(Value):
    """A range may be one number, which fixes the parameter. One that is left out is each method's own."""

    mode: Mode = "pareto"
    trials: int = Field(default=64, ge=1, le=100_000)
    seed: int = 0
    sampler: Literal["nsga2", "nsga3", "tpe", "gp", "random"] = "nsga2"
    population: int | None = Field(default=None, ge=2)
    """By default sized to the budget. Never less than the number of workers that create the study."""

    finetunes: int | None = Field(default=None, ge=2)
    """How many trials fine-tune a backbone, the baseline too, where the others read their features."""

    alpha: Pair | None = None
    """On a log scale; exactly 0 is tried too."""
    beta: Pair | None = None
    lr: Pair | None = None
    adversary_lr: Pair | None = None
    adversary_steps: Steps | None = None
    bottleneck: Bottlenecks | None = None
    threshold: Pair | None = None
    parameters: dict[str, Annotated[StatedRange | tuple[Scalar, ...], BeforeValidator(_as_stated)]] = {}
    """Of the estimator, or of the user's own method: a range, or a list to choose from."""
    optional_inputs: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    """Columns that a trial may leave out."""

    grid: Annotated[tuple[NonNegativeFloat, ...], AfterValidator(_distinct)] = PAPERS_GRID
    """In grid mode, the values of α and of β."""
    grid_seeds: PositiveInt = 3

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if (0, 0) in (self.lr, self.adversary_lr):
            raise ValueError("learning rates must be above 0")
        if self.threshold and not 0 < self.threshold[0] <= self.threshold[1] < 1:
            raise ValueError("threshold must lie between 0 and 1")
        if self.mode == "grid" and (self.parameters or self.optional_inputs):
            raise ValueError("a grid varies α and β alone, so leave parameters and optional_inputs out")
        if 0 not in self.grid:
            raise ValueError("grid must hold 0, for the baseline")
        return self

    @property
    def domains(self) -> dict[str, Domain]:
        """Of the parameters that are stated."""
        stated = self.model_dump(mode="json", include=set(PARAMETERS), exclude_none=True)
        return {
            name: Choice(*given)
            if name in ("adversary_steps", "bottleneck")
            else Range(given[0], given[1], log=name != "threshold")
            for name, given in stated.items()
        }

    def usual_finetunes(self, workers: int) -> int:
        """Each worker gets one of the first, and one that can be bred from those. Half the budget is left."""
        return max(2, min(max(UNBRED_FINETUNES, workers) + workers, self.trials // 2))

    def grid_size(self, weights: int) -> int:
        """For a method that has so many of α and β. A budget above it is refused."""
        size = len(self.grid) ** weights * self.grid_seeds
        if "trials" in self.model_fields_set and self.trials > size:
            raise InputError(f"search: the grid has {size} trials; leave search.trials out, or lower it.")
        return size


def unpenalised_value(name: str, domain: Domain) -> Scalar:
    """α = β = 0, middling learning rates, and the most open release. Any other is at its least or first."""
    if name in WEIGHTS:
        return 0.0
    if isinstance(domain, Range):
        if name in RATES:
            return domain.clip(float(f"{domain.at(0.5):.2g}"))
        return domain.clip(0.5) if name == "threshold" else domain.at(0)
    if name == "bottleneck":
        return str(min(map(Bottleneck.parse, domain.values), key=lambda release: release.closedness))
    return min(domain.values) if name == "adversary_steps" else domain.values[0]
