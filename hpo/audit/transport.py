"""Optimal transport between a table and its samples."""

import numpy as np
from scipy.spatial import KDTree

from trainers.values import Floats, Ints

ROWS_PER_FLOW = 1_000
"""A flow's time grows faster than the square of its rows, so a table is dealt into parts of this size."""
_PIVOTS = 10**9


def wasserstein(first: Floats, second: Floats) -> float:
    """The least mean Euclidean distance over which one set of points must move to become the other."""
    import ot  # It imports torch, which the other audits need not wait for.

    (a, a_rows), (b, b_rows) = (np.unique(points, axis=0, return_counts=True) for points in (first, second))
    return float(ot.emd2(a_rows / len(first), b_rows / len(second), _distances(a, b), numItermax=_PIVOTS))


def inclusion(points: Floats, cell: Ints, quotas: Ints, random: np.random.Generator) -> Floats:
    """For each row, its chance of being taken: these add up to each cell's quota, at least distance."""
    taken = quotas / np.bincount(cell, minlength=len(quotas)).clip(min=1)
    order = np.lexsort((random.random(len(cell)), cell))
    parts = -(-len(cell) // ROWS_PER_FLOW)
    chances = np.empty(len(cell))
    for part in range(parts):
        rows = order[part::parts]
        chances[rows] = _flow(points[rows], cell[rows], taken)
    return chances


def _flow(points: Floats, cell: Ints, taken: Floats) -> Floats:
    """The min-cost flow of Fukuchi, Hara and Maehara (2020), written as a transport problem.

    Every row sends an equal part of the sample's mass, and has room to receive 1. Each cell has one more
    sender, which fills the room beyond the cell's quota at no cost, and cannot reach other cells.
    """
    import ot

    # Equal rows are one node with more mass, which matters in a table of categories.
    nodes, node, copies = np.unique(
        np.column_stack([cell, points]), axis=0, return_inverse=True, return_counts=True
    )
    distances = _distances(nodes[:, 1:], nodes[:, 1:])
    sent = copies * taken[cell].mean()
    received = _to_nearest(distances, nodes[:, 0], sent, np.bincount(cell, minlength=len(taken)) * taken)
    if (received > copies).any():
        barred = 2 * len(taken) * distances.max() + 1
        fillers = np.where(nodes[:, 0] == np.arange(len(taken))[:, None], 0, barred)
        supply = np.concatenate([sent, np.bincount(cell, 1 - taken[cell], len(taken))])
        plan = ot.emd(supply, copies.astype(float), np.vstack([distances, fillers]), numItermax=_PIVOTS)
        received = plan[: len(nodes)].sum(axis=0)
    return (received / copies).clip(0, 1)[node]


def _to_nearest(distances: Floats, cell: Floats, sent: Floats, quotas: Floats) -> Floats:
    """What each node would receive if it had unlimited room. Where that fits, it is the optimal flow.

    A node then sends only to its nearest in each cell, which leaves a far smaller problem.
    """
    import ot

    wanted = np.flatnonzero(quotas)
    members = (np.flatnonzero(cell == each) for each in wanted)
    nearest = np.column_stack([rows[distances.take(rows, axis=1).argmin(axis=1)] for rows in members])
    plan = ot.emd(sent, quotas[wanted], np.take_along_axis(distances, nearest, axis=1), numItermax=_PIVOTS)
    return np.bincount(nearest.ravel(), plan.ravel(), len(cell)).astype(float)


def spread_draw(points: Floats, chances: Floats, random: np.random.Generator) -> Ints:
    """Rows drawn with these chances, whose sum is whole, and spread evenly among their neighbours.

    Independent draws would add back the sampling noise that the flow removed. This lays the chances end to
    end along a path that keeps neighbours together, and takes the row at each whole step.
    """
    shuffled = random.permutation(len(points))
    path = shuffled[KDTree(points[shuffled], leafsize=1).indices]
    ends = np.cumsum(chances[path])
    return path[np.searchsorted(ends, np.arange(round(ends[-1])) + random.uniform(1e-3, 1 - 1e-3))]


def _distances(first: Floats, second: Floats) -> Floats:
    from sklearn.metrics import euclidean_distances

    return euclidean_distances(first.astype(float), second.astype(float))
