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

RIDGE = 3.0
"""Times the features for each training row. With few rows, a guess would fit those and no others."""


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
    def fit(
        cls,
        inputs: Tensor,
        private: Tensor,
        labels: Tensor,
        person: Tensor,
        weight: Tensor,
        *,
        for_classifier: bool = False,
    ) -> Self:
        """`inputs` is overwritten, which saves a copy of every row. An unknown label is −1.

        `for_classifier`, the private classes are compared within each class of `labels`. What the target
        itself tells of them costs accuracy to remove, and is left to the steps that β weighs against that.
        """
        weights, private = weight * person_weights(person), common_classes(private, person)
        origin = weights @ inputs / weights.sum()
        x = F.normalize(inputs.sub_(origin), out=inputs)

        kept = members(labels, torch.ones(len(x))) if for_classifier else x.new_zeros(len(x), 0)
        kept -= weights @ kept / weights.sum()

        def net_means(classes: Tensor) -> Tensor:
            """Of the classes that weigh the rows so, less what their shares of the `kept` labels explain."""
            sums = classes.T @ x - classes.T @ kept @ regress(x, kept, weights)
            return sums / classes.sum(0).clamp(min=1e-12)[:, None]

        guess = fit_guess(x, private, person, weights, RIDGE * x.shape[1] / len(x) * for_classifier)
        class_means = net_means(members(private, weights))
        logits = guess.in_blocks(x)
        basis = memberships(logits)
        means = regress(x, torch.cat([basis, kept], dim=1), weights)[: basis.shape[1]]
        F.normalize(x.addmm_(basis, means, alpha=-1), out=x)

        within = within_people(x, person)
        labelled = Moments.of(x, members(common_classes(labels, person), weights))
        _tame_outliers(x, weights)
        shares = logits.softmax(-1) * weights[:, None]
        guessed = Moments.of(x, shares)
        return cls(
            Centring(origin, guess, means),
            (class_means[1:] - class_means[:1]).T.double(),
            guessed._replace(mean=net_means(shares).double()) if for_classifier else guessed,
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
