"""The next trial of a study. The queue calls this under its lock, so it sees every earlier proposal."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product

import optuna
from optuna.distributions import CategoricalDistribution
from optuna.trial import FrozenTrial, TrialState

from hpo.config.definition import Definition
from hpo.config.space import WEIGHTS
from hpo.front.records import BASELINE, RECIPE, STAND_IN
from hpo.search.samplers import sampler
from hpo.search.selection import Selection
from hpo.search.space import Params, Space
from trainers.values import derive_seed

QUICK_OPENING = 32


class Proposer:
    def __init__(self, definition: Definition, guess: float | None = None) -> None:
        """`guess` is the utility of guessing, on validation rows."""
        self.definition, self.guess = definition, guess
        self.search, self.space = definition.file.search, Space(definition.methods)
        self._quick = [name for name, space in definition.methods.items() if space.quick]
        self._stand_in = bool(self._quick) and self.space.baseline(0).method not in self._quick

    def in_flight(self, finished: int) -> int | None:
        """A sampler learns only from finished trials, so at most one population runs at a time.

        The quick trials of the opening wait for nothing, not even for the baseline.
        """
        if self.search.mode == "grid":
            return None
        return max(self.definition.population, 1 + self._stand_in + len(self._quick_opening) - finished)

    def __call__(self, study: optuna.Study, index: int) -> optuna.Trial:
        standing = [trial for trial in study.get_trials(deepcopy=False) if trial.state != TrialState.FAIL]
        baseline = not any(trial.user_attrs.get(BASELINE) for trial in standing)
        seed = derive_seed(self.search.seed, "trial", index)

        if self.search.mode == "grid":
            trial = self._next_cell(study, standing)
            weights = {"alpha": float(trial.params["alpha"]), "beta": float(trial.params["beta"])}
            recipe = self.space.baseline(seed).model_copy(update=weights)
        elif baseline or (index == 1 and self._stand_in):
            recipe = self.space.baseline(seed) if baseline else self.space.undefended(seed, self._quick[0])
            trial = self._ask(study, index, standing, self.space.undefended_params(recipe.method))
            if not baseline:
                trial.set_user_attr(STAND_IN, True)
        else:
            trial = self._ask(study, index, standing, self._opening(index))
            recipe = self.space.recipe(trial.params, seed)

        trial.set_user_attr(RECIPE, recipe.model_dump(mode="json"))
        trial.set_user_attr(BASELINE, baseline)
        return trial

    def _opening(self, index: int) -> Params | None:
        """The first generation is spread over the space, since a few random points leave holes."""
        opening, place = self._quick_opening + self._slow_opening, index - 1 - self._stand_in
        return opening[place] if place < len(opening) else None

    @cached_property
    def _quick_opening(self) -> list[Params]:
        """With the undefended trials, half of the budget."""
        count = max(min(self.search.trials // 2, QUICK_OPENING) - 1 - self._stand_in, 0) if self._quick else 0
        return self.space.spread(count, derive_seed(self.search.seed, "quick opening"), self._quick)

    @cached_property
    def _slow_opening(self) -> list[Params]:
        slow = [name for name in self.definition.methods if name not in self._quick]
        count = self.definition.population - 1 if slow else 0
        count = min(count, self.search.trials // 12 + 1) if self._quick else count
        return self.space.spread(count, derive_seed(self.search.seed, "opening"), slow)

    def _ask(
        self, study: optuna.Study, index: int, standing: list[FrozenTrial], fixed: Params | None
    ) -> optuna.Trial:
        seed = derive_seed(self.search.seed, "sampler", index)
        selection = Selection.of(standing, self.definition, self.guess)
        study.sampler = sampler(self.search.sampler, self.definition.population, seed, selection, self._quick)
        if fixed is not None:
            study.enqueue_trial(fixed)
        trial = study.ask(self.space.distributions)
        if isinstance(study.sampler, optuna.samplers.BaseGASampler):
            # An enqueued trial gets no generation by itself, and could never become a parent.
            study.sampler.get_trial_generation(study, study.get_trials(deepcopy=False)[trial.number])
        return trial

    def _next_cell(self, study: optuna.Study, standing: list[FrozenTrial]) -> optuna.Trial:
        """The first that has no trial. Every cell has its first seed before any has its second."""
        (method,) = self.definition.methods.values()
        axes: dict[str, Sequence[float]] = {"repeat": range(self.search.grid_seeds)}
        axes |= {name: sorted(self.search.grid) if name in method.weights else [0.0] for name in WEIGHTS}
        taken = {tuple(trial.params[name] for name in axes) for trial in standing}
        cell = next(cell for cell in product(*axes.values()) if cell not in taken)
        study.enqueue_trial(dict(zip(axes, cell, strict=True)))
        return study.ask({name: CategoricalDistribution(values) for name, values in axes.items()})
