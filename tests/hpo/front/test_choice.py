"""The recommended model, and the few that are shown."""

import numpy as np

from hpo.front.pick import pick
from tests.support.worked import baseline, read, trial
from trainers.metrics.certificate import Certificate


def decisions(points, **rest):
    return [trial(point, bottleneck="decision", **rest) for point in points]


def crowd(count):
    """Points of a sphere, of which none dominates another."""
    directions = np.abs(np.random.default_rng(0).normal(size=(count, 3)))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return [(0.65 + 0.24 * u, 0.2 - 0.2 * g, 0.75 - 0.25 * a) for u, g, a in directions.tolist()]


def numbers(records):
    return [record.trial for record in records]


def test_the_default_pick_is_more_private_than_the_baselines_own_decision():
    point = (0.9, 0.1, 0.6)
    trials = [baseline((0.9, 0.1, 0.95)), *decisions([(0.9, 0.02, 0.6), (0.87, 0.03, 0.52), (0.65, 0, 0.5)])]
    front = read(trials, sweep=[(point, point)]).front
    assert pick(front, prefer=(1, 1, 1)).record.trial == 1
    assert pick(front).record.trial == front.recommended.trial == 2


def test_the_default_pick_does_not_pay_much_utility_for_a_gap_that_was_slight():
    trials = [baseline((0.9, 0.01, 0.52)), trial((0.8, 0, 0.5))]
    assert read(trials).front.recommended.trial == 0


def test_at_most_20_are_shown_and_the_rows_keep_the_whole_front():
    front = read([baseline(), *decisions(crowd(100))]).front
    assert len(front.shown) == 20
    assert len(front.rows()) == len(front.members) == 101
    assert {0, front.recommended.trial} <= set(numbers(front.shown))


def test_of_nearly_identical_models_one_is_shown():
    alike = [(0.85 + step * 1e-4, 0.05 + step * 1e-4, 0.55) for step in range(10)]
    front = read([baseline(), *decisions([*alike, (0.7, 0.01, 0.5)])]).front
    assert len(front.members) == 12
    assert len(front.shown) == 3


def test_the_best_of_each_kind_of_release_is_shown_even_if_decisions_beat_it():
    codes = [trial(point, bottleneck="code 1x4") for point in [(0.64, 0.21, 0.9), (0.65, 0.2, 0.76)]]
    front = read([baseline(), *codes, *decisions(crowd(100))]).front
    assert 2 in numbers(front.shown)
    assert 2 not in numbers(front.members)
    assert 1 not in numbers(front.shown)


def test_the_most_private_of_the_useful_wide_releases_is_shown():
    points = [(0.8, 0.1, 0.8), (0.795, 0.2, 0.62), (0.65, 0.2, 0.55)]
    wide = [trial(point, bottleneck="narrow 8") for point in points]
    front = read([baseline(), *wide, *decisions([(0.81, 0, 0.5)])]).front
    assert front.private_features.trial == 2
    assert 2 in numbers(front.shown)
    assert 2 not in numbers(front.members)


def test_a_shown_model_has_the_bound_that_it_has_on_the_whole_front():
    certificate = Certificate(best_on_sample=0.6, squared_weights=1e-3)
    front = read([baseline(), *decisions(crowd(100), certificate=certificate)]).front
    assert set(front.bounds(front.shown).values()) == {certificate.bound(0.05 / 100)}


def test_a_model_that_is_shown_beside_the_front_takes_its_share_of_the_risk():
    certified = {"certificate": Certificate(best_on_sample=0.6, squared_weights=1e-2)}
    trials = [baseline(), *decisions([(0.8, 0, 0.5)], **certified)]
    front = read([*trials, trial((0.7, 0.1, 0.6), bottleneck="code 1x4", **certified)]).front
    assert front.bounds(front.members) == {1: certified["certificate"].bound(0.05 / 2)}


def test_no_choice_reads_a_test_figure():
    points = crowd(60)
    one, other = (
        read([baseline(), *(trial(point, test) for point, test in zip(points, tests, strict=True))]).front
        for tests in (points, points[::-1])
    )
    assert numbers(one.shown) == numbers(other.shown)
    assert one.recommended.trial == other.recommended.trial


def test_a_gap_that_rests_on_few_rows_does_not_beat_a_well_measured_one():
    recipe, result = trial((0.85, 0.01, 0.55))
    wide = result.validation.intervals.model_copy(update={"fairness_gap": (0, 0.09)})
    lucky = recipe, result.amended("validation", intervals=wide)
    front = read([baseline(), lucky, trial((0.851, 0.03, 0.55))]).front
    assert numbers(front.members) == [0, 2, 1]
    assert front.recommended.trial == 2
    assert numbers(front.shown) == [0, 2]
