"""Attackers of several families, each trained anew to read the private attribute from a release.

Each gives scores, [rows to guess, classes]. The highest in a row is its guess, and a column ranks the rows.
"""

import warnings

import numpy as np
import torch
from scipy.linalg import solve_triangular
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from trainers.metrics.folds import Fold
from trainers.values import Floats

PRIOR_ROWS = 4
"""For each feature, in a class's covariance."""
KERNEL_ROWS = 8000
RIDGE, SHARPNESS = 0.7, 1.75
BLOCK = 4096
"""Rows guessed at once."""
NEVER = -50.0
"""The score of a class that an attacker has not met."""


def linear(features: Floats, fold: Fold, *, c: float) -> Floats:
    model = LogisticRegression(C=c, tol=1e-3)
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        model.fit(features[fold.known], fold.labels, fold.balanced)
    logits = model.decision_function(features[fold.guess])
    return _of_all_classes(np.c_[0 * logits, logits] if logits.ndim == 1 else logits, fold)


def quadratic(white: Floats, fold: Fold) -> Floats:
    """A Gaussian for each class. Erasing the classes' means leaves their covariances apart."""
    width, guessed, surprises = white.shape[1], white[fold.guess], []
    for label in fold.present:
        own = fold.part(fold.labels == label)
        rows, weights, prior = white[own.known], own.balanced.astype(np.float32), PRIOR_ROWS * width
        mean = weights @ rows / len(rows)
        rows -= mean
        rows *= np.sqrt(weights)[:, None]
        # As if some more rows had the covariance of all the classes together, which is the identity.
        root = np.linalg.cholesky((rows.T @ rows + prior * np.eye(width)) / (len(rows) + prior))
        inverse = solve_triangular(root, np.eye(width), lower=True).astype(np.float32)
        surprises.append(np.square((guessed - mean) @ inverse.T).sum(1) / 2 + np.log(root.diagonal()).sum())
    return _of_all_classes(-np.column_stack(surprises), fold)


def kernel_ridge(features: Floats, fold: Fold, *, device: torch.device) -> Floats:
    """With a Gaussian kernel. It finds a faint trace in many features, where other learners overfit."""
    fold = fold.at_most(KERNEL_ROWS).by_rows()
    x, guessed, ridge, wanted = (
        torch.as_tensor(own.astype(np.float32), device=device)
        for own in (
            features[fold.known] * SHARPNESS**0.5,
            features[fold.guess] * SHARPNESS**0.5,
            RIDGE / fold.balanced,
            np.eye(fold.classes)[fold.labels, 1:] - 1 / fold.classes,
        )
    )

    def kernel(rows: Tensor) -> Tensor:
        closeness = torch.addmm(x.square().sum(1), rows, x.T, beta=-1 / x.shape[1], alpha=2 / x.shape[1])
        return closeness.sub_(rows.square().mean(1, keepdim=True)).clamp_(-30, 0).exp_()

    system = kernel(x)
    system.diagonal().add_(ridge)
    duals = _conjugate_gradients(system, wanted)
    scores = torch.cat([kernel(block) @ duals for block in guessed.split(BLOCK // 4)]).cpu().numpy()
    scores -= scores.mean(0)  # a sharp kernel ranks new rows well, but cuts them in the wrong place
    return np.c_[-scores.sum(1), scores]  # the classes' scores add up to 0


def _of_all_classes(logits: Floats, fold: Fold) -> Floats:
    """From one column for each class that the fold knows."""
    scores = np.full((len(logits), fold.classes), NEVER)
    scores[:, fold.present] = log_softmax(logits, axis=1)
    return scores


def _conjugate_gradients(system: Tensor, wanted: Tensor, tolerance: float = 1e-2, most: int = 50) -> Tensor:
    """Solves for every column of `wanted` up to a constant, with solutions that add up to 0."""
    wanted = wanted - wanted.mean(0)
    solution, rest, direction = torch.zeros_like(wanted), wanted, wanted
    start = left = rest.square().sum(0)
    for _ in range(most):
        image = system @ direction
        image -= image.mean(0)
        step = left / (direction * image).sum(0).clamp(min=1e-30)
        solution, rest = solution + step * direction, rest - step * image
        before, left = left, rest.square().sum(0)
        if (left <= tolerance**2 * start).all():
            break
        direction = rest + left / before.clamp(min=1e-30) * direction
    return solution
