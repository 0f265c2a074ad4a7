"""Two classifiers on the same rows, where the rows fall into a few clusters or a group is rare."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.planted import samples
from trainers.data.samples import Split
from trainers.metrics import paired
from trainers.metrics.settings import MetricSettings
from trainers.metrics.utility.classification import ClassificationEvaluator
from trainers.recipe import Release
from trainers.tasks import Classification

ROWS = 2000


def compared(target, group, *decisions, **options):
    rows = samples(target, group, target, **options)
    evaluator = ClassificationEvaluator(
        rows, np.arange(len(target)), MetricSettings(utility="accuracy", gap="tpr")
    )
    return [evaluator.measure(predicted * 1).paired for predicted in decisions]


def test_a_large_loss_in_each_of_ten_districts_is_clear():
    random = np.random.default_rng(0)
    target, group = random.integers(2, size=(2, ROWS))
    luck, district = random.random(ROWS), np.arange(ROWS) % 10
    decisions = (target & (luck < np.where(group, 0.8, rate)) for rate in (0.75, 0.55))
    before, after = compared(target, group, *decisions, person=district)
    assert paired.exceeds(before.utility, after.utility, 0.025)
    assert paired.wider(after.compared, before.compared, 0.025)
    assert paired.falls_below_least(before.merited, after.merited, 0.05)


@pytest.mark.parametrize("districts", [4, 10])
def test_models_that_differ_by_district_but_not_overall_are_seldom_told_apart(districts):
    random, district, told = np.random.default_rng(0), np.arange(ROWS) % districts, 0
    for _ in range(200):
        target, group = random.integers(2, size=(2, ROWS))
        right = random.random(ROWS) < 0.7 + random.normal(0, 0.08, (2, districts))[:, district]
        first, second = compared(target, group, *np.where(right, target, 1 - target), person=district)
        told += paired.exceeds(first.utility, second.utility, 0.05)
    assert told <= 16  # 10 are allowed for, and 17 has a chance of 2%


@pytest.mark.parametrize(
    ("positives", "before", "after", "levels_down"),
    [
        pytest.param((300, 400, 4), (160, 280, 0), (100, 135, 0), True, id="a rare group sets no floor"),
        pytest.param((300, 400, 4), (160, 280, 2), (160, 220, 1), False, id="a rare group loses one"),
        pytest.param((300, 400, 20), (160, 280, 10), (160, 220, 0), True, id="a rare group loses all"),
        pytest.param((300, 400, 4), (160, 280, 0), (170, 230, 0), False, id="a fall to above the floor"),
        pytest.param((50, 400), (26, 280), (24, 220), True, id="a large fall that the test misses"),
        pytest.param((100, 400), (52, 280), (51, 220), False, id="a small and unclear fall"),
        pytest.param((25, 25), (20, 22), (8, 9), True, id="every group is rare"),
    ],
)
def test_levelling_down(positives, before, after, levels_down):
    """For each group: how many merit the outcome, and how many of them get it before and after."""
    group = np.arange(len(positives)).repeat(positives)
    rank = np.concatenate([np.arange(count) for count in positives])
    decisions = (np.r_[rank < np.take(given, group), 0] for given in (before, after))
    old, new = compared(np.r_[np.ones(len(group), int), 0], np.r_[group, 0], *decisions)
    assert paired.falls_below_least(old.merited, new.merited, 0.05) == levels_down


def test_changed_decisions_are_counted_by_weight():
    random = np.random.default_rng(0)
    target, group, first, second = random.integers(2, size=(4, ROWS))
    weight = random.lognormal(size=ROWS) * (1 + 5 * (second > first))
    rows = replace(samples(target, group, target, weight=weight), row_weight=weight)
    task, test = Classification(rows, MetricSettings(), lambda: first[:, None]), rows.split == Split.TEST
    references = task.references({"prediction": first}, guesses=first)
    after = task.evaluate({"prediction": second, "z": second[:, None]}, Release("it", discrete=True), seed=0)
    packed = zip(
        after.paired.decisions, references.decision.paired.decisions, references.weights, strict=True
    )
    for code, of_group in enumerate(packed):
        members = weight * (test & (group == code))
        wanted = [np.average(moved, weights=members) for moved in (second > first, second < first)]
        assert paired.changed_shares(*of_group) == pytest.approx(wanted, abs=1e-3)
