from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from trainers.nn.adam import Adam
from trainers.nn.stacked import THIN, BatchNorm, Generators, Linear, cross_entropy, mlp, restore, unstack


def test_each_trial_of_a_stack_moves_as_under_torchs_adam():
    rates, stack = [0.1, 0.003], mlp([3, 5, 2], Generators([1, 2]))
    alone = [mlp([3, 5, 2], Generators([seed])) for seed in (1, 2)]
    ours = Adam(stack.parameters(), rates)
    theirs = [torch.optim.Adam(model.parameters(), rate) for model, rate in zip(alone, rates, strict=True)]
    for x in torch.randn(10, 1, 8, 3, generator=torch.Generator().manual_seed(0)):
        ours.step(stack(x).square().mean((1, 2)))
        for model, adam in zip(alone, theirs, strict=True):
            adam.zero_grad()
            model(x).square().mean().backward()
            adam.step()
    for trial, model in enumerate(alone):
        torch.testing.assert_close(unstack(stack, trial), unstack(model, 0))


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("flat", [False, True])
def test_a_backbone_warms_up_and_its_head_moves_faster_as_under_torchs_adam(layout, flat):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Conv2d(4, 2, (1, 2))).to(memory_format=layout)
    twin = deepcopy(model)
    ours = Adam(model.parameters(), [0.01], warm_up=4, factors=dict.fromkeys(model[1].parameters(), 5))
    groups = [{"params": twin[0].parameters()}, {"params": twin[1].parameters(), "lr": 0.05}]
    theirs = torch.optim.Adam(groups, 0.01)
    schedule = torch.optim.lr_scheduler.LambdaLR(theirs, lambda step: min(1, (step + 1) / 4))
    for x in torch.randn(8, 2, 3, 5, 5):
        gradients = torch.autograd.grad(model(x).square().mean(), ours.weights)
        ours.apply_gradients([part.flatten() if flat else part for part in gradients])
        theirs.zero_grad()
        twin(x).square().mean().backward()
        theirs.step()
        schedule.step()
    torch.testing.assert_close(model.state_dict(), twin.state_dict())


@pytest.mark.parametrize("outputs", [1, 2, THIN, THIN + 1])
def test_a_layer_in_training_has_the_values_and_gradients_of_torchs(outputs):
    layer, x = Linear(5, outputs, Generators([0, 1])), Generators([2]).uniform(7, 5).requires_grad_()
    ours = layer(x).relu_()
    theirs = torch.stack(
        [F.linear(x[0], w.T, b[0]) for w, b in zip(layer.weight, layer.bias, strict=True)]
    ).relu()
    torch.testing.assert_close(ours, theirs)
    pull, given = Generators([3, 4]).uniform(7, outputs), (x, layer.weight, layer.bias)
    torch.testing.assert_close(*(torch.autograd.grad(output, given, pull) for output in (ours, theirs)))


def test_batch_norm_equals_torchs_for_each_trial():
    x, stack, plain = Generators([0, 1]).uniform(16, 3), BatchNorm(3, trials=2), nn.BatchNorm1d(3)
    torch.testing.assert_close(stack(x)[1], plain(x[1]))
    torch.testing.assert_close(stack.eval()(x)[1], plain.eval()(x[1]))


def test_cross_entropy_equals_torchs_and_passes_over_unknown_labels():
    logits, labels = Generators([0]).uniform(4, 3), torch.tensor([[0, 2, -1, 1]])
    expected = F.cross_entropy(logits[0], labels[0], ignore_index=-1, reduction="sum") / 4
    assert cross_entropy(logits, labels, labels >= 0).item() == pytest.approx(expected.item())


def test_stored_weights_have_no_trial_axis_and_restore_one_trial():
    stack, one = mlp([3, 4, 2], Generators([1, 2, 3])), mlp([3, 4, 2], Generators([9]))
    weights, x = unstack(stack, 2), Generators([0]).uniform(5, 3)
    restore(one, weights)
    assert weights["0.weight"].shape == (3, 4)
    torch.testing.assert_close(one(x)[0], stack(x)[2])
