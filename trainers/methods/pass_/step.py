"""PASS (Dhar et al., 2021): a head and two panels of discriminators take turns of many batches.

one discriminator a panel minimises   CE(A, sensitive) + CE(P, private)
the head and C minimise               CE(C, identity) + α·max CE(A, uniform) + β·max CE(P, uniform)
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.nn import functional as F

from trainers.metrics.utility.pairs import Faces
from trainers.metrics.utility.verification import PairEvaluator
from trainers.metrics.weights import balanced_accuracy
from trainers.models.head import Head
from trainers.nn.adam import Adam
from trainers.nn.stacked import Generators, Linear
from trainers.protocols import Inputs
from trainers.recipe import Recipe
from trainers.settings import VerificationSettings
from trainers.training.batch import Batch, Weighted
from trainers.training.loop import Stack
from trainers.values import Ints

FEWEST_TURNS = 4
"""Turns are shortened if training would otherwise end before each side has answered the other."""


class Panel(nn.ModuleList):
    """Discriminators that all guess one attribute."""

    def __init__(self, width: int, labels: Weighted, count: int, generators: Generators) -> None:
        hidden = max(8, width // 2)
        super().__init__(
            nn.Sequential(
                Linear(width, hidden, generators), nn.SELU(), Linear(hidden, labels.classes, generators)
            )
            for _ in range(count)
        )
        self.labels = labels

    def forward(self, released: Tensor, members: slice = slice(None)) -> list[Tensor]:
        # SELU expects inputs of unit variance, and the coordinates of a unit vector are far smaller.
        seen = released * released.shape[-1] ** 0.5
        return [member(seen) for member in list(self)[members]]

    def losses(self, released: Tensor, rows: Tensor, members: slice = slice(None)) -> Tensor:
        """[members, trials]."""
        return torch.stack([self.labels.loss(logits, rows) for logits in self(released, members)])

    def certainty(self, released: Tensor) -> Tensor:
        """For each trial, the largest cross-entropy to a uniform guess."""
        return -torch.stack(self(released)).transpose(2, 3).log_softmax(2).mean((2, 3)).amin(0)

    def accuracy(self, released: Tensor, rows: Ints) -> list[float]:
        """For each trial, that of its best member."""
        labels = self.labels.labels[rows].cpu().numpy()
        guesses = torch.stack(self(released), dim=1).argmax(-1).cpu().numpy()
        return [max(balanced_accuracy(labels, guess) for guess in trial) for trial in guesses]


class PassLabels(NamedTuple):
    identity: Tensor
    """Of a training row, its person's place among those who are trained on."""
    sensitive: Weighted
    private: Weighted


class Networks(nn.Module):
    def __init__(self, model: Head, labels: PassLabels, count: int, generators: Generators) -> None:
        super().__init__()
        self.model = model
        self.fairness = Panel(model.weight.shape[-1], labels.sensitive, count, generators)
        self.privacy = Panel(model.weight.shape[-1], labels.private, count, generators)


class PassStack(Stack):
    networks: Networks
    alpha: Tensor
    beta: Tensor

    def __init__(
        self,
        recipes: Sequence[Recipe],
        networks: Networks,
        inputs: Inputs,
        rows: Ints,
        labels: PassLabels,
        evaluator: PairEvaluator,
        settings: VerificationSettings,
        accelerator: Accelerator,
    ) -> None:
        super().__init__(recipes, inputs, rows, accelerator)
        self.networks, self.labels, self.evaluator, self.settings = networks, labels, evaluator, settings
        self.register_buffer("alpha", torch.tensor([recipe.alpha for recipe in recipes]))
        self.register_buffer("beta", torch.tensor([recipe.beta for recipe in recipes]))
        self.people = nn.Parameter(self._mean_faces(rows))
        self.head_adam = Adam(
            [*networks.model.parameters(), self.people], [r.lr for r in recipes], accelerator
        )
        self.adams = nn.ModuleList(
            Adam([*a.parameters(), *p.parameters()], [r.adversary_lr for r in recipes], accelerator)
            for a, p in zip(networks.fairness, networks.privacy, strict=True)
        )

    def step(self, batch: Batch) -> None:
        length = max(1, min(self.settings.turn, batch.steps // FEWEST_TURNS))
        turn, place = divmod(batch.step, length)
        if turn % 2:
            return self.heads_turn(batch)
        age = turn // 2 % self.settings.restart
        if age == 0 and place == 0:
            self.restart(batch.generators)
        # A new panel learns together. After that its members learn one a round, and so come to differ.
        count = len(self.adams)
        return self.discriminators_turn(batch, [age % count] if age else range(count))

    def discriminators_turn(self, batch: Batch, members: Sequence[int]) -> None:
        networks = self.networks
        released = networks.model(batch.inputs).detach()
        for member in members:
            one = slice(member, member + 1)
            for _ in range(self.recipes[0].adversary_steps):
                fairness = networks.fairness.losses(released, batch.rows, one)
                privacy = networks.privacy.losses(released, batch.rows, one)
                cast(Adam, self.adams[member]).step(fairness + privacy)

    def heads_turn(self, batch: Batch) -> None:
        networks = self.networks
        released = networks.model(batch.inputs)
        logits = self.settings.scale * released @ F.normalize(self.people, dim=-1).mT
        identity = (
            -logits.log_softmax(-1).gather(-1, self.labels.identity[batch.rows][..., None]).mean((1, 2))
        )
        fairness, privacy = networks.fairness.certainty(released), networks.privacy.certainty(released)
        self.head_adam.step(identity + self.alpha * fairness + self.beta * privacy, batch.decay)

    def restart(self, generators: Generators) -> None:
        networks = self.networks
        fresh = Networks(networks.model, self.labels, len(self.adams), generators)
        networks.load_state_dict(fresh.state_dict())
        for name, moment in self.adams.named_buffers():
            if not name.endswith("rates"):
                moment.zero_()

    def validate(self) -> list[float]:
        """People who were never trained on have no identity loss, so the share of missed pairs stands in."""
        networks, evaluator = self.networks, self.evaluator
        released = torch.cat([networks.model(block) for block in self.inputs.blocks(evaluator.rows)], dim=1)
        rows = torch.as_tensor(evaluator.rows, device=released.device)[None]
        fairness, privacy = (
            panel.losses(released, rows).amin(0).clamp(max=math.log(panel.labels.classes))
            for panel in (networks.fairness, networks.privacy)
        )
        rewards = (self.alpha * fairness + self.beta * privacy).tolist()
        return [
            1 - evaluator.objectives(Faces(z, z))[0] - reward if z.isfinite().all() else math.nan
            for z, reward in zip(released, rewards, strict=True)
        ]

    @torch.no_grad()
    def _mean_faces(self, rows: Ints) -> Tensor:
        """[trials, people, width]. From random weights, a few images a person would wreck the head first."""
        released = torch.cat([self.networks.model(block) for block in self.inputs.blocks(rows)], dim=1)
        identity = self.labels.identity[rows]
        sums = released.new_zeros(len(released), int(identity.max()) + 1, released.shape[-1])
        return F.normalize(sums.index_add(1, identity, released), dim=-1)
