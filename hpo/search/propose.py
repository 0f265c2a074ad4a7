"""The next trial of a study. The queue calls this under its lock, so it sees every earlier proposal."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, product

import optuna
from optuna.distributions import CategoricalDistribution
from optuna.trial import FrozenTrial, TrialState

from hpo.config.definition import Definition
from hpo.config.search import WEIGHTS
from hpo.front.front import Front
from hpo.front.records import RECIPE, RESULT, UNPENALISED, is_unpenalised
from hpo.search.backbones import Backbones
from hpo.search.samplers import Selection, sampler, teachers
from hpo.search.space import Params, Space
from storage import FAILURE
from trainers.errors import InputError
from trainers.ranges import Range
from trainers.recipe import Recipe
from trainers.values import derive_seed

QUICK_OPENING = 20
LEARNING = 8
"""After the opening, one trial in so many is a plain model that learns a good rule."""
TUNING = 10
"""One trial in so many only tunes the user's model."""
ATTEMPTS = 3
"""At a method's unpenalised trial, if another method's can be the baseline."""


class Proposer:
    def __init__(self, definition: Definition, guess: float | None = None) -> None:
        """`guess` is the utility of guessing, on validation rows."""
        self.definition, self.guess = definition, guess
        self.search, self.space = definition.file.search, Space(definition.methods)
        self._quick = [name for name, space in definition.methods.items() if space.cost == "quick"]

    def in_flight(self, finished: int) -> int | None:
        """A sampler learns only from finished trials, so at most one population runs at a time.

        The quick trials of the opening wait for nothing, not even for the baseline.
        """
        if self.search.mode == "grid":
            return None
        return max(self.definition.population, len(self.space.methods) + len(self._quick_opening) - finished)

    def __call__(self, study: optuna.Study, index: int) -> optuna.Trial | None:
        """None where the next trial needs a backbone that is still in training."""
        trials = study.get_trials(deepcopy=False)
        unfailed = [trial for trial in trials if trial.state != TrialState.FAIL]
        seed = derive_seed(self.search.seed, "trial", index)
        # Optuna gives out a trial that waits before any other.
        if enqueued := next((trial for trial in trials if trial.state == TrialState.WAITING), None):
            return self._enqueued(study, enqueued, seed)
        due = self._unpenalised_due(trials, seed)

        if self.search.mode == "grid":
            trial = self._next_cell(study, unfailed)
            weights = {"alpha": float(trial.params["alpha"]), "beta": float(trial.params["beta"])}
            recipe = self.space.unpenalised(seed)[0].model_copy(update=weights)
        elif due:
            recipe = due[0]
            trial = self._ask(study, index, unfailed, self.space.params(recipe))
        elif self.definition.heads:
            backbones = self._backbones(study)
            if (fixed := backbones.next_params()) is None:
                return None
            selection = replace(backbones.selection, barred=backbones.without_adversary)
            trial = self._ask(study, index, unfailed, fixed, selection)
            recipe = backbones.placed(self.space.recipe(trial.params, seed))
        else:
            trial = self._ask(study, index, unfailed, self._opening(index) or self._learning(index, unfailed))
            recipe = self.space.recipe(trial.params, seed)
        return _with_recipe(trial, recipe, unpenalised=bool(due))

    def enqueued_recipe(self, stated: Params, seed: int = 0) -> Recipe:
        if self.search.mode == "grid":
            raise InputError("A grid runs its own cells, and no other trial can be enqueued.")
        searched = {name: value for name, value in stated.items() if name != "backbone_trial"}
        recipe = self.space.enqueued(searched, seed)
        if (backbone := stated.get("backbone_trial")) is None:
            return recipe
        if recipe.method not in self.definition.heads:
            raise InputError(
                f"{recipe.method!r} reads no fine-tuned trial's features. Leave backbone_trial out."
            )
        return recipe.model_copy(update={"backbone_trial": backbone})

    def _enqueued(self, study: optuna.Study, waiting: FrozenTrial, seed: int) -> optuna.Trial | None:
        try:
            recipe = self.enqueued_recipe(waiting.system_attrs.get("fixed_params", {}), seed)
            if self.definition.heads:
                backbones = self._backbones(study)
                if recipe.method in self.definition.heads and backbones.training and not backbones.offered:
                    return None
                recipe = backbones.placed(recipe)
        except InputError as error:
            trial = study.ask()
            trial.set_user_attr(FAILURE, f"it was enqueued in vain. {error}")
            return trial
        with warnings.catch_warnings(action="ignore"):
            fallback = optuna.samplers.RandomSampler(seed)
            study.sampler = optuna.samplers.PartialFixedSampler(self.space.params(recipe), fallback)
            trial = study.ask(self.space.distributions)
        return _with_recipe(trial, recipe)

    def _backbones(self, study: optuna.Study) -> Backbones:
        trials = study.get_trials(deepcopy=False)
        return Backbones(
            self.definition, self.space, trials, Selection.of(trials, self.definition, self.guess)
        )

    def _unpenalised_due(self, trials: Sequence[FrozenTrial], seed: int) -> list[Recipe]:
        """Of the methods that still lack an unpenalised trial."""
        failures: Counter[str] = Counter()
        served = set()
        for trial in (trial for trial in trials if is_unpenalised(trial.user_attrs)):
            method = self.definition.recipe(trial.user_attrs[RECIPE]).method
            if trial.state == TrialState.FAIL:
                failures[method] += 1
            else:
                served.add(method)
        lacking = [recipe for recipe in self.space.unpenalised(seed, failures) if recipe.method not in served]
        return [recipe for recipe in lacking if failures[recipe.method] < ATTEMPTS] or (
            [] if served else lacking
        )

    def _opening(self, index: int) -> Params | None:
        """The first generation is spread over the space, since a few random points leave holes."""
        opening, place = (
            self._quick_opening + self._slow_opening + self._tuning,
            index - len(self.space.methods),
        )
        return opening[place] if 0 <= place < len(opening) else None

    def _learning(self, index: int, unfailed: list[FrozenTrial]) -> Params | None:
        """A plain model of the recommended rule if it has none yet, or else of another of the fittest."""
        if not (pairs := teachers(self.space.methods)) or (self.search.trials - 1 - index) % LEARNING:
            return None
        method, teacher = next(iter(pairs.items()))
        complete = [trial for trial in unfailed if trial.state == TrialState.COMPLETE]
        best = Front.of(
            [trial for trial in complete if RESULT in trial.user_attrs], self.definition
        ).recommended
        rules = [trial for trial in complete if trial.params["method"] == teacher]
        selection, start = Selection.of(unfailed, self.definition, self.guess), self.space.methods[method]
        # The fewer are kept, the nearer they lie to the best compromise.
        fittest = (trial for count in range(1, LEARNING) for trial in selection.parents(rules, count))
        for trial in chain((trial for trial in rules if best and trial.number == best.trial), fittest):
            rule = self.definition.recipe(trial.user_attrs[RECIPE])
            weights = {name: rule.parameters[name] for name in start.unweighted()}
            params = self.space.params(Recipe(method=method, seed=0, **start.unpenalised() | weights))
            if (rule.alpha or rule.beta) and all(other.params != params for other in unfailed):
                return params
        return None

    @cached_property
    def _quick_opening(self) -> list[Params]:
        """With the unpenalised trials, half of the budget. The heaviest weights mark the front's corners."""
        searched = [name for name in self._quick if name not in teachers(self.space.methods)]
        half = min(self.search.trials // 2, QUICK_OPENING)
        count = max(half - len(self.space.methods), 0) if searched else 0
        corners: list[Params] = []
        for name in searched:
            space = self.space.methods[name]
            domains = {weight: space.parameters[weight] for weight in space.weights}
            heaviest = {
                weight: domain.high for weight, domain in domains.items() if isinstance(domain, Range)
            }
            for weights in heaviest, *({weight: value} for weight, value in heaviest.items()):
                corner = self.space.params(Recipe(method=name, seed=0, **space.unpenalised() | weights))
                corners += [corner] * bool(weights and corner not in corners and len(corners) < count // 2)
        seed = derive_seed(self.search.seed, "quick opening")
        return corners + self.space.spread(count - len(corners), seed, searched)

    @cached_property
    def _slow_opening(self) -> list[Params]:
        slow = [name for name in self.definition.methods if name not in self._quick]
        count = max(self.definition.population - len(slow), 0) if slow else 0
        count = min(count, self.search.trials // 12 + 1) if self._quick else count
        return self.space.spread(count, derive_seed(self.search.seed, "opening"), slow)

    @cached_property
    def _tuning(self) -> list[Params]:
        """With α = β = 0, to tell what tuning alone gains over a model as it was given."""
        if not (
            tuned := [
                name for name, space in self.definition.methods.items() if space.given and space.weights
            ]
        ):
            return []
        points = self.space.spread(
            self.search.trials // TUNING, derive_seed(self.search.seed, "tuning"), tuned
        )
        recipes = (self.space.recipe(point, 0) for point in points)
        return [
            self.space.params(recipe.model_copy(update=self.space.methods[recipe.method].unweighted()))
            for recipe in recipes
        ]

    def _ask(
        self,
        study: optuna.Study,
        index: int,
        unfailed: list[FrozenTrial],
        fixed: Params | None,
        selection: Selection | None = None,
    ) -> optuna.Trial:
        seed = derive_seed(self.search.seed, "sampler", index)
        selection = selection or Selection.of(unfailed, self.definition, self.guess)
        study.sampler = sampler(
            self.search.sampler, self.definition.population, seed, selection, self.space.methods
        )
        if fixed is not None:
            study.enqueue_trial(fixed)
        trial = study.ask(self.space.distributions)
        if isinstance(study.sampler, optuna.samplers.BaseGASampler):
            # An enqueued trial gets no generation by itself, and could never become a parent.
            study.sampler.get_trial_generation(study, study.get_trials(deepcopy=False)[trial.number])
        return trial

    def _next_cell(self, study: optuna.Study, unfailed: list[FrozenTrial]) -> optuna.Trial:
        """The first that has no trial. Every cell has its first seed before any has its second."""
        (method,) = self.definition.methods.values()
        axes: dict[str, Sequence[float]] = {"repeat": range(self.search.grid_seeds)}
        axes |= {name: sorted(self.search.grid) if name in method.weights else [0.0] for name in WEIGHTS}
        taken = {tuple(trial.params[name] for name in axes) for trial in unfailed}
        cell = next(cell for cell in product(*axes.values()) if cell not in taken)
        study.enqueue_trial(dict(zip(axes, cell, strict=True)))
        return study.ask({name: CategoricalDistribution(values) for name, values in axes.items()})


def _with_recipe(trial: optuna.Trial, recipe: Recipe, *, unpenalised: bool = False) -> optuna.Trial:
    trial.set_user_attr(RECIPE, recipe.model_dump(mode="json"))
    trial.set_user_attr(UNPENALISED, unpenalised)
    return trial
