"""The families of attackers that a release faces, at a cost that is bounded whatever its size."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from trainers.metrics.privacy.folds import MOST_ROWS, Fold, gather
from trainers.values import Floats, Ints

if TYPE_CHECKING:
    import torch

MOST_VALUES = 2**26
"""That one attacker learns from."""
MOST_AXES = 512
"""The leading principal axes that the smooth nonlinear attackers see."""
WIDE = 16
BLOCK, COMPUTED_ROWS = 2**13, 2**10
KEPT_VALUES = 2**23
"""A view of the features that has more is computed again for each fold."""
ROWS_A_FEATURE = 150
"""With fewer, most learners overfit before they find a faint trace, and cautious ones are tried too."""

FAST_ATTACKERS = ("quadratic", "quadratic on directions")
"""They gain most from more rows, and can afford more folds."""
SLOWEST_ATTACKER = "wide MLP"
"""It needs every row that there is, and is not fitted to the unseen ones alone."""
TREES = "boosted trees"
ENSEMBLE, MEMBERS = "ensemble", (*FAST_ATTACKERS, "kernel ridge", SLOWEST_ATTACKER)
AVERAGED = "linear", TREES, "MLP"
"""On raw inputs, the mean of their log-probabilities is an attacker too."""

Learner = Callable[[Sequence[Fold]], list[Floats]]


class Learners:
    """The attackers for one release. The first fold's rows set the scale, and which families run."""

    def __init__(
        self,
        released: Floats,
        folds: Sequence[Fold],
        custom: Mapping[str, Callable[[Floats, Fold], Floats]],
        *,
        built_in: bool,
        seed: int,
        device: torch.device,
    ) -> None:
        self.count, self.classes = len(released), folds[0].classes
        self.most = min(MOST_ROWS, MOST_VALUES // released.shape[1])
        self._release_freed_memory()
        used = np.zeros(self.count, bool)
        for fold in folds:
            used[fold.at_most(self.most).known] = used[fold.guess] = True
        self.rows, first = np.flatnonzero(used), folds[0].at_most(self.most).known
        self.families = _built_in(released, self.rows, first, seed, device) if built_in else {}
        if custom:
            features = released[used]
            self.families |= {name: _each(partial(attacker, features)) for name, attacker in custom.items()}
        self.members = [name for name in MEMBERS if name in self.families and "kernel ridge" in self.families]
        """Of the ensemble, which is only worth having where each of them is short of rows."""

    def for_inputs(self, inputs: Floats) -> None:
        """Leave out those that seek what erasing leaves, or that need continuous features and get flags."""
        flags = np.isin(inputs[self.rows[:: len(self.rows) // COMPUTED_ROWS + 1]], (0, 1)).mean() > 0.9
        left_out = MEMBERS if flags else [SLOWEST_ATTACKER]
        self.families = {name: family for name, family in self.families.items() if name not in left_out}
        self.members = [name for name in self.members if name in self.families]

    def scores(self, family: str, fold_sets: Sequence[Sequence[Fold]]) -> list[Floats]:
        """For each set of folds, a row for every sample."""
        # With very few people, a fold may know one class only. Its rows are then guessed blindly.
        fold_sets = [[fold for fold in fold_set if len(fold.present) > 1] for fold_set in fold_sets]
        folds = [fold.at_most(self.most).within(self.rows) for fold_set in fold_sets for fold in fold_set]
        self._release_freed_memory()
        found = iter(self.families[family](folds) if folds else ())
        return [
            gather(fold_set, [next(found) for _ in fold_set], (self.count, self.classes))
            for fold_set in fold_sets
        ]

    def _release_freed_memory(self) -> None:
        """Attackers are a worker's peak, and glibc keeps what earlier work has freed between live blocks."""
        large = self.count > MOST_ROWS
        if large and sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
            libc.malloc_trim(0)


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


def whiten(features: Floats, used: Ints, rows: Ints) -> tuple[Floats, Floats, Floats]:
    """The `used` rows, standardised on `rows`; whitened, so that nothing can hide by being small; and the
    axes' variances.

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

    def exact(places: Ints) -> Floats:
        return (features[used[places]] - mean) / spread

    white = _Computed(lambda places: exact(places) @ axes, (len(used), axes.shape[1]))[np.arange(len(used))]
    return _Computed(exact, (len(used), len(mean))).kept_if_small(), white, variances


def _built_in(
    features: Floats, used: Ints, rows: Ints, seed: int, device: torch.device
) -> dict[str, Learner]:
    from trainers.metrics.privacy import attackers, kernel, networks

    width, (standardised, white, variances) = features.shape[1], whiten(features, used, rows)
    leading, variances = np.ascontiguousarray(white[:, :MOST_AXES]), variances[:MOST_AXES]
    scarce = len(rows) < max(ROWS_A_FEATURE * width, kernel.KERNEL_ROWS * (width >= WIDE))
    mlp = partial(networks.networks, leading, seed=seed, device=device)
    families: dict[str, Learner] = {
        "linear": _each(partial(attackers.linear, white, c=1.0)),
        "quadratic": _each(partial(attackers.quadratic, leading)),
        TREES: partial(attackers.boosted_trees, _kept_apart(standardised, features, used), seed=seed),
        "MLP": partial(mlp, networks.quick(len(rows), width)),
    }
    if width >= WIDE:
        directions = _Computed(lambda places: _directions(leading[places]), leading.shape).kept_if_small()
        families["quadratic on directions"] = _each(partial(attackers.quadratic, directions))
    if width >= (WIDE if scarce else 3 * WIDE):
        families[SLOWEST_ATTACKER] = lambda folds: mlp(
            networks.thorough(len(rows)), [fold.by_rows() for fold in folds]
        )
    if scarce:
        # With many features and few rows, whitening only magnifies noise.
        unwhitened = leading * np.sqrt(variances / variances.mean()).astype(np.float32)
        families["shrunk linear"] = _each(partial(attackers.linear, standardised, c=3e-3))
        families["kernel ridge"] = partial(kernel.kernel_ridge, unwhitened, device=device)
    return families


def _kept_apart(standardised: Floats, features: Floats, used: Ints) -> Floats:
    """With ranks in each column whose values 32 bits would merge, as those of a saturated score."""
    sample = np.arange(0, len(used), len(used) // COMPUTED_ROWS + 1)
    exact, rounded = np.sort(features[used[sample]], axis=0), np.sort(standardised[sample], axis=0)
    before, after = ((ordered[1:] > ordered[:-1]).sum(0) for ordered in (exact, rounded))
    merged = np.flatnonzero(after < 0.98 * before)

    def ranked(places: Ints) -> Floats:
        block = standardised[places]
        for column in merged:
            block[:, column] = np.searchsorted(exact[:, column], features[used[places], column]) / len(exact)
        return block

    return _Computed(ranked, standardised.shape).kept_if_small() if len(merged) else standardised


def _directions(white: Floats) -> Floats:
    """A few long rows would otherwise make up most of a covariance."""
    return white / np.sqrt(np.einsum("rf,rf->r", white, white) / white.shape[1] + 1e-9)[:, None]


@dataclass(frozen=True)
class _Computed:
    """Stands in for a float32 matrix that is not kept. Read it as `matrix[rows]`, or by `np.ix_`."""

    compute: Callable[[Ints], Floats]
    shape: tuple[int, ...]

    def __getitem__(self, key: Ints | tuple[Ints, Ints]) -> Floats:
        rows, columns = (key[0].ravel(), key[1].ravel()) if isinstance(key, tuple) else (key, slice(None))
        read = np.empty((len(rows), np.arange(self.shape[1])[columns].size), np.float32)
        for block in (slice(start, start + COMPUTED_ROWS) for start in range(0, len(rows), COMPUTED_ROWS)):
            read[block] = self.compute(rows[block])[:, columns]
        return read

    def kept_if_small(self) -> Floats:
        rows, width = self.shape
        return self[np.arange(rows)] if rows * width <= KEPT_VALUES else cast(Floats, self)


def _each(attacker: Callable[[Fold], Floats]) -> Learner:
    return lambda folds: [attacker(fold) for fold in folds]
