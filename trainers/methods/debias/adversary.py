"""The adversary that guesses the sensitive attribute from a prediction. The gap decides what it sees."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from trainers.nn.stacked import Generators, Linear, Stacked
from trainers.training.batch import Weighted

SHARPNESS = 4.0
"""Where c starts. Training is short, and the gap is in decisions, not in mean scores."""


class Adversary(Stacked, ABC):
    """A linear guess from what it is shown of the predictor's outputs."""

    def __init__(self, width: int, sensitive: Weighted, generators: Generators) -> None:
        super().__init__()
        self.sensitive = sensitive
        self.guess = Linear(width, sensitive.classes, generators)

    @abstractmethod
    def seen(self, outputs: Tensor, threshold: Tensor, rows: Tensor) -> Tensor: ...

    def forward(self, outputs: Tensor, threshold: Tensor, rows: Tensor) -> Tensor:
        """Each trial's cross-entropy."""
        return self.sensitive.loss(self.guess(self.seen(outputs, threshold, rows)), rows)


class OnScores(Adversary):
    """Reads s = sigmoid((1 + |c|)·logit), where a learnt c lets it sharpen the score into the decision.

    Of more than two classes, s is the softmax and y is one-hot: each class stands against the rest.
    """

    def __init__(self, target: Weighted, sensitive: Weighted, gap: str, generators: Generators) -> None:
        if target.classes == 2 and gap in ("tpr", "fpr"):
            # Equal opportunity: only the positive rows count. Each class has half of the weight.
            counted = target.labels == int(gap == "tpr")
            sensitive = sensitive._replace(weights=2 * sensitive.weights * counted)
        scores = 1 if target.classes == 2 else target.classes
        super().__init__(
            scores * (3 if gap not in ("demographic_parity", "tpr", "fpr") else 1), sensitive, generators
        )
        self.target, self.gap = target, gap
        self.c = nn.Parameter(torch.full((len(generators), 1, 1), SHARPNESS))

    def seen(self, outputs: Tensor, threshold: Tensor, rows: Tensor) -> Tensor:
        y = (
            self.target.labels[rows][..., None] == torch.arange(self.target.classes, device=rows.device)
        ).long()
        if self.target.classes == 2:
            # The logit is counted from the trial's threshold, since that is where the gap is measured.
            logit = outputs[..., 1:] - outputs[..., :1] - threshold.logit(1e-6)[:, None, None]
            s, y = ((1 + self.c.abs()) * logit).sigmoid(), y[..., 1:]
        else:
            s = ((1 + self.c.abs()) * outputs).softmax(-1)
        # Centred, s is as large on negative rows as on positive ones. Left near 0 there, it would make a
        # gap in FPR cheaper to spot than the same gap in TPR, and training would trade one for the other.
        s = 2 * s - 1
        match self.gap:
            case "demographic_parity":
                return s
            case "tpr":
                return s * y
            case "fpr":
                return s * (1 - y)
            case _:
                return torch.cat([s, s * y, s * (1 - y)], dim=-1)


class OnQuantities(Adversary):
    """Reads a regression's prediction for demographic parity, and its error for any other gap."""

    def __init__(self, target: Tensor, sensitive: Weighted, gap: str, generators: Generators) -> None:
        super().__init__(1, sensitive, generators)
        self.target, self.gap = target, gap

    def seen(self, outputs: Tensor, threshold: Tensor, rows: Tensor) -> Tensor:
        return outputs if self.gap == "demographic_parity" else outputs - self.target[rows][..., None]
