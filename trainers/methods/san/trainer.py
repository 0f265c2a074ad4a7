"""Semi-adversarial training on a study's faces, one autoencoder at a time."""

from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property

import safetensors.torch

from trainers.architectures import AutoencoderSizes
from trainers.context import Context
from trainers.data.samples import UNKNOWN, Split
from trainers.errors import Diverged
from trainers.inputs.recogniser import grey_faces
from trainers.methods.san.auxiliary import AuxiliaryNetworks, train_auxiliary
from trainers.methods.san.scoring import Scorer
from trainers.methods.san.step import SanStack
from trainers.methods.san.supervised import Genders
from trainers.metrics.results import References, Result
from trainers.models.perturber import Perturber
from trainers.models.torch_model import TorchModel
from trainers.nn.stacked import Weights, restore
from trainers.recipe import Recipe, Release
from trainers.training.trainer import EpochTrainer


class SanTrainer(EpochTrainer):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        codes, size = context.samples.private.codes, context.setup.san.size
        self.training, self.validation = (
            rows[codes[rows] != UNKNOWN]
            for rows in map(context.samples.rows, (Split.TRAIN, Split.VALIDATION))
        )
        self.genders = Genders(codes, self.training, context.device)
        self.release = Release(f"a grey face of {size} × {size} pixels")

    @cached_property
    def scorer(self) -> Scorer:
        context = self.context
        faces = grey_faces(context.samples.images, context.setup.san.size, context.cache, context.progress)
        return Scorer(
            context, faces, self.genders, train_auxiliary(context, faces, self.genders, self.training)
        )

    @property
    def auxiliary(self) -> AuxiliaryNetworks:
        return self.scorer.auxiliary

    def stack(self, recipes: Sequence[Recipe]) -> SanStack:
        (recipe,) = recipes
        return SanStack(
            recipe,
            deepcopy(self.auxiliary.perturber),
            self.auxiliary.matcher,
            self.inputs,
            self.training,
            self.validation,
            self.genders,
            self.context.accelerator,
        )

    def model(self, recipe: Recipe, weights: Weights) -> TorchModel:
        sizes = AutoencoderSizes(
            **self.context.setup.san.model_dump(include=set(AutoencoderSizes.model_fields))
        )
        return TorchModel(self.perturber(weights), self.release, sizes)

    def evaluate(self, recipe: Recipe, checkpoint: bytes) -> Result:
        return self.scorer.result(
            self.perturber(safetensors.torch.load(checkpoint)), self.release, recipe.seed
        )

    def references(self, recipe: Recipe, checkpoint: bytes) -> References:
        return self.scorer.references()

    def perturber(self, weights: Weights) -> Perturber:
        # Rounding to whole shades would turn NaN into an ordinary black image.
        if not all(weight.isfinite().all() for weight in weights.values()):
            raise Diverged("the autoencoder's weights are not finite")
        return restore(Perturber(self.context.setup.san), weights, "model.").to(self.context.device).eval()
