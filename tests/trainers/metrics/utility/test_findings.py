from dataclasses import asdict, replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binom, norm
from sklearn.metrics import balanced_accuracy_score, f1_score

from tests.support import planted
from tests.support.findings import GAPS, UTILITIES, assert_agree
from trainers.data.roles.labels import findings_from
from trainers.data.settings import Attribute
from trainers.display import ratio_flags
from trainers.metrics import paired
from trainers.metrics.settings import MetricSettings
from trainers.metrics.utility.findings import FindingsEvaluator
from trainers.tasks import Multilabel


def evaluator(truths, groups, *, weight=None, person=None, **metrics):
    """`truths` is [rows, findings], with −1 where unknown."""
    each = [planted.labels(f"y{at}", codes) for at, codes in enumerate(truths.T)]
    target = findings_from(each, Attribute(each=[one.name for one in each]))
    samples = replace(planted.samples(groups, groups, groups, weight=weight, person=person), target=target)
    return FindingsEvaluator(samples, np.arange(len(groups)), MetricSettings(**metrics))


def drawn(seed, rows=600, findings=3, unknown=0.2):
    """Every finding has the same true TPR, TNR and AUC in each group."""
    random = np.random.default_rng(seed)
    truths = (random.random((rows, findings)) < np.linspace(0.2, 0.5, findings)) * 1
    scores = random.normal(2 * truths - 1)
    return np.where(random.random(truths.shape) < unknown, -1, truths), scores, random.integers(2, size=rows)


@pytest.mark.parametrize(("utility", "gap"), list(zip(UTILITIES, GAPS, strict=True)))
def test_figures_agree_with_scikit_learn_and_fairlearn(utility, gap):
    (truths, scores, groups), weight = drawn(0), np.random.default_rng(1).uniform(0.2, 3, 600)
    decided = (scores > groups[:, None] * [0, 0.6, 0.2]) * 1
    made = evaluator(truths, groups, weight=weight, utility=utility, gap=gap)
    found = made.measure(decided, scores)
    figures = asdict(found) | {"fairness_gap": found.gap, "findings": [dict(f) for f in found.findings]}
    known = np.where(truths < 0, np.nan, truths)
    assert_agree(figures, known, decided, scores, groups, weight, utility=utility, gap=gap)
    assert made.objectives(decided, scores) == pytest.approx((found.utility, found.gap))
    assert found.utility_interval[0] < found.utility < found.utility_interval[1]
    assert found.gap_interval[0] <= found.gap < made.gap_bound(decided) < found.gap_interval[1]
    assert [(group.finding, group.name) for group in found.groups][1:3] == [("y0", "s1"), ("y1", "s0")]


def test_a_finding_of_more_classes_counts_as_much_as_any_other():
    random = np.random.default_rng(0)
    truths = random.integers([2, 6], size=(20_000, 2))
    decided = np.c_[truths[:, 0], random.integers(6, size=20_000)]
    found = evaluator(truths, random.integers(2, size=20_000)).measure(decided)
    expected = (1 + balanced_accuracy_score(truths[:, 1], decided[:, 1])) / 2
    assert (found.utility, *found.paired.utility.values) == pytest.approx([expected] * 2)
    assert found.utility_interval == pytest.approx([expected] * 2, abs=0.005)


def test_the_users_metric_and_costs_are_means_too():
    truths, scores, groups = drawn(0, unknown=0)
    decided = (scores > 0) * 1
    costs = {"false_positive": 1, "false_negative": 4}
    for metrics, expected in [
        ({"utility": "sklearn.metrics:f1_score"}, f1_score(truths, decided, average="macro")),
        ({"costs": costs}, -np.mean((decided > truths) + 4 * (decided < truths))),
    ]:
        found = evaluator(truths, groups, **metrics).measure(decided)
        assert found.utility == pytest.approx(expected)
        assert (
            expected - 0.15
            < found.utility_interval[0]
            < expected
            < found.utility_interval[1]
            < expected + 0.15
        )


@pytest.mark.parametrize("utility", ["balanced_accuracy", "auc"])
def test_copies_of_a_finding_do_not_narrow_the_interval_and_independent_ones_do(utility):
    truths, scores, groups = drawn(0, findings=4, unknown=0)

    def widths(columns):
        found = evaluator(truths[:, columns], groups, utility=utility).measure(
            (scores[:, columns] > 0) * 1, scores[:, columns]
        )
        return np.ptp(found.utility_interval) / np.mean(
            [np.ptp(f.intervals["utility"]) for f in found.findings]
        )

    assert widths([0] * 4) == pytest.approx(1, abs=0.05)
    assert widths([0, 1, 2, 3]) == pytest.approx(0.5, abs=0.07)


@pytest.mark.slow
def test_the_worst_of_many_findings_shows_no_gap_that_is_not_there():
    """Nor is either of two equal models called the fairer. The findings' own intervals would show one."""
    runs, errors = 100, np.zeros(4)
    for seed in range(runs):
        truths, scores, groups = drawn(seed, rows=1000, findings=8)
        other = np.random.default_rng([1, seed]).normal(2 * truths - 1)
        made = evaluator(truths, groups)
        first, second = (made.measure((each > 0) * 1) for each in (scores, other))
        errors += (
            first.gap_interval[0] > 0,
            not first.utility_interval[0] <= norm.cdf(1) <= first.utility_interval[1],
            paired.wider(first.paired.compared, second.paired.compared, 0.025),
            any(each.intervals["fairness_gap"][0] > 0 for each in first.findings),
        )
    assert errors[:3].max() <= binom.isf(0.01, runs, 0.05) < errors[3]


@pytest.mark.slow
def test_many_findings_are_not_attacked_by_counting_alone():
    random = np.random.default_rng(0)
    private, groups = random.integers(2, size=(2, 2500))
    truths = (random.random((2500, 14)) < np.where(private, 0.6, 0.35)[:, None]) * 1
    each = [planted.labels(f"y{at}", codes) for at, codes in enumerate(truths.T)]
    target = findings_from(each, Attribute(each=[one.name for one in each]))
    task = Multilabel(replace(planted.samples(groups, groups, private), target=target), MetricSettings())
    outputs = {"prediction": truths, "probability": truths * 1.0}
    references = task.references(outputs, guesses=groups)
    assert references.test.attacker_on_label > balanced_accuracy_score(private, truths.sum(1) >= 7) - 0.05
    assert not references.sweep


def test_a_finding_without_a_ratio_hides_no_other_findings_flag():
    groups, truths = np.arange(400) % 2, np.tile(np.arange(400)[:, None] // 2 % 2, 2)
    decided = np.c_[groups, groups | (np.arange(400) % 4 == 0)]
    found = evaluator(truths, groups, gap="impact_ratio", reference="s0").measure(decided)
    nobody, above = ratio_flags(SimpleNamespace(impact_ratio=0, groups=found.groups))
    assert "outcome in y0" in nobody
    assert "“s1” in y1 (2.0" in above
