"""Alternating training on a study's samples."""

from collections.abc import Hashable, Sequence

from torch import Tensor

from trainers.methods.alternating.step import Adversaries, AlternatingStack, Networks, hidden_width
from trainers.metrics.weights import balanced_accuracy
from trainers.models.mixed import MixedClassifier
from trainers.nn.padding import fill
from trainers.nn.stacked import Generators, Weights, restore, views
from trainers.protocols import Monitor
from trainers.recipe import Recipe
from trainers.training.classifier import ClassifierTrainer
from trainers.training.trainer import Best
from trainers.values import Ints


class AlternatingTrainer(ClassifierTrainer):
    def stack_key(self, recipe: Recipe) -> Hashable:
        """A GPU pays for launching kernels, and a CPU for padding too: there, wide releases train apart."""
        if self.reads_pixels:
            return recipe
        features = self.context.setup.model.features if recipe.bottleneck.kind == "none" else 0
        return (
            hidden_width(recipe.bottleneck.width or features) if self.context.device.type == "cpu" else None
        )

    def best_epochs(
        self, recipes: Sequence[Recipe], monitor: Monitor | None = None, snapshot: bytes | None = None
    ) -> list[Best | None]:
        """In a stack, those with the most adversary steps come first."""
        order = sorted(range(len(recipes)), key=lambda place: -recipes[place].adversary_steps)
        best = super().best_epochs([recipes[place] for place in order], monitor, snapshot)
        return [best[order.index(place)] for place in range(len(recipes))]

    def stack(self, recipes: Sequence[Recipe]) -> AlternatingStack:
        alone = [self._networks(recipe) for recipe in recipes]
        shapes = [{name: weight.shape for name, weight in views(networks, 0).items()} for networks in alone]
        networks = alone[0]
        if len(alone) > 1:
            networks = self._networks(recipes[0])
            if len({recipe.bottleneck for recipe in recipes}) > 1:
                networks.model = MixedClassifier(
                    [trial.model for trial in alone], self.architecture(recipes[0])
                )
            fill(networks, alone)
        return AlternatingStack(
            recipes,
            networks,
            self.optimiser(networks.model, recipes, self.context.accelerator),
            shapes,
            self.labels,
            self.inputs,
            self.training,
            self.task,
            self.context.accelerator,
        )

    def adversary_accuracy(self, recipe: Recipe, weights: Weights, released: Tensor, rows: Ints) -> float:
        adversaries = Adversaries(released.shape[1], self.labels, Generators([0]))
        privacy = restore(adversaries, weights, "adversaries.").privacy.to(released.device)
        guesses = privacy(released[None])[0].argmax(-1).cpu().numpy()
        return balanced_accuracy(self.context.samples.private.codes[rows], guesses)

    def _networks(self, recipe: Recipe) -> Networks:
        generators = Generators([recipe.seed], "weights")
        model = self.classifier([recipe], generators)
        return Networks(model, Adversaries(model.width, self.labels, generators))
