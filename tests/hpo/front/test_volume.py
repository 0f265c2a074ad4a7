import numpy as np
import pytest

from hpo.front import volume
from hpo.front.volume import Scale
from tests.support.worked import baseline, read, trial


def test_the_volume_is_of_test_rows_for_the_front_that_validation_rows_pick():
    picked = trial((0.9, 0.01, 0.55), (0.705, 0.105, 0.675))
    better_on_test_alone = trial((0.8, 0.1, 0.7), (0.9, 0.0, 0.5))
    weak = baseline((0.91, 0.2, 0.8), (0.9, 0.2, 0.85))
    front = read([weak, picked, better_on_test_alone]).front
    scale = Scale.shared_by([front])
    assert scale.best.costs == pytest.approx((-0.91, 0, 0.5))
    assert scale.worst.costs == pytest.approx((-0.5, 0.21, 0.86))

    # Two boxes, less what they share.
    boxes = 0.205 * 0.105 * 0.185 + 0.4 * 0.01 * 0.01 - 0.205 * 0.01 * 0.01
    value, low, high = scale.of_front(front).shown
    assert value == pytest.approx(boxes / (0.41 * 0.21 * 0.36))
    assert low == pytest.approx(0.195 * 0.095 * 0.175 / (0.41 * 0.21 * 0.36))
    assert high > value


def test_the_rival_is_picked_on_validation_rows_too():
    kept = (0.8, 0.1, 0.6), (0.705, 0.105, 0.675)
    lucky = (0.7, 0.15, 0.7), (0.9, 0.0, 0.5)
    useless = (0.55, 0.0, 0.5), (0.9, 0.0, 0.5)
    front = read([baseline()], sweep=[kept, lucky, useless]).front
    assert Scale.shared_by([front]).of_sweep(front) == pytest.approx(0.5**3)


def test_compared_studies_share_one_scale_whichever_comes_first():
    fronts = [
        read([baseline(point)], name).front
        for name, point in (("a", (0.9, 0.1, 0.8)), ("b", (0.8, 0.3, 0.8)))
    ]
    scale = Scale.shared_by(fronts)
    assert scale == Scale.shared_by(fronts[::-1])
    assert (scale.best.utility, scale.worst.fairness_gap) == pytest.approx((0.91, 0.31))


@pytest.mark.parametrize("steps", [200, 4])
def test_progress_never_falls_on_validation_rows_and_ends_at_the_front(steps, monkeypatch):
    monkeypatch.setattr(volume, "STEPS", steps)
    points = np.random.default_rng(0).uniform((0.5, 0, 0.5), (0.9, 0.2, 0.8), size=(18, 2, 3)).tolist()
    front = read([baseline(), *(trial(*pair) for pair in points)]).front
    scale = Scale.shared_by([front])
    trials, validation, test = zip(*scale.progress(front), strict=True)
    assert len(trials) == min(steps, 19)
    assert (np.diff(validation) >= -1e-12).all()
    assert (trials[-1], test[-1]) == (19, pytest.approx(scale.of_front(front).value))


def test_many_copies_of_one_model_gain_nothing_from_their_luck_on_test_rows():
    random, true = np.random.default_rng(0), np.array([0.75, 0.1, 0.65])
    scale = Scale(volume._point(0.9, 0, 0.5), volume._point(0.5, 0.2, 0.8))
    usual, picked = [], []
    for _ in range(40):
        copies = [trial(*map(tuple, true + random.normal(0, 0.015, (2, 3)))) for _ in range(20)]
        front = read([baseline((0.76, 0.2, 0.8)), *copies]).front
        usual.append(scale.of_front(front).value)
        picked.append(scale.of_picks(front))
    truth = 0.25 / 0.4 * 0.1 / 0.2 * 0.15 / 0.3
    assert np.mean(usual) > 1.3 * truth
    assert np.mean(picked) == pytest.approx(truth, rel=0.05)


def test_picks_earn_the_whole_volume_where_test_rows_agree_with_validation_rows():
    front = read([baseline((0.9, 0.2, 0.8)), trial((0.8, 0.02, 0.7)), trial((0.75, 0.1, 0.55))]).front
    scale = Scale.shared_by([front])
    assert scale.of_picks(front) == pytest.approx(scale.of_front(front).value)
