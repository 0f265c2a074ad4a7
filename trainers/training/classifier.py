"""What the methods share whose model is an extractor with a classifier, or a regressor, on top."""

from collections.abc import Sequence
from functools import cached_property

import torch
from accelerate import Accelerator
from torch import nn

from trainers.architectures import Predictor
from trainers.data.samples import Split
from trainers.models.classifier import Classifier, positive_score, untrained
from trainers.models.torch_model import TorchModel
from trainers.nn.adam import Adam
from trainers.nn.device import for_inference
from trainers.nn.stacked import Generators, Weights, restore
from trainers.protocols import Inputs
from trainers.recipe import Recipe
from trainers.tasks import Task
from trainers.training.batch import Supervision
from trainers.training.gpu import REPAYING_IMAGES, compiled
from trainers.training.trainer import EpochTrainer

WARM_UP = 0.15
"""The share of a fine-tune's steps over which its rate rises from 0."""
HEAD_RATE = 2e-3
"""The least for the new layers on a backbone, which would hardly move at the rate of a transformer."""


class ClassifierTrainer(EpochTrainer):
    _compiles = True

    @cached_property
    def labels(self) -> Supervision:
        return Supervision.of(self.context.samples, self.context.setup, self.context.device)

    def architecture(self, recipe: Recipe) -> Predictor:
        setup, samples = self.context.setup, self.context.samples
        return Predictor(
            kind="regression" if setup.data.regression else "classification",
            backbone=setup.backbone_name,
            inputs=self.inputs.width,
            hidden=() if setup.finetunes else (setup.model.hidden,),
            features=None if setup.finetunes else setup.model.features,
            outputs=1 if setup.data.regression else max(samples.class_counts),
            findings=samples.class_counts if samples.findings else (),
            bottleneck=recipe.bottleneck,
        )

    def stem(self) -> nn.Module:
        stem, context, train = self.inputs.stem(), self.context, self.context.setup.train
        long = train.epochs * len(self.training) >= REPAYING_IMAGES
        if not (self.reads_pixels and long and self._compiles and context.device.type == "cuda"):
            return stem
        rows = torch.as_tensor(self.training[: train.batch_size][:: context.accelerator.num_processes])
        quick = compiled(stem, next(self.inputs.batches(rows[None, None], Generators([0])))[0])
        self._compiles = quick is not stem
        return quick

    def classifier(self, recipes: Sequence[Recipe], generators: Generators) -> Classifier:
        thresholds = [recipe.threshold for recipe in recipes]
        return Classifier(self.stem(), self.architecture(recipes[0]), thresholds, generators)

    def optimiser(
        self, model: Classifier, recipes: Sequence[Recipe], accelerator: Accelerator | None
    ) -> Adam:
        rates, train = [recipe.lr for recipe in recipes], self.context.setup.train
        # A study of an earlier format goes on as its baseline was trained.
        if not self.context.setup.finetunes or self.context.samples.format < 3:
            return Adam(model.parameters(), rates, accelerator)
        steps = train.epochs * max(1, len(self.training) // train.batch_size)
        head = *model.extractor.parameters(), *model.classifier.parameters()
        factors: dict[torch.Tensor, float] = dict.fromkeys(head, max(1.0, HEAD_RATE / rates[0]))
        return Adam(model.parameters(), rates, accelerator, warm_up=round(WARM_UP * steps), factors=factors)

    def model(self, recipe: Recipe, weights: Weights) -> TorchModel:
        sizes = self.architecture(recipe)
        network = restore(untrained(sizes, self.context.vectors.frozen), weights, "model.")
        return TorchModel(for_inference(network, self.context.device), network.release, sizes)


def set_thresholds(model: Classifier, inputs: Inputs, task: Task) -> None:
    """Before an epoch is validated, so that the model that is kept is read at the task's operating point."""
    if not task.metrics.sets_threshold:
        return  # This saves a pass over the validation rows.
    logits = model.run(inputs, task.evaluators[Split.VALIDATION].rows).logits
    scores = positive_score(logits).nan_to_num().cpu().numpy()
    model.threshold.copy_(torch.tensor(list(map(task.operating_threshold, scores, model.threshold.tolist()))))
