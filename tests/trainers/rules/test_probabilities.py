from dataclasses import replace

import lightgbm
import numpy as np
import onnx
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, softmax

from trainers.data.encode.disclosure import Amounts
from trainers.data.encode.encoder import TableEncoder
from trainers.inputs.sparse import SparseRows
from trainers.models.graph import runner
from trainers.models.trees import trees
from trainers.rules import graphs
from trainers.rules.examples import Columns, Examples
from trainers.rules.learners import boosted_trees, logistic_regression
from trainers.rules.network import network
from trainers.rules.probabilities import Column, CrossFitter, Probabilities

LEARNERS = pytest.mark.parametrize("learner", [boosted_trees, logistic_regression, network])


def column(codes, classes, weights=None):
    return Column(codes, classes, np.ones(len(codes)) if weights is None else weights)


def draw(chances, rng):
    return (rng.random((len(chances), 1)) > chances.cumsum(1)).sum(1)


def fitted(inputs, columns, learners, people=None, merged=None):
    people = np.arange(len(inputs)) if people is None else people
    fitter = CrossFitter(inputs, np.arange(len(inputs)), people, learners, seed=0, columns=merged)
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
def test_no_cut_lies_midway_between_two_peoples_values(rows_a_person, layout, monkeypatch):
    people, found = np.arange(1500).repeat(rows_a_person), []
    x, examples = amounts_examples(people, blur=True, layout=layout)
    for blur in False, True:
        with monkeypatch.context() as patch:
            if not blur:
                patch.setattr(Amounts, "blurred_cut", lambda self, cut: cut)
            (graph,), midway = boosted_trees(examples, seed=0).graphs(), []
        for feature, cut in set(zip(*graphs.cuts_of(graph), strict=True)):
            if cut > 1e-30:
                values = x[:, feature].astype(float)
                neighbours = values[values <= cut].max(), values[values > cut].min()
                midway.append(np.isclose(cut, np.mean(neighbours), rtol=2e-7, atol=0))
        fresh, others = amounts_examples(np.arange(20_000), blur=True)
        decided = runner(graph.SerializeToString())(fresh)["probabilities"].argmax(1)
        found.append((np.mean(midway), np.mean(decided != others.labels)))
    (exposed, error), (exposed_after, error_after) = found
    assert exposed > 0.9
    assert exposed_after < 0.01
    assert error_after < error + 0.005


def test_a_linear_model_keeps_no_mean_of_one_persons_value():
    x, examples = amounts_examples(np.arange(600), blur=True)
    inputs = np.c_[x, np.eye(600, 1) * 0.7316].astype(np.float32)
    exact, blurred = (
        logistic_regression(replace(examples, inputs=inputs, people=people), seed=0).graphs()[0]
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


def mixed_table(rows, rng):
    """The target follows jobs, a slope that trees approach in steps, and steps that a network blurs."""
    job, x = rng.integers(130, size=rows), rng.normal(size=(rows, 6))
    chance = expit(x.sum(1) + 2 * (job % 2) + np.floor(2 * x[:, 0]) % 2 - 1.5)
    table = pd.DataFrame(x).add_prefix("x").assign(job=np.char.add("j", job.astype(str)))
    return table.assign(gaps=np.where(job % 7, rng.random(rows), np.nan)), chance


@pytest.mark.parametrize("packed", [False, True])
def test_a_blend_is_nearer_the_truth_than_either_learner(packed):
    rng = np.random.default_rng(0)
    (table, chance), (fresh, truth) = mixed_table(9000, rng), mixed_table(5000, rng)
    encoder, unknown = TableEncoder.fit(table), column(np.full(len(table), -1), 2)
    inputs = SparseRows(encoder, table) if packed else encoder.transform(table)
    columns, errors = [column((rng.random(len(table)) < chance) * 1, 2), unknown, unknown], []
    for learners in [boosted_trees], [network], [boosted_trees, network]:
        found = fitted(inputs, columns, learners, merged=Columns.of(encoder))
        onnx.checker.check_model(found.graph, full_check=True)
        estimates = runner(found.graph)(encoder.transform(fresh))["probabilities"][:, 1]
        errors.append([np.mean((estimates - truth) ** 2), np.mean((found.out_of_fold[:, 1] - chance) ** 2)])
    assert (errors[2] < 0.9 * np.min(errors[:2], axis=0)).all()


def test_categories_of_few_rows_are_learnt():
    """Each has 20 rows, which are too few for the trees."""
    rng = np.random.default_rng(0)
    charge = np.arange(3000) % 150
    table, chance = pd.DataFrame({"charge": np.char.add("c", charge.astype(str))}), 0.1 + 0.8 * (charge % 2)
    encoder, unknown = TableEncoder.fit(table), column(np.full(len(table), -1), 2)
    columns = [unknown, unknown, column((rng.random(len(table)) < chance) * 1, 2)]
    found = fitted(encoder.transform(table), columns, [boosted_trees, network], merged=Columns.of(encoder))
    assert np.abs(found.out_of_fold[:, -1] - chance).mean() < 0.12


@pytest.mark.parametrize("odd", [{"job": "spy"}, {"job": "chef"}, {"debt": np.nan}], ids=str)
def test_the_network_learns_nothing_from_what_only_one_person_has(odd):
    """A pooled category, or what others have too whose label is unknown. Every person has six rows."""
    rng, people = np.random.default_rng(0), np.arange(100).repeat(6)
    usual = pd.DataFrame({"job": rng.choice(["clerk", "nurse"], 100), "debt": rng.normal(size=100)})
    table = usual.copy()
    table.loc[0, list(odd)] = list(odd.values())
    table.loc[1:10, ["job", "debt"]] = "chef", np.nan
    table = table.iloc[people]
    encoder, unknown = TableEncoder.fit(table, people), column(np.full(600, -1), 2)
    inputs, labels = encoder.transform(table), np.r_[1, [-1] * 10, rng.integers(0, 2, 89)][people]
    found = fitted(inputs, [unknown, unknown, column(labels, 2)], [network], people, Columns.of(encoder))
    theirs = np.flatnonzero((inputs[0] != 0) & ~inputs[people > 10].any(0))
    without = inputs[:1].copy()
    without[:, theirs] = 0
    assert len(theirs) == 1
    asked = runner(found.graph)(np.r_[inputs[:1], without])["probabilities"]
    assert asked[0] == pytest.approx(asked[1], abs=1e-6)


def test_merged_columns_keep_each_numbers_order_and_tell_categories_apart():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"kind": rng.choice(list("abc"), 3000), "debt": rng.lognormal(0, 6, 3000)})
    encoder = TableEncoder.fit(table)
    columns = Columns.of(encoder)
    kind, debt = (encoder.transform(table) @ columns.merge).T
    assert columns.categorical == [0]
    assert (kind == table.kind.map({"a": 1, "b": 2, "c": 3})).all()
    assert pd.Series(debt).corr(table.debt, "spearman") > 0.9999


def test_a_learner_that_adds_nothing_is_not_in_the_graph():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 4)).astype(np.float32)
    y = column((rng.random(len(x)) < expit(x.sum(1))) * 1, 2)
    assert (
        b"TreeEnsemble" not in fitted(x, [y, column(np.full(3000, -1), 2), y], [boosted_trees, network]).graph
    )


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
