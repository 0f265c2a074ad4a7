import numpy as np
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState, create_trial

from hpo.search.holes import fill_hole

SPACES = {
    "x": FloatDistribution(0, 1),
    "leaves": IntDistribution(1, 100, log=True),
    "kind": CategoricalDistribution(["a"]),
}


def trial(x, leaves=4, state=TrialState.COMPLETE):
    values = [x, 1 - x, 0] if state == TrialState.COMPLETE else None
    params = {"x": x, "leaves": leaves, "kind": "a"}
    return create_trial(params=params, distributions=SPACES, values=values, state=state)


def filled(complete, *others):
    costs = np.array([each.values for each in complete])
    return fill_hole(complete, costs, np.full(3, 1.1), [*complete, *others], np.random.default_rng(0))


def test_the_widest_hole_is_filled_on_each_parameters_own_scale():
    assert filled([trial(0), trial(0.25), trial(1, leaves=64)]) == {"x": 0.625, "leaves": 16, "kind": "a"}


def test_a_running_trial_has_filled_its_hole_and_a_failed_one_is_not_repeated():
    front = [trial(0), trial(0.4), trial(1)]
    assert filled(front, trial(0.7, state=TrialState.RUNNING))["x"] == pytest.approx(0.2)
    assert filled(front, trial(0.7, state=TrialState.FAIL))["x"] == pytest.approx(0.5)


def test_one_trial_has_no_hole():
    assert filled([trial(0.5)]) is None
