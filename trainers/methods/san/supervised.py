"""Plain supervised training on faces, for the networks that stand around a trial."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar, cast

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.nn import functional as F

from trainers.inputs.pixels import Pixels
from trainers.metrics.weights import balance
from trainers.nn.adam import Adam
from trainers.recipe import Recipe
from trainers.settings import TrainSettings
from trainers.training.batch import Batch
from trainers.training.loop import Stack, train
from trainers.values import Bytes, Ints

N = TypeVar("N", bound=nn.Module)

Loss = Callable[[N, Tensor, Tensor], Tensor]
"""Of a network, a batch of faces, and their rows."""


def as_inputs(faces: Bytes, device: torch.device, *, augment: bool = False) -> Pixels:
    return Pixels(lambda: faces, nn.Identity(), faces[0].size, augment, device)


@dataclass(frozen=True)
class _Alone:
    """Stands in for the accelerator: one rank trains alone, and its peers must not be waited for."""

    device: torch.device
    process_index: int = 0
    num_processes: int = 1


class _Supervised(Stack):
    def __init__(self, network: N, loss: Loss[N], inputs: Pixels, rows: Ints, recipe: Recipe) -> None:
        super().__init__([recipe], inputs, rows, cast(Accelerator, _Alone(inputs.device)))
        self.networks = network
        self.loss = lambda batch: loss(network, batch.inputs[0], batch.rows[0])
        self.adam = Adam(network.parameters(), [recipe.lr])

    def step(self, batch: Batch) -> None:
        self.adam.step(self.loss(batch), batch.decay)

    def validate(self) -> list[float]:
        return []


def fit_supervised(
    network: N,
    loss: Loss[N],
    inputs: Pixels,
    rows: Ints,
    *,
    epochs: int,
    lr: float,
    seed: int,
    batch: int = 64,
) -> N:
    training = _Supervised(network, loss, inputs, rows, Recipe(method="supervised", seed=seed, lr=lr))
    for _ in train(training, TrainSettings(epochs=epochs, batch_size=batch)):
        pass
    return network.eval()


class Genders:
    """Every row's gender on the device, and a loss in which both count equally among the training rows."""

    def __init__(self, codes: Ints, training: Ints, device: torch.device) -> None:
        self.codes = torch.tensor(codes, device=device).long()
        weights = balance(codes[training])[np.unique(codes[training], return_index=True)[1]]
        self.weights = torch.tensor(weights, dtype=torch.float32, device=device)

    def loss(self, classifier: nn.Module, faces: Tensor, rows: Tensor, *, flipped: bool = False) -> Tensor:
        true = self.codes[rows]
        losses = F.cross_entropy(classifier(faces), 1 - true if flipped else true, reduction="none")
        return (losses * self.weights[true]).mean()
