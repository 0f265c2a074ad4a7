"""The cross-entropy's gradients for a stack of MLPs, without autograd.

Adversaries and attackers take thousands of steps that are so small that recording and walking a graph would
be a third to a half of each.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F


class Activation(NamedTuple):
    forward: Callable[[Tensor], Tensor]
    backward: Callable[[Tensor, Tensor], Tensor]
    """From the gradient of its result, and its argument as `forward` left it."""


RELU = Activation(torch.relu_, lambda error, x: torch.ops.aten.threshold_backward.default(error, x, 0))
GELU = Activation(F.gelu, torch.ops.aten.gelu_backward.default)


class Pass:
    """Of [trials, rows, features] through the `weights` of a `stacked.mlp`. It is in their precision, but for
    the last layer."""

    @torch.inference_mode()
    def __init__(self, weights: Iterable[Tensor], x: Tensor, activation: Activation = RELU) -> None:
        *hidden, self.last, last_bias = weights
        self.activation, self.layers = activation, []
        for weight, bias in zip(hidden[::2], hidden[1::2], strict=True):
            weight = weight.type_as(x)
            sums = torch.baddbmm(bias.type_as(x), x, weight)
            self.layers.append((x, weight, sums))
            x = activation.forward(sums)
        self.features = x.type_as(self.last)
        # With only a few columns in its result, a product takes five times as long.
        self.logits = torch.baddbmm(last_bias.mT, self.last.mT, self.features.mT)
        """[trials, classes, rows]."""

    @torch.inference_mode()
    def gradients(self, truth: Tensor) -> list[Tensor]:
        """Of the `soft_cross_entropy` against `truth`, for each of the weights."""
        error = self.logits.softmax(1).mul_(truth.sum(1, keepdim=True)).sub_(truth)
        found = [error.sum(2)[:, None], torch.bmm(error, self.features).mT]
        error, later = error.mT, self.last
        for x, weight, sums in reversed(self.layers):
            error, later = self.activation.backward(torch.bmm(error, later.mT).type_as(x), sums), weight
            found += [error.sum(1, keepdim=True), torch.bmm(x.mT, error)]
        return found[::-1]
