"""The best decision rule for any α and β, on estimated probabilities. Methods ship it, or learn from it."""

from trainers.data.samples import Samples
from trainers.errors import InputError
from trainers.ranges import Domain, Range
from trainers.settings import Setup

MOST_CLASSES, MOST_CELLS = 100, 500
"""Of the target, and of its classes within groups. A rule's table, and its cost, grow as their product."""


def weights(setup: Setup) -> dict[str, Domain]:
    """Where α and β are searched. A weight is the utility that a unit of its objective is worth. Past the
    weight that closes the gap, or the leak, nothing changes: the ranges end about there."""
    if setup.metrics.utility == "tpr":
        return {"alpha": Range(0.03, 3, log=True), "beta": Range(0.3, 10, log=True)}
    return {"alpha": Range(0.01, 1, log=True), "beta": Range(0.1, 2, log=True)}


def threshold(setup: Setup) -> dict[str, Domain]:
    """Where the threshold is searched, unless the task sets it."""
    return {} if setup.metrics.sets_threshold else {"threshold": Range(0.3, 0.8)}


def check_size(samples: Samples, method: str) -> None:
    classes, groups = len(samples.labels.classes), len(samples.sensitive.classes)
    if classes > MOST_CLASSES or classes * groups > MOST_CELLS:
        raise InputError(
            f"The method {method!r} takes at most {MOST_CLASSES} classes, and {MOST_CELLS} pairs of a "
            f"class and a group; here there are {classes:,} and {classes * groups:,}. Merge some, or "
            "use the method 'alternating'."
        )
