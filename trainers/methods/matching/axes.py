"""The directions that a release keeps. Each function gives [inputs, axes], the most useful first."""

import torch
from torch import Tensor

from trainers.methods.matching.moments import power, ridged
from trainers.methods.matching.statistics import Statistics
from trainers.methods.matching.transport import share

NEGLIGIBLE = 1e-5
"""A share of the largest variance. Below it lies little but rounding, which attackers would magnify."""
PEOPLE_RIDGE = 2.0
TARGET_RIDGE = 0.01
REWEIGHINGS = 12


def principal_axes(covariance: Tensor, excluded: Tensor, noise: Tensor | None = None) -> Tensor:
    """By variance, or by its ratio to that of `noise`. All are orthogonal to the columns of `excluded`."""
    basis = _complement(excluded)
    if noise is not None:
        basis = basis @ power(basis.T @ noise @ basis, -0.5)
    variances, vectors = torch.linalg.eigh(basis.T @ covariance @ basis)
    axes = (basis @ vectors[:, variances >= NEGLIGIBLE * variances[-1].clamp(min=0)]).flip(1)
    # The sign of an eigenvector is arbitrary, and would differ from one machine to the next.
    return axes * axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()


def identity_axes(statistics: Statistics) -> Tensor:
    """Along which people differ most, for how much one person's images differ."""
    noise = ridged(statistics.within_people, PEOPLE_RIDGE)
    return principal_axes(statistics.guessed.total, statistics.differences, noise / noise.diagonal().mean())


def target_axes(statistics: Statistics, ridge: float) -> Tensor:
    """The discriminants of the labelled classes, and then the principal axes of what those leave.

    `ridge` is added to the usual one.
    """
    total, targets = statistics.guessed.total, statistics.labelled
    axes = principal_axes(total, statistics.differences)
    count = min(len(targets.size), axes.shape[1]) - 1
    if count < 1:
        return axes
    between = targets.total - targets.within
    leading = principal_axes(between, statistics.differences, ridged(total, TARGET_RIDGE + ridge))[:, :count]
    # Each gets the variance of the widest axis, so that matching the others does not drown it.
    leading = leading * (axes[:, 0] @ total @ axes[:, 0] / _variances(total, leading).clamp(min=1e-12)).sqrt()
    rest = principal_axes(total, torch.cat([statistics.differences, total @ leading], dim=1))
    return torch.cat([leading, rest], dim=1)[:, : axes.shape[1]]


def fair_axes(statistics: Statistics, width: int, alpha: float) -> Tensor:
    """Principal axes, for which the labelled groups that lose most of their variance weigh more."""
    groups, total = statistics.labelled, statistics.guessed.total
    if alpha == 0 or len(groups.size) < 2:
        return principal_axes(total, statistics.differences)
    traces = groups.covariance.diagonal(0, 1, 2).sum(1).clamp(min=1e-12)
    weights = groups.size / groups.size.sum()
    for step in range(1, REWEIGHINGS + 1):
        even = groups._replace(size=weights).within
        axes = principal_axes(even, statistics.differences)[:, :width]
        lost = 1 - _variances(groups.covariance, axes).sum(1) / traces
        weights = (weights.log() + lost / lost.mean().clamp(min=1e-6) / step).softmax(0)
    return principal_axes(total.lerp(even, share(alpha)), statistics.differences)


def _variances(covariance: Tensor, axes: Tensor) -> Tensor:
    return (axes * (covariance @ axes)).sum(-2)


def _complement(directions: Tensor) -> Tensor:
    """An orthonormal basis of what is orthogonal to the columns, or to as many as leave it one axis."""
    return torch.linalg.qr(directions, mode="complete").Q[:, min(directions.shape[1], len(directions) - 1) :]
