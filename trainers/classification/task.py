"""A classification study's data, ready to train stacks of trials on and to score their models."""

from collections.abc import Sequence

import numpy as np
import torch
from accelerate import Accelerator

from trainers.classification.alternating import Adversaries, Alternating, Networks
from trainers.classification.labels import Supervision
from trainers.classification.model import Classifier, Layout, positive_score
from trainers.classification.scoring import Scorer
from trainers.data.samples import Samples, Split
from trainers.errors import Diverged
from trainers.inputs.base import Inputs
from trainers.recipe import Recipe
from trainers.results import References, Result
from trainers.settings import Setup
from trainers.training.stacked import Streams, Weights, restore


class Classification:
    def __init__(self, samples: Samples, inputs: Inputs, setup: Setup, accelerator: Accelerator) -> None:
        self.samples, self.inputs, self.setup, self.accelerator = samples, inputs, setup, accelerator
        self.scorer = Scorer(samples, setup, accelerator.device)
        self.labels = Supervision.of(samples, setup.metrics, accelerator.device)
        self.layout = Layout.of(setup, inputs.width, self.labels.target.classes)
        self.stackable = not setup.finetunes

    def method(self, recipes: Sequence[Recipe]) -> Alternating:
        training = self.samples.rows(Split.TRAIN)
        return Alternating(
            recipes, self._networks(recipes), self.inputs, training, self.scorer.validation, self.accelerator
        )

    def score(self, recipe: Recipe, weights: Weights) -> Result:
        networks = self.restored(recipe, weights)
        model = networks.model
        released, logits = model.run(self.inputs, np.arange(len(self.samples)))
        if not (released.isfinite().all() and logits.isfinite().all()):
            raise Diverged("the model's output is not finite on some rows")
        with torch.no_grad():
            validation, test = (
                networks.adversary_accuracy(released[:, judge.rows], judge.rows)[0]
                for judge in (self.scorer.validation, self.scorer.test)
            )
        return self.scorer.result(
            recipe,
            released=released[0].cpu().numpy(),
            predicted=model.decide(logits)[0].cpu().numpy(),
            scores=positive_score(logits)[0].cpu().numpy(),
            threshold=float(model.threshold),
            adversary_accuracy=(validation, test),
        )

    def references(self, recipe: Recipe, weights: Weights) -> References:
        logits = self.restored(recipe, weights).model.run(self.inputs, np.arange(len(self.samples))).logits
        return self.scorer.references(self.inputs.undefended(), positive_score(logits)[0].cpu().numpy())

    def restored(self, recipe: Recipe, weights: Weights) -> Networks:
        networks = self._networks([recipe])
        restore(networks, weights)
        return networks.to(self.accelerator.device).eval()

    def _networks(self, recipes: Sequence[Recipe]) -> Networks:
        streams = Streams([recipe.seed for recipe in recipes], "weights")
        thresholds = [recipe.threshold for recipe in recipes]
        model = Classifier(self.inputs.stem(), self.layout, recipes[0].bottleneck, thresholds, streams)
        return Networks(model, Adversaries(model.width, self.labels, streams))
