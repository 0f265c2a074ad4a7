"""The labels of every row on the device, with the weight that each has in its loss."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from trainers.data.samples import UNKNOWN, Labels, Samples, Split
from trainers.metrics.attackers import balance
from trainers.settings import MetricSettings
from trainers.training.stacked import cross_entropy
from trainers.values import Floats, Ints


class Weighted(NamedTuple):
    labels: Tensor
    weights: Tensor
    classes: int

    def loss(self, logits: Tensor, rows: Tensor) -> Tensor:
        return cross_entropy(logits, self.labels[rows], self.weights[rows])


@dataclass(frozen=True)
class Supervision:
    """Weights have mean 1 over the training rows and over the validation rows; test rows have none."""

    target: Weighted
    sensitive: Weighted
    private: Weighted
    conditional: bool
    """Whether the fairness adversary sees the target: it must, for a gap in error rates."""

    @classmethod
    def of(cls, samples: Samples, metrics: MetricSettings, device: torch.device) -> "Supervision":
        target, sensitive, private = samples.target, samples.sensitive, samples.private
        assert isinstance(target, Labels)
        conditional = metrics.gap != "demographic_parity"

        def weighted(labels: Labels, cells: Ints | None, base: Floats) -> Weighted:
            weights = np.zeros(len(samples), np.float32)
            for rows in samples.rows(Split.TRAIN), samples.rows(Split.VALIDATION):
                own = base[rows] if cells is None else balance(cells[rows])
                weights[rows] = own / own.mean()
            return Weighted(
                torch.tensor(labels.codes, device=device).long(),
                torch.tensor(weights, device=device),
                len(labels.classes),
            )

        # Balanced within each target class, the target alone tells the adversary nothing.
        cells = np.where(
            sensitive.codes == UNKNOWN, UNKNOWN, sensitive.codes * len(target.classes) + target.codes
        )
        even = metrics.utility != "accuracy" and bool((samples.weight == 1).all())
        return cls(
            weighted(target, target.codes if even else None, samples.weight),
            weighted(sensitive, cells if conditional else sensitive.codes, samples.weight),
            weighted(private, private.codes, samples.weight),
            conditional,
        )
