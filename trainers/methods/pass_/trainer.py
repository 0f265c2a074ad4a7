"""PASS on a study's embeddings: where its heads start, and how they are trained."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from trainers.architectures import Verifier
from trainers.context import Context
from trainers.data.samples import Split
from trainers.methods.pass_.step import Networks, PassLabels, PassStack
from trainers.models.head import Head
from trainers.models.torch_model import TorchModel
from trainers.nn.stacked import Generators, Weights, restore
from trainers.recipe import Bottleneck, Recipe, Release
from trainers.training.batch import Weighted
from trainers.training.trainer import EpochTrainer
from trainers.values import Ints


class PassTrainer(EpochTrainer):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        samples, device = context.samples, context.device
        identity = np.zeros(len(samples), np.int64)
        identity[self.training] = np.unique(samples.labels.codes[self.training], return_inverse=True)[1]
        attributes = (Weighted.of(each, samples, device) for each in (samples.sensitive, samples.private))
        self.labels = PassLabels(torch.tensor(identity, device=device), *attributes)

    def stack_key(self, recipe: Recipe) -> Hashable:
        return recipe.bottleneck, recipe.adversary_steps

    def stack(self, recipes: Sequence[Recipe]) -> PassStack:
        context, networks = self.context, self._networks(recipes)
        mean, axes, erased_axes = self._start
        for trial, recipe in enumerate(recipes):
            # The paper's own head, which the grid measures, owes all its privacy to its discriminators.
            erases = recipe.beta > 0 and recipe.bottleneck.kind == "narrow"
            networks.model.start(trial, mean, erased_axes if erases else axes)
        return PassStack(
            recipes,
            networks.to(context.device),
            self.inputs,
            self.training,
            self.labels,
            self.task.evaluators[Split.VALIDATION],
            context.setup.verification,
            context.accelerator,
        )

    def model(self, recipe: Recipe, weights: Weights) -> TorchModel:
        inputs, width = weights["model.weight"].shape
        head = restore(Head(inputs, width), weights, "model.").to(self.context.device)
        return TorchModel(head, Release(f"{width} features"), Verifier(inputs=inputs, width=width))

    def adversary_accuracy(self, recipe: Recipe, weights: Weights, released: Tensor, rows: Ints) -> float:
        networks = restore(self._networks([recipe]), weights).to(released.device)
        return networks.privacy.accuracy(released[None], rows)[0]

    @cached_property
    def _start(self) -> tuple[Tensor, Tensor, Tensor]:
        """The embeddings' mean, their principal axes, and those axes with the private attribute erased."""
        embeddings = torch.tensor(self.context.vectors.matrix[self.training])
        private = torch.tensor(self.context.samples.private.codes[self.training])
        return embeddings.mean(0), principal_axes(embeddings), principal_axes(embeddings, private)

    def _networks(self, recipes: Sequence[Recipe]) -> Networks:
        head = Head(self.inputs.width, head_width(recipes[0].bottleneck, self.inputs.width), len(recipes))
        generators = Generators([recipe.seed for recipe in recipes], "weights")
        return Networks(head, self.labels, self.context.setup.verification.discriminators, generators)


def head_width(bottleneck: Bottleneck, inputs: int) -> int:
    """PASS halves its recogniser's width. A head wider than its input would only repeat itself."""
    return min(bottleneck.width, inputs) or max(1, inputs // 2)


def principal_axes(embeddings: Tensor, erased: Tensor | None = None) -> Tensor:
    """[inputs, inputs], the widest first. Along none of them do the means of `erased`'s classes differ."""
    x = embeddings.double() - embeddings.double().mean(0)
    kept = torch.eye(x.shape[1], dtype=x.dtype)
    if erased is not None:
        means = torch.stack([x[erased == label].mean(0) for label in erased[erased >= 0].unique()])
        differences = means[1:] - means[0]
        kept -= torch.linalg.pinv(differences) @ differences
    axes = torch.linalg.eigh(kept @ (x.T @ x) @ kept).eigenvectors
    # An erased axis is exactly 0: an attacker would magnify whatever rounding left of it.
    axes = axes * ((kept @ axes).norm(dim=0) > 0.5)
    # The sign of an eigenvector is arbitrary, and would differ from one machine to the next.
    signs = axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()
    return (axes * signs).flip(1).float()
