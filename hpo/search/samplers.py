"""Optuna's samplers, set up for budgets of tens of trials."""

import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalChoiceType, CategoricalDistribution
from optuna.samplers import nsgaii
from optuna.trial import FrozenTrial, TrialState

from hpo.search.selection import Selection

QUICK_LOTS = 3


class NSGAII(optuna.samplers.NSGAIISampler):
    """NSGA-II without generations: every child is bred from the fittest trials so far, and is new.

    Optuna's moves on only once a whole generation is complete, so workers would wait for the slowest trial.
    Of several methods, each breeds from its own trials, as often as it has members among the fittest.
    A `quick` method's members count several times, since its trials cost so much less.
    """

    def __init__(
        self, selection: Selection, quick: Collection[str], *, population_size: int, **options: Any
    ) -> None:
        super().__init__(population_size=population_size, **options)
        self.selection, self.parents = selection, max(2, population_size // 2)
        self.quick = quick
        self._random = np.random.default_rng(options["seed"])
        self._method: CategoricalChoiceType = None

    def get_trial_generation(self, study: optuna.Study, trial: FrozenTrial) -> int:
        return 0

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        """Every trial has every parameter, so there is no need to compare them all, as Optuna does."""
        complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        return dict(sorted(complete[-1].distributions.items())) if complete else {}

    def get_parent_population(self, study: optuna.Study, generation: int) -> list[FrozenTrial]:
        complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        own = [trial for trial in complete if trial.params.get("method") == self._method]
        return fittest if len(fittest := self.selection.parents(own, self.parents)) >= 2 else []

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        earlier = [other.params.items() for other in study.get_trials(deepcopy=False)]
        chosen = {}
        if isinstance(methods := search_space.get("method"), CategoricalDistribution):
            complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
            fit = [trial.params["method"] for trial in self.selection.parents(complete, 2 * self.parents)]
            lots = [
                own for own in (*methods.choices, *fit) for _ in range(QUICK_LOTS if own in self.quick else 1)
            ]
            self._method = chosen["method"] = lots[self._random.integers(len(lots))]
        for _ in range(20):
            if not (child := super().sample_relative(study, trial, search_space)):
                break
            if not any((child | chosen).items() <= params for params in earlier):
                return child | chosen
        return chosen  # Optuna then draws every other parameter at random.


def sampler(
    name: str, population: int, seed: int, selection: Selection, quick: Collection[str] = ()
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
                # Optuna's usual mutation is so slight that a few generations never leave their parents.
                mutation = nsgaii.PolynomialMutation(eta=1)
                return NSGAII(selection, quick, mutation=mutation, mutation_prob=0.25, **genetic)
            case "nsga3":
                return optuna.samplers.NSGAIIISampler(**genetic)
            case "tpe":
                return optuna.samplers.TPESampler(n_startup_trials=2, constant_liar=True, seed=seed)
            case "gp":
                return optuna.samplers.GPSampler(n_startup_trials=2, seed=seed)
            case _:
                return optuna.samplers.RandomSampler(seed)
