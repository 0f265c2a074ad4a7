"""All that the method needs of the training rows. It is computed once, for all trials."""

from dataclasses import dataclass
from typing import Self

import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional as F

from trainers.methods.matching.eraser import Centring, memberships, part
from trainers.methods.matching.guess import common_classes, fit_guess
from trainers.methods.matching.moments import (
    BLOCK,
    Moments,
    members,
    person_weights,
    power,
    regress,
    ridged,
    within_people,
)


@dataclass(frozen=True)
class Statistics:
    centring: Centring
    differences: Tensor
    """[inputs, classes − 1]: between the true classes' means, before centring."""
    guessed: Moments
    """Of the guessed classes. Like all below, of the centred vectors."""
    within_people: Tensor
    labelled: Moments
    """Of the classes of one more label, by which a task chooses its axes."""

    @classmethod
    def fit(cls, inputs: Tensor, private: Tensor, labels: Tensor, person: Tensor, weight: Tensor) -> Self:
        """`inputs` is overwritten, which saves a copy of every row. An unknown label is −1."""
        weights, private = weight * person_weights(person), common_classes(private, person)
        origin = weights @ inputs / weights.sum()
        x = F.normalize(inputs.sub_(origin), out=inputs)

        guess = fit_guess(x, private, person, weights)
        classes = members(private, weights)
        class_means = classes.T @ x / classes.sum(0)[:, None]
        logits = guess.in_blocks(x)
        basis = memberships(logits)
        means = regress(x, basis, weights)
        F.normalize(x.addmm_(basis, means, alpha=-1), out=x)

        within = within_people(x, person)
        labelled = Moments.of(x, members(common_classes(labels, person), weights))
        _tame_outliers(x, weights)
        return cls(
            Centring(origin, guess, means),
            (class_means[1:] - class_means[:1]).T.double(),
            Moments.of(x, logits.softmax(-1) * weights[:, None]),
            within,
            labelled,
        )

    def to_bytes(self) -> bytes:
        tensors = self.centring.state_dict(prefix="centring.")
        tensors |= {"differences": self.differences, "within_people": self.within_people}
        for name, moments in ("guessed", self.guessed), ("labelled", self.labelled):
            tensors |= {f"{name}.{key}": tensor for key, tensor in moments._asdict().items()}
        return safetensors.torch.save({name: tensor.contiguous() for name, tensor in tensors.items()})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        state = safetensors.torch.load(content)
        return cls(
            Centring.of(part(state, "centring")),
            state["differences"],
            Moments(**part(state, "guessed")),
            state["within_people"],
            Moments(**part(state, "labelled")),
        )


def _tame_outliers(x: Tensor, weights: Tensor) -> None:
    """Give every row the mean Mahalanobis length. This step of Tyler's estimator steadies a covariance."""
    whitening = power(ridged(Moments.of(x, weights[:, None]).total, 0.1), -0.5).float()
    lengths = torch.cat([(block @ whitening).norm(dim=1) for block in x.split(BLOCK)]).clamp(min=1e-6)
    x.mul_((lengths.mean() / lengths)[:, None])
