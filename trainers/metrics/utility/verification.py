"""Utility and the fairness gap of face verification: from each group's TPR."""

from dataclasses import dataclass

import numpy as np
import scipy

from trainers.data.samples import Labels, Samples, Split
from trainers.errors import InputError
from trainers.metrics import paired
from trainers.metrics.intervals import Rates, gap_interval, mean_interval
from trainers.metrics.results import GroupFigures, Paired
from trainers.metrics.settings import MetricSettings
from trainers.metrics.utility import Fairness
from trainers.metrics.utility.pairs import Faces, Pairs, Roc, Tallies
from trainers.metrics.weights import combined
from trainers.values import Floats, Ints

FEWEST = 10
"""Of each group's genuine pairs, and of the false matches that its threshold rests on."""

REACH = 4
"""Other people would move a group's own threshold. Its ROC is kept up to this many times the FPR."""


@dataclass(frozen=True)
class RocRates(Rates):
    """TPRs at thresholds that were set on the same people, and so are uncertain too."""

    rocs: list[Roc]
    fpr: float
    fpr_errors: Floats
    """The standard error of the logarithm of each group's FPR."""

    def margins(self, tail: float) -> tuple[Floats, Floats]:
        below, above = super().margins(tail)
        factors = np.exp(scipy.special.ndtri(tail) * np.outer(self.fpr_errors, [1, -1]))
        low, high = np.transpose(
            [roc.tpr(self.fpr * factor) for roc, factor in zip(self.rocs, factors, strict=True)]
        )
        return np.hypot(below, self.value - low), np.hypot(above, high - self.value)


class PairEvaluator:
    """Scores the faces of some rows. An image of unknown group counts only in the figures of everyone.

    TPRs are read at the one threshold of a deployed model or, with `metrics.thresholds = "per_group"`,
    off each group's own ROC.
    """

    def __init__(self, samples: Samples, rows: Ints, metrics: MetricSettings) -> None:
        assert isinstance(samples.target, Labels)
        if (samples.row_weight != 1).any():
            raise InputError("Pairs of faces cannot be weighted. Remove data.weight.")
        self.rows, self.metrics = rows, metrics
        self.names, self.units = samples.sensitive.classes, samples.person[rows]
        identity, group = samples.target.codes[rows], samples.sensitive.codes[rows]
        self.everyone = Pairs(identity)
        self.members = [np.flatnonzero(group == index) for index in range(len(self.names))]
        self.groups = [Pairs(identity[members]) for members in self.members]

        split = Split(samples.split[rows[0]]).name.lower()
        for name, pairs in zip(self.names, self.groups, strict=True):
            _check_enough(pairs, metrics.fpr, f"The {split} images with {samples.sensitive.name} {name!r}")

    def objectives(self, faces: Faces) -> tuple[float, float]:
        """Utility and the gap, at thresholds set on these rows. `faces` has a row for each of `self.rows`."""
        if self.metrics.thresholds == "shared":
            rates = [tally.tpr for tally in self._tallies(faces, [self.threshold(faces)] * len(self.names))]
        else:
            rates = [float(roc.tpr(self.metrics.fpr)) for roc in self._rocs(faces, self.metrics.fpr)]
        return float(np.mean(rates)), float(np.ptp(rates))

    def threshold(self, faces: Faces) -> float:
        """The one threshold of a deployed model, which knows no groups: it meets the FPR over all pairs."""
        return self.everyone.roc(faces, self.metrics.fpr).threshold(self.metrics.fpr)

    def measure(self, faces: Faces, threshold: float) -> tuple[Fairness, dict[str, float]]:
        """The objectives, and everyone's figures at `threshold`."""
        fpr, confidence = self.metrics.fpr, self.metrics.confidence
        counted = deployed = self._tallies(faces, [threshold] * len(self.names))
        rates = self._rates(deployed)
        if self.metrics.thresholds == "per_group":
            rocs = self._rocs(faces, REACH * fpr)
            counted = self._tallies(faces, [float(roc.cut(fpr)) for roc in rocs])
            rates = self._rates(counted)
            rates = RocRates(
                rates.value,
                rates.covariance,
                rates.size,
                rocs,
                fpr,
                self._fpr_errors(counted),
                unsampled=rates.unsampled,
            )
        identified = self.everyone.identified(faces)
        groups = tuple(
            GroupFigures(
                name=name,
                rows=len(members),
                utility=tally.tpr,
                tpr=tally.tpr,
                fpr=tally.fpr,
                extra=_deployed(at_threshold, identified[members]),
            )
            for name, members, tally, at_threshold in zip(
                self.names, self.members, counted, deployed, strict=True
            )
        )
        fairness = Fairness(
            float(rates.value.mean()),
            float(np.ptp(rates.value)),
            mean_interval(rates, (1 - confidence) / 2),
            gap_interval([rates], confidence),
            groups,
            Paired(
                utility=paired.of_mean(rates), compared=paired.of_gap([rates]), merited=paired.of_cells(rates)
            ),
        )
        return fairness, _deployed(self.everyone.tallies(faces, threshold), identified) | _disparity(deployed)

    def _rocs(self, faces: Faces, up_to: float) -> list[Roc]:
        return [
            pairs.roc(faces.of(rows), up_to) for pairs, rows in zip(self.groups, self.members, strict=True)
        ]

    def _tallies(self, faces: Faces, thresholds: list[float]) -> list[Tallies]:
        groups = zip(self.groups, self.members, thresholds, strict=True)
        return [pairs.tallies(faces.of(members), threshold) for pairs, members, threshold in groups]

    def _rates(self, tallies: list[Tallies]) -> Rates:
        """The groups' TPRs at fixed thresholds. A genuine pair belongs to one person."""
        genuine, matched, _, _ = np.concatenate(tallies, axis=1)
        group = np.arange(len(tallies)).repeat([len(members) for members in self.members])
        return Rates.of(matched / genuine.clip(1), group, genuine, self.units[np.concatenate(self.members)])

    def _fpr_errors(self, tallies: list[Tallies]) -> Floats:
        errors = []
        for tally, members in zip(tallies, self.members, strict=True):
            excess = np.bincount(
                combined(self.units[members]), tally.false_matches - tally.fpr * tally.impostors
            )
            # A false match is tallied for both of its people, which doubles the total.
            errors.append(2 * np.linalg.norm(excess) / max(tally.false_matches.sum(), 1))
        return np.array(errors)


def without_copies(rows: Ints, embeddings: Floats) -> Ints:
    """A photograph and its copy would be a genuine pair that no model could miss."""
    return rows[np.sort(np.unique(embeddings[rows], axis=0, return_index=True)[1])]


def _deployed(tallies: Tallies, identified: Floats) -> dict[str, float]:
    return {
        "TPR at the one threshold": tallies.tpr,
        "FPR at the one threshold": tallies.fpr,
        "rank-1 identification": float(np.nanmean(identified)),
    }


def _disparity(groups: list[Tallies]) -> dict[str, float]:
    """FPRs are too small for their difference to show in a gap, though one be many times another."""
    lowest, *_, highest = sorted(tally.fpr for tally in groups)
    return {"highest FPR in a group": highest} | (
        {"highest FPR over lowest": highest / lowest} if lowest else {}
    )


def _check_enough(pairs: Pairs, fpr: float, whose: str) -> None:
    genuine, impostors = pairs.mates.sum() // 2, pairs.strangers.sum() // 2
    if impostors * fpr < FEWEST:
        raise InputError(
            f"{whose} give {impostors:,} pairs of two people, and an FPR of {fpr:g} cannot be measured on "
            f"fewer than {round(FEWEST / fpr):,}. Use more images, or raise metrics.fpr."
        )
    if genuine < FEWEST:
        raise InputError(
            f"{whose} give {genuine} pairs of one person, and the TPR cannot be measured on fewer than "
            f"{FEWEST}. Use more images of each person."
        )
