"""Optuna's samplers, set up for budgets of tens of trials."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import nsgaii
from optuna.trial import FrozenTrial


def population_for(trials: int) -> int:
    """With Optuna's 50, a study of 64 trials would be almost wholly random."""
    return max(4, round(1.5 * math.sqrt(trials)))


class NSGAII(optuna.samplers.NSGAIISampler):
    """NSGA-II that breeds only from useful models, and never proposes an earlier trial again.

    Optuna stores each trial's generation under this class's name: renaming it is a change of format.
    """

    def __init__(self, useful: Callable[[FrozenTrial], bool], **options: Any) -> None:
        super().__init__(**options)
        self.useful = useful

    def get_population(self, study: optuna.Study, generation: int) -> list[FrozenTrial]:
        # A model that only guesses has no gap and no leak, so it would never be bred out.
        population = super().get_population(study, generation)
        useful = list(filter(self.useful, population))
        return useful if len(useful) >= 2 else population

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        earlier = [other.params.items() for other in study.get_trials(deepcopy=False)]
        for _ in range(20):
            child = super().sample_relative(study, trial, search_space)
            if not child or not any(child.items() <= params for params in earlier):
                return child
        return {}  # Optuna then draws every gene at random.


def sampler(
    name: str, population: int, seed: int, useful: Callable[[FrozenTrial], bool]
) -> optuna.samplers.BaseSampler:
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        genetic: dict[str, Any] = {
            "population_size": population,
            "crossover": nsgaii.SBXCrossover(),
            "crossover_prob": 1.0,
            "seed": seed,
        }
        match name:
            case "nsga2":
                return NSGAII(useful, mutation=nsgaii.PolynomialMutation(), **genetic)
            case "nsga3":
                return optuna.samplers.NSGAIIISampler(**genetic)
            case "tpe":
                return optuna.samplers.TPESampler(n_startup_trials=2, constant_liar=True, seed=seed)
            case "gp":
                return optuna.samplers.GPSampler(n_startup_trials=2, seed=seed)
            case _:
                return optuna.samplers.RandomSampler(seed)
