from dataclasses import replace

import lightgbm
import numpy as np
import onnx
import pytest
from scipy import sparse
from scipy.special import softmax

from trainers.models.graph import runner
from trainers.models.trees import trees
from trainers.rules import graphs
from trainers.rules.learners import Examples, boosted_trees, logistic_regression
from trainers.rules.probabilities import Column, CrossFitter, Probabilities

LEARNERS = pytest.mark.parametrize("learner", [boosted_trees, logistic_regression])


def column(codes, classes, weights=None):
    return Column(codes, classes, np.ones(len(codes)) if weights is None else weights)


def draw(chances, rng):
    return (rng.random((len(chances), 1)) > chances.cumsum(1)).sum(1)


def fitted(inputs, columns, learners, people=None):
    people = np.arange(len(inputs)) if people is None else people
    fitter = CrossFitter(inputs, np.arange(len(inputs)), people, learners, seed=0)
    return Probabilities.from_bytes(fitter.fit(*columns, within=range(columns[0].classes)).to_bytes())


@LEARNERS
def test_the_graph_gives_the_true_probability_of_every_cell(learner):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 3)).astype(np.float32)
    target, private = softmax(np.outer(x[:, 0], [-1, 0, 1]), 1), softmax(np.outer(x[:, 2], [0, 2]), 1)
    # [rows, group, class]: the same input points to another group in each class.
    groups = softmax(x[:, 1, None, None] * np.outer([0, 1], [-2, 0, 2]), 1)
    y = draw(target, rng)
    s = np.where(rng.random(len(x)) < 0.2, -1, draw(groups[np.arange(len(x)), :, y], rng))
    found = fitted(x, [column(y, 3), column(s, 2), column(draw(private, rng), 2)], [learner])

    truth = np.c_[target, (groups * target[:, None]).reshape(-1, 6), private]
    onnx.checker.check_model(found.graph, full_check=True)
    for probabilities in found.out_of_fold, runner(found.graph)(x)["probabilities"]:
        assert np.abs(probabilities - truth).mean(0).max() < 0.04


@LEARNERS
def test_no_row_is_predicted_by_a_model_that_saw_its_person(learner):
    """The inputs tell who someone is, and nothing else about their labels."""
    people = np.arange(300).repeat(4)

    def accuracy(units, seed):
        rng = np.random.default_rng(seed)
        x, y = rng.normal(size=(300, 40)).astype(np.float32)[people], rng.integers(0, 2, 300)[people]
        return np.mean(fitted(x, [column(y, 2)] * 3, [learner], units).out_of_fold[:, :2].argmax(1) == y)

    # Chance alone moves one draw of 300 people by 0.04.
    assert np.mean([accuracy(people, seed) for seed in range(10)]) < 0.54
    assert np.mean([accuracy(np.arange(len(people)), seed) for seed in range(3)]) > 0.57


@LEARNERS
def test_weights_count_and_a_class_may_be_rare_or_absent(learner):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2000, 2)).astype(np.float32), rng.integers(0, 2, 2000)
    rare, unknown = np.r_[2, np.zeros(1999, int)], np.full(2000, -1)
    found = fitted(x, [column(y, 2, 1 + 3.0 * y), column(unknown, 2), column(rare, 3)], [learner])
    assert found.out_of_fold.mean(0) == pytest.approx([0.2, 0.8, 0.1, 0.4, 0.1, 0.4, 1, 0, 0], abs=0.03)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("least_leaf", [5, 5000], ids=["trees", "bare leaves"])
def test_trees_in_onnx_agree_with_lightgbm(classes, least_leaf):
    rng = np.random.default_rng(0)
    x = np.c_[rng.normal(size=(3000, 2)), rng.random((3000, 2)) < 0.2].astype(np.float32)
    y = draw(softmax(x @ rng.normal(size=(4, classes)), 1), rng)
    model = lightgbm.LGBMClassifier(n_estimators=20, min_child_samples=least_leaf, verbose=-1, n_jobs=1)
    dump = model.fit(x[:2000], y[:2000]).booster_.dump_model()
    graph = trees(dump["tree_info"], 4, classes).SerializeToString()
    assert runner(graph)(x)["probabilities"] == pytest.approx(model.predict_proba(x), abs=1e-5)


def amounts_examples(people, *, blur, layout=np.asarray):
    """Two long-tailed amounts, of which the first is cut off at 1, as the encoder's bins are."""
    rng = np.random.default_rng(0)
    x = np.exp(rng.normal(-1, 1, (people.max() + 1, 2))).clip(max=[1, np.inf]).astype(np.float32)
    y = (rng.random(len(x)) < softmax(np.outer(np.log(x) @ [3, -2], [0, 1]), 1)[:, 1]) * 1
    folds = [(np.flatnonzero(~held), np.flatnonzero(held)) for held in people % 3 == np.arange(3)[:, None]]
    return x, Examples(layout(x[people]), y[people], np.ones(len(people)), 2, folds, people if blur else None)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("rows_a_person", [1, 6])
def test_no_cut_lies_midway_between_two_peoples_values(rows_a_person, layout):
    people, found = np.arange(1500).repeat(rows_a_person), []
    for blur in False, True:
        x, examples = amounts_examples(people, blur=blur, layout=layout)
        learnt, midway = boosted_trees(examples, seed=0), []
        for feature, cut in {
            pair for graph in learnt.graphs for pair in zip(*graphs.cuts_of(graph), strict=True)
        }:
            if cut > 1e-30:
                values = x[:, feature].astype(float)
                neighbours = values[values <= cut].max(), values[values > cut].min()
                midway.append(np.isclose(cut, np.mean(neighbours), rtol=2e-7, atol=0))
        wrong = [
            runner(graph.SerializeToString())(x[people[held]])["probabilities"].argmax(1)
            != examples.labels[held]
            for graph, (_, held) in zip(learnt.graphs, examples.folds, strict=True)
        ]
        found.append((np.mean(midway), np.concatenate(wrong).mean()))
    (exposed, error), (exposed_after, error_after) = found
    assert exposed > 0.9
    assert exposed_after < 0.01
    assert error_after < error + 0.005


def test_a_linear_model_keeps_no_mean_of_one_persons_value():
    x, examples = amounts_examples(np.arange(600), blur=True)
    inputs = np.c_[x, np.eye(600, 1) * 0.7316].astype(np.float32)
    exact, blurred = (
        logistic_regression(replace(examples, inputs=inputs, people=people), seed=0).graphs[0]
        for people in (None, examples.people)
    )
    totals = [600 * onnx.numpy_helper.to_array(model.graph.initializer[0])[2] for model in (exact, blurred)]
    assert totals == pytest.approx([0.7316, 0])
    before, after = (runner(model.SerializeToString())(inputs)["probabilities"] for model in (exact, blurred))
    assert after == pytest.approx(before, abs=1e-5)


def test_the_better_learner_is_kept():
    x = np.random.default_rng(0).normal(size=(2000, 2)).astype(np.float32)
    ring = (np.hypot(*x.T) > 1.2) * 1
    found = fitted(x, [column(ring, 2)] * 3, [logistic_regression, boosted_trees])
    assert np.mean(found.out_of_fold[:, :2].argmax(1) == ring) > 0.95


@pytest.mark.parametrize("classes", [2, 3])
def test_trees_with_categories_and_missing_values_agree_with_lightgbm(classes):
    random = np.random.default_rng(0)
    x = np.c_[random.integers(70, size=4000), random.normal(size=4000), random.integers(4, size=4000)]
    y = (x[:, 0] % 7 + (x[:, 1] > 0) + x[:, 2]) % classes
    x = np.where(random.random(x.shape) < 0.1, np.nan, x).astype(np.float32)
    model = lightgbm.LGBMClassifier(n_estimators=10, min_data_per_group=5, verbose=-1)
    model.fit(x, y, categorical_feature=[0, 2])
    x[:100, 0] = 99  # a category that it never saw
    graph = trees(model.booster_.dump_model()["tree_info"], 3, classes).SerializeToString()
    assert runner(graph)(x)["probabilities"] == pytest.approx(model.predict_proba(x), abs=1e-5)
