"""Attackers that are boosted trees, one for each fold."""

from collections.abc import Iterator, Sequence
from typing import Any

import lightgbm
import numpy as np
import torch
from scipy.special import log_softmax

from trainers.metrics.folds import Fold
from trainers.values import Floats, Ints

COLUMNS, RANKING_ROWS = 128, 8192
MOST_ROUNDS = 300
SETTINGS = {
    "learning_rate": 0.2,
    "max_bin": 63,
    "bin_construct_sample_cnt": 5000,
    "early_stopping_round": 6,
    "early_stopping_min_delta": 1e-4,
    "force_row_wise": True,
    "deterministic": True,
    "verbosity": -1,
}


def boosted_trees(standardised: Floats, folds: Sequence[Fold], *, seed: int) -> list[Floats]:
    classes, threads, scores = folds[0].classes, torch.get_num_threads(), []
    settings: dict[str, Any] = SETTINGS | {"objective": "binary", "seed": seed, "num_threads": threads}
    if classes > 2:
        settings |= {"objective": "multiclass", "num_class": classes}
    for rows, columns, alike in _alike(standardised, folds):
        binned = lightgbm.Dataset(standardised[np.ix_(rows, columns)], params=settings)
        for fold in alike:
            learning, checking = (_part(binned, rows, own) for own in fold.learning_and_checking())
            model = lightgbm.train(settings, learning, MOST_ROUNDS, [checking], keep_training_booster=True)
            guessed = standardised[np.ix_(fold.guess, columns)]
            logits = np.asarray(model.predict(guessed, raw_score=True, num_threads=threads))
            scores.append(log_softmax(np.c_[0 * logits, logits] if logits.ndim == 1 else logits, axis=1))
    return scores


def _alike(standardised: Floats, folds: Sequence[Fold]) -> Iterator[tuple[Ints, Ints, list[Fold]]]:
    """Runs of folds that read the same columns of nearly the same rows, with those rows and columns.

    Binning is a quarter of the trees' cost, so such folds share it. Others must not: bins that suit the
    rows which a model was fitted to may blur a leak on unseen rows.
    """
    rows, columns, run = np.sort(folds[0].known), _most_telling(standardised, folds[0]), [folds[0]]
    for fold in folds[1:]:
        own, united = _most_telling(standardised, fold), np.union1d(rows, fold.known)
        if np.array_equal(own, columns) and len(united) <= 1.25 * min(len(run[0].known), len(fold.known)):
            rows, run = united, [*run, fold]
        else:
            yield rows, columns, run
            rows, columns, run = np.sort(fold.known), own, [fold]
    yield rows, columns, run


def _part(binned: lightgbm.Dataset, rows: Ints, fold: Fold) -> lightgbm.Dataset:
    """The fold's known rows, out of the binned `rows`. LightGBM keeps them in ascending order."""
    order = np.argsort(fold.known)
    part = binned.subset(np.searchsorted(rows, fold.known[order]).tolist()).construct()
    return part.set_label(fold.labels[order]).set_weight(fold.balanced[order])


def _most_telling(standardised: Floats, fold: Fold) -> Ints:
    """The columns whose mean or spread differs most between the classes. Trees pay for every column."""
    if standardised.shape[1] <= COLUMNS:
        return np.arange(standardised.shape[1])
    fold = fold.at_most(RANKING_ROWS)
    members = (np.eye(fold.classes)[fold.labels].T * fold.balanced).astype(np.float32)
    x = standardised[fold.known]
    apart = sum((members @ own).var(0) / (own.var(0) + 1e-9) for own in (x, np.abs(x)))
    return np.sort(np.argsort(apart)[-COLUMNS:])
