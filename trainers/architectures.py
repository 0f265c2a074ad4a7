"""The sizes from which torch builds a network. An export holds them, so their fields are a stored format."""

from typing import Annotated, Literal

from pydantic import Field

from trainers.recipe import WrittenBottleneck
from trainers.values import Value


class Predictor(Value):
    """A classifier or a regressor."""

    kind: Literal["classification", "regression"]
    backbone: str | None
    inputs: int
    hidden: tuple[int, ...]
    features: int | None
    """Without a bottleneck, the width of the release; None releases a fine-tuned backbone's own output."""
    outputs: int
    findings: tuple[int, ...] = ()
    """With several findings, the number of classes of each. `outputs` is the greatest."""
    bottleneck: WrittenBottleneck


class Verifier(Value):
    """The head that follows a face recogniser."""

    kind: Literal["verification"] = "verification"
    inputs: int
    width: int


class AutoencoderSizes(Value):
    """A semi-adversarial network, and the classifier that guesses a gender for it."""

    kind: Literal["perturbation"] = "perturbation"
    size: int
    encoder: tuple[int, int]
    decoder: tuple[int, int]
    auxiliary: int


Architecture = Annotated[Predictor | Verifier | AutoencoderSizes, Field(discriminator="kind")]
