from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from fairlearn.metrics import equalized_odds_difference
from scipy.linalg import sqrtm
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.metrics import balanced_accuracy_score
from sklearn.svm import SVC

from tests.support import planted
from trainers.data.samples import UNKNOWN, Split
from trainers.methods.matching import flow
from trainers.methods.matching import trainer as matching_trainer
from trainers.methods.matching.moments import Moments
from trainers.methods.matching.transport import gaussian_map
from trainers.recipe import Recipe

pytestmark = pytest.mark.slow


def gaussians(classes=2, rows=6000, width=16, seed=0):
    """Classes that differ in mean and in covariance, and a target that the last input tells."""
    random = np.random.default_rng(seed)
    private = random.integers(classes, size=rows)
    mixing = np.eye(width) + 0.5 * random.normal(size=(classes, width, width)) / np.sqrt(width)
    x = np.einsum("ri,rij->rj", random.normal(size=(rows, width)), mixing[private])
    x += random.normal(size=(classes, width))[private]
    target = random.integers(2, size=rows)
    return np.c_[x, 2 * target + random.normal(size=rows) / 2], target, private


def embedding(x, private, sensitive=None, **more):
    rows = planted.samples(0 * private, private if sensitive is None else sensitive, private, **more)
    return planted.trainer(x, rows, "matching", task="embedding")


def checkpoint(trainer, **values):
    recipe = Recipe(**{"method": "matching", "seed": 0} | values)
    return recipe, trainer.fit([recipe])[0].content


def outputs(trainer, **values):
    return trainer.load(*checkpoint(trainer, **values)).run(trainer.inputs, trainer.rows)


def attack(trainer, z, labels, attacker=None):
    """It learns from rows that the eraser never saw, and is scored on others."""
    learn, score = (trainer.samples.rows(split) for split in (Split.VALIDATION, Split.TEST))
    classes = labels.max() + 1
    attacker = attacker or QuadraticDiscriminantAnalysis(priors=np.full(classes, 1 / classes), reg_param=1e-4)
    return balanced_accuracy_score(labels[score], attacker.fit(z[learn], labels[learn]).predict(z[score]))


def test_moments_agree_with_numpy():
    random = np.random.default_rng(0)
    x, weights = random.normal(size=(9000, 3)) + 1, random.dirichlet([1, 1], 9000)
    moments = Moments.of(torch.tensor(x), torch.tensor(weights))
    assert np.allclose(moments.covariance[1], np.cov(x.T, aweights=weights[:, 1], bias=True))
    assert np.allclose(moments.total, np.cov(x.T, bias=True))


def test_the_map_between_gaussians_costs_their_wasserstein_distance():
    source, target = (root @ root.T for root in np.random.default_rng(0).normal(size=(2, 5, 8)))
    found = gaussian_map(torch.tensor(source), torch.tensor(target)).numpy()
    assert np.allclose(found.T @ source @ found, target)
    cost = np.trace((found - np.eye(5)).T @ source @ (found - np.eye(5)))
    assert cost == pytest.approx(np.trace(source + target - 2 * sqrtm(source @ target)))


@pytest.mark.parametrize("classes", [2, 4])
def test_beta_hides_means_and_covariances_and_keeps_the_rest(classes):
    x, other, private = gaussians(classes)
    trainer = embedding(x, private)
    bare, half, matched = (outputs(trainer, beta=beta, bottleneck="narrow 10")["z"] for beta in (0, 0.5, 100))
    assert attack(trainer, bare, private) > 0.9
    assert attack(trainer, half, private) > attack(trainer, matched, private) + 0.05
    assert attack(trainer, matched, private) < 1 / classes + 0.08
    assert attack(trainer, matched, other) > 0.8
    assert np.allclose(np.linalg.norm(matched, axis=1), 1, atol=1e-5)


def test_classes_with_equal_means_are_matched_too():
    random = np.random.default_rng(0)
    private = random.integers(2, size=6000)
    x = random.normal(size=(6000, 24)) * np.where(np.arange(24) % 2 == private[:, None], 2, 1)
    trainer = embedding(x, private)
    bare, matched = (outputs(trainer, beta=beta, bottleneck="narrow 12")["z"] for beta in (0, 100))
    assert attack(trainer, bare, private) > 0.8
    assert attack(trainer, matched, private) < 0.62


def test_gradient_steps_hide_shapes_that_gaussians_miss(monkeypatch):
    random = np.random.default_rng(0)
    private = random.integers(2, size=5000)
    x = random.normal(size=(5000, 9))
    x[:, :2] = np.where(private[:, None], random.exponential(size=(5000, 2)) - 1, x[:, :2])
    x[:, -1] += 6 * private
    trainer = embedding(x, private)
    refined = outputs(trainer, beta=200)["z"]
    monkeypatch.setattr(matching_trainer, "fit_residual", lambda *_: None)
    monkeypatch.setattr(matching_trainer, "fit_flow", lambda *_: None)
    gaussian = outputs(trainer, beta=200)["z"]
    assert attack(trainer, refined, private, SVC()) < attack(trainer, gaussian, private, SVC()) - 0.05


def test_a_step_that_stamps_the_class_on_the_release_is_found_out(monkeypatch):
    random = np.random.default_rng(0)
    private, cluster = random.integers([2, 60], size=(2500, 2)).T
    x = 0.6 * random.normal(size=(2, 60, 24))[private, cluster] + random.normal(size=(2500, 24))
    trainer = embedding(np.c_[x, 6 * private], private)

    def by_the_critics():
        test = trainer.evaluate(*checkpoint(trainer, beta=20)).test
        assert test.attacker_accuracy >= max(test.attackers.values())
        return max(accuracy for name, accuracy in test.attackers.items() if "critics" in name)

    assert by_the_critics() < 0.58
    monkeypatch.setattr(flow, "DAMPING", 3)
    assert by_the_critics() > 0.65


def test_rows_of_unknown_class_are_hidden_as_well():
    x, _, private = gaussians()
    trainer = embedding(x, np.where(np.arange(len(x)) % 3, UNKNOWN, private), private)
    assert attack(trainer, outputs(trainer, beta=100, bottleneck="narrow 10")["z"], private) < 0.58


def test_nothing_but_training_rows_shapes_a_model():
    x, _, private = gaussians(rows=2000)
    trainer = embedding(x, private)
    held = trainer.samples.split != Split.TRAIN
    other = embedding(np.where(held[:, None], -x, x), np.where(held, 1 - private, private))
    assert checkpoint(trainer, alpha=1, beta=9) == checkpoint(other, alpha=1, beta=9)


def test_a_checkpoint_holds_no_row_even_of_a_class_of_one_person():
    x, _, private = gaussians(rows=2000, width=48)
    private[0] = 2
    trainer = embedding(x, private)
    state = safetensors.torch.load(checkpoint(trainer, beta=100)[1])
    assert len(state["eraser.centring.guess.biases"]) == 2
    rows = torch.tensor(x).float() - state["eraser.centring.origin"]
    for tensor in (side for stored in state.values() if stored.ndim > 1 for side in (stored, stored.mT)):
        if tensor.shape[-1] == x.shape[1]:
            assert torch.cosine_similarity(tensor.flatten(0, -2)[:, None], rows, dim=-1).abs().max() < 0.9


@pytest.mark.parametrize("width", [1, 2, 300])
def test_constant_repeated_and_too_many_inputs_give_finite_features(width):
    random = np.random.default_rng(0)
    private = random.integers(3, size=200)
    x = random.normal(size=(200, width)) + private[:, None]
    z = outputs(embedding(np.c_[x, x, np.ones(200)], private), alpha=1, beta=100)["z"]
    assert np.isfinite(z).all()
    assert z.shape[1] <= min(width, 120)


def test_alpha_shares_the_width_with_a_small_group():
    random = np.random.default_rng(0)
    spread = 0.85 ** np.arange(16)
    small, private = random.random(5000) < 0.15, random.integers(2, size=5000)
    x = random.normal(size=(5000, 16)) * np.where(small[:, None], spread, spread[::-1])
    trainer = embedding(x, private, small)
    plain, fair = (
        trainer.task.measure(Split.TEST, {"z": z[trainer.samples.rows(Split.TEST)]}, None)[0].groups
        for z in (outputs(trainer, alpha=alpha, bottleneck="narrow 8")["z"] for alpha in (0, 10))
    )
    assert fair[1].utility > plain[1].utility + 0.05


def test_alpha_closes_the_gap_of_verification_at_one_threshold():
    random = np.random.default_rng(0)
    person = np.arange(1500).repeat(4)
    group = person // 5 % 2
    x = random.normal(size=(1500, 32))[person] + (0.75 + 0.2 * group[:, None]) * random.normal(
        size=(6000, 32)
    )
    x = np.c_[x, 5 * group]
    rows = planted.samples(person, group, group, person=person)
    trainer = planted.trainer(x, rows, "matching", task="verification", metrics={"fpr": 0.005})

    def gap(alpha):
        test = {"z": outputs(trainer, alpha=alpha, beta=100)["z"][rows.rows(Split.TEST)]}
        return trainer.task.measure(Split.TEST, test, trainer.task.threshold(test, None))[0].gap

    assert gap(0) > 0.15
    assert gap(10) < gap(0) / 2
    estimates = trainer._disclosure(safetensors.torch.load(checkpoint(trainer, alpha=10)[1])).estimates
    assert [(estimate.name, estimate.accuracy) for estimate in estimates] == [
        ("s", pytest.approx(1, abs=0.01))
    ]


@pytest.mark.parametrize("classes", [2, 3])
def test_alpha_closes_the_gap_of_a_classifier(classes):
    random = np.random.default_rng(0)
    target, group, private = random.integers([classes, 2, 2], size=(8000, 3)).T
    x = np.c_[2 * target + group, 2 * group, 2 * private, np.zeros((8000, 9))] + random.normal(
        size=(8000, 12)
    )
    target = np.where(random.random(8000) < 0.4, group * (classes - 1), target)
    trainer = planted.trainer(x, planted.samples(target, group, private), "matching")
    held = trainer.samples.rows(Split.VALIDATION, Split.TEST)
    plain, fair = (outputs(trainer, alpha=alpha, beta=20)["prediction"][held] for alpha in (0, 3))
    gaps = [
        equalized_odds_difference(target[held] == 0, decided == 0, sensitive_features=group[held])
        for decided in (plain, fair)
    ]
    assert gaps[1] < 0.07 < 0.15 < gaps[0]
    assert balanced_accuracy_score(target[held], fair) > 1 / classes + 0.1


def test_a_narrow_release_keeps_a_target_of_little_variance():
    x, target, private = gaussians()
    trainer = planted.trainer(x * np.r_[[3] * 16, 1], planted.samples(target, private, private), "matching")
    assert (outputs(trainer, beta=20, bottleneck="narrow 4")["prediction"] == target).mean() > 0.9


def test_beta_decides_whether_what_the_target_tells_is_hidden_too():
    random = np.random.default_rng(0)
    private, other, group = random.integers(2, size=(3, 4000))
    target = np.where(random.random(4000) < 0.5, private, other)
    x = np.c_[3 * target, 2 * private, np.zeros((4000, 6))] + random.normal(size=(4000, 8))
    trainer = planted.trainer(x, planted.samples(target, group, private), "matching")
    light, heavy = (outputs(trainer, beta=beta)["prediction"] for beta in (3, 200))
    assert (light == target).mean() > 0.85
    assert (heavy == private).mean() < 0.57 < 0.62 < (light == private).mean()


def test_a_classifier_with_few_rows_for_its_features_keeps_the_target():
    random = np.random.default_rng(0)
    target, group, private = random.integers(2, size=(3, 500))
    x = np.c_[8 * target, np.zeros((500, 255))] + random.normal(size=(500, 256)) * np.r_[3, [0.3] * 255]
    trainer = planted.trainer(x, planted.samples(target, group, private), "matching")
    held = trainer.samples.rows(Split.VALIDATION, Split.TEST)
    decided = outputs(trainer, beta=0, bottleneck="narrow 8")["prediction"]
    assert (decided == target)[held].mean() > ((x[:, 0] > 4) == target)[held].mean() - 0.03


def test_row_weights_count():
    x, _, private = gaussians(rows=2000)
    weighted = replace(embedding(x, private).samples, weight=np.where(x[:, 0] > 0, 1.0, 1e-6))
    trainer = planted.trainer(x, weighted, "matching", task="embedding")
    counted = (weighted.split == Split.TRAIN) & (x[:, 0] > 0)
    assert np.allclose(trainer.statistics(None).centring.origin, x[counted].mean(0), atol=1e-3)
