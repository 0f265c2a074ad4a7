"""A matrix of vectors as a network reads it, on its device."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from trainers.nn.device import send
from trainers.nn.stacked import at
from trainers.values import Floats, Ints

BLOCK = 4096


class Standardise(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    @classmethod
    def fit(cls, vectors: Floats) -> "Standardise":
        layer = cls(vectors.shape[1])
        spread, layer.mean = torch.std_mean(torch.as_tensor(vectors), dim=0)
        # A feature that hardly ever fires must not be blown up when it does.
        layer.spread = spread + 0.1 * spread.mean() + 1e-12
        return layer

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.spread


@dataclass
class Tensors:
    """Nothing is computed until a network asks for it."""

    read: Callable[[], Floats]
    device: torch.device
    standardised_on: Ints | None

    @property
    def matrix(self) -> Floats:
        return self.read()

    @cached_property
    def stem(self) -> nn.Module:
        rows = self.standardised_on
        return nn.Identity() if rows is None else Standardise.fit(self.matrix[rows])

    def batches(self, order: Tensor) -> Iterator[Tensor]:
        return map(self._rows, send(order.contiguous(), self.device))

    def blocks(self, rows: Ints) -> Iterator[Tensor]:
        size = BLOCK // 4 if self.device.type == "cpu" else 2 * BLOCK  # to stay in a cache, or to fill a GPU
        for block in send(torch.as_tensor(rows), self.device).split(size):
            yield self._rows(block[None])

    def _rows(self, rows: Tensor) -> Tensor:
        """A GPU holds the whole matrix, dense. The CPU unpacks a sparse one as it goes."""
        if rows.is_cpu and not isinstance(self.matrix, np.ndarray):
            return torch.from_numpy(self.matrix[rows.flatten().numpy()]).unflatten(0, rows.shape)
        return at(self._tensor, rows)

    @cached_property
    def _tensor(self) -> Tensor:
        if not isinstance(self.matrix, np.ndarray):
            tensor = torch.empty(self.matrix.shape, device=self.device)
            for start in range(0, len(tensor), BLOCK):
                tensor[start : start + BLOCK] = torch.from_numpy(self.matrix[start : start + BLOCK])
            return tensor
        with warnings.catch_warnings():
            # On the CPU all workers read one read-only memory map, and none writes to it.
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            return torch.from_numpy(self.matrix).to(self.device)
