"""The positive rate, costs, the impact ratio and calibration: worked cases, fairlearn, and simulations."""

import numpy as np
import pytest
from fairlearn.metrics import demographic_parity_ratio
from scipy.special import expit, logit
from scipy.stats import binom

from tests.support.planted import samples
from trainers.data.samples import Split
from trainers.errors import InputError
from trainers.metrics import paired
from trainers.metrics.calibration import Calibration
from trainers.metrics.intervals import Rates, least_ratio
from trainers.metrics.settings import MetricSettings
from trainers.metrics.utility.classification import ClassificationEvaluator
from trainers.recipe import Release
from trainers.tasks import Classification

RATIO = {"gap": "impact_ratio"}
COSTS = {"costs": {"false_positive": 5, "false_negative": 1}}


def evaluator(target, group, metrics, **options):
    rows = samples(np.array(target), np.array(group), np.array(target), **options)
    return ClassificationEvaluator(rows, np.arange(len(target)), MetricSettings(**metrics))


def approving(approved, sizes, **metrics):
    """What is found if so many of each group are approved."""
    group = np.arange(len(sizes)).repeat(sizes)
    decided = np.concatenate([np.arange(size) < count for count, size in zip(approved, sizes, strict=True)])
    return evaluator(np.arange(len(group)) % 2, group, RATIO | metrics).measure(decided * 1)


@pytest.mark.parametrize("favourable", [0, 1])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_impact_ratio_is_fairlearns_of_the_favourable_outcome(favourable, weighted):
    random = np.random.default_rng(0)
    target, group, weight = (
        random.integers(2, size=900),
        np.arange(900) % 4,
        random.gamma(2, size=900) ** weighted,
    )
    decided = (random.random(900) < 0.2 + group / 10) * 1
    found = evaluator(target, group, RATIO | {"favourable": favourable}, weight=weight).measure(decided)
    wanted = demographic_parity_ratio(
        target, decided == favourable, sensitive_features=group, sample_weight=weight
    )
    assert 1 - found.gap == pytest.approx(wanted)
    assert min(each.extra["impact ratio"] for each in found.groups) == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("reference", "least", "each"),
    [(None, 0.5, [0.5, 2 / 3, 1]), ("s1", 0.75, [0.75, 1, 1.5]), ("s0", 1, [1, 4 / 3, 2])],
)
def test_each_group_is_set_against_the_reference_or_the_highest_rate(reference, least, each):
    found = approving([30, 40, 60], [100] * 3, reference=reference)
    assert 1 - found.gap == pytest.approx(least)
    assert [group.extra["impact ratio"] for group in found.groups] == pytest.approx(each)
    assert found.gap_interval[0] <= found.gap < found.gap_interval[1]


def test_rates_of_zero_prove_nothing():
    assert approving([0, 0], [50, 50]).gap == 1
    assert approving([0, 0], [50, 50]).gap_interval == (0, 1)
    few, many = (approving([0, 200], [size, 500]) for size in (3, 300))
    assert (few.gap, few.gap_interval) == (1, (0, 1))
    assert 0.95 < many.gap_interval[0] < many.gap_interval[1] == 1


def test_more_than_two_classes_need_a_favourable_one():
    target, group, decided = (
        np.arange(12) % 3,
        np.arange(12) // 6,
        np.array([2, 2, 2, 2, 0, 1, 2, 0, 0, 1, 1, 1]),
    )
    with pytest.raises(InputError, match=r"metrics\.favourable"):
        evaluator(target, group, RATIO)
    assert evaluator(target, group, RATIO | {"favourable": "y2"}).measure(decided).gap == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("sizes", "rates"),
    [((10, 300), (0.3, 0.4)), ((60, 60), (0.04, 0.05)), ((300, 12), (0.7, 0.9)), ((150, 150), (0.32, 0.4))],
)
def test_the_lower_limit_errs_at_most_one_time_in_twenty_over_every_possible_sample(sizes, rates):
    counts = [
        np.arange(binom.ppf(1e-5, *each), binom.isf(1e-5, *each) + 1)
        for each in zip(sizes, rates, strict=True)
    ]
    risk, size = 0, np.array(sizes, float)
    for pair in np.stack(np.meshgrid(*counts), -1).reshape(-1, 2):
        value = pair / size
        low, _ = least_ratio(Rates(value, np.diag(value * (1 - value) / size), size), 1, 0.05)
        risk += (low > rates[0] / rates[1]) * binom.pmf(pair, sizes, rates).prod()
    assert risk <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize("metrics", [RATIO, RATIO | {"reference": "s2"}])
def test_intervals_hold_with_weights_and_households_of_mixed_groups(metrics):
    random, household, held = np.random.default_rng(0), np.arange(900) // 3, []
    rates = np.array([0.3, 0.45, 0.4])
    truth = 1 - 0.3 / (0.4 if "reference" in metrics else 0.45)
    for _ in range(300):
        group, target = random.choice(3, 900, p=[0.1, 0.3, 0.6]), random.integers(2, size=900)
        decided, weight = (
            (random.random(300)[household] < rates[group]) * 1,
            random.lognormal(size=300)[household],
        )
        judge = evaluator(target, group, metrics | COSTS, person=household, weight=weight)
        found, rate = judge.measure(decided), rates @ [0.1, 0.3, 0.6]
        (low, high), (worst, best) = found.gap_interval, found.utility_interval
        cost = (5 * rate + 1 - rate) / 2
        held.append([low <= truth <= high, truth <= judge.gap_bound(decided), worst <= -cost <= best])
    assert (np.mean(held, 0) >= 0.93).all()


def test_a_verdict_is_on_the_ratio_and_not_on_the_difference():
    narrow, wide = (approving(approved, [2000, 2000]).paired for approved in ([100, 200], [1200, 1600]))
    assert paired.wider(narrow.compared, wide.compared, 0.025)
    assert not paired.wider(wide.compared, narrow.compared, 0.025)
    # Against the second group, the first one's overshoot is no fault.
    even, over = (approving([count, 800], [2000, 2000], reference="s1").paired for count in (800, 1400))
    assert paired.wider(over.compared, even.compared, 0.025)
    assert not paired.wider(over.compared, even.compared, 0.025, over.reference)


@pytest.mark.slow
def test_models_of_equal_ratio_and_cost_are_seldom_told_apart():
    random, group, told = np.random.default_rng(0), np.arange(1500) % 5 > 0, np.zeros(2)
    for _ in range(300):
        judge = evaluator(random.random(1500) < 1 / 6 * 5, group * 1, RATIO | COSTS)
        luck = random.random(1500)
        first, second = (judge.measure((luck < np.where(group, 1, 0.6) * r) * 1).paired for r in (0.2, 0.4))
        told += (
            paired.wider(first.compared, second.compared, 0.025),
            paired.exceeds(first.utility, second.utility, 0.025),
        )
    assert told.max() <= binom.isf(0.01, 300, 0.025)


def test_the_threshold_meets_the_rate_by_weight_or_comes_nearest():
    scores, target = np.arange(1, 11) / 11, np.arange(10) % 2
    for weight, approved in (np.ones(10), 4), (np.r_[np.ones(9), 6], 1):
        cut = evaluator(target, np.arange(10) // 5, {"positive_rate": 0.4}, weight=weight).threshold(scores)
        assert (scores > cut).sum() == approved
    tied = np.repeat([0.1, 0.5, 0.9], [31, 32, 37])
    cut = evaluator(np.arange(100) % 2, np.arange(100) // 50, {"positive_rate": 0.4}).threshold(tied)
    assert (tied > cut).sum() == 37


def test_the_cheapest_threshold_and_its_cost():
    random = np.random.default_rng(0)
    scores, weight = random.random(400).round(2), random.gamma(2, size=400)
    target = (random.random(400) < scores) * 1

    def cost(cut):
        return np.average(np.where(scores > cut, 5 * (1 - target), target), weights=weight)

    judge = evaluator(target, np.arange(400) % 2, COSTS, weight=weight)
    cut = judge.threshold(scores)
    assert cost(cut) == pytest.approx(min(map(cost, scores)))
    assert judge.measure((scores > cut) * 1).utility == pytest.approx(-cost(cut))
    assert judge.guess_utility() == pytest.approx(-cost(1))


def test_a_costly_error_that_no_row_shows_is_allowed_for():
    target, metrics = np.arange(200) % 2, {"costs": {"false_positive": 100, "false_negative": 1}}
    found = evaluator(target, np.arange(200) // 100, metrics).measure(target * (np.arange(200) > 40))
    assert found.utility == pytest.approx(-0.1)
    assert found.utility_interval[0] < -1.5  # None in 200 allows a rate of 1.8%.


def test_a_guess_has_to_meet_the_rate_too():
    rare = evaluator(
        np.arange(100) % 10 == 0, np.arange(100) // 50, {"utility": "accuracy", "positive_rate": 0.4}
    )
    assert rare.guess_utility() == pytest.approx(0.4 * 0.1 + 0.6 * 0.9)


def test_calibration_of_a_decision():
    target, decided = [1, 1, 1, 0, 1, 0, 0, 0, 1, 0], np.array([1, 1, 1, 1, 0, 0, 0, 0, 0, 0])
    some, nobody = evaluator(target, [0] * 8 + [1] * 2, {}).measure(decided).groups
    assert some.calibration == {"base rate": 0.5, "precision": 0.75, "false omission rate": 0.25}
    assert nobody.calibration == {"base rate": 0.5, "false omission rate": 0.5}


def test_a_score_that_only_ranks_is_calibrated_on_validation_rows_alike_for_all_groups():
    random = np.random.default_rng(0)
    risk, group = random.uniform(0.2, 0.8, 30_000), random.integers(2, size=30_000)
    target = (random.random(30_000) < risk + np.where(group, 0.1, -0.1)) * 1

    def calibration(labels):
        rows, decided = samples(labels, group, group), (risk > 0.5) * 1
        outputs = {"prediction": decided, "score": expit(5 * logit(risk) - 3), "z": decided[:, None]}
        result = Classification(rows, MetricSettings()).evaluate(outputs, Release("it", discrete=True), 0)
        return [each.calibration for each in result.test.groups]

    found = calibration(target)
    assert [each["mean calibrated score"] for each in found] == pytest.approx([0.5, 0.5], abs=0.02)
    assert [each["its calibration error"] for each in found] == pytest.approx([0.1, 0.1], abs=0.025)
    scrambled = calibration(np.where(samples(target, group, group).split == Split.TEST, 1 - target, target))
    assert scrambled[0]["mean calibrated score"] == found[0]["mean calibrated score"]


@pytest.mark.parametrize("metrics", [{"positive_rate": 0.4}, {"positive_rate": 0.1, "reference": "s2"}])
def test_a_flawless_model_proves_the_ratio_in_reach_four_times_in_five(metrics):
    random = np.random.default_rng(0)
    group, target = random.choice(3, 4000, p=[0.1, 0.2, 0.7]), random.integers(2, size=4000)
    rows = samples(target, group, target)
    rows.split[:] = Split.CALIBRATION
    calibration = Calibration(rows, MetricSettings(**RATIO, **metrics))
    bounds = [calibration.gap_bound((random.random(4000) < metrics["positive_rate"]) * 1) for _ in range(200)]
    assert 0.72 < np.mean(np.less_equal(bounds, calibration.gap_reach().likely)) < 0.92
