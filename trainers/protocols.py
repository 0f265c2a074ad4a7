"""The parts of a study, and what each knows of the others.

    samples ─▶ Inputs ─▶ Trainer.fit(parameters) ─▶ Model ─▶ Task.evaluate ─▶ Result
                                                      └────▶ Model.save

A class that derives from one of these protocols inherits its defaults. Importing this loads no torch.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from trainers.recipe import Recipe, Release
from trainers.values import Ints, Outputs

if TYPE_CHECKING:
    from torch import Tensor, nn

    from trainers.architectures import Architecture
    from trainers.metrics.results import References, Result
    from trainers.nn.stacked import Generators
    from trainers.tasks import Task


class Inputs(Protocol):
    """The samples' inputs as tensors. Nothing costly is computed until it is asked for."""

    width: int
    """Of the stem's output."""
    frozen: nn.Module | None
    """The backbone that stands before the model, in an export, if its features are the inputs."""

    def load(self) -> object:
        """Compute what is cached now, sharing the work with the other workers."""

    def stem(self) -> nn.Module:
        """A new first layer for a model: from [rows, ...] of these inputs to [rows, width]."""

    def batches(self, order: Tensor, generators: Generators) -> Iterator[Tensor]:
        """For an `order` of [steps, trials, rows], each step's training inputs, on the device."""

    def blocks(self, rows: Ints) -> Iterator[Tensor]:
        """The inputs of `rows` as they are, some at a time, each block as [1, rows, ...]."""


class Model(Protocol):
    """One trained model. The same object is measured and exported."""

    release: Release
    architecture: Architecture | None
    """From which torch can build it again. A model without one is exported as ONNX alone."""
    reader: Any = None
    """The `Reader` with which it is exported, if that is not the study's."""

    def predict(self, *inputs: Tensor) -> Outputs:
        """For one block of rows."""

    def save(self, folder: Path, frozen: nn.Module | None, example: NDArray[Any]) -> None:
        """Write model.onnx, with the `frozen` backbone before it. `example` is a block that this reads."""

    def run(self, inputs: Inputs, rows: Ints) -> Outputs:
        return concatenated([self.predict(block[0]) for block in inputs.blocks(rows)])


@dataclass(frozen=True)
class Checkpoint:
    """All that is stored of a trial's model."""

    content: bytes
    epoch: int | None = None
    """The one that was kept, from 1, if the method has epochs."""


@dataclass(frozen=True)
class Epoch:
    """Where training stands."""

    number: int
    snapshot: Callable[[], bytes]
    """From which a single trial can be resumed. It may not be called once training has gone on."""


Monitor = Callable[[Epoch], None]
"""Called after each epoch. It ends the training by raising."""


class Trainer(Protocol):
    """A method at work on one study's samples. Only `fit` and `load` have to be written."""

    inputs: Inputs
    task: Task
    rows: Ints
    """All of the samples'."""

    def stack_key(self, recipe: Recipe) -> Hashable:
        """Trials with equal keys are handed to `fit` together."""
        return recipe

    def fit(
        self, recipes: Sequence[Recipe], monitor: Monitor | None = None, snapshot: bytes | None = None
    ) -> Sequence[Checkpoint | None]:
        """A checkpoint for each trial, or None where it diverged. It depends on its own recipe alone."""

    def load(self, recipe: Recipe, checkpoint: bytes) -> Model: ...

    def evaluate(self, recipe: Recipe, checkpoint: bytes) -> Result:
        model = self.load(recipe, checkpoint)
        return self.task.evaluate(model.run(self.inputs, self.rows), model.release, recipe.seed)

    def references(self, recipe: Recipe, checkpoint: bytes) -> References:
        """From the baseline's checkpoint."""
        return self.task.references(self.load(recipe, checkpoint).run(self.inputs, self.rows))


def concatenated(blocks: Sequence[Outputs]) -> Outputs:
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
