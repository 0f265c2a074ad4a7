"""Erasing alone: embeddings in and out, with no target.

Utility is the share of each row's neighbours that are kept or, with `data.probes`, the probes' mean balanced
accuracy. The gap is the widest difference between two groups in that.
"""

from statistics import fmean

import numpy as np

from trainers.data.samples import UNKNOWN, Images, Split
from trainers.errors import InputError
from trainers.metrics import paired
from trainers.metrics.decisions import Fairness
from trainers.metrics.folds import balance
from trainers.metrics.intervals import Rates, gap_interval, mean_interval
from trainers.metrics.probes import probe
from trainers.metrics.settings import MetricSettings
from trainers.protocols import Outputs
from trainers.results import GroupFigures, Paired
from trainers.tasks.base import HELD_OUT, BaseTask
from trainers.values import Floats, Ints

Scores = list[tuple[Floats, Ints]]
"""For each probe, every row's score from 0 to 1, and its class. The classes count equally."""


class Embedding(BaseTask):
    pools = None

    def check(self) -> None:
        usual = MetricSettings()
        if (self.metrics.utility, self.metrics.gap) != (usual.utility, usual.gap):
            raise InputError(
                "Without a target, utility is the neighbours kept, or the accuracy of data.probes. "
                "Leave out metrics.utility and metrics.gap."
            )
        if isinstance(self.samples.inputs, Images) and not self.samples.probes:
            raise InputError(
                "A study of images without a target needs data.probes: label columns that measure utility."
            )
        sensitive, probes = self.samples.sensitive, self.samples.probes
        for split in HELD_OUT if probes else ():
            rows = self.samples.rows(split)
            labelled = rows[np.any([labels.codes[rows] != UNKNOWN for labels in probes], axis=0)]
            for code in np.setdiff1d(range(len(sensitive.classes)), sensitive.codes[labelled]):
                raise InputError(
                    f"No {split.name.lower()} row with {sensitive.phrase(code)} has a label of data.probes, "
                    "so that group's utility cannot be measured. Label such rows, or choose other probes."
                )

    def measure(
        self, split: Split, outputs: Outputs, threshold: float | None
    ) -> tuple[Fairness, dict[str, float]]:
        rows, samples, confidence = self.samples.rows(split), self.samples, self.metrics.confidence
        scores, group = self._scores(split, outputs["z"]), samples.sensitive.codes[rows]
        everyone, groups = self._rates(rows, scores, 0 * group), self._rates(rows, scores, group)
        fairness = Fairness(
            float(everyone.value[0]),
            float(np.ptp(groups.value)),
            mean_interval(everyone, (1 - confidence) / 2),
            gap_interval([groups], confidence),
            tuple(
                GroupFigures(name=name, rows=int((group == code).sum()), utility=groups.value[code])
                for code, name in enumerate(samples.sensitive.classes)
            ),
            Paired(utility=paired.of_cells(everyone), compared=paired.of_gap([groups])),
        )
        return fairness, {
            f"probe of {labels.name}": float(self._rates(rows, [own], 0 * group).value[0])
            for labels, own in zip(samples.probes, scores, strict=False)
        }

    def guess_utility(self, split: Split) -> float:
        if probes := self.samples.probes:
            return fmean(1 / len(labels.classes) for labels in probes)
        return self.neighbours(split).chance

    def _scores(self, split: Split, released: Floats) -> Scores:
        rows, samples = self.samples.rows(split), self.samples
        if not samples.probes:
            return [(self.neighbours(split).kept(released), np.zeros(len(rows), np.int64))]
        return [
            (1.0 * (probe(released, codes, samples.person[rows], samples.weight[rows]) == codes), codes)
            for codes in (labels.codes[rows] for labels in samples.probes)
        ]

    def _rates(self, rows: Ints, scores: Scores, cells: Ints) -> Rates:
        """The mean score in each cell, over the probes and the classes that it has."""
        weights = np.zeros((len(scores), len(rows)))
        for own, (_, codes) in zip(weights, scores, strict=True):
            for cell in np.unique(cells[(cells >= 0) & (codes >= 0)]):
                among = (cells == cell) & (codes >= 0)
                own[among] = balance(codes[among], self.samples.weight[rows[among]]) / among.sum()
        which, row = np.nonzero(weights)
        values = np.stack([values for values, _ in scores])[which, row]
        return Rates.of(values, cells[row], weights[which, row], self.samples.person[rows[row]])
