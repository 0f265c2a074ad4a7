"""Probability models by cross-validation: one for each fold, as an ONNX graph of `inputs`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
import onnx
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from trainers.methods.postprocess import graphs
from trainers.values import Floats, Ints

MOST_ROUNDS = 500
PATIENCE, LEAST_GAIN = 8, 3e-4
"""Boosting ends once so many rounds have taken less than this off the held-out cross-entropy."""
STRENGTHS = np.logspace(4, -1, 11)
"""Of the ridge penalty, from the strongest."""


@dataclass(frozen=True)
class Examples:
    inputs: Floats | sparse.csr_matrix
    labels: Ints
    weights: Floats
    classes: int
    folds: Sequence[tuple[Ints, Ints]]
    """The rows to learn from, and those held out. Both hold every class."""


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
    return Learnt(
        [graphs.trees(own, width, examples.classes) for own in forests], min(found[f"valid {loss}-mean"])
    )


def logistic_regression(examples: Examples, seed: int) -> Learnt:
    """The penalty is weakened for as long as the held-out rows gain."""
    labels, weights = examples.labels, examples.weights
    inputs = examples.inputs if isinstance(examples.inputs, np.ndarray) else examples.inputs.toarray()
    mean, spread = inputs.mean(0), inputs.std(0)
    # A feature that hardly ever fires must not be blown up when it does.
    spread += 0.1 * spread.mean() + 1e-12
    inputs = (inputs - mean) / spread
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
        best = Learnt([_linear_graph(model, mean, spread) for model in models], loss)
    return best


def _linear_graph(model: LogisticRegression, mean: Floats, spread: Floats) -> onnx.ModelProto:
    first = len(model.classes_) - len(model.coef_)  # Of two classes, the first has no coefficients.
    coefficients = np.pad(model.coef_ / spread, ((first, 0), (0, 0)))
    return graphs.linear(mean, coefficients, np.pad(model.intercept_, (first, 0)))
