"""Layers with a leading trial axis: several trials run as one model, and share no weight."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trainers.values import derive_seed

Weights = dict[str, Tensor]
M = TypeVar("M", bound=nn.Module)

THIN = 8
"""The most outputs of a layer that a CPU trains through `_ThinProduct`."""


class Generators:
    """One random stream a trial, so that no trial's draws depend on its neighbours in the stack.

    Draws are made on the CPU, which makes them the same on every device.
    """

    def __init__(self, seeds: Iterable[int], *purpose: int | str) -> None:
        self.each = [torch.Generator().manual_seed(derive_seed(seed, *purpose)) for seed in seeds]

    def __len__(self) -> int:
        return len(self.each)

    def uniform(self, *shape: int) -> Tensor:
        """[trials, *shape], between -1 and 1."""
        return torch.stack([torch.rand(shape, generator=stream) for stream in self.each]) * 2 - 1

    def permutations(self, count: int) -> Tensor:
        return torch.stack([torch.randperm(count, generator=stream) for stream in self.each])


class Stacked(nn.Module):
    """A module whose own parameters and buffers all start with the trial axis."""


class Linear(Stacked):
    """[trials, rows, inputs] to [trials, rows, outputs], initialised like `nn.Linear`."""

    def __init__(self, inputs: int, outputs: int, generators: Generators) -> None:
        super().__init__()
        self.weight = nn.Parameter(generators.uniform(inputs, outputs) * inputs**-0.5)
        self.bias = nn.Parameter(generators.uniform(1, outputs) * inputs**-0.5)

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight
        trials = weight.shape[0]
        x = x if x.shape[0] == trials else x.expand(trials, -1, -1)
        if self.training and weight.shape[-1] <= THIN and x.is_cpu:
            return _ThinProduct.apply(self.bias, x, weight).mT
        return torch.baddbmm(self.bias, x, weight)


class _ThinProduct(torch.autograd.Function):
    """`baddbmm`, transposed: with only a few columns in its result, BLAS takes five times as long."""

    @staticmethod
    def forward(context: Any, bias: Tensor, x: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return torch.baddbmm(bias.mT, weight.mT, x.mT)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, weight = context.saved_tensors
        return gradient.sum(2)[:, None], torch.bmm(gradient.mT, weight.mT), torch.bmm(gradient, x).mT


class BatchNorm(Stacked):
    mean: Tensor
    variance: Tensor

    def __init__(self, width: int, trials: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(trials, width))
        self.shift = nn.Parameter(torch.zeros(trials, width))
        self.register_buffer("mean", torch.zeros(trials, width))
        self.register_buffer("variance", torch.ones(trials, width))

    def forward(self, x: Tensor) -> Tensor:
        mean, variance, scale, shift = (
            t.view(-1) for t in (self.mean, self.variance, self.scale, self.shift)
        )
        channels = F.batch_norm(x.transpose(0, 1).flatten(1), mean, variance, scale, shift, self.training)
        return channels.unflatten(1, self.mean.shape).transpose(0, 1)


def mlp(widths: Sequence[int], generators: Generators) -> nn.Sequential:
    """Linear layers through `widths`, with a ReLU between each two."""
    layers = [
        layer for pair in pairwise(widths) for layer in (Linear(*pair, generators), nn.ReLU(inplace=True))
    ]
    return nn.Sequential(*layers[:-1])


def at(values: Tensor, rows: Tensor) -> Tensor:
    """`values[rows]`, several times as quick."""
    return values.index_select(0, rows.flatten()).unflatten(0, rows.shape)


def truth_of(labels: Tensor, classes: int, weights: Tensor) -> Tensor:
    """[trials, classes, rows]: a row's share of the loss at its class. An unknown label has none."""
    hot = labels[:, None] == torch.arange(classes, device=labels.device)[:, None]
    return hot.float().mul_((weights / labels.shape[1]).expand_as(labels)[:, None])


def soft_cross_entropy(logits: Tensor, truth: Tensor) -> Tensor:
    """For each trial, against a `truth_of` its rows."""
    # Classes go on the middle axis: a softmax over a short last axis is several times slower.
    return -(logits.mT.log_softmax(1) * truth).sum((1, 2))


def cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """Each trial's mean of weighted losses."""
    return soft_cross_entropy(logits, truth_of(labels, logits.shape[-1], weights))


def views(model: nn.Module, trial: int, state: Weights | None = None) -> Weights:
    """One trial's weights, without the trial axis: those of now, or of an earlier `state`."""
    stacked = {name for name, module in model.named_modules() if isinstance(module, Stacked)}
    return {
        name: tensor[trial] if name.rpartition(".")[0] in stacked else tensor
        for name, tensor in (state or model.state_dict()).items()
    }


def unstack(model: nn.Module, trial: int, state: Weights | None = None) -> Weights:
    """A copy of its `views`, on the CPU."""
    return {
        name: tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in views(model, trial, state).items()
    }


def restore(model: M, weights: Weights, prefix: str = "") -> M:
    """Put unstacked weights, whose names start with `prefix`, into a stack of one."""
    model.load_state_dict(
        {name: weights[prefix + name].view_as(tensor) for name, tensor in model.state_dict().items()}
    )
    return model
