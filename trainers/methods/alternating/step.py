"""The paper's training: two adversaries and the model take turns, batch by batch.

adversaries minimise   CE(A, sensitive) + CE(P, private)
F and C minimise       CE(C, Y) − α·CE(A, sensitive) − β·CE(P, private)
"""

import math
from collections.abc import Sequence
from functools import cached_property

import torch
from accelerate import Accelerator
from torch import Tensor, nn

from trainers.data.samples import Split
from trainers.models.classifier import Classifier, Output
from trainers.nn.adam import Adam
from trainers.nn.backprop import Pass
from trainers.nn.device import send
from trainers.nn.padding import leading, resized
from trainers.nn.stacked import Generators, Weights, mlp, soft_cross_entropy
from trainers.protocols import Inputs
from trainers.recipe import Recipe
from trainers.tasks import Task
from trainers.training.batch import Batch, Supervision, Truths
from trainers.training.classifier import set_thresholds
from trainers.training.loop import Stack
from trainers.values import Ints

Shapes = dict[str, torch.Size]


def hidden_width(released: int) -> int:
    return min(max(2 * released, 32), 256)


class Adversaries(nn.Module):
    """A guesses the sensitive attribute, and P the private one."""

    needs_fairness = needs_privacy = True
    """Whether any trial of the stack has an α, and a β. P learns anyway, since its accuracy is shown."""

    def __init__(self, width: int, labels: Supervision, generators: Generators) -> None:
        super().__init__()
        hidden = [hidden_width(width)] * 2
        self.fairness = mlp([width + labels.told, *hidden, labels.sensitive.classes], generators)
        self.privacy = mlp([width, *hidden, labels.private.classes], generators)

    def forward(self, released: Tensor, truths: Truths) -> tuple[Tensor, Tensor]:
        """Each trial's CE(A, sensitive) and CE(P, private)."""
        fairness = privacy = released.new_zeros(len(released))
        if self.needs_fairness:
            fairness = soft_cross_entropy(self.fairness(_with_target(released, truths)), truths.sensitive)
        if self.needs_privacy:
            privacy = soft_cross_entropy(self.privacy(released), truths.private)
        return fairness, privacy

    def gradients(self, released: Tensor, truths: Truths) -> list[Tensor]:
        """Of CE(A, sensitive) + CE(P, private), for A's weights and then P's."""
        of_a, of_p = self._weights
        privacy = Pass(of_p, released).gradients(truths.private)
        if not self.needs_fairness:
            return [*map(torch.zeros_like, of_a), *privacy]
        return [*Pass(of_a, _with_target(released, truths)).gradients(truths.sensitive), *privacy]

    @cached_property
    def _weights(self) -> tuple[list[Tensor], list[Tensor]]:
        return list(self.fairness.parameters()), list(self.privacy.parameters())


def _with_target(released: Tensor, truths: Truths) -> Tensor:
    return torch.cat([released, truths.told.expand(len(released), -1, -1)], dim=-1)


class Networks(nn.Module):
    def __init__(self, model: Classifier, adversaries: Adversaries) -> None:
        super().__init__()
        self.model, self.adversaries = model, adversaries


class AlternatingStack(Stack):
    networks: Networks
    alpha: Tensor
    beta: Tensor
    replayable = True

    def __init__(
        self,
        recipes: Sequence[Recipe],
        networks: Networks,
        model_adam: Adam,
        shapes: Sequence[Shapes],
        labels: Supervision,
        inputs: Inputs,
        rows: Ints,
        task: Task,
        accelerator: Accelerator,
    ) -> None:
        """`shapes` are those of each trial's own weights, without padding."""
        super().__init__(recipes, inputs, rows, accelerator)
        self.networks, self.shapes, self.labels, self.task = networks, shapes, labels, task
        self.register_buffer("alpha", torch.tensor([recipe.alpha for recipe in recipes]))
        self.register_buffer("beta", torch.tensor([recipe.beta for recipe in recipes]))
        self.model_adam = model_adam
        networks.adversaries.needs_fairness = any(recipe.alpha for recipe in recipes)
        networks.adversaries.needs_privacy = any(recipe.beta for recipe in recipes)
        self.adversary_adam = Adam(
            networks.adversaries.parameters(), [r.adversary_lr for r in recipes], accelerator
        )

    def step(self, batch: Batch) -> None:
        output, truths = self.networks.model(batch.inputs, batch.noise), self.labels.truths(batch.rows)
        self.adversaries_turn(output, truths)
        self.models_turn(output, truths, batch.decay)

    def adversaries_turn(self, output: Output, truths: Truths) -> None:
        for trials, adversaries, adam in self.adversary_steps:
            adam.apply_gradients(adversaries.gradients(output.released[:trials], truths.first(trials)))

    def models_turn(self, output: Output, truths: Truths, decay: Tensor) -> None:
        task = soft_cross_entropy(output.logits, truths.target)
        fairness, privacy = self.networks.adversaries(output.released, truths)
        self.model_adam.step(task - self.alpha * fairness - self.beta * privacy, decay)

    @cached_property
    def adversary_steps(self) -> list[tuple[int, Adversaries, Adam]]:
        """For each step of a turn: how many of the first trials take it, their adversaries, their Adam."""
        steps = [recipe.adversary_steps for recipe in self.recipes]
        assert steps == sorted(steps, reverse=True)
        counts = [sum(wanted > step for wanted in steps) for step in range(steps[0])]
        return [
            (count, *leading(count, (self.networks.adversaries, self.adversary_adam))) for count in counts
        ]

    def validate(self) -> list[float]:
        model, labels = self.networks.model, self.labels
        validation = self.task.evaluators[Split.VALIDATION].rows
        set_thresholds(model, self.inputs, self.task)

        rows, sums = send(torch.as_tensor(validation), self.alpha.device)[None], []
        for block in self.inputs.blocks(validation):
            size = block.shape[1]
            output, truths, rows = model(block), labels.truths(rows[:, :size]), rows[:, size:]
            losses = (
                soft_cross_entropy(output.logits, truths.target),
                *self.networks.adversaries(output.released, truths),
            )
            sums.append(torch.stack(losses) * size)
        task, fairness, privacy = torch.stack(sums).sum(0) / len(validation)
        # An adversary that does worse than a blind guess is only confused, which earns nothing.
        return (
            task
            - self.alpha * fairness.clamp(max=math.log(labels.sensitive.classes))
            - self.beta * privacy.clamp(max=math.log(labels.private.classes))
        ).tolist()

    def weights(self, trial: int, state: Weights | None = None) -> Weights:
        padded = super().weights(trial, state)
        return {name: resized(padded[name], *shape) for name, shape in self.shapes[trial].items()}
