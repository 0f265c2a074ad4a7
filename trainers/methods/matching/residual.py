"""A few gradient steps against what Gaussians miss: the true classes' maximum mean discrepancy (MMD)."""

import torch
from torch import Tensor

from trainers.methods.matching.eraser import Residual
from trainers.methods.matching.moments import members

LEADING, HIDDEN = 32, 96
"""The features that are moved. In the others, too few rows tell a shape from noise."""
STEPS, BATCH, RATE = 150, 768, 5e-3
CONCENTRATION, WITHIN_CLASSES = 5.0, 15.0
"""The kernel is exp(concentration · cosine). A release that keeps a target lies in a tight cluster for each
of its classes, and only a sharper kernel sees inside those."""
SCALE = 0.03
"""Of the MMD, so that one β serves the transport and these steps."""
TESTED_ROWS, NOTICEABLE = 4096, 0.005
"""Below this MMD², steps would fit the training rows' noise, and so add to what other rows leak."""


def fit_residual(
    z: Tensor,
    shares: Tensor,
    labels: Tensor,
    person: Tensor,
    beta: float,
    seed: int,
    concentration: float = CONCENTRATION,
) -> Residual | None:
    """It minimises the mean of ‖moved − z‖², plus β·SCALE·MMD². None if the classes look alike already."""
    random, known = torch.Generator().manual_seed(seed), torch.where(labels >= 0)[0]

    def draw(count: int) -> Tensor:
        return known[torch.randperm(len(known), generator=random)[:count]]

    rows = draw(TESTED_ROWS)
    if len(rows) < BATCH or discrepancy(z[rows], labels[rows], person[rows], concentration) < NOTICEABLE:
        return None
    spread = z[:, :LEADING].std(0).clamp(min=1e-6)
    inner = torch.randn(len(spread) + 1, HIDDEN, generator=random) / (3 * len(spread)) ** 0.5
    residual = Residual(spread, inner[1:], inner[0], torch.zeros(shares.shape[1], HIDDEN, len(spread)))
    adam = torch.optim.Adam(residual.parameters(), RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(adam, 1, 0, STEPS)
    with torch.enable_grad():
        for _ in range(STEPS):
            rows = draw(BATCH)
            moved = residual(z[rows], shares[rows])
            distortion = (moved - z[rows]).square().sum(1).mean()
            adam.zero_grad()
            distance = discrepancy(moved, labels[rows], person[rows], concentration)
            (distortion + beta * SCALE * distance).backward()
            adam.step()
            schedule.step()
    return residual


def discrepancy(z: Tensor, labels: Tensor, person: Tensor, concentration: float = CONCENTRATION) -> Tensor:
    """The mean MMD² between two classes of unit vectors, as a share of the kernel's mean.

    Pairs of one person are left out: they are alike and of one class, whatever the classes' distributions.
    """
    classes = members(labels, torch.ones(len(z)))
    apart = (person[:, None] != person).float()
    kernel = (concentration * (z @ z.T - 1)).exp() * apart
    means = classes.T @ kernel @ classes / (classes.T @ apart @ classes).clamp(min=1)
    distances = means.diagonal()[:, None] + means.diagonal() - 2 * means
    pairs = max(1, len(means) * (len(means) - 1))
    return distances.sum() / pairs / means.detach().mean().clamp(min=1e-12)
