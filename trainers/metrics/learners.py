"""The families of attackers that a release faces, at a cost that is bounded whatever its size."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from trainers.metrics.folds import Fold, gather
from trainers.values import Floats, Ints

if TYPE_CHECKING:
    import torch

MOST_ROWS, MOST_VALUES = 100_000, 2**26
"""What one attacker learns from."""
MOST_AXES = 512
"""The leading principal axes that the smooth nonlinear attackers see."""
WIDE = 16
BLOCK = 2**13
ROWS_A_FEATURE = 150
"""With fewer, most learners overfit before they find a faint trace, and cautious ones are tried too."""

CHEAP = ("quadratic", "quadratic on directions")
"""They gain most from further rows, and can afford further folds."""
DEAR = "wide MLP"
"""It needs every row that there is, and is not fitted to the unseen ones alone."""
TREES = "boosted trees"
ENSEMBLE, MEMBERS = "ensemble", (*CHEAP, "kernel ridge", DEAR)

Learner = Callable[[Sequence[Fold]], list[Floats]]


class Learners:
    """The attackers for one release. The first fold's rows set the scale, and which families run."""

    def __init__(
        self,
        released: Floats,
        folds: Sequence[Fold],
        further: Mapping[str, Callable[[Floats, Fold], Floats]],
        *,
        built_in: bool,
        seed: int,
        device: torch.device,
    ) -> None:
        self.count, self.classes = len(released), folds[0].classes
        self.most = min(MOST_ROWS, MOST_VALUES // released.shape[1])
        used = np.zeros(self.count, bool)
        for fold in folds:
            used[fold.at_most(self.most).known] = used[fold.guess] = True
        self.rows, features = np.flatnonzero(used), released[used]
        first = folds[0].at_most(self.most).within(self.rows).known
        self.families = _built_in(features, first, seed, device) if built_in else {}
        self.families |= {name: _each(partial(own, features)) for name, own in further.items()}
        self.members = [name for name in MEMBERS if name in self.families and "kernel ridge" in self.families]
        """Of the ensemble, which is only worth having where each of them is short of rows."""

    def scores(self, family: str, teams: Sequence[Sequence[Fold]]) -> list[Floats]:
        """For each team of folds, a row for every sample."""
        # With very few people, a fold may know one class only. Its rows are then guessed blindly.
        teams = [[fold for fold in team if np.count_nonzero(np.bincount(fold.labels)) > 1] for team in teams]
        folds = [fold.at_most(self.most).within(self.rows) for team in teams for fold in team]
        found = iter(self.families[family](folds) if folds else ())
        return [gather(team, [next(found) for _ in team], (self.count, self.classes)) for team in teams]


def ensemble(members: Sequence[Floats], splits: Sequence[Ints]) -> Floats:
    """The sum of the members' scores, each centred and scaled within the split that it guessed.

    Rows that a model was fitted to mislead an attacker about where to cut, and centring needs no labels.
    """
    total = np.zeros_like(members[0])
    for rows in splits:
        for scores in members:
            odds = scores[rows] - scores[rows].mean(1, keepdims=True)
            total[rows] += (odds - odds.mean(0)) / (odds.std() + 1e-9)
    return total


def standardise(features: Floats, rows: Ints) -> Floats:
    sample = features[rows]
    mean, spread = sample.mean(0, dtype=np.float64), sample.std(0, dtype=np.float64)
    return (features - mean) / np.where(spread > 0, spread, 1)


def whiten(features: Floats, rows: Ints) -> tuple[Floats, Floats, Floats]:
    """The features standardised; whitened, so that nothing can hide by being small; and the axes' variances.

    Leading axes come first. It takes 64 bits to tell a faint direction from rounding, so it works in blocks.
    """
    blocks = np.array_split(rows, len(rows) // BLOCK + 1)
    mean = np.sum([features[block].sum(0, dtype=np.float64) for block in blocks], axis=0) / len(rows)
    covariance = np.zeros((len(mean), len(mean)))
    for centred in (features[block] - mean for block in blocks):
        covariance += centred.T @ centred / len(rows)
    spread = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
    variances, axes = np.linalg.eigh(covariance / np.outer(spread, spread))
    real = np.flatnonzero(variances >= variances[-1] * 1e-13)[::-1]  # below lies the rounding of 32 bits
    variances = variances[real] + 1e-30
    axes = axes[:, real] / np.sqrt(variances)
    standardised, white = (np.empty((len(features), width), np.float32) for width in axes.shape)
    for block in (slice(start, start + BLOCK) for start in range(0, len(features), BLOCK)):
        standardised[block] = exact = (features[block] - mean) / spread
        white[block] = exact @ axes
    return standardised, white, variances


def _built_in(features: Floats, rows: Ints, seed: int, device: torch.device) -> dict[str, Learner]:
    from trainers.metrics import attackers, networks  # which import torch

    width, (standardised, white, variances) = features.shape[1], whiten(features, rows)
    leading, variances = np.ascontiguousarray(white[:, :MOST_AXES]), variances[:MOST_AXES]
    scarce = len(rows) < max(ROWS_A_FEATURE * width, attackers.KERNEL_ROWS * (width >= WIDE))
    mlp = partial(networks.networks, leading, seed=seed, device=device)
    families: dict[str, Learner] = {
        "linear": _each(partial(attackers.linear, white, c=1.0)),
        "quadratic": _each(partial(attackers.quadratic, leading)),
        TREES: _each(partial(attackers.boosted_trees, standardised, seed=seed)),
        "MLP": partial(mlp, networks.quick(len(rows), width)),
    }
    if width >= WIDE:
        families["quadratic on directions"] = lambda folds: _each(
            partial(attackers.quadratic, _directions(leading))
        )(folds)
    if width >= (WIDE if scarce else 3 * WIDE):
        families[DEAR] = lambda folds: mlp(networks.thorough(len(rows)), [fold.by_rows() for fold in folds])
    if scarce:
        # With many features and few rows, whitening only magnifies noise.
        unwhitened = leading * np.sqrt(variances / variances.mean()).astype(np.float32)
        families["shrunk linear"] = _each(partial(attackers.linear, standardised, c=3e-3))
        families["kernel ridge"] = _each(partial(attackers.kernel_ridge, unwhitened, device=device))
    return families


def _directions(white: Floats) -> Floats:
    """A few long rows would otherwise make up most of a covariance. It is made anew, and not kept."""
    return white / np.sqrt(np.einsum("rf,rf->r", white, white) / white.shape[1] + 1e-9)[:, None]


def _each(attacker: Callable[[Fold], Floats]) -> Learner:
    return lambda folds: [attacker(fold) for fold in folds]
