"""One model's test on calibration rows: its level where the truth is at the limit, and its reach."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

from tests.support.planted import labels, samples
from trainers.data.samples import UNKNOWN, Split
from trainers.metrics.calibration import Calibration
from trainers.metrics.settings import MetricSettings


def calibration(target, sensitive, private=None, gap="tpr", **rest):
    rows = samples(target, sensitive, sensitive if private is None else private, **rest)
    rows = replace(rows, split=np.full(len(rows), Split.CALIBRATION), row_weight=rows.weight)
    return Calibration(rows, MetricSettings(gap=gap))


def test_the_gaps_bound_is_newcombes_sum_of_exact_limits():
    sensitive = np.repeat([0, 1, 0, 1], [200, 1000, 1, 1])
    predicted = np.repeat([1, 0, 1, 0, 0], [110, 90, 600, 400, 2])
    low, _ = binomtest(110, 200).proportion_ci(0.9)
    _, high = binomtest(600, 1000).proportion_ci(0.9)
    found = calibration(np.repeat([1, 0], [1200, 2]), sensitive).gap_bound(predicted)
    assert found == pytest.approx(0.05 + np.hypot(0.55 - low, high - 0.6))


@pytest.mark.parametrize("gap", ["tpr", "fpr", "equalised_odds", "demographic_parity", "accuracy"])
@pytest.mark.parametrize(("groups", "classes", "repeats"), [(2, 2, 1), (3, 3, 4)])
def test_the_bound_is_seldom_below_the_true_gap(gap, groups, classes, repeats):
    """The first group is given the last class, or for accuracy the right one, less often by 0.2."""
    random, people, runs = np.random.default_rng(0), 900, 300
    person = np.arange(people).repeat(random.integers(1, repeats + 1, people))
    target, sensitive = random.integers(classes, size=people), random.integers(groups, size=people)
    weight = random.lognormal(0, 0.7 * (repeats > 1), people)
    tested = calibration(target[person], sensitive[person], gap=gap, person=person, weight=weight[person])
    wanted, misses = target if gap == "accuracy" else classes - 1, 0
    for _ in range(runs):
        given = random.random(people) < np.where(sensitive == 0, 0.5, 0.7)
        misses += tested.gap_bound(np.where(given, wanted, (wanted + 1) % classes)[person]) < 0.2
    assert misses <= 0.07 * runs


def test_a_fair_model_passes_the_likely_limit_four_times_in_five():
    random = np.random.default_rng(0)
    target, sensitive = random.integers(2, size=3000), (random.random(3000) < 0.85) * 1
    tested = calibration(target, sensitive, random.integers(2, size=3000))
    gap, attacker = tested.gap_reach(), tested.attacker_reach()
    tosses = random.integers(2, size=(300, 3000))
    gaps = np.array([tested.gap_bound(toss) for toss in tosses])
    attackers = np.array([tested.attacker_bound(toss[:, None]) for toss in tosses]) - 0.5
    for bounds, reach in (gaps, gap), (attackers, attacker):
        assert bounds.min() == pytest.approx(reach.least, abs=0.002)
        assert (bounds <= reach.likely + 1e-9).mean() == pytest.approx(0.8, abs=0.09)
    assert gap.growth(gap.likely / 2) == pytest.approx(4)


def test_repeating_each_person_proves_no_more():
    random = np.random.default_rng(0)
    target, sensitive, private, predicted = random.integers(2, size=(4, 500))
    private[:50] = UNKNOWN
    once, person = calibration(target, sensitive, private), np.arange(500).repeat(5)
    often = calibration(target[person], sensitive[person], private[person], person=person)
    assert often.gap_bound(predicted[person]) == pytest.approx(once.gap_bound(predicted))
    expected = once.attacker_bound(predicted[:, None])
    assert often.attacker_bound(predicted[person, None]) == pytest.approx(expected)


@pytest.mark.parametrize("rates", [(0.1, 0.2), (0.5, 0.4), (0.3, 0.2, 0.25)])
def test_a_decisions_bound_is_seldom_below_its_best_attacker_and_near_it(rates):
    random = np.random.default_rng(0)
    target, sensitive, private = random.integers([2, 2, len(rates)], size=(1500, 3)).T
    tested, truth = calibration(target, sensitive, private), (max(rates) + 1 - min(rates)) / len(rates)
    decisions = random.random((400, 1500, 1)) < np.take(rates, private)[:, None]
    bounds = np.array(list(map(tested.attacker_bound, decisions)))
    assert (bounds < truth).mean() <= 0.07
    assert bounds.mean() < truth + 0.025


def test_of_several_private_attributes_the_worst_counts_on_the_scale_of_the_smallest():
    target, sensitive, two, four = np.random.default_rng(0).integers([2, 2, 2, 4], size=(2000, 4)).T
    rows = samples(target, sensitive, two)
    both = replace(labels("both", 4 * two + four), each=(labels("two", two), labels("four", four)))
    tested = Calibration(
        replace(rows, private=both, split=np.full(2000, Split.CALIBRATION)), MetricSettings()
    )
    assert tested.attacker_bound(two[:, None]) == 1
    # Half of four classes are guessed, which is a third of the way from chance to 1.
    assert 2 / 3 <= tested.attacker_bound(four[:, None] % 2) < 0.69
    assert tested.attacker_reach().ideal == 0.5
