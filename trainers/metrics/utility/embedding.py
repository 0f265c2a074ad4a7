"""How much a release of features keeps, which is also its utility where there is no target.

That utility is the share of each row's neighbours that are kept or, with `data.probes`, the probes' mean
balanced accuracy. The gap is the widest difference between two groups in it.
"""

from collections.abc import Callable
from statistics import fmean

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from trainers.data.samples import UNKNOWN, Samples, Split
from trainers.errors import InputError
from trainers.metrics import paired
from trainers.metrics.intervals import Rates, gap_interval, mean_interval
from trainers.metrics.results import GroupFigures, Paired
from trainers.metrics.settings import MetricSettings
from trainers.metrics.utility import Fairness
from trainers.metrics.weights import balance
from trainers.values import Floats, Ints

PROBE_FOLDS = 5
NEIGHBOURS = 10
BLOCK = 256
POOL = 4096
"""About the most rows among which neighbours are sought, so that the cost grows with the rows alone."""


class Neighbours:
    """Each row's nearest others among some inputs, by cosine about the inputs' mean."""

    def __init__(
        self, inputs: Floats, units: Ints, *, pools: int | None = None, among: Ints | None = None
    ) -> None:
        """Whole people are put into pools, of which only the first `pools` are used.

        `among` are the rows of `inputs` that the `units` belong to, by default all. A pool is read at a time.
        """
        rows = np.arange(len(inputs)) if among is None else among
        count = -(-len(rows) // POOL)
        order = np.argsort(
            np.random.default_rng(0).permutation(len(units))[pd.factorize(units)[0]], kind="stable"
        )
        self.pools = np.array_split(order, count)[:pools]
        mean = sum(inputs[part].sum(0, dtype=np.float64) for part in np.array_split(rows, count)) / len(rows)
        self.inputs = [
            F.normalize(torch.tensor(inputs[rows[pool]] - mean, dtype=torch.float32)) for pool in self.pools
        ]
        self.farthest = [_nearest(pool)[0][:, -1:] for pool in self.inputs]
        self.rows = len(rows)

    def kept(self, released: Floats) -> Floats:
        """For each row, the share of its nearest releases that are its neighbours. NaN outside the pools."""
        shares = np.full(self.rows, np.nan)
        for pool, inputs, farthest in zip(self.pools, self.inputs, self.farthest, strict=True):
            z = torch.tensor(released[pool] - released[pool].mean(0), dtype=torch.float32)
            found = _nearest(z, -z.square().sum(1) / 2)[1]
            cosines = torch.einsum("rd,rnd->rn", inputs, inputs[found])
            # Of rows that tie for the last place, as in a table, any counts.
            shares[pool] = (cosines >= farthest - 1e-5).float().mean(1).numpy()
        return shares

    @property
    def chance(self) -> float:
        return min(1.0, NEIGHBOURS / max(1, len(self.pools[0]) - 1))


Scores = list[tuple[Floats, Ints]]
"""For each probe, every row's score from 0 to 1, and its class. The classes count equally."""


class EmbeddingEvaluator:
    """Scores the features of one split. Its `neighbours` are only found if there are no probes."""

    def __init__(
        self, samples: Samples, split: Split, metrics: MetricSettings, neighbours: Callable[[], Neighbours]
    ) -> None:
        self.samples, self.split, self.rows = samples, split, samples.rows(split)
        self.metrics, self.neighbours = metrics, neighbours

    def check(self) -> None:
        sensitive, probes, rows = self.samples.sensitive, self.samples.probes, self.rows
        if not probes:
            return
        labelled = rows[np.any([labels.codes[rows] != UNKNOWN for labels in probes], axis=0)]
        for code in np.setdiff1d(range(len(sensitive.classes)), sensitive.codes[labelled]):
            raise InputError(
                f"No {self.split.name.lower()} row with {sensitive.phrase(code)} has a label of data.probes, "
                "so that group's utility cannot be measured. Label such rows, or choose other probes."
            )

    def measure(self, released: Floats) -> tuple[Fairness, dict[str, float]]:
        """The objectives, and each probe's accuracy."""
        samples, confidence = self.samples, self.metrics.confidence
        scores, group = self._scores(released), samples.sensitive.codes[self.rows]
        everyone, groups = self._rates(scores, 0 * group), self._rates(scores, group)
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
            f"probe of {labels.name}": float(self._rates([score], 0 * group).value[0])
            for labels, score in zip(samples.probes, scores, strict=False)
        }

    def guess_utility(self) -> float:
        if probes := self.samples.probes:
            return fmean(1 / len(labels.classes) for labels in probes)
        return self.neighbours().chance

    def _scores(self, released: Floats) -> Scores:
        rows, samples = self.rows, self.samples
        if not samples.probes:
            return [(self.neighbours().kept(released), np.zeros(len(rows), np.int64))]
        return [
            (1.0 * (probe(released, codes, samples.person[rows], samples.weight[rows]) == codes), codes)
            for codes in (labels.codes[rows] for labels in samples.probes)
        ]

    def _rates(self, scores: Scores, cells: Ints) -> Rates:
        """The mean score in each cell, over the probes and the classes that it has."""
        rows, weights = self.rows, np.zeros((len(scores), len(self.rows)))
        for weight, (_, codes) in zip(weights, scores, strict=True):
            for cell in np.unique(cells[(cells >= 0) & (codes >= 0)]):
                among = (cells == cell) & (codes >= 0)
                weight[among] = balance(codes[among], self.samples.weight[rows[among]]) / among.sum()
        which, row = np.nonzero(weights)
        values = np.stack([values for values, _ in scores])[which, row]
        return Rates.of(values, cells[row], weights[which, row], self.samples.person[rows[row]])


def probe(released: Floats, labels: Ints, units: Ints, weights: Floats) -> Ints:
    """Each row's label, as guessed by a logistic regression that learnt from the other people here."""
    from sklearn.linear_model import LogisticRegression

    fold, guesses = pd.factorize(units)[0] % PROBE_FOLDS, np.full(len(labels), UNKNOWN)
    # With a total variance of 1, one penalty serves at any scale and rotation.
    x = (released - released.mean(0)) / np.sqrt(released.var(0, dtype=np.float64).sum() + 1e-30)
    for held in (fold == index for index in np.unique(fold)):
        known = ~held & (labels != UNKNOWN)
        if len(np.unique(labels[known])) > 1:
            model = LogisticRegression(C=3, max_iter=300).fit(
                x[known], labels[known], balance(labels[known], weights[known])
            )
            guesses[held] = model.predict(x[held])
    return guesses


def retention(released: Floats, neighbours: Neighbours | None) -> dict[str, float]:
    """Figures by which copies of one score do not pass for features."""
    found = {"effective width": effective_width(released)}
    if neighbours:
        found[f"{NEIGHBOURS} nearest neighbours kept"] = float(np.nanmean(neighbours.kept(released)))
    return found


def effective_width(released: Floats) -> float:
    """The number of uncorrelated features that would vary in as many ways: a participation ratio."""
    varying = released[:, np.ptp(released, axis=0) > 0]
    if varying.shape[1] < 2:
        return float(varying.shape[1])
    return float(varying.shape[1] ** 2 / np.square(np.corrcoef(varying.T)).sum())


def _nearest(rows: Tensor, offsets: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Each row's greatest products with other rows, plus their `offsets`, and those rows' places."""
    count, found = max(1, min(NEIGHBOURS, len(rows) - 1)), []
    for start in range(0, len(rows), BLOCK):  # A block stays in the cache.
        likeness = F.linear(rows[start : start + BLOCK], rows, offsets)
        likeness.diagonal(start).fill_(-np.inf)
        found.append(likeness.topk(count))
    return torch.cat([block.values for block in found]), torch.cat([block.indices for block in found])
