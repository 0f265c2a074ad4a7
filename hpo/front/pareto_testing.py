"""Pareto testing (Laufer-Goldshtein et al., 2023): limits that hold although a search chose the model.

Validation figures put the models in order, the safest first. They are tested in that order on calibration
rows, until one fails. A model that breaks the limits is then reached only if the first such model passed,
so the risk is that of one test, however many models there are.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from statistics import NormalDist

from hpo.config.definition import Definition
from hpo.config.limits import Limits
from hpo.front.records import Record
from trainers.values import Value

HOPELESS, SAFE = -2.0, 3.0
"""Headroom below the first is not worth a test, and headroom above the second is no safer."""
STEP = 0.25
"""Every test may end the sequence, so of models whose headroom is this close only the best is tested."""


class Tested(Value):
    """One model on the calibration rows. It has an upper confidence limit for each limit that is set."""

    trial: int
    gap: float | None
    """For an impact ratio, 1 less its lower limit."""
    attacker: float | None
    passed: bool


class Guarantee(Value):
    """The outcome of a study's one test. It is stored with the study, so these fields are a format."""

    format: int = 2
    """Of the release that made the test. Format 2 stored none."""
    limits: Limits
    confidence: float
    """What holds after the risk of this test and of the earlier ones."""
    earlier_tests: int = 0
    """How many other studies in the database had tested limits on the same table."""
    rows: int
    """Calibration rows."""
    tested: tuple[Tested, ...]

    @property
    def trial(self) -> int | None:
        """The last model that passed. It alone is guaranteed."""
        return next((each.trial for each in reversed(self.tested) if each.passed), None)


def headroom(record: Record, definition: Definition) -> float:
    """By how many standard errors a model is expected to pass its tighter test; 0 is an even chance.

    The error is that of the validation figure and of the calibration rows together, so a figure that
    rests on few rows earns less. Without calibration rows, it is the distance to the nearer limit.
    """
    limits, confidence = definition.file.limits, definition.file.metrics.confidence
    rows = {split.split: split.rows for split in definition.data.splits}
    one_sided, two_sided = map(NormalDist().inv_cdf, (confidence, (1 + confidence) / 2))
    figures, certificate, found = record.result.validation, record.result.certificate, [SAFE]
    calibration = rows.get("calibration", math.inf)

    def room(limit: float, figure: float, upper: float, measured_on: int) -> float:
        error = (upper - figure) / two_sided
        noise = error * math.sqrt(measured_on / calibration)
        return (limit - figure - one_sided * noise) / max(math.hypot(error, noise), 1e-9)

    if (most := limits.most_gap) is not None:
        measured_on = sum(group.rows for group in figures.groups) // max(len(figures.findings), 1)
        found.append(room(most, figures.fairness_gap, figures.intervals.fairness_gap[1], measured_on))
    if limits.attacker is not None:
        if "calibration" in rows and certificate is None:
            return -math.inf
        _, upper = figures.intervals.attacker_accuracy
        found.append(room(limits.attacker, figures.attacker_accuracy, upper, rows["validation"]))
    return min(found)


def testing_order(records: Iterable[Record], definition: Definition) -> list[Record]:
    """Each model is more useful than those before it, and less likely to pass.

    If the first fails, nothing is exported. So unless it is safe, it gives up no headroom for utility.
    """
    left = [(headroom(record, definition), record) for record in records]
    left = [(room, record) for room, record in left if room > HOPELESS]
    order: list[Record] = []
    while left:
        most = max(room for room, _ in left)
        least = most - STEP if order or most == SAFE else most
        order.append(max((record for room, record in left if room >= least), key=_utility))
        left = [(room, record) for room, record in left if _utility(record) > _utility(order[-1])]
    return order


def until_one_fails(order: Sequence[Record], test: Callable[[Record], Tested]) -> tuple[Tested, ...]:
    tested = []
    for record in order:
        tested.append(test(record))
        if not tested[-1].passed:
            break
    return tuple(tested)


def _utility(record: Record) -> float:
    return record.result.validation.utility
