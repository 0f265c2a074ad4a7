"""Kernel ridge regression as an attacker. It finds a faint trace in many features, where others overfit."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from trainers.metrics.privacy.folds import Fold, overlapping
from trainers.values import Floats, Ints

KERNEL_ROWS = 8000
RIDGE, SHARPNESS = 0.7, 1.75
TOLERANCE, MOST_STEPS = 1e-2, 50
"""Of the solver."""
BLOCK = 256
"""Rows of the kernel that are made, and read, at once."""


def kernel_ridge(features: Floats, folds: Sequence[Fold], *, device: torch.device) -> list[Floats]:
    """With a Gaussian kernel, which folds of nearly the same rows share."""
    runs = overlapping([fold.at_most(KERNEL_ROWS).by_rows() for fold in folds])
    return [scores for rows, alike in runs for scores in _solved(features, rows, alike, device)]


def _solved(features: Floats, rows: Ints, folds: Sequence[Fold], device: torch.device) -> list[Floats]:
    def tensor(array: Floats) -> Tensor:
        return torch.as_tensor(array.astype(np.float32), device=device)

    classes, scale = folds[0].classes, (SHARPNESS / features.shape[1]) ** 0.5
    x = tensor(features[rows] * scale)
    lengths = x.square().sum(1)

    def kernel(some: Tensor, end: int) -> Tensor:
        closeness = torch.addmm(lengths[:end], some, x[:end].T, beta=-1, alpha=2)
        return closeness.sub_(some.square().sum(1, keepdim=True)).clamp_(-30, 0).exp_()

    # A system for each fold and each class but the first. It is 0 in the rows that its fold does not know.
    ridge, wanted = np.zeros((2, len(folds), classes - 1, len(rows)))
    for index, fold in enumerate(folds):
        places = np.searchsorted(rows, fold.known)
        ridge[index][:, places] = RIDGE / fold.balanced
        wanted[index][:, places] = np.eye(classes)[1:, fold.labels] - 1 / classes
    ridges, targets = (tensor(array).flatten(0, 1) for array in (ridge, wanted))
    lower = {at: kernel(x[at : at + BLOCK], at + BLOCK) for at in range(0, len(x), BLOCK)}

    def system(vectors: Tensor) -> Tensor:
        """The kernel is symmetric, so each strip of its lower half is used twice."""
        image = ridges * vectors
        for at, strip in lower.items():
            image[:, at : at + BLOCK] += vectors[:, : at + BLOCK] @ strip.T
            image[:, :at] += vectors[:, at : at + BLOCK] @ strip[:, :at]
        return image

    def scores(fold: Fold, duals: Tensor) -> Floats:
        blocks = tensor(features[fold.guess] * scale).split(BLOCK)
        found = torch.cat([duals @ kernel(block, len(x)).T for block in blocks], dim=1).T.cpu().numpy()
        found -= found.mean(0)  # a sharp kernel ranks new rows well, but cuts them in the wrong place
        return np.c_[-found.sum(1), found]  # the classes' scores add up to 0

    solutions = _conjugate_gradients(system, targets, known=(ridges > 0).float())
    return [scores(*pair) for pair in zip(folds, solutions.split(classes - 1), strict=True)]


def _conjugate_gradients(system: Callable[[Tensor], Tensor], wanted: Tensor, known: Tensor) -> Tensor:
    """Solves for each row of `wanted` where it is `known`, up to a constant. Each solution adds up to 0.

    Each stops by itself, so that no fold's solution depends on another's labels.
    """

    def centred(vectors: Tensor) -> Tensor:
        return (vectors - (vectors * known).sum(1, keepdim=True) / known.sum(1, keepdim=True)) * known

    rest = direction = centred(wanted)
    solution, left = torch.zeros_like(rest), rest.square().sum(1, keepdim=True)
    enough = TOLERANCE**2 * left
    for _ in range(MOST_STEPS):
        if not (unsolved := left > enough).any():
            break
        image = centred(system(direction))
        step = unsolved * left / (direction * image).sum(1, keepdim=True).clamp(min=1e-30)
        solution, rest = solution + step * direction, rest - step * image
        before, left = left, rest.square().sum(1, keepdim=True)
        direction = unsolved * (rest + left / before.clamp(min=1e-30) * direction)
    return solution
