"""A classification study that is trained by adversarial debiasing, and scored like any other."""

from collections.abc import Sequence

import numpy as np
from accelerate import Accelerator

from trainers.classification.labels import Supervision
from trainers.classification.model import Classifier, Layout, Output, positive_score
from trainers.classification.scoring import Scorer
from trainers.data.samples import Samples, Split
from trainers.debias.adversary import OnScores
from trainers.debias.projected import Networks, Projected
from trainers.errors import Diverged
from trainers.inputs.base import Inputs
from trainers.recipe import Recipe
from trainers.results import References, Result
from trainers.settings import Setup
from trainers.training.stacked import Streams, Weights, restore


class Debiasing:
    def __init__(self, samples: Samples, inputs: Inputs, setup: Setup, accelerator: Accelerator) -> None:
        self.samples, self.inputs, self.setup, self.accelerator = samples, inputs, setup, accelerator
        self.scorer = Scorer(samples, setup, accelerator.device)
        self.labels = Supervision.of(samples, setup.metrics, accelerator.device)
        self.layout = Layout.of(setup, inputs.width, self.labels.target.classes)
        self.stackable = not setup.finetunes

    def method(self, recipes: Sequence[Recipe]) -> Projected:
        networks, loss = self._networks(recipes), self.labels.target.loss
        training, judge = self.samples.rows(Split.TRAIN), self.scorer.validation
        return Projected(recipes, networks, loss, self.inputs, training, judge, self.accelerator)

    def score(self, recipe: Recipe, weights: Weights) -> Result:
        model, (released, logits) = self._run(recipe, weights)
        return self.scorer.result(
            recipe,
            released=released[0].cpu().numpy(),
            predicted=model.decide(logits)[0].cpu().numpy(),
            scores=positive_score(logits)[0].cpu().numpy(),
            threshold=float(model.threshold),
        )

    def references(self, recipe: Recipe, weights: Weights) -> References:
        _, output = self._run(recipe, weights)
        return self.scorer.references(
            self.inputs.undefended(), positive_score(output.logits)[0].cpu().numpy()
        )

    def _run(self, recipe: Recipe, weights: Weights) -> tuple[Classifier, Output]:
        networks = self._networks([recipe])
        restore(networks, weights)
        model = networks.model.to(self.accelerator.device).eval()
        output = model.run(self.inputs, np.arange(len(self.samples)))
        if not (output.released.isfinite().all() and output.logits.isfinite().all()):
            raise Diverged("the model's output is not finite on some rows")
        return model, output

    def _networks(self, recipes: Sequence[Recipe]) -> Networks:
        streams = Streams([recipe.seed for recipe in recipes], "weights")
        thresholds, labels = [recipe.threshold for recipe in recipes], self.labels
        model = Classifier(self.inputs.stem(), self.layout, recipes[0].bottleneck, thresholds, streams)
        return Networks(model, OnScores(labels.target, labels.sensitive, self.setup.metrics.gap, streams))
