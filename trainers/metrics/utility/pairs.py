"""Every pair of some faces, scored by cosine a block at a time: no matrix of all pairs is ever held."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from trainers.values import Floats, Ints

BLOCK = 2**21
"""Pairs scored at once."""


class Faces(NamedTuple):
    """Unit vectors, a row an image. Each probe is compared with the references of all other images."""

    probes: Tensor
    references: Tensor

    def of(self, rows: Ints) -> "Faces":
        return Faces(self.probes[rows], self.references[rows])


@dataclass(frozen=True)
class Roc:
    genuine: Floats
    """The scores of all pairs of one person, ascending."""
    highest: Floats
    """The highest scores among pairs of two people, descending."""
    impostors: int
    """How many such pairs there are."""

    def cut(self, fpr: Floats | float) -> Floats:
        """The score that a match must exceed, if at most `fpr` of the impostors may."""
        allowed = np.floor(np.multiply(fpr, self.impostors) + 1e-6).astype(np.int64)
        return self.highest[allowed.clip(max=len(self.highest) - 1)]

    def tpr(self, fpr: Floats | float) -> Floats:
        return 1 - np.searchsorted(self.genuine, self.cut(fpr), side="right") / len(self.genuine)

    def threshold(self, fpr: float) -> float:
        """Half-way from the cut to the next score, so that rounding on another machine changes no match."""
        cut, scores = float(self.cut(fpr)), np.r_[self.genuine, self.highest]
        # A pair is scored both ways round, and its two scores may differ by rounding.
        return (cut + float(scores[scores > cut + 1e-6].min(initial=cut + 1e-3))) / 2


class Tallies(NamedTuple):
    """For each image, counts of the pairs that it is part of."""

    genuine: Floats
    true_matches: Floats
    impostors: Floats
    false_matches: Floats

    @property
    def tpr(self) -> float:
        return float(self.true_matches.sum() / self.genuine.sum())

    @property
    def fpr(self) -> float:
        return float(self.false_matches.sum() / self.impostors.sum())


class Pairs:
    """Ordered pairs of different images. Where probes and references are the same, each counts twice."""

    def __init__(self, identity: Ints) -> None:
        self.identity = identity
        self.mates = np.bincount(identity)[identity] - 1
        self.strangers = len(identity) - 1 - self.mates

    def roc(self, faces: Faces, up_to: float) -> Roc:
        """The curve, exactly, for false positive rates of at most `up_to`."""
        impostors = int(self.strangers.sum())
        keep = min(int(up_to * impostors) + 2, impostors)
        genuine, highest, floor = [], [], -np.inf
        for _, scores, same in self._blocks(faces):
            mated = scores[same]
            genuine.append(mated[mated.isfinite()].cpu().numpy())
            scores[same] = -np.inf
            highest.append(scores[scores > floor].cpu().numpy())
            if sum(map(len, highest)) >= 2 * keep:
                highest = [np.partition(np.concatenate(highest), -keep)[-keep:].copy()]
                floor = float(highest[0][0])
        return Roc(np.sort(np.concatenate(genuine)), np.sort(np.concatenate(highest))[::-1][:keep], impostors)

    def tallies(self, faces: Faces, threshold: float) -> Tallies:
        matches = np.zeros((2, len(self.identity)))
        for start, scores, same in self._blocks(faces):
            probe, reference = (scores > threshold).nonzero(as_tuple=True)
            genuine = same[probe, reference].long().cpu().numpy()
            for image in probe + start, reference:
                np.add.at(matches, (genuine, image.cpu().numpy()), 1)
        return Tallies(2.0 * self.mates, matches[1], 2.0 * self.strangers, matches[0])

    def identified(self, faces: Faces) -> Floats:
        """For each image, 1 if the nearest other shows the same person; NaN if there is none that does."""
        nearest = torch.cat([scores.argmax(1) for _, scores, _ in self._blocks(faces)]).cpu().numpy()
        return np.where(self.mates > 0, self.identity[nearest] == self.identity, np.nan)

    def _blocks(self, faces: Faces) -> Iterator[tuple[int, Tensor, Tensor]]:
        """The first probe's place, the scores (−∞ for an image and itself), and which pairs are genuine."""
        identity = torch.as_tensor(self.identity, device=faces.probes.device)
        step = max(1, BLOCK // len(identity))
        for start in range(0, len(identity), step):
            scores = faces.probes[start : start + step] @ faces.references.T
            scores.diagonal(start).fill_(-np.inf)
            yield start, scores, identity[start : start + step, None] == identity
