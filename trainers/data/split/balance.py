"""The paper's protocol: skewed training rows, and an evaluation in which every cell counts equally."""

from dataclasses import replace

import numpy as np

from trainers.data.read.tables.cells import Keys, keys_of
from trainers.data.roles.labels import class_index
from trainers.data.samples import UNKNOWN, Labels, Samples, Split
from trainers.data.settings import Skew
from trainers.errors import InputError
from trainers.values import Ints


def skewed(samples: Samples, target: Labels, skew: Skew, rank: Ints, keys: Keys = keys_of) -> Samples:
    """Withholds most positive training rows of one group, then rows of the larger target class."""
    if len(target.classes) != 2:
        raise InputError(
            f"data.skew needs a target with two classes, but {target.name!r} has {len(target.classes)}."
        )
    group = class_index(samples.sensitive, skew.group, keys)
    train = samples.rows(Split.TRAIN)
    train = train[np.argsort(rank[train], kind="stable")]
    cell = train[(target.codes[train] == 1) & (samples.sensitive.codes[train] == group)]
    kept = round(skew.keep * len(cell))
    rest = train[~np.isin(train, cell[kept:])]
    negative, positive = (rest[target.codes[rest] == code] for code in (0, 1))
    each = min(len(negative), len(positive))
    split = samples.split.copy()
    split[np.r_[cell[kept:], negative[each:], positive[each:]]] = Split.SPARE
    note = (
        f"Training is skewed: {len(cell) - kept:,} of the {len(cell):,} rows with "
        f"{target.phrase(1)} and {samples.sensitive.phrase(group)} are withheld from the model, "
        f"and {len(rest) - 2 * each:,} more to balance the target, which leaves {2 * each:,}."
    )
    return replace(samples, split=split).noting(note)


def balanced(samples: Samples, target: Labels) -> Samples:
    """Scales the row weights of validation and of test so that every cell has the same total."""
    attributes = (target, samples.sensitive, samples.private)
    shape = tuple(len(each.classes) for each in attributes)
    known = np.all([each.codes != UNKNOWN for each in attributes], axis=0)
    weight = samples.row_weight.copy()
    for split in (Split.VALIDATION, Split.TEST, Split.CALIBRATION):
        if not len(rows := samples.rows(split)):
            continue
        counted = rows[known[rows]]
        cells = np.ravel_multi_index(tuple(each.codes[counted] for each in attributes), shape)
        sizes = np.bincount(cells, weight[counted], minlength=int(np.prod(shape)))
        if not sizes.all():
            empty = zip(attributes, np.unravel_index(sizes.argmin(), shape), strict=True)
            cell = ", ".join(each.phrase(int(code)) for each, code in empty)
            raise InputError(
                f"The {split.name.lower()} rows cannot be balanced, since none has {cell}. "
                "Use more data or fewer classes, or set data.balanced = false."
            )
        weight[rows] = 0
        given = samples.row_weight
        weight[counted] = given[counted] * given[rows].sum() / (len(sizes) * sizes[cells])
    note = (
        "Validation and test rows are weighted so that all target × sensitive × private cells count equally."
    )
    if unweighted := int((weight == 0).sum()):
        note += f" {unweighted:,} of them lack a label, and count in neither utility nor the gap."
    return replace(samples, weight=weight).noting(note)
