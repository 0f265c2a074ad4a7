"""The search space: for each of a study's methods, where each of its parameters is searched."""

from collections.abc import Mapping
from typing import Any

from hpo.config.search import SearchSettings
from trainers.errors import InputError
from trainers.methods import method_named
from trainers.methods.base import Method
from trainers.methods.function import Function
from trainers.ranges import Choice, Domain, Range
from trainers.recipe import Bottleneck, Recipe
from trainers.settings import Setup
from trainers.values import Value

WEIGHTS = "alpha", "beta"
OPENNESS = "none", "narrow", "code", "decision"


class MethodSpace(Value):
    """Stored with the study, so that later defaults cannot change it, and readers import no method."""

    parameters: dict[str, Domain]
    aims: dict[str, str]
    """What each weight pushes a model towards."""
    function: bool = False
    """Whether the method is a user's function, whose checkpoints open without it."""
    quick: bool = False
    """Whether a trial takes only milliseconds."""

    @property
    def weights(self) -> tuple[str, ...]:
        return tuple(name for name in WEIGHTS if name in self.parameters)

    @property
    def varies(self) -> bool:
        """Whether its trials differ in more than their seed, release and threshold."""
        return bool(self.parameters.keys() - {"bottleneck", "threshold"})

    def has_ranges_of(self, function: str, setup: Setup) -> bool:
        """Whether the user's function still has the parameters that only it has, with the same ranges."""
        stored, now = (
            {name: domain for name, domain in parameters.items() if name not in Recipe.model_fields}
            for parameters in (self.parameters, Function(function).parameters(setup))
        )
        return stored == now

    def without(self, name: str) -> "MethodSpace":
        kept = {key: domain for key, domain in self.parameters.items() if key != name}
        return self.model_copy(update={"parameters": kept})

    def undefended(self) -> dict[str, Any]:
        """α = β = 0, middling learning rates, and the most open release. Any other is at its least."""
        return dict(map(_undefended, self.parameters, self.parameters.values()))


def spaces_of(setup: Setup, search: SearchSettings) -> dict[str, MethodSpace]:
    """Each method's defaults, with what `search` states in their place."""
    return {name: _space(name, setup, search) for name in setup.train.method}


def parameters_of(method: Method, setup: Setup) -> dict[str, Domain]:
    """Without the weight of an attribute that the study does not have."""
    absent = {"fairness": not setup.data.sensitive.parts, "privacy": not setup.data.private.parts}
    found = method.parameters(setup)
    return {name: domain for name, domain in found.items() if not absent.get(method.aims.get(name, ""))}


def recipe_of(method: str, seed: int, values: Mapping[str, Any]) -> Recipe:
    common = {name: value for name, value in values.items() if name in Recipe.model_fields}
    own = {name: value for name, value in values.items() if name not in common}
    return Recipe(method=method, seed=seed, own=own, **common)


def openness(bottleneck: Bottleneck) -> tuple[int, int, int]:
    """Least for the release that gives out most."""
    return OPENNESS.index(bottleneck.kind), -bottleneck.width, -bottleneck.levels


def _space(name: str, setup: Setup, search: SearchSettings) -> MethodSpace:
    method = method_named(name)
    parameters, stated = parameters_of(method, setup), search.domains
    if search.mode == "grid":
        # The paper's protocol on the paper's model: only α and β vary.
        stated |= {"threshold": Range(0.5, 0.5), "adversary_steps": Choice(1)}
        if method.releases(Bottleneck()):
            stated["bottleneck"] = Choice("none")
    parameters = {key: stated.get(key, default) for key, default in parameters.items()}
    if isinstance(wanted := parameters.get("bottleneck"), Choice):
        if not (able := [one for one in wanted.values if method.releases(Bottleneck.parse(one))]):
            raise InputError(
                f"search.bottleneck: {name!r} can release none of these. By default it has "
                f"{method.parameters(setup)['bottleneck']}."
            )
        parameters["bottleneck"] = Choice(*able)
    aims = {weight: aim for weight, aim in method.aims.items() if weight in parameters}
    return MethodSpace(
        parameters=parameters, aims=aims, function=isinstance(method, Function), quick=method.quick
    )


def _undefended(name: str, domain: Domain) -> tuple[str, Any]:
    match name, domain:
        case "alpha" | "beta", _:
            return name, 0.0
        case "threshold", Range():
            return name, domain.clip(0.5)
        case "lr" | "adversary_lr", Range():
            return name, domain.clip(float(f"{domain.at(0.5):.2g}"))
        case "bottleneck", Choice():
            return name, str(min(map(Bottleneck.parse, domain.values), key=openness))
        case "adversary_steps", Choice():
            return name, min(domain.values)
    return name, domain.low if isinstance(domain, Range) else domain.values[0]
