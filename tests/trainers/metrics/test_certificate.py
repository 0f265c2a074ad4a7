"""The certificate holds against the best attacker of a known population, and is tight."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import binom, binomtest

from trainers.metrics import certificate
from trainers.metrics.certificate import Certificate, Recalls, certify


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_a_worked_case_with_a_person_of_several_rows():
    # Class 0 has two people, one of them with three rows; class 1 has one.
    found = certify(np.array([0, 0, 1, 1, 1]), np.array([0, 0, 0, 0, 1]), np.array([7, 7, 7, 8, 9]))
    assert found.best_on_sample == pytest.approx(2 / 12 + 1 / 2)
    assert found.squared_weights == pytest.approx(1 / 16 + 1 / 16 + 1 / 4)
    assert found.bound(0.05) > 0.95


def test_each_class_has_its_exact_limit():
    codes, private = np.repeat([0, 1, 0, 1], [540, 360, 45, 55]), np.repeat([0, 1], [900, 100])
    margins = [binomtest(k, n).proportion_ci(0.9).high - k / n for k, n in ((540, 900), (55, 100))]
    expected = (0.6 + 0.55 + np.hypot(*margins)) / 2
    assert expected <= certify(codes, private, np.arange(1000)).bound(0.05) < expected + 0.001


def test_a_stored_certificate_keeps_its_bound():
    stored = Certificate.model_validate_json('{"best_on_sample": 0.55, "squared_weights": 1e-4}')
    assert stored.bound(0.05) == 0.563  # 0.55 + sqrt(ln 20 / 2 × 1e-4), rounded up


@pytest.mark.parametrize("sizes", [(5, 5), (30, 30), (90, 10), (200, 4)])
def test_summed_over_every_sample_a_limit_errs_within_its_risk(sizes):
    hits = [np.arange(size + 1) for size in sizes]
    limits = np.reshape(
        [
            Recalls(rates=np.divide(k, sizes), trials=sizes, unsampled=(0, 0)).limit(0.05)
            for k in product(*hits)
        ],
        np.add(sizes, 1),
    )
    for first, second in product(np.linspace(0.01, 0.99, 30), repeat=2):
        wrong = limits < (first + second) / 2
        assert binom.pmf(hits[0], sizes[0], first) @ wrong @ binom.pmf(hits[1], sizes[1], second) <= 0.05


@pytest.mark.parametrize("classes", [2, 3])
def test_attackers_that_are_too_many_to_list_are_all_covered(random, classes, monkeypatch):
    for _ in range(20):
        private = random.choice(classes, 300, p=random.dirichlet([3] * classes))
        codes = np.where(random.random(300) < random.random(), private, random.integers(3, size=300))
        listed = certify(codes, private, np.arange(300)).bound(0.05)
        with monkeypatch.context() as patch:
            patch.setattr(certificate, "MOST_LISTED", 0)
            assert listed <= certify(codes, private, np.arange(300)).bound(0.05) < listed + 0.04


CHANCES = {
    "no leak": [[0.5, 0.5], [0.5, 0.5]],
    "a decision": [[0.95, 0.05], [0.5, 0.5]],
    "a code": [[0.2] * 4 + [0.05] * 4, [0.05] * 4 + [0.2] * 4],
    "three classes": [[0.7, 0.2, 0.1], [0.2, 0.6, 0.2], [0.1, 0.1, 0.8]],
}


@pytest.mark.parametrize("chances", CHANCES.values(), ids=CHANCES)
@pytest.mark.parametrize("design", ["equal classes", "one class in ten", "skewed people"])
def test_it_holds_in_95_percent_of_samples(random, chances, design):
    chances, bounds = np.array(chances), []
    odds = np.r_[9 if design == "one class in ten" else 1, np.ones(len(chances) - 1)]
    for _ in range(200):
        private = random.choice(len(odds), 600, p=odds / odds.sum())
        # All of a person's rows have one code: the strongest dependence there can be.
        codes = (random.random((600, 1)) > chances.cumsum(1)[private]).sum(1)
        rows = np.ceil(random.lognormal(0, 2 * (design == "skewed people"), 600)).astype(int)
        people = np.arange(600).repeat(rows)
        bounds.append(certify(codes[people], private[people], people).bound(0.05))
    truth = chances.max(0).sum() / len(chances)
    assert np.mean(np.array(bounds) < truth) <= 0.07
    assert np.median(bounds) < truth + (0.09 if design == "one class in ten" else 0.05)


def test_it_holds_where_the_heaviest_rows_leak_most(random):
    # Weighted by exp(1.5 z), z is normal around 1.5: half of all weight lies above it, and is exposed.
    wrong = 0
    for _ in range(300):
        z, private, tossed = random.normal(size=1000), *random.integers(2, size=(2, 1000))
        found = certify(np.where(z > 1.5, private, tossed), private, np.arange(1000), np.exp(1.5 * z))
        wrong += found.bound(0.05) < 0.75
    assert wrong <= 0.07 * 300


def test_a_person_in_both_classes_counts_once(random):
    # Each is either exposed or disguised in both rows, so two rows tell no more than one.
    exposed, private = random.integers(2, size=400), np.arange(400) % 2
    once = certify(private ^ exposed, private, np.arange(400))
    twice = certify(np.r_[exposed, 1 - exposed], np.repeat([0, 1], 400), np.tile(np.arange(400), 2))
    assert twice.bound(0.05) == pytest.approx(once.bound(0.05), abs=0.002)


def test_people_who_were_drawn_in_clusters_prove_no_more_than_the_clusters(random):
    (codes, private), cluster = random.integers(2, size=(2, 60)), np.arange(60).repeat(20)
    clustered = certify(codes[cluster], private[cluster], np.arange(1200), clusters=cluster)
    assert clustered.bound(0.05) == certify(codes, private, np.arange(60)).bound(0.05)
