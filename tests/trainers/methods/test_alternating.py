from copy import deepcopy

import numpy as np
import pytest
import torch

from tests.support import planted
from tests.support.planted import batch_of, noisy_labels_trainer, recipe, results
from trainers.data.split import balance
from trainers.training.loop import train

BOTTLENECKS = ["none", "narrow 2", "code 2x3", "decision"]


@pytest.mark.parametrize(("turn", "moved"), [("adversaries_turn", "adversaries"), ("models_turn", "model")])
def test_each_sides_step_changes_its_own_weights_and_no_others(turn, moved):
    trainer = noisy_labels_trainer()
    stack, batch = trainer.stack([recipe(alpha=1, beta=1)]), batch_of(trainer, np.arange(64))
    before = stack.weights(0)
    given = stack.networks.model(batch.inputs, batch.noise), trainer.labels.truths(batch.rows)
    stack.models_turn(*given, batch.decay) if turn == "models_turn" else stack.adversaries_turn(*given)
    changed = {name for name, weight in stack.weights(0).items() if not weight.equal(before[name])}
    assert changed == {name for name, _ in stack.networks.named_parameters() if name.startswith(moved)}


def test_the_adversaries_step_down_the_sum_of_their_two_losses():
    trainer = noisy_labels_trainer()
    networks = trainer.stack([recipe(alpha=1, beta=1), recipe(seed=1)]).networks
    torch.manual_seed(0)
    released, truths = (
        torch.randn(2, 64, networks.model.width),
        trainer.labels.truths(torch.arange(128).view(2, 64)),
    )
    fairness, privacy = networks.adversaries(released, truths)
    wanted = torch.autograd.grad((fairness + privacy).sum(), list(networks.adversaries.parameters()))
    torch.testing.assert_close(networks.adversaries.gradients(released, truths), list(wanted))


def test_a_batch_that_lacks_a_group_gives_no_nan():
    trainer = noisy_labels_trainer()
    rows = np.flatnonzero(
        (trainer.context.samples.sensitive.codes == 0) & (trainer.context.samples.private.codes == 1)
    )
    stack = trainer.stack([recipe(alpha=1, beta=1)])
    stack.step(batch_of(trainer, rows))
    assert all(weight.isfinite().all() for weight in stack.weights(0).values())


def test_raising_alpha_shrinks_a_planted_gap():
    random = np.random.default_rng(0)
    sensitive, private = random.integers(2, size=(2, 8000))
    target = (random.random(8000) < 0.2 + 0.6 * sensitive).astype(int)
    inputs = np.c_[1.5 * target + random.normal(size=8000), sensitive]
    trainer = planted.trainer(inputs, planted.samples(target, sensitive, private), epochs=6, batch_size=128)
    plain, pushed = (
        results(trainer, *(recipe(alpha=alpha, bottleneck="decision", lr=0.003, seed=n) for n in range(12)))
        for alpha in (0, 10)
    )
    assert min(result.test.fairness_gap for result in plain) > 0.4
    assert np.median([result.test.fairness_gap for result in pushed]) < 0.2
    assert min(result.test.utility for result in pushed) > 0.7
    # One adversarial run is at the mercy of rounding. A search picks among several, on validation rows.
    assert min(pushed, key=lambda result: result.validation.fairness_gap).test.fairness_gap < 0.12


def test_raising_beta_hides_a_planted_attribute_in_a_code():
    random = np.random.default_rng(0)
    sensitive, private = random.integers(2, size=(2, 8000))
    target = (random.random(8000) < 0.3 + 0.4 * private).astype(int)
    inputs = np.c_[1.5 * target + random.normal(size=8000), private]
    trainer = planted.trainer(inputs, planted.samples(target, sensitive, private), epochs=6, batch_size=128)
    plain, hidden = results(trainer, *(recipe(beta=beta, bottleneck="code 1x4") for beta in (0, 10)))
    assert plain.test.attacker_accuracy > 0.68
    assert hidden.test.attacker_accuracy < plain.test.attacker_accuracy - 0.08
    assert hidden.test.attacker_accuracy < hidden.certificate.bound(0.05) < plain.test.attacker_accuracy


@pytest.mark.parametrize("bottleneck", BOTTLENECKS)
def test_a_trial_is_the_same_alone_and_beside_one_that_diverges(bottleneck):
    trainer = noisy_labels_trainer(epochs=1)
    one = recipe(seed=1, alpha=0.5, beta=0.5, lr=0.003, bottleneck=bottleneck, adversary_steps=2)
    wild = one.model_copy(update={"seed": 2, "lr": 1e30, "adversary_lr": 1e30})
    (alone,), (diverged, stacked) = (trainer.best_epochs(stack) for stack in ([one], [wild, one]))
    assert diverged is None
    # A bias before a batch norm has no gradient but rounding, which Adam magnifies.
    assert stacked.loss == pytest.approx(alone.loss, abs=2e-3)
    first = "model.extractor.0.weight"
    torch.testing.assert_close(stacked.weights[first], alone.weights[first], atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("classes", "metrics"), [(2, {}), (2, {"utility": "tpr", "gap": "demographic_parity"}), (5, {})]
)
def test_a_trial_is_the_same_alone_and_padded_among_other_bottlenecks_and_steps(classes, metrics):
    trainer = noisy_labels_trainer(2000, epochs=1, batch_size=128, classes=classes, metrics=metrics)
    # In 64 bits, since Adam magnifies the rounding of 32 until it would hide a small fault.
    stack, trainer.inputs.matrix = trainer.stack, trainer.inputs.matrix.astype(float)
    trainer.stack = lambda recipes: stack(recipes).double()
    recipes = [
        recipe(seed=seed, alpha=0.5, beta=0.5, lr=0.003, bottleneck=release, adversary_steps=1 + seed % 3)
        for seed, release in enumerate([*BOTTLENECKS, "code 1x4", "narrow 20"])
    ]
    *stacked, diverged = trainer.best_epochs([*recipes, recipe(lr=1e300, adversary_steps=2)])
    assert diverged is None
    for one, padded in zip(recipes, stacked, strict=True):
        (alone,) = trainer.best_epochs([one])
        assert padded.loss == pytest.approx(alone.loss, abs=1e-6)
        torch.testing.assert_close(padded.weights, alone.weights, atol=1e-6, rtol=0)


@pytest.mark.parametrize(("weight", "other"), [("alpha", "beta"), ("beta", "alpha")])
def test_a_trial_with_one_weight_is_the_same_where_no_neighbour_has_the_other(weight, other):
    trainer, one = noisy_labels_trainer(epochs=1), recipe(lr=0.003, **{weight: 0.5})
    (alone,), (stacked, _) = (trainer.best_epochs(stack) for stack in ([one], [one, recipe(**{other: 1})]))
    assert stacked.loss == pytest.approx(alone.loss, abs=2e-3)
    for name in "model.extractor.0.weight", "adversaries.privacy.0.weight":
        torch.testing.assert_close(stacked.weights[name], alone.weights[name], atol=1e-4, rtol=0)


def test_starting_from_a_yielded_state_gives_what_going_on_gives():
    trainer, recipes = noisy_labels_trainer(), [recipe(alpha=1, beta=1, bottleneck="code 2x3")]
    first, _, last = (deepcopy(epoch) for epoch in train(trainer.stack(recipes), trainer.context.setup.train))
    *_, resumed = train(trainer.stack(recipes), trainer.context.setup.train, first.state)
    assert resumed.losses == last.losses
    torch.testing.assert_close(resumed.state.tensors, last.state.tensors, atol=0, rtol=0)


def test_a_badly_fooled_adversary_earns_no_more_than_a_blind_one():
    trainer = noisy_labels_trainer()
    stack = trainer.stack([recipe(), recipe(beta=1)]).eval()
    with torch.no_grad():
        stack.networks.adversaries.privacy[-1].bias[..., 0] = 50
        plain, fooling = stack.validate()
    assert fooling == pytest.approx(plain - np.log(2))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("bottleneck", BOTTLENECKS)
def test_the_decision_follows_from_what_is_released(bottleneck, classes):
    trainer, one = noisy_labels_trainer(classes=classes), recipe(bottleneck=bottleneck)
    (best,) = trainer.best_epochs([one])
    model = trainer.model(one, best.weights).network
    released, logits = model.run(trainer.inputs, np.arange(1000))
    decisions = model.decide(logits)[0]
    assert (decisions.numpy() == trainer.context.samples.target.codes).mean() > 1 / classes + 0.2
    if bottleneck == "decision":
        assert decisions.equal(released[0, :, 0].long() if classes == 2 else released[0].argmax(1))
    else:
        assert decisions.equal(model.decide(model.classifier(released))[0])
    if bottleneck == "code 2x3":
        assert set(released.unique().tolist()) <= {-1, 0, 1}


def test_with_tpr_as_utility_the_threshold_meets_the_fpr_on_validation_rows():
    trainer = noisy_labels_trainer(metrics={"utility": "tpr", "fpr": 0.05})
    (result,) = results(trainer, recipe(bottleneck="decision"))
    assert 0.035 < result.validation.extra["FPR"] <= 0.05
    assert result.validation.utility < result.validation.extra["TPR at 0.5"]


def test_the_sweep_at_a_threshold_equals_the_model_that_releases_that_decision():
    trainer, plain = noisy_labels_trainer(), recipe()
    point = trainer.references(plain, trainer.fit([plain])[0].content).sweep[30]
    (same,) = results(trainer, recipe(bottleneck="decision", threshold=point.threshold))
    assert (point.validation.costs, point.test.costs) == (same.validation.costs, same.test.costs)


@pytest.mark.parametrize(
    ("utility", "balanced", "even"),
    [("balanced_accuracy", True, True), ("accuracy", True, True), ("accuracy", False, False)],
)
def test_the_classes_count_equally_in_training_unless_plain_accuracy_is_measured(utility, balanced, even):
    random = np.random.default_rng(0)
    codes = (random.random((3, 2000)) < 0.2).astype(int)
    rows = planted.samples(*codes)
    rows = balance.balanced(rows, rows.target) if balanced else rows
    trainer = planted.trainer(codes.T, rows, metrics={"utility": utility}, data={"balanced": balanced})
    weights, target = trainer.labels.target.weights[trainer.training], codes[0, trainer.training]
    assert float(weights[target == 1].sum() / weights.sum()) == pytest.approx(0.5 if even else target.mean())
