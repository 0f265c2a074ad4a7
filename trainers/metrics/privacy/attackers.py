"""Attackers of several families, each trained anew to read the private attribute from a release.

Each gives scores, [rows to guess, classes]. The highest in a row is its guess, and a column ranks the rows.
This module loads torch, scikit-learn and LightGBM, so it is imported only when an attacker is trained.
"""

import warnings
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import lightgbm
import numpy as np
import torch
from scipy.linalg import solve_triangular
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import has_fit_parameter

from trainers import plugins
from trainers.errors import InputError
from trainers.metrics.privacy.folds import Fold, overlapping
from trainers.values import Floats, Ints

PRIOR_ROWS = 4
"""For each feature, in a class's covariance."""
NEVER = -50.0
"""The score of a class that an attacker has not met."""
TREE_COLUMNS, RANKING_ROWS = 128, 8192
"""The most columns that trees read, and the rows on which those are chosen."""
MOST_ROUNDS = 300
TREE_SETTINGS = {
    "learning_rate": 0.2,
    "max_bin": 63,
    "bin_construct_sample_cnt": 5000,
    "early_stopping_round": 6,
    "early_stopping_min_delta": 1e-4,
    "force_row_wise": True,
    "deterministic": True,
    "verbosity": -1,
}


def linear(features: Floats, fold: Fold, *, c: float) -> Floats:
    model = LogisticRegression(C=c, tol=1e-3)
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        model.fit(features[fold.known], fold.labels, fold.balanced)
    logits = model.decision_function(features[fold.guess])
    return _of_all_classes(np.c_[0 * logits, logits] if logits.ndim == 1 else logits, fold)


def quadratic(white: Floats, fold: Fold) -> Floats:
    """A Gaussian for each class. Erasing the classes' means leaves their covariances apart."""
    width, guessed, surprises = white.shape[1], white[fold.guess], []
    for label in fold.present:
        members = fold.part(fold.labels == label)
        rows, weights, prior = white[members.known], members.balanced.astype(np.float32), PRIOR_ROWS * width
        mean = weights @ rows / len(rows)
        rows -= mean
        rows *= np.sqrt(weights)[:, None]
        # As if some more rows had the covariance of all the classes together, which is the identity.
        root = np.linalg.cholesky((rows.T @ rows + prior * np.eye(width)) / (len(rows) + prior))
        inverse = solve_triangular(root, np.eye(width), check_finite=False, lower=True).astype(np.float32)
        surprises.append(np.square((guessed - mean) @ inverse.T).sum(1) / 2 + np.log(root.diagonal()).sum())
    return _of_all_classes(-np.column_stack(surprises), fold)


def _of_all_classes(logits: Floats, fold: Fold) -> Floats:
    """From one column for each class that the fold knows."""
    scores = np.full((len(logits), fold.classes), NEVER)
    scores[:, fold.present] = log_softmax(logits, axis=1)
    return scores


def boosted_trees(standardised: Floats, folds: Sequence[Fold], *, seed: int) -> list[Floats]:
    classes, threads, scores = folds[0].classes, torch.get_num_threads(), []
    settings: dict[str, Any] = TREE_SETTINGS | {"objective": "binary", "seed": seed, "num_threads": threads}
    if classes > 2:
        settings |= {"objective": "multiclass", "num_class": classes}
    for rows, columns, alike in _alike(standardised, folds):
        binned = lightgbm.Dataset(standardised[np.ix_(rows, columns)], params=settings)
        for fold in alike:
            learning, checking = (_part(binned, rows, part) for part in fold.learning_and_checking())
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
    for columns, same in groupby(folds, lambda fold: _most_telling(standardised, fold).tolist()):
        for rows, run in overlapping(list(same)):
            yield rows, np.array(columns), run


def _part(binned: lightgbm.Dataset, rows: Ints, fold: Fold) -> lightgbm.Dataset:
    """The fold's known rows, out of the binned `rows`. LightGBM keeps them in ascending order."""
    order = np.argsort(fold.known)
    part = binned.subset(np.searchsorted(rows, fold.known[order]).tolist()).construct()
    return part.set_label(fold.labels[order]).set_weight(fold.balanced[order])


def _most_telling(standardised: Floats, fold: Fold) -> Ints:
    """The columns whose mean or spread differs most between the classes. Trees pay for every column."""
    if standardised.shape[1] <= TREE_COLUMNS:
        return np.arange(standardised.shape[1])
    fold = fold.at_most(RANKING_ROWS)
    members = (np.eye(fold.classes)[fold.labels].T * fold.balanced).astype(np.float32)
    x = standardised[fold.known]
    apart = sum((members @ values).var(0) / (values.var(0) + 1e-9) for values in (x, np.abs(x)))
    return np.sort(np.argsort(apart)[-TREE_COLUMNS:])


class CustomAttacker:
    """`name` is that of a classifier, or of a class or function that makes one when called."""

    def __init__(self, name: str) -> None:
        self.name, named = name, plugins.resolve(name, "attacker")
        try:
            self.prototype: Any = named() if isinstance(named, type) or not hasattr(named, "fit") else named
        except Exception as error:
            raise self._unfit(f"calling it raised {error!r}") from error
        if not (hasattr(self.prototype, "fit") and hasattr(self.prototype, "predict")):
            raise self._unfit(f"a {type(self.prototype).__name__} has no fit and predict")

    def __call__(self, features: Floats, fold: Fold, *, seed: int) -> Floats:
        try:
            model = self._fitted(features, fold, seed)
            guessed, met = features[fold.guess], np.unique(fold.labels)
            scores = np.full((len(guessed), fold.classes), NEVER)
            if hasattr(model, "decision_function"):
                margins = model.decision_function(guessed)
                scores[:, met] = np.c_[-margins, margins] if margins.ndim == 1 else margins
            elif hasattr(model, "predict_proba"):
                scores[:, met] = model.predict_proba(guessed)
            else:
                scores[:, met] = model.predict(guessed)[:, None] == met
        except Exception as error:
            raise InputError(
                f"The attacker {self.name!r} failed on {len(fold.known):,} rows: {error!r}"
            ) from error
        return scores

    def _fitted(self, features: Floats, fold: Fold, seed: int) -> Any:
        model = clone(self.prototype, safe=False)
        if hasattr(model, "get_params"):
            unset = (key for key, value in model.get_params().items() if value is None)
            model.set_params(**{key: seed for key in unset if key.endswith("random_state")})
        if has_fit_parameter(model, "sample_weight"):
            model.fit(features[fold.known], fold.labels, sample_weight=fold.balanced)
        else:
            drawn = fold.drawn(len(fold.known), np.random.default_rng(seed))
            model.fit(features[fold.known[drawn]], fold.labels[drawn])
        return model

    def _unfit(self, reason: str) -> InputError:
        return InputError(
            f"The attacker {self.name!r} must be a scikit-learn classifier, or a function of no arguments "
            f"that returns one, but {reason}."
        )
