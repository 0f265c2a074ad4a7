"""The search space as Optuna samples it, and the recipe that a sample stands for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from hpo.config.search import PARAMETERS, WEIGHTS
from hpo.config.space import MethodSpace
from trainers.errors import InputError, nearest
from trainers.ranges import Choice, Domain, Range
from trainers.recipe import Bottleneck, Recipe

Params = dict[str, Any]
"""A trial's parameters as Optuna has them."""

SHARE_OF_ZERO = 0.125
"""A log scale has no 0. So a weight's logarithm is also sampled below its range, where it means 0."""


@dataclass(frozen=True)
class Space:
    """The union of the methods' spaces. With several, each parameter is named `method.parameter`."""

    methods: Mapping[str, MethodSpace]

    @cached_property
    def distributions(self) -> dict[str, BaseDistribution]:
        return {
            name: CategoricalDistribution(domain.values)
            if isinstance(domain, Choice)
            else IntDistribution(int(domain.low), int(domain.high), log=domain.log)
            if domain.whole
            else FloatDistribution(domain.low, domain.high, log=domain.log)
            for name, domain in self._sampled.items()
        }

    def unpenalised(self, seed: int, failures: Mapping[str, int] = {}) -> list[Recipe]:
        """Each method's trial for utility alone, those with the most open kind of release first.

        A head has none, since its baseline is the fine-tuned one.
        After each of a method's `failures`, its choices without a key in [search] take their next value.
        """
        recipes = []
        for method, space in self.methods.items():
            if space.on_backbone:
                continue
            choices = {
                name: domain.values[failures.get(method, 0) % len(domain.values)]
                for name, domain in space.parameters.items()
                if isinstance(domain, Choice) and name not in (*PARAMETERS, *space.given)
            }
            recipes.append(Recipe(method=method, seed=seed, **space.unpenalised() | choices))
        return sorted(recipes, key=lambda recipe: recipe.bottleneck.closedness[0])

    def params(self, recipe: Recipe) -> Params:
        """The point that is nearest to it. A model as it was given may lie outside the space."""
        params: Params = {"method": recipe.method}
        for method, space in self.methods.items():
            values = recipe.parameters if method == recipe.method else space.unpenalised()
            for name in space.parameters:
                value, (sampled, domain) = values[name], self._encoded(method, name)
                if isinstance(domain, Choice):
                    params[sampled] = value if value in domain.values else domain.values[0]
                elif domain != space.parameters[name]:
                    params[sampled] = domain.clip(math.log10(value)) if value else domain.low
                else:
                    params[sampled] = domain.clip(value) if isinstance(value, int | float) else domain.at(0.5)
        return {name: params[name] for name in self._sampled}

    def recipe(self, params: Mapping[str, Any], seed: int) -> Recipe:
        method, values = params.get("method", next(iter(self.methods))), {}
        for name, domain in self.methods[method].parameters.items():
            sampled, encoded = self._encoded(method, name)
            values[name] = params.get(
                sampled, domain.at(0) if isinstance(domain, Range) else domain.values[0]
            )
            if isinstance(domain, Range) and encoded != domain:
                weight = 10 ** values[name]
                values[name] = min(weight, domain.high) if weight >= domain.low else 0.0
        return Recipe(method=method, seed=seed, **values)

    def enqueued(self, stated: Mapping[str, Any], seed: int) -> Recipe:
        """From some parameters, by their own names or by Optuna's. The others are as in the baseline."""
        method = stated.get("method") or self._method_with(stated)
        if method not in self.methods:
            raise InputError(f"The study has no method {method!r}. {nearest(str(method), self.methods)}")
        space, sampled = self.methods[method], self.recipe({**stated, "method": method}, seed).parameters
        names = {self._encoded(method, name)[0]: name for name in space.parameters}
        values = space.unpenalised()
        for key, value in stated.items():
            name = names.get(key, key)
            if name not in space.parameters:
                if key == "method" or key in self._sampled or (key in WEIGHTS and not value):
                    continue
                hint = nearest(key, space.parameters)
                raise InputError(f"{method!r} searches no parameter {key!r} in this study. {hint}")
            values[name] = _within(name, sampled[name] if key in names else value, space.parameters[name])
        return Recipe(method=method, seed=seed, **values)

    def _method_with(self, stated: Mapping[str, Any]) -> str:
        """The only one that has these parameters."""
        able = [
            method
            for method, space in self.methods.items()
            if all(key in space.parameters or key.startswith(f"{method}.") for key in stated)
        ]
        if len(able) != 1 < len(self.methods):
            raise InputError(f"Say which method is to be tried, as method=: {', '.join(self.methods)}.")
        return next(iter(able or self.methods))

    def spread(self, count: int, seed: int, methods: Sequence[str] = ()) -> list[Params]:
        """A Latin hypercube: `count` points that cover every parameter's range evenly, of these `methods`."""
        rng, domains = np.random.default_rng(seed), self._sampled
        if methods and "method" in domains:
            domains = domains | {"method": Choice(*methods)}
        columns = {
            name: [_quantile(name, domain, u) for u in (rng.permutation(count) + rng.random(count)) / count]
            for name, domain in domains.items()
        }
        return [{name: column[point] for name, column in columns.items()} for point in range(count)]

    @cached_property
    def _sampled(self) -> dict[str, Domain]:
        """Those that are not fixed, by Optuna's names for them."""
        domains: dict[str, Domain] = {"method": Choice(*self.methods)}
        for method, space in self.methods.items():
            domains.update(self._encoded(method, name) for name in space.parameters)
        return {
            name: domain
            for name, domain in domains.items()
            if (domain.low < domain.high if isinstance(domain, Range) else len(domain.values) > 1)
        }

    def _encoded(self, method: str, name: str) -> tuple[str, Domain]:
        domain, prefix = self.methods[method].parameters[name], f"{method}." * (len(self.methods) > 1)
        if name in WEIGHTS and isinstance(domain, Range) and domain.log and domain.low < domain.high:
            low, high = math.log10(domain.low), math.log10(domain.high)
            return f"{prefix}log10_{name}", Range(high - (high - low) / (1 - SHARE_OF_ZERO), high)
        return prefix + name, domain


def _within(name: str, value: Any, domain: Domain) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(domain, Choice):
        if value in domain.values:
            return domain.values[domain.values.index(value)]
        raise InputError(f"{name} cannot be {value!r}: the study chooses among {domain}.")
    if isinstance(value, int | float) and (domain.clip(value) == value or (name in WEIGHTS and value == 0)):
        return int(value) if domain.whole else float(value)
    kind = "whole numbers" if domain.whole else "numbers"
    raise InputError(
        f"{name} cannot be {value!r}: the study searches {kind} from {domain.low:g} to {domain.high:g}."
    )


def _quantile(name: str, domain: Domain, u: float) -> Any:
    if isinstance(domain, Range):
        return domain.at(float(u))
    # Each kind of release gets an equal share, however many sizes it comes in.
    kinds = [Bottleneck.parse(one).kind if name.endswith("bottleneck") else one for one in domain.values]
    shares = np.cumsum([1 / kinds.count(kind) for kind in kinds])
    return domain.values[int(np.searchsorted(shares, u * shares[-1]))]
