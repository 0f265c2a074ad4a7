"""The search space: for each of a study's methods, where each of its parameters is searched."""

from typing import Any

from hpo.config.search import FIXED_IN_GRID, PARAMETERS, WEIGHTS, SearchSettings, unpenalised_value
from trainers.errors import InputError
from trainers.methods import method_named
from trainers.methods.base import Cost, Method
from trainers.methods.function import Function
from trainers.ranges import Choice, Domain
from trainers.recipe import Bottleneck
from trainers.settings import Setup
from trainers.values import Value


class MethodSpace(Value):
    """Stored with the study, so that later defaults cannot change it, and readers import no method."""

    parameters: dict[str, Domain]
    aims: dict[str, str]
    """What each weight pushes a model towards."""
    cost: Cost
    function: bool = False
    """Whether the method is a user's function, whose checkpoints open without it."""
    repairs_score: bool = False
    decides_by_estimates: bool = False
    erases: bool = False
    """These three are the `Method`'s."""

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
            {name: domain for name, domain in parameters.items() if name not in PARAMETERS}
            for parameters in (self.parameters, Function(function).parameters(setup))
        )
        return stored == now

    def without(self, name: str) -> "MethodSpace":
        kept = {key: domain for key, domain in self.parameters.items() if key != name}
        return self.model_copy(update={"parameters": kept})

    def unpenalised(self) -> dict[str, Any]:
        """The parameters of the method's trial for utility alone."""
        return {name: unpenalised_value(name, domain) for name, domain in self.parameters.items()}


def spaces_of(setup: Setup, search: SearchSettings) -> dict[str, MethodSpace]:
    """Each method's defaults, with what `search` states in their place."""
    return {name: _space(name, setup, search) for name in setup.train.method}


def parameters_of(method: Method, setup: Setup) -> dict[str, Domain]:
    """Without the weight of an attribute that the study does not have."""
    absent = {"fairness": not setup.data.sensitive.parts, "privacy": not setup.data.private.parts}
    found = method.parameters(setup)
    return {name: domain for name, domain in found.items() if not absent.get(method.aims.get(name, ""))}


def _space(name: str, setup: Setup, search: SearchSettings) -> MethodSpace:
    method = method_named(name)
    parameters, stated = parameters_of(method, setup), search.domains
    if search.mode == "grid":
        releases_all = method.releases(Bottleneck())
        stated |= {key: fixed for key, fixed in FIXED_IN_GRID.items() if key != "bottleneck" or releases_all}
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
        parameters=parameters,
        aims=aims,
        function=isinstance(method, Function),
        cost=method.cost(setup),
        repairs_score=method.repairs_score,
        decides_by_estimates=method.decides_by_estimates,
        erases=method.erases,
    )
