"""Train a stack of trials, and keep each one's best epoch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from trainers.recipe import Recipe
from trainers.settings import TrainSettings
from trainers.tasks.task import Task
from trainers.training.loop import train
from trainers.training.stacked import Weights


@dataclass(frozen=True)
class Best:
    loss: float
    epoch: int
    weights: Weights


def fit(task: Task, recipes: Sequence[Recipe], settings: TrainSettings) -> list[Best | None]:
    """For each recipe, the epoch of least validation loss; None if it diverged."""
    method = task.method(recipes)
    best: dict[int, Best] = {}
    diverged: set[int] = set()
    for epoch in train(method, settings):
        for trial, validation in enumerate(epoch.validation):
            if not math.isfinite(validation.loss):
                diverged.add(trial)
            elif trial not in best or validation.loss < best[trial].loss:
                best[trial] = Best(validation.loss, epoch.state.epochs, method.weights(trial))
        if len(diverged) == len(recipes):
            break
    return [None if trial in diverged else best[trial] for trial in range(len(recipes))]
