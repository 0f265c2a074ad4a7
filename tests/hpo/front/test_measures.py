import numpy as np
import pytest

from hpo.front.choice import csr, hypervolume
from hpo.front.front import nondominated
from trainers.metrics.results import Objectives


def point(utility, gap, attacker):
    return Objectives(utility=utility, fairness_gap=gap, attacker_accuracy=attacker)


@pytest.mark.parametrize("seed", range(5))
def test_the_front_is_what_comparing_all_pairs_gives(seed):
    points = [point(*row) for row in np.unique(np.random.default_rng(seed).integers(5, size=(40, 3)), axis=0)]
    beaten = [any(a != b and np.all(np.less_equal(b.costs, a.costs)) for b in points) for a in points]
    assert list(~nondominated(points)) == beaten


def test_csr_of_a_worked_case():
    points = [point(0.9, 0.2, 0.7), point(0.7, 0.0, 0.5), point(0.8, 0.05, 0.7)]
    assert csr(points, (0.6, 0.2, 0.2)) == pytest.approx([60, 40, 45])


def test_hypervolume_of_a_worked_case_with_points_beyond_both_ends():
    best, worst = point(0.9, 0, 0.5), point(0.5, 0.2, 0.7)
    points = [point(0.99, 0.1, 0.6), point(0.7, 0, 0.5), point(0.9, 0.3, 0.5)]
    assert hypervolume(points, best, worst) == pytest.approx(0.25 + 0.5 - 0.125)
