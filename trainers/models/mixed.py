"""Classifiers with different bottlenecks as one stack. It only trains: each is measured and stored alone."""

from collections.abc import Sequence

import torch
from torch import Tensor

from trainers.architectures import Predictor
from trainers.models.classifier import Classifier, Output, quantised
from trainers.nn.padding import resized
from trainers.nn.stacked import Generators
from trainers.recipe import Bottleneck


class MixedClassifier(Classifier):
    """Every trial passes through every kind of bottleneck, and keeps the outcome of its own.

    `padding.fill` gives it its weights.
    """

    bounded: Tensor
    coded: Tensor
    decides: Tensor
    """Each is 1 for the trials with such a bottleneck, and 0 for the others."""
    spacing: Tensor

    def __init__(self, trials: Sequence[Classifier], sizes: Predictor) -> None:
        layers = sizes.model_copy(update={"bottleneck": Bottleneck("narrow", 1)})
        super().__init__(trials[0].stem, layers, [0.5] * len(trials), Generators([0]))
        bottlenecks = [trial.bottleneck for trial in trials]
        self.width = max(trial.width for trial in trials)
        self.bounded_width = max(1, *(bottleneck.width for bottleneck in bottlenecks))
        for name, values in {
            "bounded": [bottleneck.width > 0 for bottleneck in bottlenecks],
            "coded": [bottleneck.kind == "code" for bottleneck in bottlenecks],
            "decides": [bottleneck.kind == "decision" for bottleneck in bottlenecks],
            "spacing": [2 / max(1, bottleneck.levels - 1) for bottleneck in bottlenecks],
        }.items():
            self.register_buffer(name, torch.tensor(values).float()[:, None, None], persistent=False)

    def forward(self, inputs: Tensor, noise: Tensor | None = None) -> Output:
        *layers, norm, tanh = self.extractor
        features = self.stem(inputs)
        for layer in layers:
            features = layer(features)
        bounded = tanh(norm(resized(features, self.bounded_width)))
        code = quantised(bounded, self.spacing, None if noise is None else resized(noise, self.bounded_width))
        features = features.lerp(resized(bounded.lerp(code, self.coded), features.shape[-1]), self.bounded)
        logits = self.logits(features)
        decision = resized(self._decision(logits, soft=noise is not None), self.width)
        return Output(resized(features, self.width).lerp(decision, self.decides), logits)
