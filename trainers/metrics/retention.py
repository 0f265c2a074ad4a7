"""How much of its input a release of features keeps, so that copies of one score do not pass for features."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from trainers.values import Floats, Ints

NEIGHBOURS = 10
BLOCK = 256
POOL = 4096
"""About the most rows among which neighbours are sought, so that the cost grows with the rows alone."""


class Neighbours:
    """Each row's nearest others among some inputs, by cosine about the inputs' mean."""

    def __init__(
        self, inputs: Floats, units: Ints, *, pools: int | None = None, among: Ints | None = None
    ) -> None:
        """Whole people are dealt to pools, of which only the first `pools` are used.

        `among` are the rows of `inputs` that the `units` belong to, by default all. A pool is read at a time.
        """
        rows = np.arange(len(inputs)) if among is None else among
        count = -(-len(rows) // POOL)
        order = np.argsort(
            np.random.default_rng(0).permutation(len(units))[pd.factorize(units)[0]], kind="stable"
        )
        self.pools = np.array_split(order, count)[:pools]
        mean = sum(inputs[part].sum(0, dtype=np.float64) for part in np.array_split(rows, count)) / len(rows)
        self.inputs = [
            F.normalize(torch.tensor(inputs[rows[pool]] - mean, dtype=torch.float32)) for pool in self.pools
        ]
        self.farthest = [_nearest(own)[0][:, -1:] for own in self.inputs]
        self.rows = len(rows)

    def kept(self, released: Floats) -> Floats:
        """For each row, the share of its nearest releases that are its neighbours. NaN outside the pools."""
        shares = np.full(self.rows, np.nan)
        for pool, inputs, farthest in zip(self.pools, self.inputs, self.farthest, strict=True):
            z = torch.tensor(released[pool] - released[pool].mean(0), dtype=torch.float32)
            found = _nearest(z, -z.square().sum(1) / 2)[1]
            cosines = torch.einsum("rd,rnd->rn", inputs, inputs[found])
            # Of rows that tie for the last place, as in a table, any counts.
            shares[pool] = (cosines >= farthest - 1e-5).float().mean(1).numpy()
        return shares

    @property
    def chance(self) -> float:
        return min(1.0, NEIGHBOURS / max(1, len(self.pools[0]) - 1))


def effective_width(released: Floats) -> float:
    """The number of uncorrelated features that would vary in as many ways: a participation ratio."""
    varying = released[:, np.ptp(released, axis=0) > 0]
    if varying.shape[1] < 2:
        return float(varying.shape[1])
    return float(varying.shape[1] ** 2 / np.square(np.corrcoef(varying.T)).sum())


def _nearest(rows: Tensor, offsets: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Each row's greatest products with other rows, plus their `offsets`, and those rows' places."""
    count, found = max(1, min(NEIGHBOURS, len(rows) - 1)), []
    for start in range(0, len(rows), BLOCK):  # A block stays in the cache.
        likeness = F.linear(rows[start : start + BLOCK], rows, offsets)
        likeness.diagonal(start).fill_(-np.inf)
        found.append(likeness.topk(count))
    return torch.cat([own.values for own in found]), torch.cat([own.indices for own in found])
