"""The tables of a study file that say what is trained and how it is measured."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PositiveInt,
)

from trainers.data.samples import Labels, Quantities
from trainers.data.settings import DataSettings
from trainers.errors import InputError
from trainers.metrics.settings import MetricSettings
from trainers.values import Value

TaskKind = Literal["classification", "multilabel", "regression", "verification", "perturbation", "embedding"]
YES = "yes", "y", "true", "t", "positive"
"""Classes that are evidently the positive one of two."""

Names = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    AfterValidator(lambda names: tuple(dict.fromkeys(names))),
    PlainSerializer(lambda names: names[0] if len(names) == 1 else list(names)),
]
"""Written as a list, or as one name."""


class ModelSettings(Value):
    estimator: str | None = Field(default=None, pattern=":")
    """For a table, as `module:object`: a classifier or Pipeline, its class, or a function that gives one."""
    backbone: str = "resnet18"
    """For images: any timm name, a transformers model's name or folder, or your own `module:function`."""
    pretrained: bool = True
    image_size: int = Field(default=224, ge=16, le=2048)
    finetune: bool = False
    """Train the backbone too. Otherwise its output is computed once, and an MLP learns on top."""
    hidden: int = Field(default=128, ge=1, le=8192)
    """The width of that MLP's hidden layer."""
    features: int = Field(default=32, ge=1, le=8192)
    """How many features that MLP releases when there is no bottleneck."""
    arcface: Path | None = None
    """For faces: the recogniser's ONNX file, in place of insightface's default."""
    text_encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    """For the columns in `data.text`: a transformers model's name or folder. It is not trained."""

    @property
    def backbone_is_transformers(self) -> bool:
        return "/" in self.backbone and ":" not in self.backbone


def public_name(model: str) -> str:
    """A network's name without any of this machine's paths."""
    source, _, place = model.partition(":")
    if source == "local-dir":
        return f"{source}:{Path(place).name}"
    return Path(model).name if Path(model).is_absolute() else model


def _no_single_row(size: int) -> int:
    if size == 1:
        raise ValueError("a batch needs at least 2 rows")
    return size


class TrainSettings(Value):
    method: Names = ()
    """One, or several for the search to choose from. By default those that suit the task."""
    task: TaskKind = "classification"
    """It follows from the data and the methods, whatever is written here."""
    epochs: int = Field(default=0, ge=0)
    """0 stands for as many as the rows need."""
    batch_size: Annotated[int, AfterValidator(_no_single_row)] = Field(default=0, ge=0)
    """Rows a step, over all the GPUs of a trial. 0 stands for as many as suit the rows."""
    augment: bool = True
    """When fine-tuning: mirror and shift the training images at random."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """Of a backbone while it is fine-tuned. Every figure is measured in fp32."""


class VerificationSettings(Value):
    turn: int = Field(default=70, ge=1)
    """Batches for which the discriminators, and then the head, learn in one round."""
    discriminators: int = Field(default=5, ge=1, le=32)
    """For each attribute."""
    restart: int = Field(default=30, ge=1)
    """Rounds after which the discriminators start anew."""
    scale: float = Field(default=8.0, gt=0)
    """Turns a cosine into a logit of the identity classifier."""


class SanSettings(Value):
    size: int = Field(default=112, ge=16, le=112, multiple_of=4)
    """The side of a perturbed face, in pixels. The recogniser's crop has 112."""
    encoder: tuple[PositiveInt, PositiveInt] = (8, 12)
    decoder: tuple[PositiveInt, PositiveInt] = (256, 128)
    """The autoencoder's channels on the way down, and on the way up."""
    pretraining: PositiveInt = 4
    """Epochs in which the autoencoder learns only to reproduce faces."""
    auxiliary: int = Field(default=16, ge=2, le=256)
    """Channels in the first layer of the gender classifiers and the auxiliary matcher."""
    auxiliary_epochs: PositiveInt = 5
    charted: int = Field(default=1000, ge=20, le=2000)
    """The most test faces behind the matcher's ROC curves. The objectives use all of them."""


class Setup(Value):
    """All that a trial depends on, apart from its own recipe."""

    data: DataSettings
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()
    metrics: MetricSettings = MetricSettings()
    verification: VerificationSettings = VerificationSettings()
    san: SanSettings = SanSettings()

    @property
    def task(self) -> TaskKind:
        return self.train.task

    @property
    def classifies(self) -> bool:
        """Whether models decide between classes: of one target, or of each of several findings."""
        return self.task in ("classification", "multilabel")

    @property
    def matches_faces(self) -> bool:
        return self.task in ("verification", "perturbation")

    @property
    def finetunes(self) -> bool:
        return self.model.finetune and self.data.has_images

    @property
    def backbone_name(self) -> str | None:
        """Without any of this machine's paths. None where there is no backbone."""
        name = public_name(self.model.backbone)
        return name if self.data.has_images and not self.matches_faces else None

    @property
    def reads_pixels(self) -> bool:
        """Whether a network is trained on the images themselves, which may take hours."""
        return self.finetunes or self.task == "perturbation"

    def require_evident_outcome(self, target: Labels | Quantities) -> None:
        """A stated rate, costs and the impact ratio are of one class, which the alphabet must not choose."""
        metrics, stated = self.metrics, self.data.target
        if isinstance(target, Labels) and target.each:
            for finding in target.each:
                self.require_evident_outcome(finding)
            return
        stated = (isinstance(target, Labels) and target.attribute) or stated
        if not isinstance(target, Labels) or len(target.classes) != 2 or stated.is_rule or stated.classes:
            return
        negative, positive = target.classes
        if positive.casefold() in YES or all(any(map(str.isdigit, name)) for name in target.classes):
            return
        if metrics.stated_rate or metrics.costs:
            raise InputError(
                f"A positive rate and costs need the positive class, and {target.name!r} has {negative!r} "
                f"and {positive!r}. List them with the positive one last: target = {{ column = "
                f'"{target.name}", classes = ["{positive}", "{negative}"] }}, or write them as 0 and 1.'
            )
        if metrics.gap == "impact_ratio" and metrics.favourable is None:
            raise InputError(
                f"The impact ratio is of the outcome that people want, and {target.name!r} has {negative!r} "
                f"and {positive!r}. Name that one in metrics.favourable."
            )
