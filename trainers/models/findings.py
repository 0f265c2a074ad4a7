"""The end of a classifier that predicts several findings."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

ABSENT = -1e4
"""The logit of a class that a finding does not have."""


class Findings(nn.Module):
    """Gives each finding of a row a row of logits, so that the loss of one target serves for all.

    Those are [trials, rows × findings, classes], with as many classes as the finding that has most.
    `threshold` is [trials, findings], and serves the findings of two classes.
    """

    def __init__(self, classes: tuple[int, ...]) -> None:
        super().__init__()
        counts, labels = torch.tensor(classes)[:, None], torch.arange(max(classes))
        self.classes, self.shape = classes, (len(classes), max(classes))
        self.absent = nn.Buffer((labels >= counts).flatten() * ABSENT, persistent=False)
        self.binary = nn.Buffer(counts[:, 0] == 2, persistent=False)
        self.positive = nn.Buffer(((counts == 2) & (labels == 1)).float(), persistent=False)
        # As with one target, a decision between two classes is one number, and any other is one-hot.
        released = torch.where(counts == 2, labels == 1, labels < counts)
        self.released = nn.Buffer(released.flatten().nonzero()[:, 0], persistent=False)

    def forward(self, logits: Tensor) -> Tensor:
        return (logits + self.absent).reshape(logits.shape[0], -1, self.shape[1])

    def probability(self, logits: Tensor) -> Tensor:
        """[trials, rows, findings]: of the positive class or, among more than two, of the likeliest."""
        logits = self._apart(logits)
        return torch.where(
            self.binary, (logits[..., 1] - logits[..., 0]).sigmoid(), logits.softmax(-1).amax(-1)
        )

    def decide(self, logits: Tensor, threshold: Tensor) -> Tensor:
        positive = self.probability(logits) > threshold[:, None]
        return torch.where(self.binary, positive.long(), self._apart(logits).argmax(-1))

    def decision(self, logits: Tensor, threshold: Tensor, softness: float | None) -> Tensor:
        """All the decisions side by side, as a release."""
        if softness:
            shifted = self._apart(logits) - self.positive * threshold.logit(1e-6)[:, None, :, None]
            hot = (shifted / softness).softmax(-1)
        else:
            hot = F.one_hot(self.decide(logits, threshold), self.shape[1]).type_as(logits)
        return hot.flatten(2).index_select(2, self.released)

    def _apart(self, logits: Tensor) -> Tensor:
        return logits.reshape(logits.shape[0], -1, *self.shape)
