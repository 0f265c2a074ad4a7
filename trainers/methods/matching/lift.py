"""Closing verification's gap at one threshold: a group whose genuine pairs score low has its scores lifted.

Adding one vector to all of a group raises its cosines, as a lower threshold of its own would.
"""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trainers.methods.matching.eraser import Centring, State, part
from trainers.methods.matching.transport import share

ROUNDS = 4
IMPOSTOR_ROWS = 2048
MOST = 0.5
"""The longest vector that is added to a unit one."""


class Lift(nn.Module):
    """It acts along the last feature, whose own spread adds the least noise to a lifted score."""

    def __init__(self, groups: Centring, lifts: Tensor) -> None:
        super().__init__()
        self.groups, self.lifts = groups, nn.Buffer(lifts)

    @classmethod
    def of(cls, state: State) -> Self:
        return cls(Centring.of(part(state, "groups")), state["lifts"])

    def forward(self, inputs: Tensor, z: Tensor) -> Tensor:
        return lifted(z, self.groups(inputs)[1] @ self.lifts)


def lifted(z: Tensor, lifts: Tensor) -> Tensor:
    return F.normalize(torch.cat([z[:, :-1], z[:, -1:] + lifts[:, None]], dim=1))


def fit_lifts(z: Tensor, shares: Tensor, group: Tensor, identity: Tensor, fpr: float, alpha: float) -> Tensor:
    """For each group, `share(alpha)` of the lift that would bring it level with the best-matched group."""
    first, second = _genuine_pairs(identity)
    pairs = [(group[first] == code) & (group[second] == code) for code in range(shares.shape[1])]
    measured = torch.tensor([in_group.any() for in_group in pairs])
    squares = torch.zeros(len(pairs))
    if measured.sum() < 2:
        return squares
    missed = ((z[first] * z[second]).sum(1) <= _threshold(z, identity, fpr)).float().mean().clamp(0.01, 0.5)
    for _ in range(ROUNDS):
        moved = lifted(z, shares @ squares.sqrt())
        scores = (moved[first] * moved[second]).sum(1)
        # At these thresholds of their own, the groups would have one TPR.
        cuts = torch.stack([scores[in_group].quantile(missed) for in_group in pairs if in_group.any()])
        # A lift of c turns a cosine s into about (s + c²) / (1 + c²).
        squares[measured] += (cuts.max() - cuts) / (1 - cuts.max()).clamp(min=1e-3)
        squares[measured] = (squares[measured] - squares[measured].min()).clamp(max=MOST**2)
    return share(alpha) * squares.sqrt()


def _genuine_pairs(identity: Tensor) -> tuple[Tensor, Tensor]:
    """Each row with the next few of its person."""
    order = identity.argsort(stable=True)
    first, second = torch.cat([torch.stack([order[:-step], order[step:]]) for step in range(1, 9)], dim=1)
    same = identity[first] == identity[second]
    return first[same], second[same]


def _threshold(z: Tensor, identity: Tensor, fpr: float) -> Tensor:
    rows = torch.linspace(0, len(z) - 1, min(len(z), IMPOSTOR_ROWS)).long()
    impostors = (z[rows] @ z[rows].T)[identity[rows, None] != identity[rows]]
    return impostors.topk(int(fpr * len(impostors)) + 1).values[-1]
