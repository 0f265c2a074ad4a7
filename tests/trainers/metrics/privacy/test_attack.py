from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import norm
from sklearn.metrics import balanced_accuracy_score, roc_curve
from sklearn.svm import SVC

from tests.support.planted import samples
from trainers.data.samples import Split
from trainers.metrics.privacy import learners
from trainers.metrics.privacy.attack import Attack
from trainers.metrics.privacy.evaluator import PrivacyEvaluator
from trainers.metrics.privacy.leak import tpr_at
from trainers.metrics.settings import MetricSettings
from trainers.metrics.weights import balanced_accuracy

ROWS = 3000


@pytest.fixture
def random():
    return np.random.default_rng(0)


def attack(private, **options):
    return Attack(
        samples(private.clip(0), private.clip(0), private, **options),
        MetricSettings(),
        lambda: torch.device("cpu"),
    )


def test_balanced_accuracy_equals_scikit_learns_on_the_known_rows(random):
    labels, guesses = random.choice([-1, 0, 1, 2], 500, p=[0.1, 0.6, 0.2, 0.1]), random.integers(3, size=500)
    known = labels >= 0
    assert balanced_accuracy(labels, guesses) == pytest.approx(
        balanced_accuracy_score(labels[known], guesses[known])
    )


def test_it_finds_an_attribute_that_no_line_separates(random):
    features = random.normal(size=(ROWS, 6))
    for leak in attack((features[:, 0] * features[:, 1] > 0).astype(int))(features):
        assert leak.attackers["linear"] < 0.6
        assert leak.accuracy > 0.93


@pytest.mark.parametrize("classes", [2, 3])
def test_it_finds_a_faint_trace_in_the_spread_of_many_features(random, classes):
    # What linear erasure leaves: the classes' means are equal, and their covariances are not.
    private, spreads = random.integers(classes, size=ROWS), random.choice([0.9, 1.1], (classes, 48))
    features = random.normal(size=(ROWS, 48)) * spreads[private]
    best = norm.logpdf(features[:, None], scale=spreads).sum(2).argmax(1)
    rows, known = np.arange(4, ROWS, 5), np.arange(ROWS) % 5 < 4
    svm = SVC().fit(features[known], private[known]).predict(features[rows])
    _, leak = attack(private)(features)
    assert balanced_accuracy_score(private[rows], best[rows]) > leak.accuracy
    assert leak.accuracy > balanced_accuracy_score(private[rows], svm) - 0.02
    assert leak.attackers["kernel ridge"] > 1 / classes + 0.06


@pytest.mark.parametrize("mixed", [False, True])
def test_it_finds_an_attribute_at_a_tiny_scale(random, mixed):
    private, features = random.integers(2, size=ROWS), random.normal(size=(ROWS, 6))
    features[:, 0] = 1e-4 * private
    if mixed:
        features = features @ np.linalg.qr(random.normal(size=(6, 6)))[0]
    assert all(leak.accuracy > 0.98 for leak in attack(private)(features.astype(np.float32)))


@pytest.mark.parametrize("classes", [2, 3])
def test_it_reads_chance_on_an_independent_attribute_of_unequal_classes(random, classes):
    private = random.binomial(classes - 1, 0.3, 4 * ROWS)
    for leak in attack(private)(random.normal(size=(4 * ROWS, 6))):
        assert 1 / classes <= leak.accuracy < 1 / classes + 0.04
        assert leak.interval[0] <= leak.accuracy <= leak.interval[1]


def test_a_constant_release_leaks_nothing(random):
    leaks = attack(random.integers(2, size=500))(np.ones((500, 3)))
    assert {round(accuracy, 9) for leak in leaks for accuracy in leak.attackers.values()} == {0.5}


def test_no_attacker_is_scored_on_a_person_it_learnt_from(random):
    people = random.integers(400, size=ROWS)
    private = np.where(random.random(400) < 0.1, -1, random.integers(2, size=400))[people]
    rows = samples(private.clip(0), private.clip(0), private, person=people)
    first, second, test = Attack(rows, MetricSettings(), lambda: torch.device("cpu")).plan.folds
    for fold in first, second, test:
        assert not set(people[fold.known]) & set(people[fold.guess])
        assert Split.VALIDATION in rows.split[fold.known]
        assert Split.TEST not in rows.split[fold.known]
    assert sorted([*first.guess, *second.guess]) == [
        row for row in rows.rows(Split.VALIDATION) if private[row] >= 0
    ]


def test_cell_weights_do_not_hide_what_leaks_through_the_target(random):
    private = random.integers(2, size=10 * ROWS)
    target = np.where(random.random(len(private)) < 0.7, private, 1 - private)
    weight = np.where(target == private, 1 / 0.7, 1 / 0.3)
    _, leak = attack(private, weight=weight)(target[:, None].astype(float), discrete=True)
    assert leak.accuracy == pytest.approx(0.7, abs=0.02)
    assert leak.with_cell_weights == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("discrete", [True, False])
@pytest.mark.parametrize("in_training", ["reversed", "elsewhere"])
def test_a_leak_is_found_whatever_the_training_rows_show(random, discrete, in_training):
    private, trained = random.integers(2, size=ROWS), np.arange(ROWS) % 5 < 3
    bits = random.integers(2, size=(ROWS, 2))
    bits[:, 0] = np.where(trained, bits[:, 0], private ^ (random.random(ROWS) < 0.3))
    bits[trained, int(in_training == "elsewhere")] = 1 - private[trained]
    released = bits + (0 if discrete else 0.1) * random.normal(size=bits.shape)
    for first, leak in zip((3, 4), attack(private)(released, discrete=discrete), strict=True):
        best = balanced_accuracy_score(private[first::5], bits[first::5, 0])
        assert leak.accuracy == pytest.approx(best, abs=0.01)
        assert leak.interval[0] > 0.6


def test_an_attacker_at_chance_keeps_its_whole_margin(random):
    scorer = attack(random.integers(2, size=4000))
    for _ in range(50):
        _, leak = scorer(random.integers(2, size=(4000, 1)) * 1.0, discrete=True)
        assert leak.interval[1] - leak.accuracy > 1.9 * 0.5 / np.sqrt(800)


@pytest.mark.parametrize("discrete", [True, False])
def test_test_labels_have_no_say_in_the_validation_figures(random, discrete, monkeypatch):
    monkeypatch.setattr(learners, "MOST_ROWS", 500)
    private = random.integers(2, size=1000)
    released = (random.normal(size=(1000, 8)) + private[:, None] / 3).round(0 if discrete else 9)
    rows = samples(private, private, private, person=np.arange(1000) // 2)
    scrambled = np.where(rows.split == Split.TEST, random.integers(-1, 2, 1000), private)
    first, second = (
        Attack(each, MetricSettings(), lambda: torch.device("cpu"))(released, discrete=discrete)
        for each in (rows, replace(rows, private=replace(rows.private, codes=scrambled)))
    )
    assert first[0] == second[0]
    assert first[1] != second[1]


def test_people_count_equally_in_the_attacker_as_in_the_certificate(random):
    # A tenth of the people have 30 rows each, and only theirs give the attribute away.
    private, exposed = random.integers(2, size=5000), random.random(5000) < 0.1
    codes = np.where(exposed, private, random.integers(2, size=5000))
    people = np.arange(5000).repeat(np.where(exposed, 30, 1))
    rows, released = samples(*[private[people]] * 3, person=people), codes[people, None] * 1.0
    privacy, test = PrivacyEvaluator(rows, MetricSettings()), rows.rows(Split.TEST)
    _, leak = privacy.leaks(released, discrete=True)
    assert leak.accuracy == pytest.approx(balanced_accuracy_score(private[4::5], codes[4::5]))
    assert leak.accuracy == pytest.approx(privacy.certificate(test, released[test]).best_on_sample)


@pytest.mark.parametrize("discrete", [True, False])
@pytest.mark.parametrize("label", [0, 1])
def test_a_few_people_who_are_fully_exposed_show_in_the_tpr(random, discrete, label):
    private = random.integers(2, size=3 * ROWS)
    released = random.integers(2, size=(3 * ROWS, 1)) + (0 if discrete else 0.1) * random.random(
        (3 * ROWS, 1)
    )
    released[(private == label) & (random.random(3 * ROWS) < 0.1)] = 5
    for leak in attack(private)(released, discrete=discrete):
        assert leak.accuracy < 0.59
        assert leak.tpr == pytest.approx(0.109, abs=0.03)


@pytest.mark.parametrize("decimals", [0, 6])
def test_the_tpr_lies_on_scikit_learns_roc_curve(random, decimals):
    positive, weights = random.random(ROWS) < 0.3, random.uniform(0.2, 3, ROWS)
    scores = (random.normal(size=ROWS) + positive).round(decimals)
    false, true, _ = roc_curve(positive, scores, sample_weight=weights)
    assert tpr_at(0.01, scores, positive, weights) == pytest.approx(np.interp(0.01, false, true))


def test_bounded_attackers_keep_a_rare_class_and_a_telling_column(random, monkeypatch):
    monkeypatch.setattr(learners, "MOST_ROWS", 300)
    monkeypatch.setattr(learners, "MOST_AXES", 8)
    private, features = (random.random(ROWS) < 0.05) * 1, random.normal(size=(ROWS, 200))
    features[:, -1] = private * random.choice([-1, 1], ROWS) + random.normal(0, 0.1, ROWS)
    assert all(leak.attackers["boosted trees"] > 0.95 for leak in attack(private)(features))


def test_a_sample_of_scored_rows_keeps_a_rare_class_whole(random):
    splitter = attack((random.random(20_000) < 0.02) * 1).splitter
    rows = splitter.rows(Split.TEST)
    common, rare = np.bincount(splitter.private[splitter.sampled(rows, 1000)])
    assert (common, rare) == (pytest.approx(500, abs=70), splitter.private[rows].sum())


@pytest.mark.parametrize("flags", [True, False])
def test_raw_inputs_give_away_what_they_would_as_a_release(random, flags):
    inputs = random.normal(size=(ROWS, 20))
    if flags:
        inputs = (inputs > 0) * 1.0
        private = (inputs[:, 0] != inputs[:, 1]) ^ (random.random(ROWS) < 0.1)
    else:
        private = random.random(ROWS) < 0.4
        inputs[private] *= 1.3
    attacker = attack(private * 1)
    for found, leak in zip(attacker.on_inputs(inputs), attacker(inputs), strict=True):
        assert found > max(leak.accuracy - 0.02, 0.72)
