"""Which trial is the baseline, and which release a leak is compared with."""

from dataclasses import replace

import numpy as np
import pytest

from hpo.front.front import Front
from hpo.show.summary import Summary
from tests.support.worked import MARGIN, baseline, read, trial
from trainers.metrics.certificate import Certificate
from trainers.metrics.results import Disclosure

DECIDED = {"bottleneck": "decision", "certificate": Certificate(best_on_sample=0.55, squared_weights=1e-4)}


def study(network, trees, *others, **options):
    """Each of the first two is a validation point and a test point."""
    unpenalised = baseline(*network, method="alternating"), baseline(*trees, method="postprocess", **DECIDED)
    return read([*unpenalised, *others], decision=trees[1], **options).front


@pytest.mark.parametrize(("trees", "chosen"), [(0.871, 1), (0.85, 0)])
def test_it_is_the_unpenalised_trial_that_is_most_useful_on_validation_rows(trees, chosen):
    front = study([(0.864, 0.1, 0.8), (0.864, 0.1, 0.8)], [(trees, 0.1, 0.6), (1.73 - trees, 0.1, 0.6)])
    assert front.baseline.trial == chosen
    assert [row["trial"] for row in front.rows(everything=True) if row["baseline"]] == [chosen]


def test_a_later_trial_does_not_move_it_but_is_said_to_beat_it():
    later = trial((0.95, 0.1, 0.6)), trial((0.87, 0.01, 0.5))
    front = study([(0.86, 0.1, 0.8)] * 2, [(0.87, 0.1, 0.6)] * 2, *later)
    assert front.baseline.trial == 1
    assert any("Trial 2 is more useful" in line and "0.950" in line for line in Summary.of(front, 3).cautions)


def test_it_is_the_users_own_model_even_if_a_refit_is_better():
    front = study([(0.9, 0.1, 0.8)] * 2, [(0.8, 0.1, 0.6)] * 2, settings={"data": {"score": "risk"}})
    assert (front.baseline.trial, Summary.of(front).baseline_is) == (1, "your model")


def test_the_users_model_is_named_with_the_score_at_which_it_is_cut():
    recipe, result = baseline(method="postprocess", **DECIDED)
    cut = result.model_copy(update={"disclosure": Disclosure(cut=0.15625)})
    front = read([(recipe, cut)], settings={"data": {"score": "risk"}}).front
    assert Summary.of(front).baseline_is == "your model, cut at 0.156"


def test_features_leak_is_compared_with_unpenalised_features_and_utility_with_the_best():
    front = study(
        [(0.86, 0.1, 0.8)] * 2, [(0.9, 0.1, 0.6)] * 2, trial((0.86, 0.1, 0.7), method="alternating")
    )
    model = Summary.of(front, 2)
    utility, _, leak = model.rows
    assert (utility.baseline.value, utility.change) == (0.9, "worse")
    assert (leak.baseline.value, leak.change, leak.against) == (0.8, "better", "32 features of trial 0")
    assert model.baseline_releases == "a decision"
    assert any("reaches 0.600 (0.590–0.610). This model leaks more." in line for line in model.cautions)


def test_no_trial_is_compared_with_itself():
    leak = Summary.of(study([(0.86, 0.1, 0.8)] * 2, [(0.9, 0.1, 0.6)] * 2), 0).rows[2]
    assert (leak.baseline.value, leak.change) == (0.6, "not comparable")


def test_a_code_is_compared_with_the_baselines_code():
    coded = DECIDED | {"bottleneck": "code 1x4"}
    trials = [baseline((0.9, 0.1, 0.7), **coded), trial((0.9, 0.1, 0.65), **coded)]
    leak = Summary.of(read(trials, decision=(0.9, 0.1, 0.6)).front, 1).rows[2]
    assert (leak.baseline.value, leak.change, leak.against) == (0.7, "better", "")


@pytest.mark.parametrize(
    ("method", "called"), [("mine:Method", "penalty 0.1"), ("reduction", "utility only")]
)
def test_a_baseline_with_parameters_of_the_users_own_is_not_called_utility_only(method, called):
    front = read([baseline()]).front
    recipe = front.baseline.recipe.model_copy(update={"method": method, "penalty": 0.1})
    model = Summary(replace(front, baseline=replace(front.baseline, recipe=recipe)), Summary.of(front).pick)
    assert model.baseline_is == called


@pytest.mark.parametrize(
    ("behind", "chosen"),
    [((0, 0, 0), 3), ((0.5, 0.5, 0.5), 3), ((2, 0, 0), 2), ((0, 2, 0), 2), ((0, 0, 2), 2)],
)
def test_a_plain_model_is_recommended_unless_the_rule_is_clearly_better(behind, chosen):
    """`behind` is in margins of error."""
    point = np.array([0.86, 0.02, 0.52])
    recipe, result = trial(point.tolist(), method="postprocess", **DECIDED)
    disclosure = Disclosure(estimates=[{"name": "sex", "accuracy": 0.8}])
    rule = recipe, result.model_copy(update={"disclosure": disclosure})
    plain = trial((point + MARGIN * np.multiply(behind, [-1, 1, 1])).tolist(), method="reduction", **DECIDED)
    front = study([(0.86, 0.1, 0.8)] * 2, [(0.87, 0.1, 0.6)] * 2, rule, plain)
    kept = tuple(replace(record, checkpoint="weights") for record in front.records)
    front = Front.among(kept, front.definition, kept[front.baseline.trial], front.references)
    assert front.recommended.trial == chosen
    assert ("It is a plain model" in Summary.of(front).pick.reason) == (chosen == 3)
