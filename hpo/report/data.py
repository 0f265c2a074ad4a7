"""A study as a report reads it, once, so that workers who are still running cannot make the page disagree."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import moocore

from hpo.config.file import StudyFile
from hpo.front.compare import Baseline, Estimate
from hpo.front.front import Front
from hpo.front.objectives import Key, Objective, objectives_of
from hpo.front.pick import picks
from hpo.front.records import Record
from hpo.report.grid import Grid
from hpo.show.summary import Summary
from storage import Counts
from trainers.data.summary import DataSummary
from trainers.metrics.results import AttackerCurve

FEW_ROWS = 30
STILL_MATCHES = 0.9


@dataclass(frozen=True)
class ReportData:
    counts: Counts
    budget: int
    front: Front
    trial: int | None = None
    """The model that the page is about, if not the recommended one."""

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

    def upper_limits(self, record: Record) -> list[float]:
        """What `hpo export` holds against --max-gap and --max-attacker."""
        return [Estimate.of(record.result.validation, each.key).high for each in self.limited]

    def held_limits(self, record: Record) -> list[float]:
        """The same in the user's terms, in which that of an impact ratio is a lower limit."""
        return [
            each.reading(upper) for each, upper in zip(self.limited, self.upper_limits(record), strict=True)
        ]

    @cached_property
    def choices(self) -> list[Record]:
        """Every model that some limits pick, the most useful first."""
        if not self.front.members:
            return []
        ranked = self.front.candidates
        points = [[rank, *self.upper_limits(record)] for rank, record in enumerate(ranked)]
        return list(compress(ranked, moocore.is_nondominated(points))) if self.limited else [ranked[0]]

    @cached_property
    def models(self) -> list[Summary]:
        """Those that a reader can select, the featured one first."""
        if not self.featured:
            return []
        others = *self.front.shown, *self.choices, *filter(None, [self.front.baseline])
        trials = sorted({record.trial for record in others} - {self.featured.record.trial})
        return [self.featured, *(Summary.of(self.front, trial) for trial in trials)]

    @property
    def curves(self) -> dict[int, AttackerCurve]:
        """By trial, for every continuous release on the front or on the page."""
        records = *self.front.members, *(model.record for model in self.models)
        return {r.trial: curve for r in records if (curve := r.result.test.attacker_curve)}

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
        reasons = {"the model of this report": self.featured and self.featured.record}
        reasons |= {"best at fooling the adversary used in training": misleading}
        reasons |= {role: record for role, record in picks(self.front).items() if role != "recommended"}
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
