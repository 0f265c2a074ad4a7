"""Which rows are copies of each other, also under a fresh id."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from trainers.data.read.tables.cells import codes_of
from trainers.data.roles.agreement import agreements, beyond_chance
from trainers.data.roles.labels import source_columns
from trainers.data.samples import Labels, Quantities
from trainers.values import Ints

BY_CHANCE = 0.01
"""How many others a row may be expected to match, were the columns independent, for a match to be a copy."""
NEARLY_UNIQUE = 0.5
MOST_COPIES = 20
"""A row that occurs more often is a common profile, such as all zeros, unless most rows occur as often."""
SAME_LABELS = 0.7
"""The kappa that every column behind a label must reach between equal rows."""


def copies_in(
    table: pd.DataFrame, inputs: pd.DataFrame | Ints, labels: Sequence[Labels | Quantities]
) -> Ints:
    """For each row of inputs, or each image's hash, the first of which it is a copy, or else itself.

    Different people agree in age, job and town all the time. Equal rows are copies only where chance cannot
    explain them: they share a value that is nearly unique, or they share all their labels as well.
    """
    if not isinstance(inputs, pd.DataFrame):
        _, first, inverse = np.unique(inputs, return_index=True, return_inverse=True)
        return first[inverse]
    if not (columns := _without_ids(inputs)):
        return np.arange(len(inputs))
    content = _content(columns, len(inputs))
    withheld = [name for name in source_columns(labels) if name in table and name not in inputs]
    found = agreements(content, [codes_of(table[name]) for name in withheld])
    same_labels = len(found) > 1 and min(each.kappa for each in found) >= SAME_LABELS and beyond_chance(found)
    return first_copies(columns, len(inputs), proven=same_labels)


def first_copies(columns: Sequence[Ints], count: int, *, proven: bool = False) -> Ints:
    """From each column's codes. Unless `proven` to be copies, equal rows must share a nearly unique value."""
    rows, content = np.arange(count), _content(columns, count)
    _, first, sizes = np.unique(content, return_index=True, return_counts=True)
    matches = count * np.prod([np.square(np.bincount(codes + 1) / count).sum() for codes in columns])
    most_values = max((int(codes.max()) + 1 for codes in columns), default=0)
    if proven or (matches <= BY_CHANCE and most_values >= NEARLY_UNIQUE * len(first)):
        most = max(MOST_COPIES, 3 * np.median(sizes) * proven)
        return np.where(sizes[content] <= most, first[content], rows)
    return rows


def contents(table: pd.DataFrame) -> Ints:
    """A number for each row, shared by rows that differ in nothing but an id."""
    return _content(_without_ids(table), len(table))


def _without_ids(table: pd.DataFrame) -> list[Ints]:
    """The codes of each column, unless it holds text or whole numbers that never repeat."""
    columns: list[Ints] = []
    for _, column in table.items():
        codes = codes_of(column).astype(np.int32)
        if codes.max() + 1 < len(table):
            columns.append(codes)
        elif pd.api.types.is_float_dtype(column):
            return [codes]
    return columns


def _content(columns: Sequence[Ints], count: int) -> Ints:
    """The columns are the digits of one number, which is renumbered whenever the next would overflow it."""
    content = np.zeros(count, np.int64) if columns else np.arange(count)
    for codes in columns:
        base = int(codes.max()) + 2
        if (int(content.max()) + 1) * base >= 2**63:
            content = pd.factorize(content)[0]
            if content.max() + 1 == count:
                break
        content = content * base + codes + 1
    return pd.factorize(content)[0]
