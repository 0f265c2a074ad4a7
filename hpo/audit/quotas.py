"""How many rows to take from each (group, decision) cell, so that a sample looks fair."""

import numpy as np

from trainers.values import Ints

NUDGE = 10
"""How far a group's size may move from its share: five rows cannot show a rate of 0.45, but eleven can."""
CLOSE_ENOUGH = 0.005


def fair_quotas(counts: Ints, size: int) -> Ints:
    """Counts within `counts`, a row per group, that add up to `size`.

    Groups keep their shares. All get the table's positive rate, or the nearest that every group can supply.
    """
    members = counts.sum(axis=1)
    sizes = np.diff(np.rint(np.cumsum(members) * size / members.sum()).astype(int), prepend=0)
    present = sizes > 0
    lowest = (1 - counts[present, 0] / sizes[present]).max()
    highest = (counts[present, 1] / sizes[present]).min()
    rate = float(np.median([lowest, counts[:, 1].sum() / members.sum(), highest]))

    def positives(group: int, rows: Ints) -> Ints:
        return np.rint(rate * rows).astype(int).clip(rows - counts[group, 0], counts[group, 1])

    largest = int(sizes.argmax())
    for group in np.flatnonzero(present).tolist():
        if group != largest:
            moves = np.array(sorted(range(-NUDGE, NUDGE + 1), key=abs))
            rows, rest = sizes[group] + moves, sizes[largest] - moves
            possible = (rows >= 1) & (rows <= members[group]) & (rest >= 1) & (rest <= members[largest])
            rows, rest = rows[possible], rest[possible]
            miss = np.maximum(abs(positives(group, rows) / rows - rate), CLOSE_ENOUGH)
            sizes[[group, largest]] = rows[miss.argmin()], rest[miss.argmin()]

    chosen = np.array([positives(group, rows) for group, rows in enumerate(sizes)])
    return np.column_stack([sizes - chosen, chosen])
