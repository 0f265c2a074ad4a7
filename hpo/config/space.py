"""The search space: for each of a study's methods, where each of its parameters is searched."""

from typing import Any

from hpo.config.search import FIXED_IN_GRID, PARAMETERS, RATES, WEIGHTS, SearchSettings, unpenalised_value
from trainers.errors import InputError, nearest
from trainers.methods import method_named
from trainers.methods.base import Cost, Method
from trainers.methods.function import Function
from trainers.ranges import Choice, Domain, Range, Scalar
from trainers.recipe import Bottleneck, input_key, tuned_key
from trainers.settings import Setup
from trainers.transfer import frozen
from trainers.values import Value


class MethodSpace(Value):
    """Stored with the study, so that later defaults cannot change it, and readers import no method."""

    parameters: dict[str, Domain]
    given: dict[str, Scalar | None] = {}
    """The parameters that tune the user's model, with its values as it was given. None is any other value."""
    aims: dict[str, str]
    """What each weight pushes a model towards."""
    cost: Cost
    function: bool = False
    """Whether the method is a user's function, whose checkpoints open without it."""
    on_backbone: bool = False
    """Whether its trials are heads, which read the features of the study's fine-tuned trials."""
    repairs_score: bool = False
    decides_by_estimates: bool = False
    plain: bool = False
    erases: bool = False
    """These four are the `Method`'s."""

    @property
    def weights(self) -> tuple[str, ...]:
        return tuple(name for name in WEIGHTS if name in self.parameters)

    @property
    def varies(self) -> bool:
        """Whether its trials differ in more than their seed, release and threshold."""
        return bool(self.parameters.keys() - {"bottleneck", "threshold"})

    def has_ranges_of(self, function: str, setup: Setup, search: SearchSettings) -> bool:
        """Whether the user's function still has the parameters that only it has, with the same ranges."""
        stored, now = (
            {name: domain for name, domain in parameters.items() if name not in PARAMETERS}
            for parameters in (self.parameters, _space(function, setup, search).parameters)
        )
        return stored == now

    def without(self, name: str) -> "MethodSpace":
        kept = {key: domain for key, domain in self.parameters.items() if key != name}
        return self.model_copy(update={"parameters": kept})

    def unweighted(self) -> dict[str, Any]:
        """Its weights and its threshold, as in the trial for utility alone."""
        return {name: value for name, value in self.unpenalised().items() if name in (*WEIGHTS, "threshold")}

    def unpenalised(self) -> dict[str, Any]:
        """The parameters of the method's trial for utility alone."""
        return {
            name: unpenalised_value(name, domain) for name, domain in self.parameters.items()
        } | self.given


def spaces_of(setup: Setup, search: SearchSettings) -> dict[str, MethodSpace]:
    """Each method's defaults, with what `search` states in their place."""
    spaces = {name: _space(name, setup, search) for name in setup.train.method}
    takers = [method for method in map(method_named, spaces) if "search.parameters" in method.settings]
    for name in search.parameters if takers else ():
        if not any(tuned_key(name) in space.parameters for space in spaces.values()):
            known = [
                each for method in takers for each in (*method.tunable(setup), *method.parameters(setup))
            ]
            hint = f"Write search.{name}." if name in PARAMETERS else nearest(name, known)
            raise InputError(f"search.parameters: the model has no parameter {name!r}. {hint}")
    return spaces


def _tuned(
    method: Method, setup: Setup, search: SearchSettings, declared: dict[str, Domain]
) -> tuple[dict[str, Domain], dict[str, Scalar | None]]:
    """What [search.parameters] and optional_inputs add or replace, and the values as they were given."""
    domains: dict[str, Domain] = {}
    given: dict[str, Scalar | None] = {}
    tunable = method.tunable(setup) if search.parameters and "search.parameters" in method.settings else {}
    for name, stated in search.parameters.items() if "search.parameters" in method.settings else ():
        if name in tunable:
            value = given[tuned_key(name)] = tunable[name] if isinstance(tunable[name], Scalar) else None
        elif (domain := declared.get(tuned_key(name))) is not None:
            value = 0.0 if isinstance(domain, Range) and not domain.whole else None
        else:
            continue
        domains[tuned_key(name)] = Choice(*stated) if isinstance(stated, tuple) else stated.domain(value)
    for column in search.optional_inputs if "search.optional_inputs" in method.settings else ():
        domains[input_key(column)], given[input_key(column)] = Choice(True, False), True
    return domains, given


def heads_of(setup: Setup) -> list[str]:
    """The methods that read fixed features, in a study whose other methods fine-tune a backbone."""
    methods = {name: method_named(name) for name in setup.train.method if setup.finetunes}
    heads = [name for name, method in methods.items() if not method.fine_tunes]
    able = len(heads) < len(methods) and all(methods[name].cost(frozen(setup)) != "slow" for name in heads)
    return heads if able else []


def parameters_of(method: Method, setup: Setup) -> dict[str, Domain]:
    """Without the weight of an attribute that the study does not have."""
    absent = {"fairness": not setup.data.sensitive.parts, "privacy": not setup.data.private.parts}
    found = method.parameters(setup)
    return {name: domain for name, domain in found.items() if not absent.get(method.aims.get(name, ""))}


def _space(name: str, setup: Setup, search: SearchSettings) -> MethodSpace:
    method, on_backbone = method_named(name), name in heads_of(setup)
    setup = frozen(setup) if on_backbone else setup
    parameters, stated = parameters_of(method, setup), search.domains
    if on_backbone:  # Stated rates are the backbone's, and far too low for a head.
        stated = {key: domain for key, domain in stated.items() if key not in RATES}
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
    tuned, given = _tuned(method, setup, search, parameters)
    return MethodSpace(
        parameters=parameters | tuned,
        given=given,
        aims=aims,
        function=isinstance(method, Function),
        on_backbone=on_backbone,
        cost=method.cost(setup),
        repairs_score=method.repairs_score,
        decides_by_estimates=method.decides_by_estimates,
        plain=method.plain,
        erases=method.erases,
    )
