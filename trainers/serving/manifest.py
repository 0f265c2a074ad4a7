"""model.json: all that an exported model needs, besides its weights. The fields here are a stored format."""

import hashlib
import json
import re
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError

from trainers.architectures import Architecture
from trainers.data.settings import Attribute
from trainers.errors import InputError
from trainers.inputs.readers import Reader
from trainers.metrics.settings import MetricSettings
from trainers.settings import TaskKind
from trainers.values import Value

FORMAT = 3
PRODUCT = "fairfront"
MANIFEST, PIPELINE = "model.json", "pipeline.onnx"
UNSEEN = "\uffff"
"""What pipeline.onnx is given for a category that training did not see. It is no character, so no key."""
BACKBONE = "backbone.json"
"""The configuration from which transformers builds an image backbone again."""


class Label(Value):
    attribute: Attribute
    classes: tuple[str, ...]
    """In the order of their codes. Empty for a quantity, and for identities, which are people's names."""
    each: tuple["Label", ...] = ()
    """Of a target: several findings. It then has no classes of its own."""

    @cached_property
    def predicted_as(self) -> tuple[str, ...] | tuple[int, ...]:
        """What a prediction is called: each class's name or number. A rule's 0 and 1 need none."""
        if self.attribute.is_rule:
            return ()
        whole = all(re.fullmatch(r"0|-?[1-9]\d{0,14}", name) for name in self.classes)
        return tuple(map(int, self.classes)) if whole else self.classes


class SortedTable(Value):
    """`Protocol.fingerprint` and `Protocol.test_rows` of the study's table, once sorted by content."""

    fingerprint: str
    test_rows: str


class Protocol(Value):
    """How the study measured the model, so that other data can be measured in the same way."""

    target: Label
    sensitive: Label
    private: Label
    probes: tuple[Label, ...] = ()
    group: str | None
    balanced: bool
    missing: tuple[str, ...] = ()
    weight: str | None = None
    metrics: MetricSettings
    utility_name: str
    gap_name: str
    attacker_accuracy: float
    attackers_rows: int
    """The study's test figure, and how many rows the attackers learnt from for it."""
    fingerprint: str
    """Tells the study's own table from any other, and says nothing of any one row."""
    test_rows: str
    """A bit for each row of that table, in hexadecimal."""
    sorted_table: SortedTable | None = None
    """By which a reordered copy of that table is recognised. Format 1 has none."""

    @property
    def labels(self) -> tuple[Label, ...]:
        return *(self.target.each or (self.target,)), self.sensitive, self.private, *self.probes


class Manifest(Value):
    product: str = PRODUCT
    format: int = FORMAT
    reader: Reader
    task: TaskKind
    architecture: Architecture | None
    """For the torch runtime. A model without one is its ONNX graph alone."""
    threshold: float | None
    """A score above it is a positive decision, or a match. The network holds it too."""
    releases: str
    discrete: bool
    """Whether the release has few enough values for a certificate."""
    protocol: Protocol
    files: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of every other file of the export."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        try:
            stored = json.loads(path.read_bytes())
        except (OSError, ValueError):
            stored = None
        if not isinstance(stored, dict) or stored.get("product") != PRODUCT:
            raise InputError(
                f"{folder} holds no exported model: {MANIFEST} is missing, damaged or another program's. "
                "Name a folder that `hpo export` wrote."
            )
        if stored.get("format") not in range(1, FORMAT + 1):
            raise InputError(
                f"The model in {folder} has format {stored.get('format')}, and this fairfront reads "
                f"formats up to {FORMAT}. Upgrade fairfront."
            )
        try:
            return cls.model_validate(_from_format_1(stored) if stored["format"] == 1 else stored)
        except ValidationError as error:
            key = ".".join(map(str, error.errors()[0]["loc"]))
            raise InputError(f"{path} is damaged at {key!r}. Export the model again.") from None

    def write(self, folder: Path) -> None:
        """With the checksums of what `folder` holds now."""
        files = {path.name: checksum(path) for path in sorted(folder.iterdir()) if path.name != MANIFEST}
        text = self.model_copy(update={"files": files}).model_dump_json(indent=1)
        (folder / MANIFEST).write_text(f"{text}\n", encoding="utf-8")

    def intact(self, path: Path) -> bool:
        return path.is_file() and self.files.get(path.name) == checksum(path)

    def require(self, path: Path) -> Path:
        """Weights of another model, or half a copy, would give wrong answers without a word."""
        if not self.intact(path):
            raise InputError(
                f"{path} is missing, or is not the file that was exported. Copy the whole folder again."
            )
        return path


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """There, the task and the kind of release followed from the architecture."""
    sizes = stored.get("architecture", {})
    task, bottleneck = sizes.get("kind"), sizes.get("bottleneck", "")
    discrete = bottleneck.startswith("code") or (task, bottleneck) == ("classification", "decision")
    return stored | {"task": task, "discrete": discrete}


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
