"""The tables of a study file that say what is trained and how it is measured."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from trainers.data.settings import DataSettings
from trainers.values import Value

Utility = Literal["balanced_accuracy", "accuracy", "tpr"]
Gap = Literal["equalised_odds", "accuracy", "tpr", "fpr", "demographic_parity"]


class ModelSettings(Value):
    backbone: str = "resnet18"
    """For images: any timm name, or `module:function` that returns your own torch module."""
    pretrained: bool = True
    image_size: int = Field(224, ge=16, le=2048)
    finetune: bool = False
    """Train the backbone too. Otherwise its output is computed once, and an MLP learns on top."""
    hidden: int = Field(128, ge=1, le=8192)
    """The width of that MLP's hidden layer."""
    features: int = Field(32, ge=1, le=8192)
    """How many features that MLP releases when there is no bottleneck."""
    arcface: Path | None = None
    """For faces: the recogniser's ONNX file, in place of insightface's default."""


class MetricSettings(Value):
    utility: Utility = "balanced_accuracy"
    gap: Gap = "equalised_odds"
    fpr: float = Field(0.1, gt=0, lt=1)
    """Where utility is the TPR, the false positive rate at which it is read."""
    confidence: float = Field(0.95, ge=0.5, le=0.99)
    """Of the intervals and of the certificate."""
    useless_below: float = Field(0.25, ge=0, le=1)
    """The share of the baseline's gain over guessing that a model must keep to be on the front."""


class TrainSettings(Value):
    method: Literal["alternating", "pass", "debias", "san"] = "alternating"
    epochs: int = Field(8, ge=1)
    batch_size: int = Field(256, ge=2)
    """Rows a step, over all the GPUs of a trial."""
    augment: bool = True
    """When fine-tuning: mirror and shift the training images at random."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """Of a backbone while it is fine-tuned. Every figure is measured in fp32."""


class Setup(Value):
    """All that a trial depends on, apart from its own recipe."""

    data: DataSettings
    model: ModelSettings = ModelSettings()
    metrics: MetricSettings = MetricSettings()
    train: TrainSettings = TrainSettings()

    @property
    def finetunes(self) -> bool:
        return self.model.finetune and self.data.has_images
