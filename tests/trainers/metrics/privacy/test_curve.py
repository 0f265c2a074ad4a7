import numpy as np
import pytest
import torch

from tests.support.planted import samples
from trainers.metrics.privacy.attack import Attack
from trainers.metrics.settings import MetricSettings


def leaks(private, released, **options):
    return Attack(samples(*[private] * 3), MetricSettings(), lambda: torch.device("cpu"))(released, **options)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_a_faint_trace_in_many_covariances_is_still_rising(random):
    private, released = random.integers(2, size=3000), random.normal(size=(3000, 40))
    released[private == 1] @= np.eye(40) + random.normal(0, 0.035, (40, 40))
    validation, test = leaks(private, released)
    assert validation.curve is None
    assert test.curve.rising
    assert test.curve.accuracies[-1] > test.curve.accuracies[0] + 0.04
    assert test.accuracy >= max(test.curve.accuracies)
    # Only the 1,200 held-out rows are unseen, and some of them are being guessed.
    assert 900 <= test.curve.rows[-1] < 1200
    assert np.divide(test.curve.rows, test.curve.rows[-1]) == pytest.approx([0.25, 0.5, 1], abs=0.05)


@pytest.mark.parametrize("shift", [0, 1])
def test_a_plain_leak_or_none_is_not_rising(random, shift):
    private = random.integers(2, size=5000)
    _, test = leaks(private, random.normal(size=(5000, 2)) + shift * private[:, None])
    assert not test.curve.rising
    assert test.accuracy >= max(test.curve.accuracies)


def test_a_discrete_release_has_a_certificate_instead(random):
    private = random.integers(2, size=1000)
    assert leaks(private, private[:, None] * 1.0, discrete=True)[1].curve is None
