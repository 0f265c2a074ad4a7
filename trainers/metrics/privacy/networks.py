"""MLP attackers. Those of all folds are trained as one stack on the device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from trainers.metrics.privacy.folds import Fold
from trainers.nn.backprop import GELU, RELU, Activation, Pass
from trainers.nn.stacked import Generators, at, mlp
from trainers.values import Floats

CHECKED_ROWS = 2048
"""Held back from an MLP, to find its best step."""
BLOCK = 1024
"""Rows guessed at once."""
NOISE_BATCHES = 64
"""Noise is drawn once for so many batches, and each step reads it from another place."""


@dataclass(frozen=True, kw_only=True)
class Training:
    """Of an MLP attacker."""

    hidden: tuple[int, ...]
    activation: Activation
    steps: int
    batch: int
    rate: float
    checks: int = 0
    """How often it is tried on held-back rows, to guess as it did at its best. With 0, at the end."""
    noise: float = 0
    """Added to the whitened inputs."""
    weight_decay: float = 0


def quick(rows: int, width: int) -> Training:
    steps, hidden = int(np.clip(rows // 94, 200, 960)), (32 if width <= 4 else 64,) * 2
    return Training(hidden=hidden, activation=RELU, steps=steps, batch=128, rate=1e-2, checks=8)


def thorough(rows: int) -> Training:
    """For what distribution matching leaves. Stopping early would miss it: it shows only on unseen rows."""
    steps = int(np.clip(rows // 7, 50, 1200))
    return Training(
        hidden=(256, 64), activation=GELU, steps=steps, batch=256, rate=6e-3, noise=0.35, weight_decay=1
    )


@torch.inference_mode()
def networks(
    white: Floats, training: Training, folds: Sequence[Fold], *, seed: int, device: torch.device
) -> list[Floats]:
    """Each fold's scores."""
    generators = Generators(range(seed, seed + len(folds)), "attacker")
    widths = white.shape[1], *training.hidden, folds[0].classes
    weights = [weight.detach().to(device) for weight in mlp(widths, generators).parameters()]
    x, step_down = torch.as_tensor(white, device=device), _adamw(weights, training.weight_decay)
    # Noise drowns the rounding of bf16, which a CPU that has it multiplies four times as fast.
    rounds = training.noise and device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    precision = torch.bfloat16 if rounds else torch.float32
    noise = _noise(training, white.shape[1], seed, device, precision)

    def guessed(weights: list[Tensor], rows: Tensor) -> Tensor:
        """Log-probabilities, [folds, classes, rows]."""
        return Pass(weights, at(x, rows), training.activation).logits.log_softmax(1)

    parts = (fold.learning_and_checking() if training.checks else (fold, fold) for fold in folds)
    learning, checking = zip(*parts, strict=True)
    checked, least = _drawn(checking, CHECKED_ROWS, seed).to(device), x.new_full((len(folds),), torch.inf)
    batches = _drawn(learning, training.steps * training.batch, seed).to(device).split(training.batch, dim=2)
    best, rounded = [weight.clone() for weight in weights], x.to(precision)
    shares = torch.eye(folds[0].classes, device=device) / training.batch
    for step, (rows, labels) in enumerate(batches):
        inputs = at(rounded, rows).add_(noise()) if training.noise else at(x, rows)
        gradients = Pass(weights, inputs, training.activation).gradients(at(shares, labels).mT)
        step_down(gradients, training.rate * (1 - step / training.steps))
        if (step + 1) % (training.steps // max(training.checks, 1)) == 0:
            blocks = checked.split(2 * training.batch, dim=2)
            right = [guessed(weights, rows).gather(1, labels[:, None]) for rows, labels in blocks]
            loss = -torch.cat(right, dim=2).mean((1, 2))
            better, least = (loss < least)[:, None, None], least.fmin(loss)
            best = [torch.where(better, *pair) for pair in zip(weights, best, strict=True)]

    def scores(index: int) -> Floats:
        alone = [weight[index : index + 1] for weight in best]
        blocks = torch.as_tensor(folds[index].guess, device=device).split(BLOCK)
        return torch.cat([guessed(alone, rows[None])[0].T for rows in blocks]).cpu().numpy()

    return [scores(index) for index in range(len(folds))]


def _drawn(folds: Sequence[Fold], count: int, seed: int) -> Tensor:
    """[rows and their labels, folds, count], drawn equally often from every class."""
    chosen = (fold.drawn(count, np.random.default_rng([seed, index])) for index, fold in enumerate(folds))
    drawn = [(fold.known[places], fold.labels[places]) for fold, places in zip(folds, chosen, strict=True)]
    return torch.as_tensor(np.stack(drawn, axis=1))


def _noise(
    training: Training, width: int, seed: int, device: torch.device, precision: torch.dtype
) -> Callable[[], Tensor]:
    random, size = np.random.default_rng(seed), training.batch * width
    values = random.standard_normal(size * (NOISE_BATCHES if training.noise else 0), np.float32)
    pool = torch.as_tensor(values * training.noise).to(device, precision)
    return lambda: pool.narrow(0, int(random.integers(len(pool) - size)), size).view(training.batch, width)


def _adamw(weights: list[Tensor], decay: float) -> Callable[[list[Tensor], float], None]:
    """From gradients and a learning rate to a step. torch's class would import its compiler, for seconds."""
    means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    steps = [weight.new_zeros(()) for weight in weights]
    update = partial(adamw, fused=True, beta1=0.9, beta2=0.999, eps=1e-8, amsgrad=False, maximize=False)

    def step(gradients: list[Tensor], rate: float) -> None:
        gradients = [each.float().contiguous() for each in gradients]
        update(weights, gradients, means, squares, [], steps, lr=rate, weight_decay=decay)

    return step
