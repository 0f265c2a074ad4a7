import pytest
import torch
from torch import nn

from trainers.nn.backprop import GELU, RELU, Pass
from trainers.nn.stacked import Generators, mlp, soft_cross_entropy, truth_of


@pytest.mark.parametrize("widths", [(5, 2), (1, 32, 32, 2), (7, 16, 8, 4, 11)])
@pytest.mark.parametrize(("activation", "layer"), [(RELU, nn.ReLU), (GELU, nn.GELU)])
def test_logits_and_gradients_are_those_of_autograd(widths, activation, layer):
    torch.manual_seed(0)
    network = mlp(widths, Generators(range(3))).double()
    for place in range(1, len(network), 2):
        network[place] = layer()
    x, labels = torch.randn(3, 40, widths[0]).double(), torch.randint(-1, widths[-1], (3, 40))
    truth, logits = truth_of(labels, widths[-1], torch.rand(3, 40)).double(), network(x)
    wanted = torch.autograd.grad(soft_cross_entropy(logits, truth).sum(), list(network.parameters()))
    found = Pass(network.parameters(), x, activation)
    torch.testing.assert_close(found.logits, logits.mT)
    torch.testing.assert_close(found.gradients(truth), list(wanted))


def test_a_pass_in_bf16_gives_nearly_the_same_gradients():
    torch.manual_seed(0)
    weights, x = list(mlp((20, 32, 16, 3), Generators([0])).parameters()), torch.randn(1, 200, 20)
    truth = truth_of(torch.randint(3, (1, 200)), 3, torch.ones(1, 200))
    exact, rounded = (Pass(weights, rows, GELU).gradients(truth) for rows in (x, x.bfloat16()))
    assert all((one - other).norm() < 0.03 * one.norm() for one, other in zip(exact, rounded, strict=True))
