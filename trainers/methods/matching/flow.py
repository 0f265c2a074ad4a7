"""One step against what is still left, such as clusters of look-alikes who share a class.

Critics learn to tell the classes apart, and each row moves down the gradient of its own class's logit. An
eraser that was trained on against its critics would learn to fool those critics and no others.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from trainers.methods.matching.critics import fit_critics
from trainers.methods.matching.eraser import Flow
from trainers.methods.matching.moments import person_weights, regress
from trainers.methods.matching.transport import share

FEWEST_ROWS, WITNESSES = 1000, 4096
CONCENTRATION = 1.5
"""Of the witnesses' kernel, for each standard deviation of the cosine."""
USUAL, LONGEST = 0.1, 0.25
"""How far a step moves a unit vector, on average."""
DAMPING = 0.33
"""The critics' noise is stamped on every row that they move, and whoever holds the model can read it off
their logits, reversed. With this share of the step, those logits tell least about unseen people."""


def fit_flow(
    z: Tensor, shares: Tensor, labels: Tensor, person: Tensor, beta: float, seed: int
) -> Flow | None:
    """None if the classes look alike already. An unknown label is −1."""
    weights = person_weights(person)
    classes = (labels[:, None] == torch.arange(shares.shape[1])) * weights[:, None]
    known = torch.where(labels >= 0)[0]
    if len(known) < FEWEST_ROWS or classes.shape[1] < 2:
        return None
    rows = known[torch.linspace(0, len(known) - 1, min(len(known), WITNESSES)).long()]
    separation = _separation(z[rows], classes[rows], person[rows])
    if not (before := separation(z[rows])) > 0:
        return None

    critics = fit_critics(z, labels, classes, seed)
    gradient, terms = critics.gradient(z, shares), F.pad(z, (0, 1), value=1)
    linear = torch.stack([regress(gradient, terms, weights * share) for share in shares.T])
    flow = Flow(critics, linear, torch.zeros(()))
    moves = flow.moves(z[rows], shares[rows])
    length = moves.norm(dim=1).mean().clamp(min=1e-6)
    # The separation falls about linearly with the step, so one trial step tells where it would reach 0.
    after = separation(F.normalize(z[rows] - USUAL * moves / length))
    if not after < before:
        return None
    flow.step.copy_(share(beta) * min(DAMPING * USUAL * before / (before - after), LONGEST) / length)
    return flow


def _separation(z: Tensor, classes: Tensor, person: Tensor) -> Callable[[Tensor], float]:
    """For these rows once moved: how much more they resemble other people of their own class than the rest.

    The kernel has no terms below the third order. Those were matched on these very rows, so in them each
    person offsets all the others.
    """
    classes = classes / classes.sum(0).clamp(min=1e-9)
    contrasts = classes - classes.mean(1, keepdim=True)
    some = (z[::4] @ z[1::4].T)[person[::4, None] != person[1::4]]
    spread = some.std().clamp(min=1e-3)

    def sharp(scores: Tensor) -> Tensor:
        return (CONCENTRATION * scores.clamp(max=5)).exp()

    a, b, c = regress(sharp(some / spread)[:, None], torch.vander(some / spread, 3), torch.ones(len(some)))

    def separation(moved: Tensor) -> float:
        total = 0.0
        for rows in torch.arange(len(z)).split(128):
            scores = moved[rows] @ z.T / spread
            kernel = (sharp(scores) - (a * scores + b) * scores - c) * (person[rows, None] != person)
            total += float((contrasts[rows] * (kernel @ contrasts)).sum())
        return total

    return separation
