"""The extractor F, what it may release, and the classifier C that reads nothing else."""

from collections.abc import Callable
from copy import deepcopy
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trainers.architectures import Predictor
from trainers.inputs.tensors import Standardise
from trainers.models.findings import Findings
from trainers.models.torch_model import Network
from trainers.nn.stacked import BatchNorm, Generators, Linear, Stacked, mlp
from trainers.protocols import Inputs
from trainers.recipe import Bottleneck, Release
from trainers.values import Ints

CLASSIFIER_HIDDEN = 32
SOFTNESS = 0.5
"""In logits, how far a decision is blurred in training so that it has a gradient."""


class Output(NamedTuple):
    released: Tensor
    logits: Tensor


class Classifier(Stacked, Network):
    threshold: Tensor

    def __init__(
        self, stem: nn.Module, sizes: Predictor, thresholds: list[float], generators: Generators
    ) -> None:
        super().__init__()
        self.bottleneck, self.classes = sizes.bottleneck, sizes.outputs
        findings, outputs = len(sizes.findings), sizes.outputs * (len(sizes.findings) or 1)
        self.register_buffer("threshold", torch.tensor([[cut] * findings or cut for cut in thresholds]))
        self.findings = Findings(sizes.findings) if findings else None
        self.stem = stem
        if width := self.bottleneck.width or sizes.features:
            self.extractor = mlp([sizes.inputs, *sizes.hidden, width], generators)
            self.classifier: nn.Module = mlp([width, CLASSIFIER_HIDDEN, outputs], generators)
        else:
            width = sizes.inputs
            self.extractor = nn.Sequential()
            self.classifier = Linear(width, outputs, generators)
        if self.bottleneck.width:
            self.extractor.extend([BatchNorm(width, len(generators)), nn.Tanh()])
        decision_width = sum(1 if classes == 2 else classes for classes in sizes.findings or [self.classes])
        self.width = decision_width if self.bottleneck.kind == "decision" else width

    @property
    def release(self) -> Release:
        described, discrete = self.bottleneck.describe(self.width), self.bottleneck.discrete
        if self.findings:
            cuts = zip(self.threshold[0].tolist(), self.findings.classes, strict=True)
            return Release(
                described, discrete, None, tuple(cut if count == 2 else None for cut, count in cuts)
            )
        return Release(described, discrete, float(self.threshold) if self.classes == 2 else None)

    def outputs(self, inputs: Tensor) -> dict[str, Tensor]:
        released, logits = self(inputs[None])
        decided = self.decide(logits)
        if self.findings:
            probability = self.findings.probability(logits)
            ungraded = torch.where(self.findings.binary, decided.type_as(logits), 1.0)
        else:
            probability = positive_score(logits) if self.classes == 2 else logits.softmax(-1).amax(-1)
            ungraded = released.amax(-1)
        # Beside the decision alone, a graded score would tell more than the attackers were given.
        score = ungraded if self.bottleneck.kind == "decision" else probability
        return {
            "prediction": decided[0],
            "score": score[0],
            "z": released[0],
            "probability": probability[0],
        }

    def forward(self, inputs: Tensor, noise: Tensor | None = None) -> Output:
        """With `noise`, as in training, the steps that have no gradient are smoothed."""
        features = self.extractor(self.stem(inputs.flatten(0, 1)).unflatten(0, inputs.shape[:2]))
        if self.bottleneck.kind == "code":
            features = quantised(features, 2 / (self.bottleneck.levels - 1), noise)
        logits = self.logits(features)
        if self.bottleneck.kind == "decision":
            return Output(self._decision(logits, soft=noise is not None), logits)
        return Output(features, logits)

    def logits(self, features: Tensor) -> Tensor:
        logits = self.classifier(features)
        return self.findings(logits) if self.findings else logits

    def run(self, inputs: Inputs, rows: Ints) -> Output:
        with torch.no_grad():
            released, logits = zip(*map(self, inputs.blocks(rows)), strict=True)
        return Output(torch.cat(released, dim=1), torch.cat(logits, dim=1))

    def decide(self, logits: Tensor) -> Tensor:
        """[trials, rows]: the class, or that of each finding."""
        if self.findings:
            return self.findings.decide(logits, self.threshold)
        if self.classes == 2:
            return (positive_score(logits) > self.threshold[:, None]).long()
        return logits.argmax(-1)

    def _decision(self, logits: Tensor, *, soft: bool) -> Tensor:
        if self.findings:
            return self.findings.decision(logits, self.threshold, SOFTNESS if soft else None)
        if self.classes > 2:
            return (
                (logits / SOFTNESS).softmax(-1)
                if soft
                else F.one_hot(self.decide(logits), self.classes).type_as(logits)
            )
        if not soft:
            return self.decide(logits)[..., None].type_as(logits)
        margin = logits[..., 1:] - logits[..., :1] - self.threshold.logit(1e-6)[:, None, None]
        return (margin / SOFTNESS).sigmoid()


class Regressor(Classifier):
    """The classifier's network with one output: the standardised target. Its "decision" is that number."""

    centre: Tensor
    spread: Tensor

    def __init__(
        self,
        stem: nn.Module,
        sizes: Predictor,
        generators: Generators,
        centre: float = 0.0,
        spread: float = 1.0,
    ) -> None:
        self.prediction_alone = sizes.bottleneck.kind == "decision"
        inner = sizes.model_copy(update={"bottleneck": Bottleneck()}) if self.prediction_alone else sizes
        super().__init__(stem, inner, [0.5] * len(generators), generators)
        self.register_buffer("centre", torch.full((len(generators), 1), centre, dtype=torch.float64))
        self.register_buffer("spread", torch.full((len(generators), 1), spread, dtype=torch.float64))

    @property
    def release(self) -> Release:
        return Release("the prediction alone") if self.prediction_alone else super().release

    def outputs(self, inputs: Tensor) -> dict[str, Tensor]:
        released, standardised = self(inputs[None])
        return {"prediction": self.decide(standardised)[0], "z": released[0]}

    def forward(self, inputs: Tensor, noise: Tensor | None = None) -> Output:
        features, standardised = super().forward(inputs, noise)
        return Output(standardised if self.prediction_alone else features, standardised)

    def decide(self, logits: Tensor) -> Tensor:
        """[trials, rows]: the prediction, in the target's own units."""
        return self.centre + self.spread * logits[..., 0].cpu().double()

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """The target's units need 64 bits, which Apple's GPUs lack, so they stay on the CPU."""
        return super()._apply(lambda tensor: tensor if tensor.dtype == torch.float64 else fn(tensor), recurse)


def untrained(sizes: Predictor, backbone: nn.Module | None) -> Classifier:
    """A stack of one, for stored weights to be put into. A `backbone` that was fine-tuned becomes its own."""
    stem: nn.Module = nn.Identity()
    if backbone is not None:
        stem = deepcopy(backbone) if sizes.features is None else Standardise(sizes.inputs)
    if sizes.kind == "regression":
        return Regressor(stem, sizes, Generators([0]))
    return Classifier(stem, sizes, [0.5], Generators([0]))


def quantised(features: Tensor, spacing: Tensor | float, noise: Tensor | None) -> Tensor:
    """Round [-1, 1] to evenly spaced levels; in training, add noise as wide as a level instead."""
    if noise is None:
        return ((features + 1) / spacing).round() * spacing - 1
    return features + noise * (spacing / 2)


def positive_score(logits: Tensor) -> Tensor:
    return (logits[..., 1] - logits[..., 0]).sigmoid()
