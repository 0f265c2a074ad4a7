"""The base of every setting and stored figure, and the names of array types."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

Bytes = NDArray[np.uint8]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Outputs = dict[str, NDArray[Any]]
"""A row a sample, by name. An exported model gives `z`, the release, and `prediction` and `score` where
its task has them. In a study, a classifier also gives its ungraded `probability` of the positive class."""

Progress = Callable[[str, int, int], None]
"""Told what is being done, how many items are finished, and how many there are."""


class Value(BaseModel):
    """Checked when built, immutable afterwards, and never NaN or infinite."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def derive_seed(*parts: int | str) -> int:
    """A seed that depends on `parts` alone, and is unrelated to that of any other parts."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4]) >> 1


def silent(doing: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""
