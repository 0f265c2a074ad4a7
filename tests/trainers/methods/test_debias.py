"""The debiasing step against worked cases, and what it does to a planted bias."""

from concurrent.futures import ThreadPoolExecutor
from copy import copy
from threading import Barrier
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tests.support import planted
from tests.support.planted import batch_of, recipe
from trainers.methods.debias.step import direction


def biased(gap="equalised_odds", classes=2, count=4000, **train):
    """One input is shifted by the group, and the group tells of the target too."""
    random = np.random.default_rng(0)
    group = random.integers(2, size=count)
    target = np.where(random.random(count) < 0.4, group, random.integers(classes, size=count))
    inputs = np.c_[target + random.normal(size=count) * 0.6, group + random.normal(size=count) * 0.3]
    rows = planted.samples(target, group, random.integers(2, size=count))
    return planted.trainer(inputs, rows, "debias", metrics={"utility": "accuracy", "gap": gap}, **train)


def test_the_direction_of_a_worked_case():
    # g·a = 20 and |a|² = 25, so g − 0.8·a − 0.5·a. A sum over the matrix of inner products would give 28.
    g, a = torch.tensor([[[4.0, 1], [2, 2]]]), torch.tensor([[[3.0, 0], [0, 4]]])
    assert direction(g, a, torch.tensor([0.5]))[0].tolist() == pytest.approx([0.1, 1, 2, -3.2], abs=1e-6)


def test_each_trial_is_projected_alone_and_never_helps_its_adversary():
    g, a = torch.randn(2, 4, 5, 3, generator=torch.Generator().manual_seed(0))
    a[3] = 0
    alpha = torch.tensor([0.0, 0.1, 2.0, 1.0])
    step = direction(g, a, alpha).view_as(g)
    assert torch.equal(step[[0, 3]], g[[0, 3]])
    for trial in 1, 2:
        along = (step[trial] * a[trial]).sum()
        torch.testing.assert_close(along, -alpha[trial] * a[trial].square().sum())


def test_a_step_follows_the_papers_formula_for_each_tensor():
    trainer, rows, taken = biased(count=500), np.arange(0, 500, 5), []
    stack = trainer.stack([recipe(alpha=0.7, bottleneck="decision")])
    stack.model_adam.apply_gradients = lambda gradients, pace: taken.extend(gradients)
    batch = batch_of(trainer, rows)
    stack.step(batch)

    model, adversary = stack.networks.model, stack.networks.adversary
    logits = model(batch.inputs).logits[0]
    y, z = (
        torch.as_tensor(labels.codes[rows])
        for labels in (trainer.context.samples.target, trainer.context.samples.sensitive)
    )
    s = 2 * torch.sigmoid((1 + adversary.c.abs()[0, 0]) * (logits[:, 1] - logits[:, 0])) - 1
    guess = torch.stack([s, s * y, s * (1 - y)], dim=1) @ adversary.guess.weight[0] + adversary.guess.bias[0]
    losses = (
        torch.nn.functional.cross_entropy(guess, z, reduction="none") * trainer.labels.sensitive.weights[rows]
    )
    for weight, step in zip(model.parameters(), taken, strict=True):
        (g,) = torch.autograd.grad(torch.nn.functional.cross_entropy(logits, y), weight, retain_graph=True)
        (a,) = torch.autograd.grad(losses.mean(), weight, retain_graph=True)
        g, a = g.flatten(), a.flatten()
        torch.testing.assert_close(step[0], g - (g @ a) / (a @ a) * a - 0.7 * a, atol=1e-5, rtol=1e-3)


def test_two_ranks_take_the_step_of_one():
    trainer, rows = biased(count=500), np.arange(0, 500, 5)
    whole = trainer.stack([recipe(alpha=1.0, bottleneck="decision")])
    met, parts = Barrier(2, timeout=60), {}

    def rank(index):
        def reduce(tensor, how):
            parts[index] = tensor.clone()
            met.wait()
            mean = (parts[0] + parts[1]) / 2
            met.wait()
            return mean

        on_rank = copy(trainer)
        on_rank.context = copy(trainer.context)
        vars(on_rank.context)["accelerator"] = SimpleNamespace(device="cpu", num_processes=2, reduce=reduce)
        stack = on_rank.stack(whole.recipes)
        stack.step(batch_of(trainer, rows[index::2]))
        return stack.model_adam.mean

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(rank, (0, 1))
    whole.step(batch_of(trainer, rows))
    assert torch.equal(first, second)
    torch.testing.assert_close(first, whole.model_adam.mean, atol=1e-6, rtol=1e-3)


def test_equal_opportunity_learns_from_positive_rows_alone():
    trainer, rows = biased("tpr", count=500), torch.arange(0, 500, 5)[None]
    networks = trainer.stack([recipe(bottleneck="decision")]).networks
    outputs = torch.zeros(1, 100, 2, requires_grad=True)
    networks.adversary(outputs, networks.model.threshold, rows).backward()
    assert torch.equal(outputs.grad[0, :, 0] != 0, trainer.labels.target.labels[rows[0]] == 1)


@pytest.mark.parametrize(
    ("gap", "classes"),
    [("equalised_odds", 2), ("demographic_parity", 2), ("tpr", 2), ("fpr", 2), ("equalised_odds", 3)],
)
def test_the_chosen_gap_closes_and_the_model_stays_useful(gap, classes):
    trainer = biased(gap, classes, epochs=10)
    alphas = 0, 3 if gap == "demographic_parity" else 1  # that gap costs the most accuracy to close
    recipes = [recipe(alpha=alpha, lr=0.005, adversary_lr=0.05, bottleneck="decision") for alpha in alphas]
    plain, debiased = (result.test for result in planted.results(trainer, *recipes))
    assert plain.fairness_gap > 0.2
    assert debiased.fairness_gap < 0.4 * plain.fairness_gap
    assert debiased.utility > plain.utility - 0.12
