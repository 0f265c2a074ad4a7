"""Adversarial debiasing on a study's samples."""

from collections.abc import Hashable, Sequence

import torch
from torch import Tensor

from trainers.methods.debias.adversary import OnQuantities, OnScores
from trainers.methods.debias.step import Networks, ProjectedStack
from trainers.models.classifier import Regressor
from trainers.nn.stacked import Generators
from trainers.recipe import Recipe
from trainers.training.batch import Weighted
from trainers.training.classifier import ClassifierTrainer


class DebiasTrainer(ClassifierTrainer):
    def stack_key(self, recipe: Recipe) -> Hashable:
        return recipe if self.reads_pixels else (recipe.bottleneck, recipe.adversary_steps)


class DebiasClassifier(DebiasTrainer):
    def stack(self, recipes: Sequence[Recipe]) -> ProjectedStack:
        context, labels = self.context, self.labels
        generators = Generators([recipe.seed for recipe in recipes], "weights")
        networks = Networks(
            self.classifier(recipes, generators),
            OnScores(labels.target, labels.sensitive, context.setup.metrics.parity, generators),
        )
        return ProjectedStack(
            recipes,
            networks,
            self.optimiser(networks.model, recipes, None),
            labels.target.loss,
            self.inputs,
            self.training,
            self.task,
            context.accelerator,
        )


class DebiasRegressor(DebiasTrainer):
    def stack(self, recipes: Sequence[Recipe]) -> ProjectedStack:
        context, samples, metrics = self.context, self.context.samples, self.context.setup.metrics
        values = samples.quantities.values
        centre, spread = float(values[self.training].mean()), float(values[self.training].std()) or 1.0
        target, weight = (
            torch.tensor(column, dtype=torch.float32, device=context.device)
            for column in ((values - centre) / spread, samples.weight / samples.weight[self.training].mean())
        )

        def loss(outputs: Tensor, rows: Tensor) -> Tensor:
            return ((outputs[..., 0] - target[rows]).square() * weight[rows]).mean(1) / 2

        generators = Generators([recipe.seed for recipe in recipes], "weights")
        networks = Networks(
            Regressor(self.stem(), self.architecture(recipes[0]), generators, centre, spread),
            OnQuantities(
                target, Weighted.of(samples.sensitive, samples, context.device), metrics.gap, generators
            ),
        )
        adam = self.optimiser(networks.model, recipes, None)
        return ProjectedStack(
            recipes, networks, adam, loss, self.inputs, self.training, self.task, context.accelerator
        )
