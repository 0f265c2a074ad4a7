"""How fair could a table be made to look by choosing which of its rows to disclose?"""

import numpy as np
import pandas as pd
from pydantic import Field

from hpo.audit.cases import Group, Question, cases_of, parity_gap
from hpo.audit.transport import inclusion, spread_draw, wasserstein
from trainers.errors import InputError
from trainers.values import Floats, Ints, Value

MOST_PAIRS = 15_000_000
"""An exact distance holds every pair of distinct points in memory, about 50 bytes each."""
ESTIMATE_ROWS = 3_500
NUDGE = 10
"""How far a group's size may move from its share: five rows cannot show a rate of 0.45, but eleven can."""
CLOSE_ENOUGH = 0.005


class Sample(Value):
    gap: float
    distance: float
    """Wasserstein distance to the table, over the features and the group."""
    groups: tuple[Group, ...]
    rows: tuple[int, ...] = Field(exclude=True, repr=False)
    """Positions in the table, in its order: `table.iloc[list(sample.rows)]` is the sample."""


class SampleAudit(Value):
    positive: tuple[str, ...]
    columns: tuple[str, ...]
    groups: tuple[Group, ...]
    gap: float
    stealthy: Sample
    case_control: Sample
    """The stealthy sample's counts, filled at random within each cell."""
    random: Sample
    notes: tuple[str, ...]


def audit_sample(table: pd.DataFrame, question: Question, *, size: int, seed: int = 0) -> SampleAudit:
    """The stealthily biased sample of `size` rows, beside a case-control and a random one."""
    cases = cases_of(table, question)
    cases.require_features()
    if not 2 * len(cases.group_names) <= size < len(cases):
        raise InputError(
            f"A sample needs two rows a group, and fewer than the table's {len(cases):,} usable rows: "
            f"give a size from {2 * len(cases.group_names)} to {len(cases) - 1:,}, not {size:,}."
        )
    random = np.random.default_rng(seed)
    points = np.hstack([cases.coordinates(), np.eye(len(cases.group_names), dtype=np.float32)[cases.group]])
    quotas = fair_quotas(cases.counts(), size).ravel()
    chances = inclusion(points, cases.cell, quotas, random)
    cells = [(np.flatnonzero(cases.cell == cell), quota) for cell, quota in enumerate(quotas) if quota]
    draws = [
        np.concatenate([rows[spread_draw(points[rows], chances[rows], random)] for rows, _ in cells]),
        np.concatenate([random.choice(rows, quota, replace=False) for rows, quota in cells]),
        random.choice(len(cases), size, replace=False),
    ]

    distances, notes = _distances(points, draws, random)
    stealthy, case_control, honest = (
        Sample(
            gap=float(parity_gap(cases.counts(rows))),
            distance=distance,
            groups=cases.groups(rows),
            rows=np.sort(cases.rows[rows]).tolist(),
        )
        for rows, distance in zip(draws, distances, strict=True)
    )
    if absent := set(cases.group_names) - {group.name for group in stealthy.groups}:
        notes.append(f"Too small to appear in the sample, or in its gap: {', '.join(sorted(absent))}.")
    return SampleAudit(
        positive=cases.positive,
        columns=tuple(cases.features.columns),
        groups=cases.groups(),
        gap=float(parity_gap(cases.counts())),
        stealthy=stealthy,
        case_control=case_control,
        random=honest,
        notes=(*cases.notes, *notes),
    )


def _distances(
    points: Floats, draws: list[Ints], random: np.random.Generator
) -> tuple[list[float], list[str]]:
    whole, notes = points, []
    distinct = len({point.tobytes() for point in points})
    if distinct * min(distinct, len(draws[0])) > MOST_PAIRS:
        whole = random.permutation(points)[:ESTIMATE_ROWS]
        draws = [random.permutation(rows)[:ESTIMATE_ROWS] for rows in draws]
        notes.append(
            f"Distances are from {len(draws[0]):,} rows of each sample to the same {len(whole):,} "
            "random rows of the table. They overstate the exact ones: compare them only with each other."
        )
    return [wasserstein(points[rows], whole) for rows in draws], notes


def fair_quotas(counts: Ints, size: int) -> Ints:
    """How many rows to take from each (group, decision) cell of `counts`, `size` in all.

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
