"""What a training step is given: a batch of rows, and their labels with the weight of each in its loss."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from trainers.data.samples import UNKNOWN, Labels, Samples, Split
from trainers.nn.device import send
from trainers.nn.padding import resized
from trainers.nn.stacked import Generators, at, soft_cross_entropy, truth_of
from trainers.protocols import Inputs
from trainers.settings import Setup
from trainers.values import Floats, Ints

STEPS_AT_ONCE = 32
"""For how many the host prepares rows, noise and the schedule in one go."""


@dataclass(frozen=True)
class Batch:
    inputs: Tensor
    """[trials, rows, ...]: each trial reads the rows in its own order."""
    rows: Tensor
    """[trials, rows]: their places in the table of samples."""
    noise: Tensor
    """[trials, rows, width], between -1 and 1: a column for each coordinate of a code, behind zeros."""
    decay: Tensor
    """The cosine schedule: 1 at the first step, and near 0 at the last."""
    generators: Generators
    step: int
    steps: int
    """These last three are the host's. A step that reads them cannot be replayed."""

    @property
    def tensors(self) -> list[Tensor]:
        return [self.inputs, self.rows, self.noise, self.decay]


def batches(
    inputs: Inputs,
    order: Tensor,
    generators: Generators,
    *,
    noise_widths: Sequence[int],
    first: int,
    steps: int,
    device: torch.device,
) -> Iterator[Batch]:
    """For an `order` of [steps, trials, rows], which begins at step `first` of all `steps`."""
    blocks, step, widest = inputs.batches(order, generators), first, max(1, *noise_widths)
    for part in order.split(STEPS_AT_ONCE):
        count, _, size = part.shape
        draws = [
            resized(torch.rand(count, size, width, generator=stream) * 2 - 1, widest)
            if width
            else torch.zeros(count, size, widest)
            for width, stream in zip(noise_widths, generators.each, strict=True)
        ]
        decay = torch.tensor([(1 + math.cos(math.pi * at / steps)) / 2 for at in range(step, step + count)])
        sent = (send(tensor, device) for tensor in (part.contiguous(), torch.stack(draws, dim=1), decay))
        for rows, noise, pace in zip(*sent, strict=True):
            yield Batch(next(blocks), rows, noise, pace, generators, step, steps)
            step += 1


def _balanced(cells: Ints, samples: Samples) -> Floats:
    """Weights by which all `cells` count equally. A row of unknown cell does not count.

    They have mean 1 over the training rows and over the validation rows. Test rows have none.
    """
    weights = np.zeros(len(samples), np.float32)
    for rows in samples.rows(Split.TRAIN), samples.rows(Split.VALIDATION):
        cell, weight = cells[rows] - UNKNOWN, samples.row_weight[rows]
        weight = (cell > 0) * weight / np.bincount(cell, weight)[cell]
        weights[rows] = weight / weight.mean()
    return weights


class Weighted(NamedTuple):
    labels: Tensor
    weights: Tensor
    """Both are [rows], or [rows, findings]: each finding of a row then counts as a row of its own."""
    classes: int

    @classmethod
    def of(cls, labels: Labels, samples: Samples, device: torch.device) -> "Weighted":
        """The classes count equally."""
        return cls.on(device, labels.codes, _balanced(labels.codes, samples), len(labels.classes))

    @classmethod
    def on(cls, device: torch.device, codes: Ints, weights: Floats, classes: int) -> "Weighted":
        return cls(torch.tensor(codes, device=device).long(), torch.tensor(weights, device=device), classes)

    def loss(self, logits: Tensor, rows: Tensor) -> Tensor:
        return soft_cross_entropy(logits, self.truth(rows))

    def truth(self, rows: Tensor) -> Tensor:
        return truth_of(at(self.labels, rows).flatten(1), self.classes, at(self.weights, rows).flatten(1))


class Truths(NamedTuple):
    """The labels of one batch, looked up once for all its turns."""

    target: Tensor
    sensitive: Tensor
    private: Tensor
    told: Tensor
    """[trials, rows, classes]: the target, one-hot, if the fairness adversary sees it. Otherwise empty."""

    def first(self, trials: int) -> "Truths":
        return Truths(*(truth[:trials] for truth in self))


@dataclass(frozen=True)
class Supervision:
    target: Weighted
    sensitive: Weighted
    private: Weighted
    told_labels: Tensor
    """For each row, which of the fairness adversary's further inputs is 1."""
    told: int
    """How many those are. It must see the target for a gap in error rates, and otherwise has none."""

    @classmethod
    def of(cls, samples: Samples, setup: Setup, device: torch.device) -> "Supervision":
        sensitive, metrics, classes = samples.sensitive, setup.metrics, max(samples.class_counts)
        conditional = metrics.parity != "demographic_parity"
        targets = np.array([labels.codes for labels in samples.findings or (samples.labels,)])

        # The classes count equally, unless utility is the accuracy on the rows as they come.
        plain = metrics.utility == "accuracy" and not setup.data.balanced
        useful = np.array([_balanced(codes.clip(max=0) if plain else codes, samples) for codes in targets])

        # Balanced within each target class, the target alone tells the adversary nothing.
        cells = sensitive.codes * classes + targets * conditional
        cells[(targets == UNKNOWN) | (sensitive.codes == UNKNOWN)] = UNKNOWN
        fair = np.array([_balanced(each, samples) for each in cells])

        # Each finding has a gap of its own, so the adversary is told just one of a row's findings. That is
        # drawn by its weight, which makes the loss an unbiased estimate of the mean over all of them.
        finding = (fair / np.random.default_rng(0).exponential(size=fair.shape)).argmax(0)
        told = finding * classes + targets[finding, np.arange(len(samples))]

        codes, weights = (
            np.ascontiguousarray(each.T if samples.findings else each[0]) for each in (targets, useful)
        )
        return cls(
            Weighted.on(device, codes, weights, classes),
            Weighted.on(device, sensitive.codes, fair.mean(0), len(sensitive.classes)),
            Weighted.of(samples.private, samples, device),
            torch.tensor(told, device=device),
            len(targets) * classes * conditional,
        )

    def truths(self, rows: Tensor) -> Truths:
        told = at(self.told_labels, rows)[:, None] == torch.arange(self.told, device=rows.device)[:, None]
        return Truths(
            self.target.truth(rows), self.sensitive.truth(rows), self.private.truth(rows), told.float().mT
        )
