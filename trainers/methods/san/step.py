"""Semi-adversarial training (Mirjalili et al., 2018) against a frozen classifier G and matcher M.

the autoencoder minimises   distortion of SM and OP
                            + α·‖M(face) − M(SM)‖²
                            + β·(CE(G(SM), gender) + CE(G(OP), the other gender))
"""

from typing import Self

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.nn import functional as F

from trainers.methods.san.supervised import Genders
from trainers.models.perturber import FaceNetwork, Perturber, Prototype
from trainers.nn.adam import Adam
from trainers.protocols import Inputs
from trainers.recipe import Recipe
from trainers.training.batch import Batch
from trainers.training.loop import Stack
from trainers.values import Ints

UNIT = 16.0
"""In shades of grey, the error that costs as much as one unit of the other losses."""


def distortion(faces: Tensor, perturbed: Tensor) -> Tensor:
    return ((perturbed - faces) / UNIT).square().mean()


class SanStack(Stack):
    def __init__(
        self,
        recipe: Recipe,
        model: Perturber,
        matcher: FaceNetwork,
        inputs: Inputs,
        rows: Ints,
        validation: Ints,
        genders: Genders,
        accelerator: Accelerator,
    ) -> None:
        super().__init__([recipe], inputs, rows, accelerator)
        self.networks = nn.ModuleDict({"model": model})
        self.matcher, self.validation, self.genders = matcher, validation, genders
        self.adam = Adam(model.autoencoder.parameters(), [recipe.lr], accelerator)
        for frozen in model.classifier, matcher:
            frozen.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        """Only the frozen networks have a training mode, in which their statistics would drift."""
        return super().train(False)

    def step(self, batch: Batch) -> None:
        self.adam.step(self.loss(batch.inputs[0], batch.rows[0]), batch.decay)

    def loss(self, faces: Tensor, rows: Tensor) -> Tensor:
        (recipe,), model, genders = self.recipes, self.networks.model, self.genders
        assert isinstance(model, Perturber)
        same, opposite = model.autoencoder(faces, genders.codes[rows], Prototype.SM, Prototype.OP)
        loss = (distortion(faces, same) + distortion(faces, opposite)) / 2
        if recipe.alpha:
            before, after = (F.normalize(self.matcher(each)) for each in (faces, same))
            loss = loss + recipe.alpha * (before - after).square().sum(1).mean()
        if recipe.beta:
            kept = genders.loss(model.classifier, same, rows)
            flipped = genders.loss(model.classifier, opposite, rows, flipped=True)
            loss = loss + recipe.beta * (kept + flipped)
        return loss

    def validate(self) -> list[float]:
        rows, total = torch.as_tensor(self.validation, device=self.accelerator.device), 0.0
        for (faces,) in self.inputs.blocks(self.validation):
            total += len(faces) * float(self.loss(faces, rows[: len(faces)]))
            rows = rows[len(faces) :]
        return [total / len(self.validation)]
