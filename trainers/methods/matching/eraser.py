"""The network that is measured and exported. It holds averages and weights, and no row."""

from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trainers.methods.matching.critics import Critics, affine
from trainers.methods.matching.guess import Guess

SHARPNESS = 0.25, 1.0, 4.0
"""Means are removed as a function of the guess at each of these, so of how sure it is too."""

State = Mapping[str, Tensor]


class Centring(nn.Module):
    """Takes from each input the mean of those that are guessed alike. All trials of a study share it."""

    def __init__(self, origin: Tensor, guess: Guess, means: Tensor) -> None:
        super().__init__()
        self.origin, self.guess, self.means = nn.Buffer(origin), guess, nn.Buffer(means)

    @classmethod
    def of(cls, state: State) -> Self:
        return cls(state["origin"], Guess(**part(state, "guess")), state["means"])

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Unit vectors, and the share of each class in each of them."""
        x = F.normalize(inputs - self.origin)
        logits = self.guess(x)
        return F.normalize(x - memberships(logits) @ self.means), logits.softmax(-1)


class Transport(nn.Module):
    """Each class's affine map to the released width, blended by the classes' shares."""

    def __init__(self, maps: Tensor, shifts: Tensor) -> None:
        super().__init__()
        self.maps, self.shifts = nn.Buffer(maps.float()), nn.Buffer(shifts.float())

    def forward(self, x: Tensor, shares: Tensor) -> Tensor:
        return F.normalize(blend(x @ self.maps - self.shifts, shares))


class Residual(nn.Module):
    """A small network that moves the leading features, in another way for each class."""

    def __init__(self, spread: Tensor, inner: Tensor, biases: Tensor, outer: Tensor) -> None:
        super().__init__()
        self.spread = nn.Buffer(spread)
        self.inner, self.biases, self.outer = map(nn.Parameter, (inner, biases, outer))

    def forward(self, z: Tensor, shares: Tensor) -> Tensor:
        leading, rest = z[:, : len(self.spread)], z[:, len(self.spread) :]
        moves = F.gelu(leading / self.spread @ self.inner + self.biases) @ self.outer
        return F.normalize(torch.cat([leading + self.spread * blend(moves, shares), rest], dim=1))


class Flow(nn.Module):
    """A step down the critics' gradient, less its affine part: means and covariances stay matched."""

    def __init__(self, critics: Critics, linear: Tensor, step: Tensor) -> None:
        super().__init__()
        self.critics, self.linear, self.step = critics, nn.Buffer(linear), nn.Buffer(step)

    @classmethod
    def of(cls, state: State) -> Self:
        return cls(Critics(**part(state, "critics")), state["linear"], state["step"])

    def moves(self, z: Tensor, shares: Tensor) -> Tensor:
        return self.critics.gradient(z, shares) - blend(affine(z, self.linear), shares)

    def forward(self, z: Tensor, shares: Tensor) -> Tensor:
        return F.normalize(z - self.step * self.moves(z, shares))


class Eraser(nn.Module):
    """From inputs to the released unit vectors."""

    def __init__(
        self, centring: Centring, transport: Transport, residual: Residual | None, flow: Flow | None
    ) -> None:
        super().__init__()
        self.centring, self.transport, self.residual, self.flow = centring, transport, residual, flow
        self.width = transport.maps.shape[-1]

    @classmethod
    def of(cls, state: State) -> Self:
        residual, flow = part(state, "residual"), part(state, "flow")
        return cls(
            Centring.of(part(state, "centring")),
            Transport(**part(state, "transport")),
            Residual(**residual) if residual else None,
            Flow.of(flow) if flow else None,
        )

    def forward(self, inputs: Tensor) -> Tensor:
        z, shares = self.centring(inputs)
        for stage in filter(None, (self.transport, self.residual, self.flow)):
            z = stage(z, shares)
        return z


def blend(by_class: Tensor, shares: Tensor) -> Tensor:
    """From [classes, rows, width] and [rows, classes] to [rows, width]."""
    return (shares.T[..., None] * by_class).sum(0)


def memberships(logits: Tensor) -> Tensor:
    return torch.cat([(sharpness * logits).softmax(-1) for sharpness in SHARPNESS], dim=-1)


def part(state: State, name: str) -> dict[str, Tensor]:
    """The state of the submodule `name`."""
    return {
        key.removeprefix(f"{name}."): tensor for key, tensor in state.items() if key.startswith(f"{name}.")
    }
