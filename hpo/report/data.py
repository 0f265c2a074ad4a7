"""A study as a report reads it, once, so that workers who are still running cannot make the page disagree."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import moocore

from hpo.config.file import StudyFile
from hpo.front.compare import Baseline, Estimate
from hpo.front.front import Front
from hpo.front.objectives import Key, Objective, objectives_of
from hpo.front.pick import picks
from hpo.front.records import Record
from hpo.report.grid import Grid
from hpo.show.summary import DecisionAlone, Summary
from storage import Counts
from trainers.data.summary import DataSummary

FEW_ROWS = 30
STILL_MATCHES = 0.9


class Model(NamedTuple):
    """One that the page can be about."""

    summary: Summary
    title: str
    anchor: str
    """Its address within the page."""

    @property
    def record(self) -> Record:
        return self.summary.record

    @property
    def output(self) -> str:
        """Its kind, whatever its size."""
        if self.record.result.certificate:
            return "decision" if self.record.recipe.bottleneck.kind == "decision" else "code"
        return "features" if "feature" in self.record.result.releases else "model"


@dataclass(frozen=True)
class ReportData:
    counts: Counts
    budget: int
    front: Front
    trial: int | None = None
    """The model that the page is about, if not the recommended one."""
    compared: bool = False
    """Whether this is the second study of the page."""

    @property
    def file(self) -> StudyFile:
        return self.front.definition.file

    @property
    def data(self) -> DataSummary:
        return self.front.definition.data

    @cached_property
    def objectives(self) -> dict[Key, Objective]:
        return objectives_of(self.front.definition)

    @property
    def limited(self) -> list[Objective]:
        """The objectives on which a reader can set a limit."""
        return list(self.objectives.values())[1:]

    @cached_property
    def baseline(self) -> Baseline | None:
        return Baseline.of(self.front)

    @cached_property
    def grid(self) -> Grid | None:
        return Grid.of(self.front)

    @cached_property
    def featured(self) -> Summary | None:
        if self.trial is None and not self.front.recommended:
            return None
        return Summary.of(self.front, self.trial)

    @cached_property
    def choices(self) -> list[Record]:
        """Every model that some limits pick, or name as the nearest. The most useful comes first."""
        if self.compared or not (self.front.members and self.limited):
            return []
        ranked = self.front.comparable
        points = [
            [rank, *(Estimate.of(record.result.validation, each.key).high for each in self.limited)]
            for rank, record in enumerate(ranked)
        ]
        return list(compress(ranked, moocore.is_nondominated(points)))

    @cached_property
    def models(self) -> list[Model]:
        """Those that a reader can select, the featured one first."""
        if not self.featured:
            return []
        others = *self.front.shown, *self.choices, *(self.baseline.records if self.baseline else ())
        trials = sorted({record.trial for record in others} - {self.featured.record.trial})
        summaries = [self.featured, *(Summary.of(self.front, trial) for trial in trials)]
        summaries += filter(None, [DecisionAlone.of_baseline(self.front)])
        whose = f", in {self.file.name}" * self.compared
        return [Model(each, each.title + whose, self.anchor(each.record)) for each in summaries]

    def anchor(self, record: Record) -> str:
        alone = self.baseline is not None and record.result is self.baseline.decision
        return f"{'compared-' * self.compared}trial-{record.trial}{'-decision' * alone}"

    @cached_property
    def exhibited(self) -> dict[str, Record]:
        """The models whose exhibits are drawn, by the reason why.

        A perturbed face that only flips a classifier's answer hides nothing from a fresh attacker, and so
        misses the front; yet it is what the reader came to see. One that keeps most utility goes first.
        """
        if not self.baseline:
            return {}
        least = STILL_MATCHES * self.baseline.estimate("utility", "validation").value
        misleading = min(
            (record for record in self.front.records if record.result.exhibits and record.recipe.beta > 0),
            key=lambda r: (r.result.validation.utility < least, r.result.validation.adversary_accuracy or 0),
            default=None,
        )
        reasons = {
            "recommended" if self.trial is None else "asked for": self.featured and self.featured.record
        }
        reasons |= {"best at fooling the adversary used in training": misleading} | {
            role: record for role, record in picks(self.front).items() if role != "recommended"
        }
        shown: dict[str, Record] = {}
        for reason, record in reasons.items():
            if record and record.result.exhibits and record not in shown.values():
                shown[reason] = record
        return shown

    @property
    def warnings(self) -> list[str]:
        """What must be read before any figure."""
        done = f"{self.file.name} is unfinished: {self.counts.finished:,} of {self.budget:,} trials are done."
        return [*self.front.notes, *[done] * (self.counts.finished < self.budget)]

    @property
    def few_rows(self) -> str | None:
        cells: Counter[tuple[str | None, str]] = Counter()
        unknown = {f"{finding.name}: unknown" for finding in self.data.target.findings}
        for cell in self.data.cells:
            if cell.split == "test" and cell.sensitive is not None and cell.target not in unknown:
                cells[cell.target, cell.sensitive] += cell.rows
        few = [rows for rows in cells.values() if rows < FEW_ROWS]
        if not few or self.file.data.identities:
            return None
        return (
            f"Some rates rest on few rows: {len(few):,} of the {len(cells):,} combinations of class and "
            f"group have under {FEW_ROWS} test rows, and the smallest has {min(few)}."
        )
