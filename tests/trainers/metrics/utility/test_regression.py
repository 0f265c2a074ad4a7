from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import r2_score

from tests.support import planted
from trainers.data.samples import Quantities, Split
from trainers.metrics.settings import MetricSettings
from trainers.metrics.utility.regression import RegressionEvaluator


def with_target(values, group, **more):
    return replace(planted.samples(group, group, group, **more), target=Quantities("y", values))


@pytest.mark.parametrize("gap", ["demographic_parity", "equalised_odds"])
def test_figures_are_those_of_their_definitions(gap):
    random = np.random.default_rng(0)
    group = random.integers(-1, 3, size=900)
    target = 1e9 + 50 * group + 100 * random.normal(size=900)
    predicted = target + 20 * group + 30 * random.normal(size=900)
    found = RegressionEvaluator(with_target(target, group), np.arange(900), MetricSettings(gap=gap)).measure(
        predicted
    )
    compared = predicted if gap == "demographic_parity" else predicted - target
    assert found.utility == pytest.approx(r2_score(target, predicted))
    assert found.gap == pytest.approx(np.ptp([compared[group == g].mean() for g in range(3)]) / target.std())
    last, rows = found.groups[2], group == 2
    assert (last.rows, last.utility) == (rows.sum(), pytest.approx(r2_score(target[rows], predicted[rows])))
    assert last.extra["mean error"] == pytest.approx((predicted - target)[rows].mean())


def test_intervals_cover_the_truth_when_people_have_many_rows():
    random, covered = np.random.default_rng(0), []
    person = np.arange(120).repeat(4)
    for _ in range(100):
        target, noise = random.normal(size=(2, 120))[:, person]
        group = person % 2
        rows = replace(with_target(target, group), person=person)
        found = RegressionEvaluator(rows, np.arange(480), MetricSettings()).measure(
            target + 0.5 * noise + 0.4 * group
        )
        truths = (1 - 0.25 - 0.08, found.utility_interval), (0.4, found.gap_interval)
        covered.append([low <= truth <= high for truth, (low, high) in truths])
    assert np.mean(covered, axis=0).min() >= 0.88


def test_the_papers_example_loses_its_gap():
    """The target is v + noise, where v leans on the group; the inputs are the group and a noisy v."""
    random = np.random.default_rng(0)
    group = random.integers(2, size=3000)
    v = group + random.normal(size=3000)
    samples = with_target(1000 + 50 * (v + 0.5 * random.normal(size=3000)), group)
    inputs = np.c_[group, v + 0.5 * random.normal(size=3000)].astype(np.float32)
    settings = {"data": {"regression": True}, "metrics": {"gap": "demographic_parity"}, "epochs": 12}
    trainer = planted.trainer(inputs, samples, "debias", task="regression", **settings)
    recipes = [planted.recipe(alpha=a, lr=0.005, adversary_lr=0.05, bottleneck="decision") for a in (0, 5)]
    plain, debiased = planted.results(trainer, *recipes)
    assert len(samples.rows(Split.TEST)) == sum(own.rows for own in plain.test.groups)
    assert (plain.releases, plain.certificate) == ("the prediction alone", None)
    assert plain.test.fairness_gap > 0.7
    assert debiased.test.fairness_gap < 0.2
    assert 0.4 < debiased.test.utility < plain.test.utility
    assert debiased.test.attacker_accuracy < plain.test.attacker_accuracy - 0.08
