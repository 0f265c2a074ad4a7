from types import SimpleNamespace

import numpy as np
import pytest

from hpo.search.samplers import Selection

SELECTION = Selection(least_utility=0.6, anchors=((0.5, 0, 0.9),))


def test_a_model_that_only_guesses_is_never_chosen():
    assert SELECTION.fittest([(0.5, 0, 0.5), (0.8, 0.2, 0.8)], 2) == [1]


def test_of_a_front_that_does_not_fit_the_point_that_adds_least_goes():
    private, barely_more_useful, fair = (0.80, 0.1, 0.55), (0.801, 0.1, 0.85), (0.79, 0.01, 0.7)
    assert SELECTION.fittest([private, barely_more_useful, fair], 2) == [0, 2]


@pytest.mark.parametrize("seed", range(20))
def test_no_chosen_point_is_dominated_by_one_that_was_left(seed):
    random = np.random.default_rng(seed)
    points = random.uniform((0.6, 0, 0.5), (0.9, 0.2, 0.8), (30, 3)).round(1 + seed % 3)
    count = random.integers(1, 30)
    chosen = SELECTION.fittest(points.tolist(), count)
    costs = points * (-1, 1, 1)
    assert len(set(chosen)) == count
    for left in np.delete(costs, chosen, axis=0):
        assert not any((left <= kept).all() and (left < kept).any() for kept in costs[chosen])


def test_with_limits_parents_are_the_best_on_either_side_of_them():
    utilities, rooms = [0.9, 0.7, 0.86, 0.85, 0.5, 0.88, 0.8], [-5, 3, -0.4, 0.2, 0, float("-inf"), 0]
    trials = [
        SimpleNamespace(number=number, values=(utility, 0, 0.5)) for number, utility in enumerate(utilities)
    ]
    parents = Selection(0.6, headroom=dict(enumerate(rooms))).parents(trials, 4)
    assert [trial.number for trial in parents] == [3, 2, 6, 1]
