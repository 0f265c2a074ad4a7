"""The order of a search that fine-tunes a few backbones, and fits many cheap heads on their features.

Each backbone that is finished earns the study a share of its heads. A worker fits one of those if any is
due, and otherwise fine-tunes. So the last backbone still gets its heads, however many workers there are.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from hpo.config.definition import Definition
from hpo.front.records import CHECKPOINT, RECIPE
from hpo.search.samplers import Selection
from hpo.search.space import Params, Space
from storage import artifact_of
from trainers.errors import InputError
from trainers.ranges import Choice, Range
from trainers.recipe import Bottleneck, Recipe
from trainers.values import derive_seed

OPENING = 4
"""Of each method's heads, so many are spread over its space before any is bred."""
FAILURES = 3
"""Of its heads in a row, after which a backbone gets no more."""
FITTEST = 4
"""Of a method's heads. Its next one takes the backbone of one of them."""


@dataclass(frozen=True)
class Backbones:
    """Where such a search stands."""

    definition: Definition
    space: Space
    trials: Sequence[FrozenTrial]
    selection: Selection

    @cached_property
    def fine_tunes(self) -> list[FrozenTrial]:
        """Those that have not failed, the baseline too."""
        return [trial for trial, recipe in self._unfailed if recipe.backbone_trial is None]

    @cached_property
    def heads(self) -> list[Recipe]:
        """Those that have not failed."""
        return [recipe for _, recipe in self._unfailed if recipe.backbone_trial is not None]

    @cached_property
    def without_adversary(self) -> list[int]:
        """The fine-tunes with α = β = 0. Their children would only repeat them."""
        recipes = ((trial.number, self._recipes[trial.number]) for trial in self.fine_tunes)
        return [number for number, recipe in recipes if not (recipe.alpha or recipe.beta)]

    @cached_property
    def offered(self) -> list[int]:
        """The trials on whose features a head can be fitted."""
        return [
            trial.number
            for trial in self._finished
            if artifact_of(trial, CHECKPOINT) and not self._fails_its_heads(trial.number)
        ]

    @property
    def training(self) -> bool:
        """Whether a backbone is on its way."""
        return any(recipe.holds_out and not trial.state.is_finished() for trial, recipe in self._unfailed)

    def next_params(self) -> Params | None:
        """All of the next trial's, or only its method if it is to be bred. None if it has to wait."""
        fine_tune_is_due = len(self.fine_tunes) < self._planned or not (self.offered or self.training)
        head_is_earned = len(self.heads) < self._share * len(self._finished)
        if self.offered and (head_is_earned or not (self.training or fine_tune_is_due)):
            return self._next_head()
        return self._next_fine_tune() if fine_tune_is_due else None

    def placed(self, recipe: Recipe) -> Recipe:
        """A head with its backbone, or a fine-tune that holds people out for its heads."""
        if recipe.method not in self.definition.heads:
            return recipe.model_copy(update={"holds_out": True})
        if not self.offered:
            raise InputError(
                f"{recipe.method!r} needs the features of a fine-tuned trial, and none has any yet."
            )
        if recipe.backbone_trial is None:
            return recipe.model_copy(update={"backbone_trial": self._choose(recipe.method, recipe.seed)})
        if recipe.backbone_trial not in self.offered:
            offered = ", ".join(map(str, self.offered))
            raise InputError(
                f"backbone_trial cannot be {recipe.backbone_trial!r}. These offer features: {offered}."
            )
        return recipe

    def _next_fine_tune(self) -> Params:
        """First the baseline's recipe. The others are spread over the space until two can be parents."""
        if not (self.training or self.offered):
            return self.space.params(self.space.unpenalised(0)[0])
        methods = [name for name in self.definition.methods if name not in self.definition.heads]
        count = sum(recipe.backbone_trial is None for recipe in self._recipes.values())
        if sum(trial.number not in self.without_adversary for trial in self._finished) >= 2:
            return {"method": methods[count % len(methods)]}
        return self._spread(self.definition.population, methods)[count % self.definition.population]

    def _next_head(self) -> Params:
        """The methods take turns, since each serves another kind of release. A quick one takes two."""
        methods = self.definition.methods
        turns = [
            *self.definition.heads,
            *(name for name in self.definition.heads if methods[name].cost == "quick"),
        ]
        proposed = [recipe.method for recipe in self._recipes.values() if recipe.backbone_trial is not None]
        method = turns[len(proposed) % len(turns)]
        if (place := proposed.count(method)) > OPENING:
            return {"method": method}
        return self._spread(OPENING, [method])[place - 1] if place else self._for_privacy(method)

    def _for_privacy(self, method: str) -> Params:
        """A middling β, no α, and the method's least release: a corner that few random points come near."""
        space = self.definition.methods[method]
        values = space.unpenalised()
        if isinstance(beta := space.parameters.get("beta"), Range):
            values["beta"] = beta.at(0.5)
        if isinstance(releases := space.parameters.get("bottleneck"), Choice):
            values["bottleneck"] = max(releases.values, key=lambda one: Bottleneck.parse(one).closedness)
        return self.space.params(Recipe(method=method, seed=0, **values))

    def _spread(self, count: int, methods: Sequence[str]) -> list[Params]:
        return self.space.spread(count, derive_seed(self.definition.file.search.seed, "opening"), methods)

    def _choose(self, method: str, seed: int) -> int:
        """A useful backbone that has had few heads, or else that of one of the method's fittest."""
        least, tried = self.selection.least_utility, Counter(head.backbone_trial for head in self.heads)
        useful = [number for number in self.offered if self.trials[number].values[0] >= least] or self.offered
        fewest = min(useful, key=lambda number: tried[number])
        complete = [
            trial
            for trial, recipe in self._unfailed
            if trial.state == TrialState.COMPLETE
            and recipe.method == method
            and recipe.backbone_trial in useful
        ]
        if tried[fewest] < self._share / 2 or not (fittest := self.selection.parents(complete, FITTEST)):
            return fewest
        chosen = self._recipes[fittest[np.random.default_rng(seed).integers(len(fittest))].number]
        assert chosen.backbone_trial is not None
        return chosen.backbone_trial

    @cached_property
    def _recipes(self) -> dict[int, Recipe]:
        proposed = (trial for trial in self.trials if RECIPE in trial.user_attrs)
        return {trial.number: self.definition.recipe(trial.user_attrs[RECIPE]) for trial in proposed}

    @cached_property
    def _unfailed(self) -> list[tuple[FrozenTrial, Recipe]]:
        pairs = ((self.trials[number], recipe) for number, recipe in self._recipes.items())
        return [(trial, recipe) for trial, recipe in pairs if trial.state != TrialState.FAIL]

    @cached_property
    def _finished(self) -> list[FrozenTrial]:
        complete = (trial for trial in self.fine_tunes if trial.state == TrialState.COMPLETE)
        return [trial for trial in complete if self._recipes[trial.number].holds_out]

    @cached_property
    def _rounds(self) -> int:
        """How many times the first budget has been begun. A study that is extended fine-tunes again."""
        return len(self._unfailed) // self.definition.file.search.trials + 1

    @cached_property
    def _planned(self) -> int:
        """A worker holds one trial at a time, so those that are running tell how many others there are."""
        search = self.definition.file.search
        workers = 1 + sum(not trial.state.is_finished() for trial, _ in self._unfailed)
        return search.finetunes or self._rounds * search.usual_finetunes(workers)

    @cached_property
    def _share(self) -> int:
        """The heads that a finished backbone earns."""
        fine_tunes = max(self._planned, len(self.fine_tunes))
        baselines = sum(not self._recipes[trial.number].holds_out for trial in self.fine_tunes)
        heads = self._rounds * self.definition.file.search.trials - fine_tunes
        return heads // max(1, fine_tunes - baselines)

    def _fails_its_heads(self, backbone: int) -> bool:
        states = [
            self.trials[n].state for n, recipe in self._recipes.items() if recipe.backbone_trial == backbone
        ]
        return states[-FAILURES:] == [TrialState.FAIL] * FAILURES
