"""The search space: the genes that Optuna samples, and the recipe that they stand for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from hpo.search.settings import SearchSettings
from trainers.recipe import Bottleneck, Recipe

Genes = dict[str, Any]

WEIGHTS = "alpha", "beta"
SHARE_OF_ZERO = 0.125
"""A log scale has no 0. So a weight's gene runs on below its range, and all of that part means 0."""

OPENNESS = "none", "narrow", "code", "decision"


@dataclass(frozen=True)
class Space:
    search: SearchSettings
    unused: frozenset[str] = frozenset()
    """Parameters that mean nothing in this study, such as a threshold among three classes."""

    @property
    def distributions(self) -> dict[str, BaseDistribution]:
        search = self.search
        genes: dict[str, BaseDistribution] = {}
        for name in WEIGHTS:
            low, high = getattr(search, name)
            if low < high:
                low, high = math.log10(low), math.log10(high)
                genes[f"log10_{name}"] = FloatDistribution(high - (high - low) / (1 - SHARE_OF_ZERO), high)
        genes |= {
            "lr": FloatDistribution(*search.lr, log=True),
            "adversary_lr": FloatDistribution(*search.adversary_lr, log=True),
            "adversary_steps": CategoricalDistribution(search.adversary_steps),
            "bottleneck": CategoricalDistribution([str(bottleneck) for bottleneck in search.bottleneck]),
            "threshold": FloatDistribution(*search.threshold),
        }
        return {name: gene for name, gene in genes.items() if not gene.single() and name not in self.unused}

    def baseline(self, seed: int) -> Recipe:
        """No defence: α = β = 0, middling learning rates, and the most open release that the study allows."""
        search = self.search
        return Recipe(
            seed=seed,
            lr=_middle(*search.lr),
            adversary_lr=_middle(*search.adversary_lr),
            adversary_steps=min(search.adversary_steps),
            bottleneck=min(search.bottleneck, key=lambda b: (OPENNESS.index(b.kind), -b.width, -b.levels)),
            threshold=float(np.clip(0.5, *search.threshold)),
        )

    def baseline_genes(self) -> Genes:
        recipe = self.baseline(0).model_dump()
        return {
            name: gene.low if name not in recipe and isinstance(gene, FloatDistribution) else recipe[name]
            for name, gene in self.distributions.items()
        }

    def recipe(self, genes: Mapping[str, Any], seed: int) -> Recipe:
        values = self.baseline(seed).model_dump() | dict(genes)
        for name in WEIGHTS:
            low, high = getattr(self.search, name)
            weight = 10 ** values.pop(f"log10_{name}") if low < high else low
            values[name] = min(weight, high) if weight >= low else 0.0
        return Recipe.model_validate(values)

    def spread(self, count: int, seed: int) -> list[Genes]:
        """A Latin hypercube: `count` points that cover every gene's range evenly."""
        rng = np.random.default_rng(seed)
        columns = {
            name: [
                self._quantile(name, gene, u) for u in (rng.permutation(count) + rng.random(count)) / count
            ]
            for name, gene in self.distributions.items()
        }
        return [{name: column[point] for name, column in columns.items()} for point in range(count)]

    @staticmethod
    def _quantile(name: str, gene: BaseDistribution, u: float) -> Any:
        if isinstance(gene, FloatDistribution):
            return float(
                gene.low * (gene.high / gene.low) ** u if gene.log else gene.low + (gene.high - gene.low) * u
            )
        assert isinstance(gene, CategoricalDistribution)
        # Each kind of release gets an equal share, however many sizes it comes in.
        kinds = [Bottleneck.parse(choice).kind if name == "bottleneck" else choice for choice in gene.choices]
        shares = np.cumsum([1 / kinds.count(kind) for kind in kinds])
        return gene.choices[int(np.searchsorted(shares, u * shares[-1]))]


def _middle(low: float, high: float) -> float:
    return min(max(float(f"{math.sqrt(low * high):.2g}"), low), high)
