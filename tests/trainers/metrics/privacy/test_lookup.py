"""A release that identifies its inputs gives away all that they do."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score

from tests.support.planted import samples
from trainers.data.samples import Split
from trainers.metrics.privacy.attack import Attack
from trainers.metrics.privacy.lookup import LOOKUP, keys_of
from trainers.metrics.settings import MetricSettings

ROWS, KINDS = 4000, 900


@pytest.fixture
def random():
    return np.random.default_rng(0)


def leaks(private, released, **options):
    return Attack(samples(*[private] * 3, **options), MetricSettings(), lambda: torch.device("cpu"))(released)


def planted(random):
    """Each row's kind of input, and a private class that mostly follows from it."""
    kind = random.integers(KINDS, size=ROWS)
    return kind, random.integers(2, size=KINDS)[kind] ^ (random.random(ROWS) < 0.05)


def plain_table(kind, private):
    """On the test rows, from all the others."""
    test = np.arange(ROWS) % 5 == 4
    shares = pd.Series(private[~test]).groupby(kind[~test]).mean()
    return balanced_accuracy_score(private[test], shares.reindex(kind[test]) > private.mean())


@pytest.mark.parametrize("release", ["score", "noisy score", "noisy features", "score among noise"])
def test_it_does_not_trail_a_table_of_the_inputs(random, release):
    kind, private = planted(random)
    released = random.random((KINDS, 12 if release == "noisy features" else 1))[kind]
    if "noisy" in release:
        released *= 1 + 1e-6 * random.normal(size=released.shape)
    if "among" in release:
        released = np.c_[random.random((ROWS, 3)), released]
    validation, test = leaks(private, released.astype(np.float32))
    assert test.accuracy > plain_table(kind, private) - 0.015 > 0.85
    assert validation.accuracy > 0.85
    assert test.curve.rising
    assert test.accuracy >= max(test.curve.accuracies)


def test_rows_that_are_guessed_from_each_other_are_looked_up_too(random):
    kind, private = planted(random)
    rows = replace(samples(*[private] * 3), split=np.full(ROWS, Split.TEST))
    (leak,) = Attack(rows, MetricSettings())(random.random((KINDS, 1))[kind])
    assert leak.accuracy > 0.88
    assert leak.curve.rising


def test_new_values_are_left_to_the_best_learner(random):
    # Half of the rows repeat, and the others show the attribute by their sign.
    kind, private = planted(random)
    fresh = (2 * private - 1) * random.uniform(1, 2, ROWS)
    released = np.where(kind % 2, random.uniform(-1, 1, KINDS)[kind], fresh)
    assert leaks(private, released[:, None])[1].attackers[LOOKUP] > 0.93


def test_a_persons_own_rows_are_not_looked_up(random):
    person = random.integers(KINDS, size=ROWS)
    found = leaks(random.integers(2, size=KINDS)[person], random.random((KINDS, 1))[person], person=person)
    assert all(leak.attackers[LOOKUP] < 0.6 for leak in found)


def test_repeats_that_tell_nothing_show_no_leak(random):
    _, test = leaks(
        random.integers(2, size=ROWS), random.random((KINDS, 1))[random.integers(KINDS, size=ROWS)]
    )
    assert test.interval[0] == 0.5
    assert not test.curve.rising


@pytest.mark.parametrize("width", [1, 40])
def test_a_release_without_repeats_needs_no_table(random, width):
    assert keys_of(random.normal(size=(20_000, width)).astype(np.float32)) == []


def test_equal_rows_and_no_others_share_a_key(random):
    rows = random.integers(2, size=(5000, 12)) * 1.0
    rows[::2] = np.where(rows[::2], 1, -0.0)
    assert np.array_equal(keys_of(rows)[0], pd.factorize(rows @ 2 ** np.arange(12))[0])
