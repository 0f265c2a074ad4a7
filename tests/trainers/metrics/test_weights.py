"""The user's row weights, in every figure. test_decisions.py holds utility and the gap against fairlearn."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, mean_prediction
from sklearn.metrics import balanced_accuracy_score, r2_score

from tests.support.faces import embedded
from tests.support.planted import samples
from trainers.data.samples import Quantities
from trainers.errors import InputError
from trainers.metrics.settings import MetricSettings
from trainers.metrics.utility.classification import ClassificationEvaluator
from trainers.metrics.utility.regression import RegressionEvaluator
from trainers.metrics.utility.verification import PairEvaluator
from trainers.metrics.weights import combined
from trainers.tasks import Classification


@pytest.fixture
def random():
    return np.random.default_rng(0)


def weighted(target, group, weight):
    return replace(samples(target, group, group, weight=weight), row_weight=weight)


def test_a_regressions_figures_equal_fairlearns(random):
    group, weight, target = random.integers(3, size=500), random.lognormal(size=500), random.normal(size=500)
    predicted = target + random.normal(0.2 * group, weight.clip(max=1))
    rows = replace(weighted(group, group, weight), target=Quantities("y", target))
    found = RegressionEvaluator(rows, np.arange(500), MetricSettings(gap="demographic_parity")).measure(
        predicted
    )
    frame = MetricFrame(
        metrics={"r2": r2_score, "mean": mean_prediction},
        y_true=target,
        y_pred=predicted,
        sensitive_features=group,
        sample_params={name: {"sample_weight": weight} for name in ("r2", "mean")},
    )
    assert found.utility == pytest.approx(frame.overall["r2"])
    assert found.gap == pytest.approx(
        frame.difference()["mean"] / np.cov(target, aweights=weight, ddof=0) ** 0.5
    )
    assert [each.utility for each in found.groups] == pytest.approx(frame.by_group["r2"].tolist())
    assert [each.rows for each in found.groups] == np.bincount(group).tolist()


@pytest.mark.parametrize("discrete", [True, False])
def test_attackers_learn_and_are_scored_by_weight(random, discrete):
    # The few heavy rows show the attribute in one feature, and the many light ones in the other.
    private, heavy = random.integers(2, size=5000), random.random(5000) < 0.2
    bits, weight = random.integers(2, size=(5000, 2)), np.where(heavy, 4.6, 0.1)
    bits[np.arange(5000), heavy * 1] = private
    task = Classification(weighted(private, private, weight), MetricSettings())
    _, leak = task.privacy.leaks(bits * 1.0, discrete=discrete)
    best = balanced_accuracy_score(private[4::5], bits[4::5, 1], sample_weight=weight[4::5])
    assert leak.accuracy == pytest.approx(best)
    assert task.certificate(bits * 1.0).best_on_sample == pytest.approx(best)
    assert leak.with_cell_weights is None


def test_intervals_and_the_certificate_hold_where_weights_go_with_outcomes(random):
    # A survey that drew a quarter of its rows from a stratum that is 70% of the population.
    held, count = [], 2500
    for _ in range(300):
        target, group, heavy = random.random((3, count)) < [[0.5], [0.5], [0.25]]
        weight = np.where(heavy, 2.8, 0.4) * random.lognormal(0, 0.5, count)
        predicted = target ^ (random.random(count) < 0.1 + 0.2 * heavy * group)
        released = (group ^ (random.random(count) < np.where(heavy, 0.2, 0.5)))[:, None] * 1.0
        rows = weighted(target * 1, group * 1, weight)
        found = ClassificationEvaluator(rows, np.arange(500), MetricSettings(gap="tpr")).measure(
            predicted[:500] * 1
        )
        task = Classification(rows, MetricSettings())
        limits = {
            0.83: found.utility_interval,
            0.14: found.gap_interval,
            0.71: task.privacy.leaks(released, discrete=True)[1].interval,
        }
        proved = task.certificate(released).bound(0.05) >= 0.71
        held.append([proved, *(low <= truth <= high for truth, (low, high) in limits.items())])
    assert np.all(np.mean(held, axis=0) >= [0.95, 0.93, 0.93, 0.93])


def test_weights_on_faces_are_refused_and_not_ignored(random):
    rows, _ = embedded()
    with pytest.raises(InputError, match=r"data\.weight"):
        PairEvaluator(
            replace(rows, row_weight=random.random(len(rows))), np.arange(len(rows)), MetricSettings()
        )


@pytest.mark.parametrize(
    "first", [np.arange(3, 43), np.arange(40)[::-1], np.arange(40) // 2, np.arange(40) % 39]
)
def test_rows_are_numbered_as_pandas_numbers_their_groups(first, random):
    frame = pd.DataFrame({"first": first, "second": random.integers(2, size=40), "third": np.arange(40) % 3})
    for columns in ["first"], ["first", "second", "third"], ["second", "first", "third"]:
        wanted = frame.groupby(columns, sort=False).ngroup()
        assert combined(*frame[columns].to_numpy().T).tolist() == wanted.tolist()
