"""Verification: two faces match if their unit vectors are close.

The vectors are the release `z`. Where that is an image, they are `probes`, the recogniser's embeddings of
it, and are matched against `references`, those of the untouched photographs.
"""

import numpy as np
import torch

from trainers.data.samples import Split
from trainers.metrics.decisions import Fairness
from trainers.metrics.pairs import Faces
from trainers.metrics.verification import PairEvaluator, without_copies
from trainers.protocols import Outputs, Release
from trainers.tasks.base import HELD_OUT, BaseTask
from trainers.values import Ints


class Verification(BaseTask):
    def _evaluator(self, rows: Ints) -> PairEvaluator:
        assert self.vectors
        return PairEvaluator(self.samples, without_copies(rows, self.vectors()), self.metrics)

    def check(self) -> None:
        for split in HELD_OUT:
            PairEvaluator(self.samples, self.samples.rows(split), self.metrics)

    def threshold(self, validation: Outputs, release: Release) -> float:
        evaluator, faces = self.pairs(Split.VALIDATION, validation)
        return evaluator.threshold(faces)

    def measure(
        self, split: Split, outputs: Outputs, threshold: float | None
    ) -> tuple[Fairness, dict[str, float]]:
        assert threshold is not None
        evaluator, faces = self.pairs(split, outputs)
        return evaluator.measure(faces, threshold)

    def guess_utility(self, split: Split) -> float:
        """A matcher that guesses accepts genuine pairs as often as impostors."""
        return self.metrics.fpr

    def pairs(self, split: Split, outputs: Outputs) -> tuple[PairEvaluator, Faces]:
        """The evaluator of the split's distinct photographs, and their vectors."""
        rows = self.samples.rows(split)
        probes, references = (outputs[side if side in outputs else "z"] for side in ("probes", "references"))
        distinct = without_copies(np.arange(len(rows)), self.vectors()[rows] if self.vectors else references)
        device = self.device() if self.device else None
        faces = Faces(*(torch.as_tensor(own[distinct], device=device) for own in (probes, references)))
        return PairEvaluator(self.samples, rows[distinct], self.metrics), faces
