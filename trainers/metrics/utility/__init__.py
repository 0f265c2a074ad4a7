"""Utility and the fairness gap. Each task has an evaluator, which is built once for some rows."""

from dataclasses import dataclass, field

from trainers.metrics.results import FindingFigures, GroupFigures, Interval, Paired


@dataclass(frozen=True)
class Fairness:
    """What an evaluator finds of one model."""

    utility: float
    gap: float
    utility_interval: Interval
    gap_interval: Interval
    groups: tuple[GroupFigures, ...]
    paired: Paired = field(default_factory=Paired)
    findings: tuple[FindingFigures, ...] = ()
