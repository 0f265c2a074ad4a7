"""Boosted trees and logistic regression, by cross-validation."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import onnx
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from trainers.data.encode.disclosure import Amounts
from trainers.models.graph import Run, runner
from trainers.models.trees import trees
from trainers.rules import graphs
from trainers.rules.examples import Examples, Learnt
from trainers.values import Floats, Ints

MOST_ROUNDS = 80
"""Every prediction walks these trees. More gain little, even from a million rows."""
PATIENCE, LEAST_GAIN = 8, 3e-4
"""Boosting ends once so many rounds have taken less than this off the held-out cross-entropy."""
MORE_ROUNDS = 1.15
"""That all rows support, over those that a fold's do."""
MERGED = {"feature_fraction": 0.8, "cat_smooth": 30, "min_data_per_group": 30, "max_cat_threshold": 16}
"""For trees of whole columns. They are few, and a tree that lacks one misses its interactions."""
STRENGTHS = np.logspace(4, -1, 11)
"""Of the ridge penalty, from the strongest."""
AT_ZERO = 1e-30
"""LightGBM parts 0 from all other values by a constant that is smaller than this."""


def boosted_trees(examples: Examples, seed: int) -> Learnt:
    """The folds tell how many rounds to boost. New rows get one model of all rows, which is quick to run."""
    columns, settings = examples.columns, _settings(examples, seed) | MERGED

    def merged(inputs: Floats) -> Floats:
        return inputs @ columns.merge if columns else inputs

    inputs, categorical = merged(examples.inputs), columns.categorical if columns else []
    data = lightgbm.Dataset(inputs, examples.labels, weight=examples.weights, categorical_feature=categorical)
    folds = _boosted_folds(settings, data, examples, MOST_ROUNDS)

    def predict(model: lightgbm.Booster, inputs: Floats) -> Floats:
        found = np.asarray(model.predict(merged(inputs)))
        return np.c_[1 - found, found] if examples.classes == 2 else found

    def refit() -> list[onnx.ModelProto]:
        model = lightgbm.train(settings, data, min(round(MORE_ROUNDS * folds.best_iteration), MOST_ROUNDS))
        graph = trees(model.dump_model()["tree_info"], inputs.shape[1], examples.classes)
        assert examples.people is not None
        _blur_cuts(graph, inputs, examples.people)
        return [graphs.merged(columns.merge, graph) if columns else graph]

    return Learnt([partial(predict, model) for model in folds.boosters], refit)


def earlier_trees(examples: Examples, seed: int) -> Learnt:
    """Those of a study of format 2: the folds' models, of the encoded features."""
    data = lightgbm.Dataset(examples.inputs, examples.labels, weight=examples.weights)
    folds = _boosted_folds(_settings(examples, seed), data, examples, 500)
    forests = (model.dump_model()["tree_info"] for model in folds.boosters)
    return _of_graphs([trees(forest, examples.inputs.shape[1], examples.classes) for forest in forests])


def _of_graphs(models: Sequence[onnx.ModelProto]) -> Learnt:
    """From each fold's model."""

    def predict(run: Run, inputs: Floats) -> Floats:
        return run(inputs)[graphs.PROBABILITIES]

    return Learnt(
        [partial(predict, runner(model.SerializeToString(), 1)) for model in models], lambda: models
    )


def _settings(examples: Examples, seed: int) -> dict[str, Any]:
    return {
        "objective": "binary" if examples.classes == 2 else "multiclass",
        "num_class": 1 if examples.classes == 2 else examples.classes,
        "learning_rate": 0.2,
        "num_leaves": int(np.clip(np.sqrt(len(examples.labels)) / 10, 6, 63)),
        "min_data_in_leaf": 5,
        "lambda_l2": 5,
        "feature_fraction": 0.5,
        "feature_pre_filter": False,
        "force_row_wise": True,
        "deterministic": True,
        "seed": seed,
        "verbose": -1,
    }


def _boosted_folds(
    settings: dict[str, Any], data: lightgbm.Dataset, examples: Examples, rounds: int
) -> lightgbm.CVBooster:
    stop = lightgbm.early_stopping(PATIENCE, verbose=False, min_delta=LEAST_GAIN)
    found: dict[str, Any] = lightgbm.cv(
        settings, data, rounds, examples.folds, callbacks=[stop], return_cvbooster=True
    )
    return found["cvbooster"]


def _blur_cuts(model: onnx.ModelProto, inputs: Floats | sparse.csr_matrix, people: Ints) -> None:
    """In place, and a feature at a time, so that only one is held sorted."""
    features, cuts = graphs.cuts_of(model)
    columns = inputs if isinstance(inputs, np.ndarray) else inputs.tocsc()
    fitted = (np.abs(cuts) > AT_ZERO) & (features < inputs.shape[1])  # The others test sets of categories.
    for feature in np.unique(features[fitted]):
        values = columns[:, feature]
        amounts = Amounts(values if isinstance(values, np.ndarray) else values.toarray().ravel(), people)
        chosen = fitted & (features == feature)
        distinct, places = np.unique(cuts[chosen], return_inverse=True)
        cuts[chosen] = np.array([amounts.blurred_cut(cut) for cut in distinct.tolist()])[places]
    graphs.set_cuts(model, cuts)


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
    best, least = [], np.inf
    for strength in STRENGTHS:
        losses = []
        for model, (known, held) in zip(models, examples.folds, strict=True):
            model.set_params(C=1 / strength).fit(inputs[known], labels[known], weights[known])
            right = model.predict_proba(inputs[held])[np.arange(len(held)), labels[held]]
            losses.append(np.average(-np.log(right + 1e-12), weights=weights[held]))
        if (loss := float(np.mean(losses))) >= least:
            break
        best, least = [_linear_graph(model, mean, spread, centre) for model in models], loss
    return _of_graphs(best)


def _linear_graph(model: LogisticRegression, mean: Floats, spread: Floats, centre: Floats) -> onnx.ModelProto:
    first = len(model.classes_) - len(model.coef_)  # Of two classes, the first has no coefficients.
    coefficients = np.pad(model.coef_ / spread, ((first, 0), (0, 0)))
    intercepts = np.pad(model.intercept_, (first, 0)) + coefficients @ (centre - mean)
    return graphs.linear(centre, coefficients, intercepts)
