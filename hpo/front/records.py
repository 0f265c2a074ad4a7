"""A trial as it is stored: the user attributes of an Optuna trial, and the name of its checkpoint."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from optuna.trial import FrozenTrial

from hpo.config.definition import Definition
from storage import artifact_of
from trainers.metrics.results import Figures, ReferenceFigures, References, Result
from trainers.metrics.settings import MetricSettings
from trainers.protocols import Trainer
from trainers.recipe import Recipe

SCORING_VERSION = 3

RECIPE = "recipe"
UNPENALISED = "unpenalised"
"""Marks each method's trial for utility alone. The baseline is one of these."""
BASELINE, STAND_IN = "baseline", "stand_in"
"""Formats 1 and 2 marked their baseline so, and their one other unpenalised trial."""
RESULT = "result"
REFERENCES = "references"
EPOCH = "best_epoch"
DEVICE = "device"
SCORING = "scoring"
"""The version of the attackers and intervals behind `RESULT`. Format 1 has no such attribute."""
EARLIER_RESULT = "earlier_result"
CHECKPOINT = "model.safetensors"

TrialFigures = tuple[tuple[float, float, float], dict[str, Any]]
"""A checkpoint's objective values, and the attributes that hold all its figures."""


@dataclass(frozen=True)
class Record:
    """A complete trial."""

    trial: int
    unpenalised: bool
    recipe: Recipe
    result: Result
    epoch: int | None
    """The epoch whose weights were kept, from 1, if the method has epochs."""
    checkpoint: str | None
    """Their artifact, unless `hpo clean` has freed it."""
    outdated: bool = False
    """Whether an earlier release measured `result`, whose attacker figure may then be too low."""
    earlier: Result | None = None
    """What that release measured, once the checkpoint has been scored again."""

    @classmethod
    def of(cls, trial: FrozenTrial, definition: Definition) -> Self:
        attrs = trial.user_attrs
        return cls(
            trial.number,
            is_unpenalised(attrs),
            definition.recipe(attrs[RECIPE]),
            Result.model_validate(attrs[RESULT]),
            attrs[EPOCH],
            artifact_of(trial, CHECKPOINT),
            attrs.get(SCORING) != SCORING_VERSION,
            Result.model_validate(attrs[EARLIER_RESULT]) if EARLIER_RESULT in attrs else None,
        )


def is_unpenalised(attrs: Mapping[str, Any]) -> bool:
    return any(attrs.get(mark) for mark in (UNPENALISED, BASELINE, STAND_IN))


def measured(trainer: Trainer, recipe: Recipe, checkpoint: bytes, *, baseline: bool) -> TrialFigures:
    result = trainer.evaluate(recipe, checkpoint)
    attrs = {RESULT: result.model_dump(mode="json"), SCORING: SCORING_VERSION}
    if baseline:
        attrs[REFERENCES] = trainer.references(recipe, checkpoint).model_dump(mode="json")
    return result.validation.values, attrs


def references_of(trial: FrozenTrial) -> References | None:
    """An unpenalised trial carries them once it is complete."""
    stored = trial.user_attrs.get(REFERENCES)
    return References.model_validate(stored) if stored else None


def beats_guessing(figures: Figures, reference: ReferenceFigures) -> bool:
    """By more than sampling noise: the whole interval of its utility lies above guessing."""
    return figures.intervals.utility[0] > reference.guess_utility


def least_useful_utility(baseline: float, guess: float, metrics: MetricSettings) -> float:
    """On validation rows. A model that only guesses is useless, even if the baseline does no better."""
    return guess + max(metrics.useless_below * (baseline - guess), 1e-9)
