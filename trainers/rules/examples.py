"""What a learner of probabilities is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import onnx
from scipy import linalg, sparse

from trainers.data.encode.encoder import Categories, TableEncoder
from trainers.values import Floats, Ints

UNEVEN = 20
"""No bin of a number counts as more than so many times as wide, or as narrow, as its median bin."""


@dataclass(frozen=True)
class Columns:
    """A table's encoded features, merged into one number a column again. Its bins slow a learner down."""

    merge: Floats
    """[features, columns]. It gives a number with its long tails drawn in, or a category's code from 1."""
    categorical: list[int]

    @classmethod
    def of(cls, encoder: TableEncoder) -> Self:
        blocks: list[Floats] = []
        categorical = []
        for column in encoder.columns:
            if isinstance(column, Categories):
                categorical.append(len(blocks))
                blocks.append(np.arange(1.0, column.width + 1))
                continue
            assert column.kind == "numbers"
            spans = column.pieces[:, 1]
            blocks.append((spans / np.median(spans)).clip(1 / UNEVEN, UNEVEN))
            blocks += [np.ones(1)] * column.marks_missing
        return cls(np.ascontiguousarray(linalg.block_diag(*blocks).T, np.float32), categorical)


@dataclass(frozen=True)
class Examples:
    inputs: Floats | sparse.csr_matrix
    labels: Ints
    weights: Floats
    classes: int
    folds: Sequence[tuple[Ints, Ints]]
    """The rows to learn from, and those held out. Both hold every class."""
    people: Ints | None
    """Behind each row, so that no stored number gives one person's value away. None keeps the numbers as
    they were fitted, which a study of format 2 needs: its trials were measured with those."""
    columns: Columns | None = None
    """Without them, each input counts as a column of numbers."""


Predict = Callable[[Floats], Floats]
"""From inputs to [rows, classes] of probabilities."""


@dataclass(frozen=True)
class Learnt:
    folds: Sequence[Predict]
    """Each fold's model."""
    graphs: Callable[[], Sequence[onnx.ModelProto]]
    """Their mean is the model for new rows. They are made only if the learner gets a share of the blend."""


Learner = Callable[[Examples, int], Learnt]
"""It is given a seed too."""
