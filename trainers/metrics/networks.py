"""Attackers that are MLPs: one for each fold, trained as a stack on the device."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor, nn

from trainers.metrics.folds import Fold
from trainers.nn.adam import Adam
from trainers.nn.stacked import Generators, at, cross_entropy, mlp
from trainers.values import Floats

CHECKED_ROWS = 2048


@dataclass(frozen=True, kw_only=True)
class Training:
    hidden: tuple[int, ...]
    activation: type[nn.Module]
    steps: int
    batch: int
    rate: float
    checks: int = 0
    """How often it is tried on held-back rows, to guess as it did at its best. With 0, at the end."""
    noise: float = 0
    """Added to the whitened inputs."""
    weight_decay: float = 0


def quick(rows: int, width: int) -> Training:
    steps, hidden = int(np.clip(rows // 94, 200, 960)), 32 if width <= 4 else 64
    return Training(hidden=(hidden, hidden), activation=nn.ReLU, steps=steps, batch=128, rate=1e-2, checks=8)


def thorough(rows: int) -> Training:
    """For what distribution matching leaves. Stopping early would miss it: it shows only on unseen rows."""
    steps = int(np.clip(rows // 7, 50, 1200))
    return Training(
        hidden=(256, 64), activation=nn.GELU, steps=steps, batch=256, rate=6e-3, noise=0.35, weight_decay=1
    )


@torch.enable_grad()
def networks(
    white: Floats, training: Training, folds: Sequence[Fold], *, seed: int, device: torch.device
) -> list[Floats]:
    generators = Generators(range(seed, seed + len(folds)), "attacker")
    network = mlp([white.shape[1], *training.hidden, folds[0].classes], generators).to(device)
    for layer in range(1, len(network), 2):
        network[layer] = training.activation()
    adam = Adam(network.parameters(), [training.rate] * len(folds)).to(device)
    x, random = torch.as_tensor(white, device=device), torch.Generator(device).manual_seed(seed)

    def draw(parts: Sequence[Fold], count: int) -> Tensor:
        """[rows and their labels, folds, count], drawn equally often from every class."""
        chosen = (part.drawn(count, np.random.default_rng([seed, index])) for index, part in enumerate(parts))
        drawn = [(part.known[own], part.labels[own]) for part, own in zip(parts, chosen, strict=True)]
        return torch.as_tensor(np.stack(drawn, axis=1), device=device)

    def losses(batch: Tensor, noise: float = 0) -> Tensor:
        inputs = at(x, batch[0])
        if noise:
            inputs.add_(torch.randn(inputs.shape[1:], generator=random, device=device), alpha=noise)
        return cross_entropy(network(inputs), batch[1], x.new_ones(()))

    parts = (fold.learning_and_checking() if training.checks else (fold, fold) for fold in folds)
    learning, checking = zip(*parts, strict=True)
    checked, least = draw(checking, CHECKED_ROWS), x.new_full((len(folds),), torch.inf)
    best = {name: weight.detach().clone() for name, weight in network.named_parameters()}
    for step, batch in enumerate(
        draw(learning, training.steps * training.batch).split(training.batch, dim=2)
    ):
        pace = 1 - step / training.steps
        adam.step(losses(batch, training.noise), pace)
        with torch.no_grad():
            for weight in network.parameters() if training.weight_decay else ():
                weight.mul_(1 - pace * training.rate * training.weight_decay)
            if (step + 1) % (training.steps // max(training.checks, 1)) == 0:
                loss = losses(checked)
                for name, weight in network.named_parameters():
                    best[name] = torch.where((loss < least)[:, None, None], weight, best[name])
                least = least.fmin(loss)

    def scores(index: int) -> Floats:
        own = {name: weight[index : index + 1] for name, weight in best.items()}
        blocks = torch.as_tensor(folds[index].guess, device=device).split(4 * CHECKED_ROWS)
        logits = [torch.func.functional_call(network, own, at(x, rows[None]))[0] for rows in blocks]
        return log_softmax(torch.cat(logits).cpu().numpy(), axis=1)

    return [scores(index) for index in range(len(folds))]
