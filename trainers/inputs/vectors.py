"""Inputs that are one fixed vector a row: an encoded table, or a frozen backbone's features."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

from trainers.protocols import Inputs
from trainers.values import Floats, Ints

if TYPE_CHECKING:
    import torch
    from torch import Tensor, nn

    from trainers.inputs.tensors import Tensors
    from trainers.nn.stacked import Generators


@dataclass
class Vectors(Inputs):
    """torch is imported only once a network reads them."""

    compute: Callable[[], Floats]
    width: int
    find_device: Callable[[], torch.device]
    frozen: nn.Module | None = None
    standardised_on: Ints | None = None
    """The rows on which a model's first layer is fitted, if the vectors' scales differ."""

    @cached_property
    def matrix(self) -> Floats:
        """Read it by rows, `matrix[rows]`: of a large table, it is `SparseRows`."""
        return self.compute()

    @cached_property
    def device(self) -> torch.device:
        return self.find_device()

    @cached_property
    def _tensors(self) -> Tensors:
        from trainers.inputs.tensors import Tensors

        return Tensors(self.load, self.device, self.standardised_on)

    def load(self) -> Floats:
        return self.matrix

    def portable(self) -> Vectors:
        """The computed vectors, on the CPU. Of a backbone, they keep only that there was one."""
        import torch

        frozen = None if self.frozen is None else torch.nn.Identity()
        compute = partial(_as_given, self.matrix)
        return Vectors(compute, self.width, partial(torch.device, "cpu"), frozen, self.standardised_on)

    def stem(self) -> nn.Module:
        return deepcopy(self._tensors.stem)

    def batches(self, order: Tensor, generators: Generators) -> Iterator[Tensor]:
        return self._tensors.batches(order)

    def blocks(self, rows: Ints) -> Iterator[Tensor]:
        return self._tensors.blocks(rows)


def _as_given(matrix: Floats) -> Floats:
    return matrix
