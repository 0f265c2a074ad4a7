"""The means and covariances of weighted classes, from which all of the method follows."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

BLOCK = 8192
"""Rows handled at once."""
LIKENESS = 0.35
"""How strongly two rows of one person agree about a covariance: the square of a usual cosine."""


class Moments(NamedTuple):
    """Of several classes, in double precision."""

    size: Tensor
    """[classes]: the sum of the rows' weights."""
    mean: Tensor
    covariance: Tensor

    @classmethod
    def of(cls, x: Tensor, weights: Tensor) -> Self:
        """`weights` is [rows, classes]. A row may count in several classes, or in none."""
        classes, width = weights.shape[1], x.shape[1]
        size = weights.double().sum(0).clamp(min=1e-12)
        first, second = size.new_zeros(classes, width), size.new_zeros(classes, width, width)
        for block, block_weights in zip(x.split(BLOCK), weights.split(BLOCK), strict=True):
            for label, weight in enumerate(block_weights.T):
                rows, weight = block[weight > 0], weight[weight > 0]
                first[label] += weight @ rows
                second[label] += (rows.T * weight) @ rows
        mean = first / size[:, None]
        return cls(size, mean, second / size[:, None, None] - mean[:, :, None] * mean[:, None])

    @property
    def within(self) -> Tensor:
        """The classes' average covariance."""
        return torch.einsum("c,cij->ij", self.size / self.size.sum(), self.covariance)

    @property
    def offsets(self) -> Tensor:
        """[classes, width]: from the mean of all to each class's."""
        return self.mean - self.size @ self.mean / self.size.sum()

    @property
    def total(self) -> Tensor:
        """The covariance of all the classes together."""
        return self.within + (self.offsets.T * self.size) @ self.offsets / self.size.sum()

    def along(self, axes: Tensor) -> "Moments":
        return Moments(self.size, self.mean @ axes, axes.T @ self.covariance @ axes)

    def shrunk(self, prior_rows: float) -> "Moments":
        """As if each class had this many more rows, with the average covariance."""
        trust = (self.size / (self.size + prior_rows))[:, None, None]
        return self._replace(covariance=trust * self.covariance + (1 - trust) * self.within)


def person_weights(person: Tensor) -> Tensor:
    """A person's rows are alike, so each counts for less the more of them there are."""
    return 1 / (1 + LIKENESS * (person.bincount()[person] - 1))


def members(labels: Tensor, weights: Tensor) -> Tensor:
    """[rows, classes present]: each row's weight in its own class. An unknown label, −1, is in none."""
    return (labels[:, None] == labels[labels >= 0].unique()) * weights[:, None]


def within_people(x: Tensor, person: Tensor) -> Tensor:
    """The covariance of rows about their own person's mean."""
    _, person, counts = person.unique(return_inverse=True, return_counts=True)
    means = x.new_zeros(len(counts), x.shape[1]).index_add_(0, person, x) / counts[:, None]
    deviations = (
        block - means[people] for block, people in zip(x.split(BLOCK), person.split(BLOCK), strict=True)
    )
    return torch.stack([block.T @ block for block in deviations]).double().sum(0) / max(
        1, len(x) - len(counts)
    )


def regress(x: Tensor, basis: Tensor, weights: Tensor) -> Tensor:
    """Weighted least squares. One row's worth of ridge keeps a term from fitting a single row."""
    gram = torch.eye(basis.shape[1], dtype=torch.float64)
    products = gram.new_zeros(basis.shape[1], x.shape[1])
    for block, terms, weight in zip(x.split(BLOCK), basis.split(BLOCK), weights.split(BLOCK), strict=True):
        gram += (terms.T * weight) @ terms
        products += (terms.T * weight) @ block
    return torch.linalg.solve(gram, products).float()


def power(matrix: Tensor, exponent: float) -> Tensor:
    """Of symmetric matrices with no negative eigenvalue."""
    values, vectors = torch.linalg.eigh(matrix)
    return (vectors * values.clamp(min=1e-24)[..., None, :] ** exponent) @ vectors.mT


def ridged(covariance: Tensor, share: float) -> Tensor:
    """With `share` of its average variance added in every direction."""
    identity = torch.eye(covariance.shape[-1], dtype=covariance.dtype)
    return covariance + (share * covariance.diagonal(0, -2, -1).mean() + 1e-12) * identity
