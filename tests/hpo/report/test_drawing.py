import itertools
import math

import numpy as np
import pytest

from hpo.report.drawing import APART, MOST_TICKS, Axis, Dot, Plot


def test_an_axis_holds_its_values_and_two_to_four_round_ticks_at_any_scale():
    random = np.random.default_rng(0)
    for _ in range(2000):
        values = 10 ** random.uniform(-6, 6) * random.normal(random.normal(0, 5), 1, random.integers(1, 4))
        axis = Axis.around("x", values)
        assert all(0 < axis.at(value) < 100 for value in values)
        assert 2 <= len(axis.ticks) <= MOST_TICKS
        assert all(0 <= axis.at(tick) <= 100 for tick in axis.ticks)
        assert f"{axis.ticks[1] - axis.ticks[0]:.2e}"[:4] in ("1.00", "2.00", "2.50", "5.00")


def test_a_logarithmic_axis_spaces_the_powers_of_ten_evenly():
    axis = Axis.logarithmic("x", [0.001, 0.3, 1])
    assert axis.ticks == pytest.approx([0.001, 0.01, 0.1, 1])
    assert np.ptp(np.diff([axis.at(tick) for tick in axis.ticks])) < 0.02


def test_a_dot_is_left_out_only_where_an_earlier_one_lies():
    points = np.random.default_rng(0).normal(size=(100, 2))
    dots = [Dot(tuple(point), "", "", str(number)) for number, point in enumerate(points)]
    plot = Plot(Axis.around("x", points[:, 0]), Axis.around("y", points[:, 1]), dots=dots)
    kept = plot.clear_dots

    def near(a, b):
        return math.dist(plot.at(a.point), plot.at(b.point)) < APART

    assert not any(near(a, b) for a, b in itertools.combinations(kept, 2))
    assert all(
        any(near(dot, other) and int(other.anchor) <= int(dot.anchor) for other in kept) for dot in dots
    )
