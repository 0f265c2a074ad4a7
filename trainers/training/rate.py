"""The learning rate that suits a backbone.

Adam moves each weight by about its learning rate, whatever the size of the gradient. So two things limit the
rate, and each differs widely between networks: how large the weights are, and how far a step moves the
features. The first mostly limits a network with batch norms, and the second a transformer.
"""

from bisect import bisect_left, bisect_right
from copy import deepcopy
from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trainers.data.samples import Samples
from trainers.inputs.backbone import Backbone
from trainers.nn.adam import EPSILON
from trainers.settings import ModelSettings

RATES = [*(float(f"{n}e{power}") for power in range(-7, -2) for n in (1, 1.5, 2, 3, 4, 5, 7)), 1e-2]
"""Far enough apart that a machine's rounding hardly ever changes the choice."""
SHARE_OF_WEIGHTS = 1 / 30
STEP, CHANGE = 1 / 5, 3 / 4
"""All fitted to the best rates of short fine-tunes. After a whole step, the change has levelled off."""
IMAGES = 16
"""For the step, and as many again to measure it."""


def backbone_rate(settings: ModelSettings, samples: Samples) -> float:
    """On the CPU, so that it is the same wherever a study is created. It costs three steps of 16 images."""
    return found_rate(
        Backbone(settings, samples.format), *clouds(2 * IMAGES, settings.image_size).split(IMAGES)
    )


def clouds(count: int, size: int) -> Tensor:
    """Coloured noise with as much detail at each scale, as in photographs.

    A study's own images would mislead. X-rays are grey and much alike, so their features have little spread,
    and they would give a fifth of the rate at which they are best learnt.
    """
    generator, sides = torch.Generator().manual_seed(0), [2**n for n in range(1, size.bit_length() - 1)]
    layers = (torch.randn(count, 3, side, side, generator=generator) for side in sides)
    noise = reduce(torch.add, (F.interpolate(layer, size, mode="bicubic") for layer in layers))
    return (128 + 60 * noise / noise.std()).clamp(0, 255).byte().permute(0, 2, 3, 1).contiguous()


def found_rate(backbone: nn.Module, stepped_on: Tensor, measured_on: Tensor) -> float:
    """The least of `RATES` at which a `STEP` of Adam's moves the features by `CHANGE` times their spread.

    It is at most a share of the mean size of the weights.
    """
    backbone = deepcopy(backbone).train()
    if not (weights := [weight for weight in backbone.parameters() if weight.requires_grad]):
        return RATES[-1]
    size = sum(float(weight.detach().abs().sum()) for weight in weights) / sum(map(torch.numel, weights))
    highest = max(0, bisect_right(RATES, SHARE_OF_WEIGHTS * size) - 1)

    def features(images: Tensor) -> Tensor:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # so that dropout drops the same units each time
            return backbone(images)

    released = features(stepped_on)
    # All images are pulled one way, as a new head pulls them.
    pull = torch.randn(released.shape[1], generator=torch.Generator().manual_seed(0)).expand_as(released)
    gradients = torch.autograd.grad(released, weights, pull, materialize_grads=True)
    with torch.no_grad():
        start, before = [weight.clone() for weight in weights], features(measured_on)
        allowed = CHANGE * (before - before.mean(0)).norm()

        def reaches(rate: float) -> bool:
            for weight, first, gradient in zip(weights, start, gradients, strict=True):
                weight.copy_(first - STEP * rate * gradient / (gradient.abs() + EPSILON))
            return not (features(measured_on) - before).norm() < allowed  # NaN is too far as well

        return RATES[bisect_left(RATES, True, hi=highest, key=reaches)]
