"""What one trial is told, and what its model releases."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import ConfigDict, PlainSerializer, PlainValidator

from trainers.values import Value

RESERVED = (
    "alpha",
    "beta",
    "lr",
    "adversary_lr",
    "adversary_steps",
    "bottleneck",
    "threshold",
    "method",
    "seed",
    "own",
    "backbone_trial",
    "holds_out",
)


def tuned_key(parameter: str) -> str:
    """What a recipe calls a parameter of the user's model, which may have an `alpha` of its own."""
    return f"model__{parameter}" if parameter in RESERVED else parameter


def input_key(column: str) -> str:
    """The parameter that says whether a trial reads an optional input."""
    return f"use_{column}"


@dataclass(frozen=True)
class Bottleneck:
    """What leaves the model, written as `none`, `narrow 4`, `code 2x3` or `decision`."""

    kind: Literal["none", "narrow", "code", "decision"] = "none"
    width: int = 0
    levels: int = 0

    @classmethod
    def parse(cls, text: object) -> Self:
        match re.split(r"[\sx×]+", str(text).strip().lower()):
            case ["none"]:
                return cls("none")
            case ["decision"]:
                return cls("decision")
            case ["narrow", width] if width.isdecimal() and 1 <= int(width) <= 4096:
                return cls("narrow", int(width))
            case ["code", width, levels] if (
                (width + levels).isdecimal()
                and width
                and levels
                and 1 <= int(width) <= 64
                and 2 <= int(levels) <= 256
            ):
                return cls("code", int(width), int(levels))
        raise ValueError(
            f"{text!r} is no bottleneck; write 'none', 'decision', 'narrow 4' (up to 4096 features) "
            "or 'code 2x3' (up to 64 coordinates, of 2 to 256 levels)"
        )

    def __str__(self) -> str:
        sizes = "x".join(str(size) for size in (self.width, self.levels) if size)
        return f"{self.kind} {sizes}".strip()

    def describe(self, width: int) -> str:
        """In words, for a model whose release has `width` numbers."""
        match self.kind:
            case "decision":
                return "the decision alone"
            case "code":
                return f"a code of {self.width} × {self.levels} levels"
            case _:
                return f"{width} feature{'s' * (width > 1)}"

    @property
    def discrete(self) -> bool:
        return self.kind in ("code", "decision")

    @property
    def closedness(self) -> tuple[int, int, int]:
        """For sorting: the release that gives out most comes first."""
        return ("none", "narrow", "code", "decision").index(self.kind), -self.width, -self.levels


WrittenBottleneck = Annotated[Bottleneck, PlainValidator(Bottleneck.parse), PlainSerializer(str)]


@dataclass(frozen=True)
class Release:
    """What a model gives out, and so what its attackers are given."""

    description: str
    discrete: bool = False
    """Whether it has few enough values for a certificate."""
    threshold: float | None = None
    """With two classes, the score above which the decision is positive."""
    thresholds: tuple[float | None, ...] = ()
    """In its place, that of each of several findings."""


class Recipe(Value):
    """A method, a seed, and a value for each parameter that the method declares.

    `Recipe(method="m", seed=0, depth=3)` has `parameters == {"depth": 3}`, and so `depth == 3`. The
    properties are the parameters that mean the same in every method. One that a method lacks has no effect.
    """

    model_config = ConfigDict(extra="allow")

    method: str
    seed: int

    if TYPE_CHECKING:

        def __init__(self, *, method: str, seed: int, **parameters: Any) -> None: ...

        def __getattr__(self, parameter: str) -> Any: ...

    def __hash__(self) -> int:
        return hash((self.method, self.seed, frozenset(self.parameters.items())))

    @property
    def parameters(self) -> dict[str, Any]:
        return self.model_extra or {}

    def tuned(self, tunable: Iterable[str]) -> dict[str, Any]:
        """The values that it sets among a method's `tunable` parameters. None leaves one as it was given."""
        values = {name: self.parameters.get(tuned_key(name)) for name in tunable}
        return {name: value for name, value in values.items() if value is not None}

    @property
    def alpha(self) -> float:
        """The weight of fairness."""
        return float(self.parameters.get("alpha", 0))

    @property
    def beta(self) -> float:
        """The weight of privacy."""
        return float(self.parameters.get("beta", 0))

    @property
    def bottleneck(self) -> Bottleneck:
        return Bottleneck.parse(self.parameters.get("bottleneck", "none"))

    @property
    def threshold(self) -> float:
        """With two classes, the score above which the decision is positive."""
        return float(self.parameters.get("threshold", 0.5))

    @property
    def backbone_trial(self) -> int | None:
        """The fine-tuned trial on whose features it is fitted."""
        return self.parameters.get("backbone_trial")

    @property
    def holds_out(self) -> bool:
        """Whether it fine-tunes a backbone for other trials, and leaves them some of the training people."""
        return bool(self.parameters.get("holds_out"))
