"""What the user's estimator meant where it came from: its classes, and what it was told in `fit`."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from trainers.data.read.tables.cells import fold, spell
from trainers.data.samples import Labels
from trainers.errors import UnusableModel
from trainers.models.boosters import library_of
from trainers.values import Floats, Ints

EARLY_STOPPING = "early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change"
"""A booster's names for it."""


def unfitted(given: Any) -> Any:
    """A copy to fit again. A booster that stopped early keeps that many trees, and stops no more."""
    copy = fresh = clone(given)
    while isinstance(given, Pipeline):
        given, fresh = given[-1], fresh[-1]
    trees = getattr(given, "best_iteration_", 0) or getattr(given, "best_iteration", -1) + 1
    if library_of(given) and trees > 0:
        fresh.set_params(n_estimators=trees, **dict.fromkeys(fresh.get_params().keys() & EARLY_STOPPING))
    return copy


def fitted_as_categories(given: Any) -> list[int]:
    """The places of the columns that a fitted booster read as categories."""
    if not (library_of(given) and given.__sklearn_is_fitted__()):
        return []
    if library_of(given) == "xgboost":
        return [at for at, kind in enumerate(given.get_booster().feature_types or ()) if kind == "c"]
    dump = given.booster_.dump_model(num_iteration=1)
    infos = (dump["feature_infos"].get(name, {}) for name in dump["feature_names"])
    return [at for at, info in enumerate(infos) if info.get("values")]


def class_ranks(target: Labels) -> Ints:
    """Each class's number to scikit-learn, which sorts the labels as they are written.

    A monotone constraint is on the second of two, and so it would be reversed in any other order.
    """
    if target.attribute and target.attribute.is_rule:
        return np.arange(len(target.classes))
    written = pd.Series(target.classes)
    numbers = pd.to_numeric(written, errors="coerce")
    return np.unique((written if numbers.isna().any() else numbers).to_numpy(), return_inverse=True)[1]


def ranked_weights(weights: dict[Any, float], target: Labels) -> dict[int, float]:
    """A `class_weight`, by `class_ranks`."""
    ranks = class_ranks(target).tolist()
    known = dict(zip(map(fold, target.classes), ranks, strict=True))
    if (target.attribute and target.attribute.is_rule) or {*known} in ({"false", "true"}, {"0", "1"}):
        known |= {"0": 0, "1": 1, "false": 0, "true": 1}
    if unknown := [label for label in weights if fold(spell(label)) not in known]:
        raise UnusableModel(f"weighs the class {unknown[0]!r}, which {target.name!r} does not have.")
    return {known[fold(spell(label))]: weight for label, weight in weights.items()}


def departure(given: Any, frame: pd.DataFrame, probabilities: Floats) -> float | None:
    """The share of rows that it decides otherwise than its refit, if it is fitted and can read them."""
    with suppress(ValueError, TypeError, AttributeError):  # which a NotFittedError is too
        return float(np.mean(given.predict_proba(frame).argmax(1) != probabilities.argmax(1)))
    return None
