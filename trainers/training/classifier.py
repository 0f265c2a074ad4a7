"""What the methods share whose model is an extractor with a classifier, or a regressor, on top."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import nn

from trainers.architectures import Predictor
from trainers.data.samples import Split
from trainers.models.classifier import Classifier, positive_score, untrained
from trainers.models.torch_model import TorchModel
from trainers.nn.device import for_inference
from trainers.nn.stacked import Generators, Weights, restore
from trainers.protocols import Inputs
from trainers.recipe import Recipe
from trainers.tasks import Task
from trainers.training.batch import Supervision
from trainers.training.gpu import REPAYING_IMAGES, compiled
from trainers.training.trainer import EpochTrainer


class ClassifierTrainer(EpochTrainer):
    _compiles = True

    @cached_property
    def labels(self) -> Supervision:
        return Supervision.of(self.context.samples, self.context.setup, self.context.device)

    def architecture(self, recipe: Recipe) -> Predictor:
        setup = self.context.setup
        return Predictor(
            kind="regression" if setup.data.regression else "classification",
            backbone=setup.backbone_name,
            inputs=self.inputs.width,
            hidden=() if setup.finetunes else (setup.model.hidden,),
            features=None if setup.finetunes else setup.model.features,
            outputs=1 if setup.data.regression else len(self.context.samples.labels.classes),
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
