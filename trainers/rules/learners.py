"""Probability models by cross-validation: one for each fold, as an ONNX graph of `inputs`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
import onnx
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from trainers.data.encode.disclosure import Amounts
from trainers.models.trees import trees
from trainers.rules import graphs
from trainers.values import Floats, Ints

MOST_ROUNDS = 500
PATIENCE, LEAST_GAIN = 8, 3e-4
"""Boosting ends once so many rounds have taken less than this off the held-out cross-entropy."""
STRENGTHS = np.logspace(4, -1, 11)
"""Of the ridge penalty, from the strongest."""
AT_ZERO = 1e-30
"""LightGBM parts 0 from all other values by a constant that is smaller than this."""


@dataclass(frozen=True)
class Examples:
    inputs: Floats | sparse.csr_matrix
    labels: Ints
    weights: Floats
    classes: int
    folds: Sequence[tuple[Ints, Ints]]
    """The rows to learn from, and those held out. Both hold every class."""
    people: Ints | None
    """Behind each row, so that no stored number gives one person's value away. None keeps the numbers as
    they were fitted, which a study of format 2 needs: its trials were measured with those."""


@dataclass(frozen=True)
class Learnt:
    graphs: Sequence[onnx.ModelProto]
    loss: float
    """The cross-entropy on the held-out rows."""


Learner = Callable[[Examples, int], Learnt]
"""It is given a seed too."""


def boosted_trees(examples: Examples, seed: int) -> Learnt:
    rows, width = examples.inputs.shape
    objective, loss = (
        ("binary", "binary_logloss") if examples.classes == 2 else ("multiclass", "multi_logloss")
    )
    settings = {
        "objective": objective,
        "num_class": 1 if examples.classes == 2 else examples.classes,
        "learning_rate": 0.2,
        "num_leaves": int(np.clip(np.sqrt(rows) / 10, 6, 63)),
        "min_data_in_leaf": 5,
        "lambda_l2": 5,
        "feature_fraction": 0.5,
        "feature_pre_filter": False,
        "force_row_wise": True,
        "deterministic": True,
        "seed": seed,
        "verbose": -1,
    }
    found: dict[str, Any] = lightgbm.cv(
        settings,
        lightgbm.Dataset(examples.inputs, examples.labels, weight=examples.weights),
        MOST_ROUNDS,
        examples.folds,
        callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False, min_delta=LEAST_GAIN)],
        return_cvbooster=True,
    )
    forests = (model.dump_model()["tree_info"] for model in found["cvbooster"].boosters)
    models = [trees(forest, width, examples.classes) for forest in forests]
    if examples.people is not None:
        _blur_cuts(models, examples.inputs, examples.people)
    return Learnt(models, min(found[f"valid {loss}-mean"]))


def _blur_cuts(models: Sequence[onnx.ModelProto], inputs: Floats | sparse.csr_matrix, people: Ints) -> None:
    """In place, and a feature at a time, so that only one is held sorted."""
    features, cuts = (np.concatenate(parts) for parts in zip(*map(graphs.cuts_of, models), strict=True))
    columns, fitted = inputs if isinstance(inputs, np.ndarray) else inputs.tocsc(), np.abs(cuts) > AT_ZERO
    for feature in np.unique(features[fitted]):
        values = columns[:, feature]
        amounts = Amounts(values if isinstance(values, np.ndarray) else values.toarray().ravel(), people)
        chosen = fitted & (features == feature)
        distinct, places = np.unique(cuts[chosen], return_inverse=True)
        cuts[chosen] = np.array([amounts.blurred_cut(cut) for cut in distinct.tolist()])[places]
    graphs.set_cuts(models, cuts)


def logistic_regression(examples: Examples, seed: int) -> Learnt:
    """The penalty is weakened for as long as the held-out rows gain."""
    labels, weights = examples.labels, examples.weights
    inputs = examples.inputs if isinstance(examples.inputs, np.ndarray) else examples.inputs.toarray()
    mean, spread = inputs.mean(0), inputs.std(0)
    # A feature that hardly ever fires must not be blown up when it does.
    spread += 0.1 * spread.mean() + 1e-12
    inputs = (inputs - mean) / spread
    # The mean of a feature that only one person has would give their value. The graph needs only a rough one.
    step = 2 ** np.floor(np.log2(spread))
    centre = mean if examples.people is None else step * np.round(mean / step)
    models = [LogisticRegression(warm_start=True, tol=1e-3, max_iter=1000) for _ in examples.folds]
    best = Learnt((), np.inf)
    for strength in STRENGTHS:
        losses = []
        for model, (known, held) in zip(models, examples.folds, strict=True):
            model.set_params(C=1 / strength).fit(inputs[known], labels[known], weights[known])
            right = model.predict_proba(inputs[held])[np.arange(len(held)), labels[held]]
            losses.append(np.average(-np.log(right + 1e-12), weights=weights[held]))
        if (loss := float(np.mean(losses))) >= best.loss:
            break
        best = Learnt([_linear_graph(model, mean, spread, centre) for model in models], loss)
    return best


def _linear_graph(model: LogisticRegression, mean: Floats, spread: Floats, centre: Floats) -> onnx.ModelProto:
    first = len(model.classes_) - len(model.coef_)  # Of two classes, the first has no coefficients.
    coefficients = np.pad(model.coef_ / spread, ((first, 0), (0, 0)))
    intercepts = np.pad(model.intercept_, (first, 0)) + coefficients @ (centre - mean)
    return graphs.linear(centre, coefficients, intercepts)
