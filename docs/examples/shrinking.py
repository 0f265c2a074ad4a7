"""A method as a class: the direction between the two classes' means, turned away from the groups'."""

import numpy as np
import safetensors.torch
import torch

import hpo
from trainers.data.samples import Split
from trainers.methods.base import Method
from trainers.models.torch_model import Network, TorchModel
from trainers.protocols import Checkpoint, Trainer
from trainers.recipe import Release


class Shrinking(Method):
    tasks = ("classification",)

    def parameters(self, setup):
        return {"shrinkage": hpo.Range(0, 1)}

    def prepare(self, context):
        return ShrinkingTrainer(context)


class ShrinkingTrainer(Trainer):
    def __init__(self, context):
        self.context, self.inputs, self.task = context, context.vectors, context.task
        self.rows = context.samples.rows(*Split)

    def fit(self, recipes, monitor=None, snapshot=None):
        samples, matrix = self.context.samples, self.inputs.matrix
        training, validation = samples.rows(Split.TRAIN), samples.rows(Split.VALIDATION)
        x, checkpoints = matrix[training], []
        target, group = (
            x[codes == 1].mean(0) - x[codes == 0].mean(0)
            for codes in (samples.labels.codes[training], samples.sensitive.codes[training])
        )
        for recipe in recipes:
            weight = target - recipe.parameters["shrinkage"] * (target @ group) / (group @ group) * group
            line = Line(*map(torch.tensor, (weight, -np.median(x @ weight), 0.5)))
            scores = line.outputs(torch.from_numpy(matrix[validation]))["score"].numpy()
            line.threshold.fill_(self.task.operating_threshold(scores, recipe.threshold))
            checkpoints.append(Checkpoint(safetensors.torch.save(line.state_dict())))
        return checkpoints

    def load(self, recipe, checkpoint):
        line = Line(**safetensors.torch.load(checkpoint)).to(self.context.device)
        return TorchModel(line, Release("the score", threshold=float(line.threshold)))


class Line(Network):
    def __init__(self, weight, bias, threshold):
        super().__init__()
        self.weight, self.bias, self.threshold = map(torch.nn.Buffer, (weight, bias, threshold))

    def outputs(self, x):
        score = (x @ self.weight + self.bias).sigmoid()
        return {"prediction": (score > self.threshold).long(), "score": score, "z": score[:, None]}
