"""A guess of an attribute from the input alone: an exported model is never told the attribute."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trainers.methods.matching.moments import BLOCK, Moments, members, power, ridged

FEWEST_PEOPLE = 10
"""A smaller class counts as unknown, since its mean and covariance would give its rows away."""
MOST_AXES = 512
PRIOR_ROWS = 1, 4, 16, 64, 256, 1e6
"""For each axis, in a class's covariance. Held-out people choose one; the last gives a linear guess."""
RIDGE = 0.1
MARGIN = 5.0
"""The median lead of the likeliest class's logit. A guess is made this sharp even if it is often wrong:
matching the guessed classes removes only as much as they differ."""


class Guess(nn.Module):
    """A Gaussian for each class: from [rows, inputs] to the logits, [rows, classes]."""

    def __init__(self, whitening: Tensor, centres: Tensor, biases: Tensor) -> None:
        super().__init__()
        self.whitening = nn.Buffer(whitening.float())
        self.centres = nn.Buffer(centres.float())
        self.biases = nn.Buffer(biases.float())

    def forward(self, x: Tensor) -> Tensor:
        return self.biases - (x @ self.whitening - self.centres).square().sum(-1).T / 2

    def in_blocks(self, x: Tensor) -> Tensor:
        return torch.cat([self(block) for block in x.split(BLOCK)])

    def scaled(self, factor: float) -> "Guess":
        """With every logit multiplied by `factor`."""
        return Guess(self.whitening * factor**0.5, self.centres * factor**0.5, self.biases * factor)


def no_guess(inputs: int) -> Guess:
    """Every row is of one class."""
    return Guess(torch.zeros(1, inputs, 1), torch.zeros(1, 1, 1), torch.zeros(1))


def common_classes(labels: Tensor, person: Tensor) -> Tensor:
    """The labels numbered anew, and −1 for those that are unknown or of too few people."""
    codes = torch.full_like(labels, -1)
    for label in labels[labels >= 0].unique():
        if len(person[labels == label].unique()) >= FEWEST_PEOPLE:
            codes[labels == label] = codes.max() + 1
    return codes


def fit_guess(x: Tensor, labels: Tensor, person: Tensor, weight: Tensor, ridge: float = 0) -> Guess:
    """`labels` have been through `common_classes`. Every class is taken to be equally likely.

    `ridge` is added to the usual one.
    """
    if labels.max() < 1:
        return no_guess(x.shape[1])
    weights = members(labels, weight)
    classes = Moments.of(x, weights)
    axes = torch.linalg.eigh(classes.total).eigenvectors[:, -MOST_AXES:]

    held = _held_out(labels, person)
    others = Moments.of(x, weights * ~held[:, None])
    prior = min(
        PRIOR_ROWS,
        key=lambda prior: _loss(_gaussians(others, axes, prior, ridge).in_blocks(x[held]), labels[held]),
    )
    guess = _gaussians(classes, axes, prior, ridge)
    return guess.scaled(MARGIN / _margin(guess.in_blocks(x)))


def _gaussians(classes: Moments, axes: Tensor, prior: float, ridge: float) -> Guess:
    covariance = ridged(classes.along(axes).shrunk(prior * axes.shape[1]).covariance, RIDGE + ridge)
    whitening = axes @ power(covariance, -0.5)
    return Guess(whitening, classes.mean[:, None] @ whitening, -covariance.logdet() / 2)


def _held_out(labels: Tensor, person: Tensor) -> Tensor:
    """The rows of every fourth person of each class."""
    held = torch.zeros(len(labels), dtype=torch.bool)
    for label in range(int(labels.max()) + 1):
        in_class = labels == label
        held[in_class] = torch.isin(person[in_class], person[in_class].unique()[::4])
    return held


def _loss(logits: Tensor, labels: Tensor) -> float:
    """The balanced cross-entropy at the best sharpness."""
    logits, balance = logits / _margin(logits), 1 / labels.bincount()
    return min(
        float(F.cross_entropy(logits * scale, labels, balance)) for scale in 2 ** torch.arange(-4, 5, 0.5)
    )


def _margin(logits: Tensor) -> float:
    first, second = logits.topk(2).values.T
    # Classes that hardly differ must not have their rounding errors sharpened.
    return max(float((first - second).median()), 0.05)
