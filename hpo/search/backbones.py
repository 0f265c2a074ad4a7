"""The order of a search that fine-tunes a few backbones, and fits many cheap heads on their features.

Each backbone that is finished earns the study a share of its heads. A worker fits one of those if any is
due, and otherwise fine-tunes. So the last backbone still gets its heads, however many workers there are.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from hpo.config.definition import Definition
from hpo.front.records import CHECKPOINT, RECIPE
from hpo.search.samplers import Selection
from storage import artifact_of
from trainers.errors import InputError
from trainers.recipe import Recipe

FAILURES = 3
"""Of its heads in a row, after which a backbone gets no more."""
FITTEST = 4
"""Of a method's heads. Its next one takes the backbone of one of them."""


@dataclass(frozen=True)
class Backbones:
    """Where such a search stands."""

    definition: Definition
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

    @property
    def heads_proposed(self) -> int:
        return sum(recipe.backbone_trial is not None for recipe in self._recipes.values())

    @property
    def fine_tunes_proposed(self) -> int:
        return len(self._recipes) - self.heads_proposed

    @property
    def can_breed(self) -> bool:
        finished = (self._recipes[trial.number] for trial in self._finished)
        return any(recipe.alpha or recipe.beta for recipe in finished)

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

    @property
    def head_is_due(self) -> bool:
        earned = len(self.heads) < self._share * len(self._finished)
        return bool(self.offered) and (earned or not (self.training or self.fine_tune_is_due))

    @property
    def fine_tune_is_due(self) -> bool:
        return len(self.fine_tunes) < self._planned or not (self.offered or self.training)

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
        search, workers = (
            self.definition.file.search,
            1 + sum(not t.state.is_finished() for t, _ in self._unfailed),
        )
        return search.finetunes or self._rounds * search.usual_finetunes(workers)

    @cached_property
    def _share(self) -> int:
        """The heads that a finished backbone earns."""
        fine_tunes = max(self._planned, len(self.fine_tunes))
        baselines = sum(not self._recipes[trial.number].holds_out for trial in self.fine_tunes)
        heads = self._rounds * self.definition.file.search.trials - fine_tunes
        return math.floor(heads / max(1, fine_tunes - baselines))

    def _fails_its_heads(self, backbone: int) -> bool:
        states = [
            self.trials[n].state for n, recipe in self._recipes.items() if recipe.backbone_trial == backbone
        ]
        return states[-FAILURES:] == [TrialState.FAIL] * FAILURES
