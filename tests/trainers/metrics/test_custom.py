"""The user's own metrics and attackers."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from fairlearn.metrics import MetricFrame
from pydantic import ValidationError
from sklearn import metrics as sklearn
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from tests.support.planted import samples
from trainers import plugins
from trainers.data.samples import Quantities
from trainers.errors import InputError
from trainers.metrics.privacy.attack import Attack
from trainers.metrics.settings import MetricSettings
from trainers.metrics.utility.classification import ClassificationEvaluator
from trainers.metrics.utility.regression import RegressionEvaluator


@pytest.fixture
def random():
    return np.random.default_rng(0)


def evaluator(target, group, *, weight=None, **metrics):
    rows = samples(group, group, group, weight=weight)
    if target.dtype.kind == "f":
        rows = replace(rows, target=Quantities("y", target))
        return RegressionEvaluator(rows, np.arange(len(target)), MetricSettings(**metrics))
    return ClassificationEvaluator(
        samples(target, group, group, weight=weight), np.arange(len(target)), MetricSettings(**metrics)
    )


@pytest.mark.parametrize(
    ("name", "classes"), [("f1_score", 2), ("matthews_corrcoef", 3), ("d2_absolute_error_score", None)]
)
def test_utility_is_the_metric_and_the_gap_is_its_spread_over_groups(random, name, classes):
    group, weight = random.integers(3, size=600), random.uniform(0.2, 3, 600)
    target = random.integers(classes, size=600) if classes else random.normal(size=600)
    predicted = np.where(random.random(600) < 0.5 + 0.2 * group, target, random.permutation(target))
    frame = MetricFrame(
        metrics=getattr(sklearn, name),
        y_true=target,
        y_pred=predicted,
        sensitive_features=group,
        sample_params={"sample_weight": weight},
    )
    metric = f"sklearn.metrics:{name}"
    measured = evaluator(target, group, weight=weight, utility=metric, gap=metric).measure(predicted)
    assert (measured.utility, measured.gap) == pytest.approx((frame.overall, frame.difference()))
    assert [each.utility for each in measured.groups] == pytest.approx(frame.by_group.tolist())
    assert [each.extra[metric] for each in measured.groups] == pytest.approx(frame.by_group.tolist())
    assert measured.utility_interval[0] < measured.utility < measured.utility_interval[1]
    assert 0 < measured.gap_interval[0] < measured.gap < measured.gap_interval[1]


@pytest.mark.parametrize(
    ("built_in", "name"), [("accuracy", "accuracy_score"), ("tpr", "recall_score"), (None, "r2_score")]
)
def test_a_built_in_metric_has_the_same_intervals_as_ones_own(random, built_in, name):
    group, metric = random.integers(2, size=2000), f"sklearn.metrics:{name}"
    target = random.integers(2, size=2000) if built_in else random.normal(size=2000)
    predicted = np.where(random.random(2000) < 0.5 + 0.2 * group, target, random.permutation(target))
    expected = evaluator(target, group, **{"utility": built_in, "gap": built_in} if built_in else {})
    expected, found = (
        expected.measure(predicted),
        evaluator(target, group, utility=metric, gap=metric).measure(predicted),
    )
    assert found.utility_interval == pytest.approx(
        expected.utility_interval, abs=0.002 if built_in else 0.015
    )
    if built_in:
        assert found.gap_interval == pytest.approx(expected.gap_interval, abs=0.002)


def precision(y_true, y_pred, sample_weight):
    return sample_weight @ (y_true * y_pred) / max(sample_weight @ y_pred, 1e-12)


def closeness(y_true, y_pred, sample_weight):
    return -np.average(np.abs(y_true - y_pred), weights=sample_weight)


@pytest.mark.parametrize("rows", [5, 100])
@pytest.mark.parametrize("metric", [precision, closeness])
def test_intervals_hold_the_truth(random, metric, rows):
    group, label = np.divmod(np.arange(4).repeat(rows), 2)
    name, held = plugins.register(metric), []
    for _ in range(300):
        if metric is precision:
            target, truth = label, (1.5 / 1.9, 0.9 - 0.6 / 0.9)
            predicted = (random.random(len(label)) < np.array([[0.1, 0.9], [0.3, 0.6]])[group, label]) * 1
        else:
            target, truth = random.normal(size=len(label)), np.sqrt(2 / np.pi) * np.array([-1.25, 0.5])
            predicted = target + random.normal(0, 1 + group / 2)
        found = evaluator(target, group, utility=name, gap=name).measure(predicted)
        limits = found.utility_interval, found.gap_interval
        held.append([low <= true <= high for true, (low, high) in zip(truth, limits, strict=True)])
    assert np.all(np.mean(held, axis=0) >= 0.93)


def unweighted(y_true, y_pred, sample_weight):
    return np.mean(y_true == y_pred)


def undefined(y_true, y_pred, sample_weight):
    return np.nan


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("sklearn.metrics:nothing", "cannot be imported"),
        ("math:pi", "must be a function of"),
        ("numpy:add", "must be a function of"),
        ("sklearn.metrics:confusion_matrix", "returns one number"),
        (plugins.register(unweighted), "must use sample_weight"),
        (plugins.register(undefined), "returned nan"),
    ],
)
def test_a_wrong_metric_is_named(random, name, message):
    target, group, predicted = random.integers(2, size=(3, 101))
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        evaluator(target, group, utility=name).measure(predicted)


@pytest.mark.parametrize("settings", [{"utility": "f1"}, {"gap": "auc"}, {"attackers": ["forest"]}])
def test_an_unknown_name_is_refused(settings):
    with pytest.raises(ValidationError, match="module:object"):
        MetricSettings(**settings)


def last_digit():
    return make_pipeline(FunctionTransformer(lambda x: x % 2), KNeighborsClassifier())


TREE = DecisionTreeClassifier()


def attack(private, name):
    return Attack(samples(*[private] * 3), MetricSettings(attackers=[name]), lambda: torch.device("cpu"))


def test_ones_own_attacker_counts_where_it_is_the_strongest(random):
    numbers = random.integers(10**6, size=(1000, 1))
    name = plugins.register(last_digit)
    for leak in attack(numbers[:, 0] % 2, name)(numbers * 1.0):
        assert leak.attackers["boosted trees"] < 0.6
        assert leak.accuracy == leak.attackers[f"{name}, unseen rows"] == pytest.approx(1)


@pytest.mark.parametrize(
    "name", [f"{__name__}:TREE", "sklearn.svm:LinearSVC", "sklearn.neighbors:NearestCentroid"]
)
@pytest.mark.parametrize("classes", [2, 3])
def test_a_classifier_or_its_class_attacks_a_code_too(random, name, classes):
    private = random.binomial(classes - 1, 0.2, 2000)
    for leak in attack(private, name)(np.eye(classes)[private], discrete=True):
        assert leak.attackers[name] == pytest.approx(1)
    assert not hasattr(TREE, "tree_")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nowhere:forest", "cannot be imported"),
        ("math:pi", "must be a scikit-learn classifier"),
        ("builtins:dict", "has no fit and predict"),
        ("sklearn.naive_bayes:MultinomialNB", "failed on .* rows: .*Negative values"),
    ],
)
def test_a_wrong_attacker_is_named(random, name, message):
    private = random.integers(2, size=1000)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        attack(private, name)(-1.0 * private[:, None], discrete=True)
