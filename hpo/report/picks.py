"""The few models that a report talks about. Each is picked from the front, on validation rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from hpo.front.front import Front
from hpo.front.pick import preferred
from hpo.front.records import Record
from hpo.report.evidence import (
    OBJECTIVES,
    Baseline,
    Estimate,
    Harm,
    Objective,
    Verdict,
    harms,
    nearest_rival,
    shortfall,
    verdict,
)
from trainers.results import SweepPoint

STILL_MATCHES = 0.9


class Role(StrEnum):
    USEFUL = "most useful"
    FAIR_AT_PAR = "fairest at the baseline’s utility"
    PRIVATE_AT_PAR = "most private at the baseline’s utility"
    BALANCED = "best balance"
    FAIR = "fairest"
    PRIVATE = "most private"


def best(records: Sequence[Record], objective: Objective) -> Record:
    """Of equals, the more useful."""
    position = OBJECTIVES.index(objective)
    return min(records, key=lambda r: (r.result.validation.costs[position], r.result.validation.costs))


@dataclass(frozen=True)
class Picked:
    """A model, and how it stands on test rows against the baseline."""

    record: Record
    roles: tuple[Role, ...]
    is_baseline: bool
    verdicts: dict[Objective, Verdict]
    cost: float
    """The utility that it gives up, or 0 within the baseline's interval. Overlap alone can hide a loss."""
    harms: tuple[Harm, ...]
    """If its gap is the narrower, clearly or not, the groups that paid for it."""
    rival: SweepPoint | None

    @classmethod
    def of(cls, record: Record, roles: Sequence[Role], front: Front, baseline: Baseline) -> Self:
        test, is_baseline = record.result.test, record in baseline.records
        verdicts = {
            each: verdict(each, Estimate.of(test, each), baseline.estimate(each)) for each in OBJECTIVES
        }
        fairer = test.fairness_gap < baseline.estimate("fairness_gap").value
        utility = baseline.estimate("utility")
        lost = harms(baseline.groups, test.groups, front.definition.file.metrics.gap)
        return cls(
            record,
            tuple(roles),
            is_baseline,
            verdicts,
            utility.value - test.utility if test.utility < utility.low else 0,
            tuple(lost if fairer and not is_baseline else ()),
            None if is_baseline else nearest_rival(front, record),
        )

    @property
    def title(self) -> str:
        implied = {Role.FAIR_AT_PAR: Role.FAIR, Role.PRIVATE_AT_PAR: Role.PRIVATE}
        return "; ".join(role for role in self.roles if implied.get(role) not in self.roles)

    def estimate(self, objective: Objective) -> Estimate:
        return Estimate.of(self.record.result.test, objective)

    @property
    def matched(self) -> bool:
        """Whether the rival's test figures all lie within this model's intervals, or are better."""
        return self.rival is not None and shortfall(self.rival.test, self.record.result.test) <= 1


def picks(front: Front, baseline: Baseline) -> list[Picked]:
    """A model that is best in several ways is listed once."""
    if not front.members:
        return []
    least = baseline.estimate("utility", "validation").low
    at_par = [record for record in front.members if record.result.validation.utility >= least]
    chosen = {
        Role.USEFUL: best(front.members, "utility"),
        Role.FAIR_AT_PAR: best(at_par, "fairness_gap"),
        Role.PRIVATE_AT_PAR: best(at_par, "attacker_accuracy"),
        Role.BALANCED: preferred(front, (1, 1, 1)),
        Role.FAIR: best(front.members, "fairness_gap"),
        Role.PRIVATE: best(front.members, "attacker_accuracy"),
    }
    return [
        Picked.of(record, [role for role in chosen if chosen[role] is record], front, baseline)
        for record in {record.trial: record for record in chosen.values()}.values()
    ]


def most_misleading(front: Front, baseline: Baseline) -> Record | None:
    """Of the defended models with exhibits, the one whose own adversary does worst on validation rows.

    A perturbed face that only flips a classifier's answer hides nothing from a fresh attacker, and so misses
    the front; yet it is what the reader came to see. One that keeps most of the utility goes first.
    """
    least = STILL_MATCHES * baseline.estimate("utility", "validation").value
    return min(
        (record for record in front.records if record.result.exhibits and record.recipe.beta > 0),
        key=lambda r: (r.result.validation.utility < least, r.result.validation.adversary_accuracy or 0),
        default=None,
    )
