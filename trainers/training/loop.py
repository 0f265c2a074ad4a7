"""The one epoch loop. A training method supplies the step; the caller decides when to stop."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from accelerate import Accelerator
from torch import nn

from trainers.nn.stacked import Generators, Weights, restore, unstack
from trainers.protocols import Inputs
from trainers.recipe import Recipe
from trainers.settings import TrainSettings
from trainers.training.batch import Batch, batches
from trainers.training.gpu import CHECKED_STEPS, Replayed, Step
from trainers.values import Ints, derive_seed


class Stack(nn.Module, ABC):
    """A stack of trials in training. Its `state_dict` is all that is needed to go on."""

    networks: nn.Module
    """What a checkpoint holds."""
    replayable = False
    """Whether every step runs the same kernels on the batch's tensors, and reads nothing back."""

    def __init__(
        self, recipes: Sequence[Recipe], inputs: Inputs, rows: Ints, accelerator: Accelerator
    ) -> None:
        super().__init__()
        self.recipes = recipes
        self.inputs = inputs
        self.rows = torch.as_tensor(rows)
        self.accelerator = accelerator

    @abstractmethod
    def step(self, batch: Batch) -> None: ...

    @abstractmethod
    def validate(self) -> list[float]:
        """Each trial's loss on validation rows. The least marks the epoch to keep; NaN, divergence."""

    def weights(self, trial: int, state: Weights | None = None) -> Weights:
        """Those of now, or from an earlier `state` of the networks."""
        return unstack(self.networks, trial, state)


@dataclass(frozen=True)
class State:
    """Where training stands between two epochs."""

    epochs: int
    tensors: Weights
    """The stack's own, not copies: save them before asking for the next epoch."""


@dataclass(frozen=True)
class Validated:
    losses: list[float]
    state: State


def train(stack: Stack, settings: TrainSettings, start: State | None = None) -> Iterator[Validated]:
    """Yield after each epoch. Starting from a yielded state gives what going on would have given."""
    accelerator = stack.accelerator
    stack.to(accelerator.device)
    if start:
        restore(stack, start.tensors)
    seeds = [recipe.seed for recipe in stack.recipes]
    size = min(settings.batch_size, len(stack.rows))
    steps = len(stack.rows) // size
    codes = [recipe.bottleneck.width * (recipe.bottleneck.kind == "code") for recipe in stack.recipes]
    step: Step = stack.step
    alone_on_cuda = accelerator.device.type == "cuda" and accelerator.num_processes == 1
    if stack.replayable and alone_on_cuda and steps >= CHECKED_STEPS:
        step = Replayed(stack, step)

    for epoch in range(start.epochs if start else 0, settings.epochs):
        generators = Generators(seeds, "epoch", epoch)
        torch.manual_seed(derive_seed(seeds[0], "backbone", epoch))  # for a backbone's own dropout
        order = stack.rows[generators.permutations(len(stack.rows))[:, : steps * size]]
        order = order.view(len(seeds), steps, size).transpose(0, 1)
        order = order[..., accelerator.process_index :: accelerator.num_processes]

        stack.train()
        for batch in batches(
            stack.inputs,
            order,
            generators,
            noise_widths=codes,
            first=epoch * steps,
            steps=settings.epochs * steps,
            device=accelerator.device,
        ):
            step(batch)

        stack.eval()
        with torch.no_grad():
            _share_statistics(stack.networks, accelerator)
            losses = stack.validate()
        yield Validated(losses, State(epoch + 1, stack.state_dict()))


def _share_statistics(networks: nn.Module, accelerator: Accelerator) -> None:
    """Each rank has normalised its own rows; from here on, all use the mean."""
    if accelerator.num_processes > 1:
        for buffer in networks.buffers():
            if buffer.dtype == torch.float32:
                buffer.copy_(accelerator.reduce(buffer, "mean"))
