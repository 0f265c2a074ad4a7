"""Seeded simulations: intervals hold the truth, from 5 rows a cell up, and are no wider than they must be."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import norm, studentized_range

from tests.support.faces import embedded
from tests.support.planted import samples
from trainers.data.samples import Quantities
from trainers.metrics.intervals import Rates, _band_tail, mean_interval, widest_difference
from trainers.metrics.privacy.attack import Attack
from trainers.metrics.settings import MetricSettings
from trainers.metrics.utility.classification import ClassificationEvaluator
from trainers.metrics.utility.pairs import Faces
from trainers.metrics.utility.regression import RegressionEvaluator
from trainers.metrics.utility.verification import PairEvaluator

pytestmark = pytest.mark.slow

RUNS = 500


@pytest.fixture
def random():
    return np.random.default_rng(0)


def assert_covers(intervals, truth):
    low, high = np.transpose(intervals)
    assert np.mean((low <= truth + 1e-9) & (truth - 1e-9 <= high)) >= 0.93


def assert_tight(intervals, estimates):
    """At most a fifth wider than the estimates' true spread calls for."""
    assert np.ptp(intervals, axis=1).mean() <= 1.2 * 2 * 1.96 * np.std(estimates)


def check(measured, utility, gap, *, large):
    assert_covers([each.utility_interval for each in measured], utility)
    assert_covers([each.gap_interval for each in measured], gap)
    if large:
        assert_tight([each.utility_interval for each in measured], [each.utility for each in measured])
    if large and gap:
        assert_tight([each.gap_interval for each in measured], [each.gap for each in measured])


@pytest.mark.parametrize("rates", [[0.1, 0.8, 0.1, 0.8], [0.1, 0.9, 0.2, 0.5], [0.02, 0.6, 0.02, 0.95]])
@pytest.mark.parametrize(
    ("sizes", "copies", "gap"),
    [
        ([5] * 4, 1, "equalised_odds"),
        ([5] * 4, 6, "tpr"),
        ([300, 300, 300, 5], 1, "tpr"),
        ([300] * 4, 1, "tpr"),
    ],
)
def test_classification(random, sizes, copies, gap, rates):
    cell = np.arange(4).repeat(sizes)
    people = np.arange(len(cell)).repeat(copies)
    group, target = np.divmod(cell[people], 2)
    evaluator = ClassificationEvaluator(
        samples(target, group, target, person=people), np.arange(len(people)), MetricSettings(gap=gap)
    )
    decisions = random.random((RUNS, len(cell))) < np.take(rates, cell)
    fpr, tpr = np.average(np.reshape(rates, (2, 2)), axis=0, weights=np.reshape(sizes, (2, 2)))
    measured = [evaluator.measure(decided[people] * 1) for decided in decisions]
    check(measured, (1 - fpr + tpr) / 2, abs(rates[1] - rates[3]), large=min(sizes) > 100)


@pytest.mark.parametrize("shift", [0, 1, 2.5])
@pytest.mark.parametrize("rows", [5, 200])
def test_the_auc(random, rows, shift):
    group, target = np.divmod(np.arange(4).repeat(rows), 2)
    evaluator = ClassificationEvaluator(
        samples(target, group, target), np.arange(4 * rows), MetricSettings(utility="auc")
    )
    measured = [evaluator.measure(target, random.normal(shift * target)) for _ in range(RUNS)]
    assert_covers([each.utility_interval for each in measured], norm.cdf(shift / np.sqrt(2)))
    if rows > 100:
        assert_tight([each.utility_interval for each in measured], [each.utility for each in measured])


@pytest.mark.parametrize(("shift", "noise", "skewed"), [(0, 0.5, False), (0.5, 0.5, False), (0.3, 0.7, True)])
@pytest.mark.parametrize("sizes", [[5, 5], [300, 5], [500, 500]])
def test_regression(random, sizes, shift, noise, skewed):
    group, measured = np.arange(2).repeat(sizes), []
    for _ in range(2 * RUNS):
        signal = random.normal(size=len(group))
        error = random.exponential(size=len(group)) - 1 if skewed else random.normal(size=len(group))
        rows = replace(samples(group, group, group), target=Quantities("y", signal + noise * error))
        evaluator = RegressionEvaluator(rows, np.arange(len(group)), MetricSettings())
        measured.append(evaluator.measure(signal + shift * group))
    variance = 1 + noise**2
    explained = 1 - (noise**2 + shift**2 * group.mean()) / variance
    check(measured, explained, shift / np.sqrt(variance), large=min(sizes) > 100)


@pytest.mark.parametrize("thresholds", ["shared", "per_group"])
@pytest.mark.parametrize(("people", "fpr"), [(20, 0.1), (200, 0.01)])
def test_verification(thresholds, people, fpr):
    def measure(count, seed):
        rows, vectors = embedded(people=count, seed=seed)
        metrics = MetricSettings(utility="tpr", gap="tpr", fpr=fpr, thresholds=thresholds)
        return PairEvaluator(rows, np.arange(len(rows)), metrics).measure(
            Faces(*[torch.tensor(vectors)] * 2), 0.55
        )[0]

    def enough(seed):
        rows, _ = embedded(people=people, seed=seed)
        return np.bincount(rows.sensitive.codes).min() > 21

    truth = np.mean([[group.tpr for group in measure(300, 1000 + seed).groups] for seed in range(40)], axis=0)
    measured = [measure(people, seed) for seed in range(200) if enough(seed)]
    check(measured, truth.mean(), np.ptp(truth), large=False)
    if people > 100:
        assert_tight([each.utility_interval for each in measured], [each.utility for each in measured])


@pytest.mark.parametrize(("rows", "codes"), [(5, 2), (16, 2), (400, 2), (1500, 8)])
@pytest.mark.parametrize("leak", [0, 0.2, 0.8])
def test_the_attacker(random, rows, codes, leak):
    chances = (1 + leak * np.outer([-1, 1], np.linspace(-1, 1, codes))) / codes
    # The training rows are many, so that counting is the only attacker, and they show no leak.
    split = np.r_[np.zeros(400 * codes, int), np.arange(1, 3).repeat(2 * rows)]
    private = np.arange(len(split)) % 2
    attack = Attack(
        replace(samples(*[private] * 3), split=split), MetricSettings(), lambda: torch.device("cpu")
    )
    limits = np.where(split[:, None] > 0, chances[private], 1 / codes).cumsum(1)
    leaks = [
        attack((random.random((len(split), 1)) > limits).sum(1, keepdims=True) * 1.0, discrete=True)[1]
        for _ in range(RUNS)
    ]
    assert_covers([each.interval for each in leaks], chances.max(0).sum() / 2)
    if rows > 100 and leak:
        assert_tight([each.interval for each in leaks], [each.accuracy for each in leaks])


@pytest.mark.parametrize("agreeing", [True, False], ids=["a person's rows agree", "they vary"])
def test_limits_hold_where_a_few_people_have_most_rows_and_are_served_worst(random, agreeing):
    """A weight stands for a person's rows. Under exp(2 z) rows a person, z is normal around 2."""
    group, everyone, wrong = np.arange(1000) % 2, np.arange(1000), []
    loss = 0.6 * norm.cdf(1 / np.sqrt(2))  # The mean of 0.6 Φ(z − 1) over the rows.
    for _ in range(RUNS):
        z = random.normal(size=1000)
        served = 0.9 - 0.6 * group * norm.cdf(z - 1)
        served = (random.random(1000) < served) * 1.0 if agreeing else served
        rates = Rates.of(served, group, np.exp(2 * z), everyone)
        gap, (utility, _) = widest_difference([rates], 0.05)[1], mean_interval(rates, 0.05)
        wrong.append([gap < loss, utility > 0.9 - loss / 2])
    assert np.all(np.mean(wrong, axis=0) <= 0.065)


def test_units_of_equal_weight_have_no_allowance_for_heavier_ones(random):
    people = np.arange(300).repeat(4)
    rates = Rates.of(random.random(1200), people % 2, 1 + people % 2 * 7.0, people)
    assert rates.unsampled == pytest.approx([0, 0])


@pytest.mark.parametrize("cells", [2, 3, 10, 2000])
@pytest.mark.parametrize(("kinds", "confidence"), [(1, 0.5), (1, 0.95), (2, 0.999), (2000, 0.99)])
def test_a_gaps_band_is_as_wide_as_scipys_studentised_range(cells, kinds, confidence):
    widest = studentized_range.ppf(confidence ** (1 / kinds), cells, np.inf)
    assert _band_tail(cells, kinds, confidence) == pytest.approx(norm.sf(widest / np.sqrt(2)), rel=1e-6)
