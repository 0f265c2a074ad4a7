from copy import deepcopy

import pytest
import torch

from hpo.config.request import Request
from hpo.run.worker import work
from tests.support.command import hpo
from tests.support.faces import faces_study
from tests.support.planted import prepared, results
from trainers.errors import InputError
from trainers.methods.pass_.step import PassStack
from trainers.methods.pass_.trainer import principal_axes
from trainers.recipe import Recipe
from trainers.training.loop import train

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return faces_study(tmp_path_factory.mktemp("faces"))


def trainer_of(study, **settings):
    return prepared(Request(study, settings=settings).resolve(), study.parent / "cache")


def recipe(**given):
    usual = {"method": "pass", "seed": 0, "lr": 3e-3, "adversary_lr": 1e-2, "adversary_steps": 1}
    return Recipe(**usual | given)


def turns_of(trainer, monkeypatch):
    """A letter a step: the head's turn, a whole panel's, or one member's number."""
    log = []
    monkeypatch.setattr(PassStack, "heads_turn", lambda *_: log.append("h"))
    monkeypatch.setattr(PassStack, "restart", lambda *_: log.append("!"))
    monkeypatch.setattr(
        PassStack,
        "discriminators_turn",
        lambda _, __, members: log.append("*" if members[1:] else str(members[0])),
    )
    trainer.best_epochs([recipe()])
    return "".join(log)


def test_turns_last_seventy_batches_across_epochs(study, monkeypatch):
    trainer = trainer_of(study, **{"train.batch_size": 2})
    assert turns_of(trainer, monkeypatch).startswith("!" + "*" * 70 + "h" * 70 + "1" * 70 + "h" * 70)


def test_a_short_training_still_alternates(study, monkeypatch):
    assert turns_of(trainer_of(study), monkeypatch) == "!" + "*" * 9 + "h" * 9 + "1" * 9 + "h" * 9


def test_members_learn_one_a_round_until_the_panel_starts_anew(study, monkeypatch):
    settings = {"verification.turn": 1, "verification.discriminators": 3, "verification.restart": 5}
    assert turns_of(trainer_of(study, **settings), monkeypatch).startswith("!*h1h2h0h1h!*h1h")


def test_each_side_moves_only_its_own_weights(study):
    trainer = trainer_of(study)
    stack = trainer.stack([recipe(alpha=1, beta=1)])
    states = [stack.weights(0), *(stack.weights(0) for _ in train(stack, trainer.context.setup.train))]

    def moved(epoch):
        before, after = states[epoch : epoch + 2]
        return {name.rsplit(".", 2)[0] for name in before if not torch.equal(before[name], after[name])}

    assert moved(1) == moved(3) == {"model"}
    assert moved(2) == {"fairness.1", "privacy.1"}


def test_a_trial_is_the_same_alone_in_a_stack_and_resumed(study):
    trainer = trainer_of(study, **{"verification.restart": 1})
    ours, settings = recipe(alpha=1, beta=2), trainer.context.setup.train
    alone, stack, resumed = (
        trainer.stack([ours]),
        trainer.stack([recipe(seed=5), ours]),
        trainer.stack([ours]),
    )
    states = [deepcopy(epoch.state) for epoch in train(alone, settings)]
    list(train(stack, settings))
    list(train(resumed, settings, states[1]))
    torch.testing.assert_close(stack.weights(1), alone.weights(0), atol=1e-3, rtol=0)
    torch.testing.assert_close(resumed.weights(0), alone.weights(0))


def test_erasure_leaves_no_difference_between_the_classes_means():
    torch.manual_seed(0)
    labels = torch.randint(-1, 3, (500,))
    x = torch.randn(500, 8) + labels[:, None] * torch.randn(8) + labels[:, None] ** 2 * torch.randn(8)
    axes = principal_axes(x, labels)
    means = torch.stack([(x @ axes)[labels == label].mean(0) for label in range(3)])
    assert (means - means[0]).abs().max() < 1e-4
    assert axes.norm(dim=0).tolist() == pytest.approx([1] * 6 + [0] * 2)


def test_a_narrow_head_hides_what_the_baseline_leaks_and_still_verifies(study):
    trainer = trainer_of(study)
    plain, hiding = (results(trainer, one)[0] for one in (recipe(), recipe(beta=1, bottleneck="narrow 12")))
    assert (plain.releases, hiding.releases) == ("16 features", "12 features")
    assert plain.test.attacker_accuracy > 0.9 > 0.75 > hiding.test.attacker_accuracy
    assert hiding.test.utility > 0.9


def test_a_study_runs_to_a_front_with_floors(study):
    front = work(Request(study, trials=1)).front()
    assert front.members[0].result.test.extra["rank-1 identification"] > 0.9
    assert front.references.test.guess_utility == 0.02


def test_too_few_pairs_stop_a_launch_before_any_study_exists(study):
    status, _, err = hpo("launch", "--study", study, "--set", "metrics.fpr=0.001")
    assert status == 2, err
    assert "cannot be measured" in " ".join(err.split())
    assert "faces" not in hpo("status").out


def test_identities_imply_the_method_and_its_metrics(tmp_path):
    (tmp_path / "s.toml").write_text(
        '[data]\nkind = "celeba"\ntarget = "identity"\nsensitive = "gender"\nprivate = "age"'
    )
    file = Request(tmp_path / "s.toml").resolve()
    assert (file.train.method, file.metrics.utility, file.metrics.fpr) == (("pass", "matching"), "tpr", 1e-3)
    assert Request("celeba_fr").resolve().train.method == ("pass", "matching")
    assert Request("celeba_fr", mode="grid").resolve().train.method == ("pass",)


@pytest.mark.parametrize(
    ("preset", "key", "value", "message"),
    [
        ("celeba_fr", "metrics.gap", "accuracy", "judged by the TPR"),
        ("celeba_fr", "model.finetune", True, "stays frozen"),
        ("celeba_age", "train.method", "pass", "who is shown"),
        ("celeba_fr", "search.bottleneck", "code 2x3", "narrow"),
        ("celeba_age", "model.arcface", "r.onnx", "only studies of identities"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(preset, key, value, message):
    with pytest.raises(InputError, match=message):
        Request(preset, settings={key: value}).resolve()
