"""How far a study has come."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, fields
from typing import Any, Self

from storage import Counts, Database, Queue, Unreadable
from trainers.display import Block, Items, Table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Status:
    name: str
    budget: int
    counts: Counts
    failures: dict[str, int]
    """How many trials failed for each reason, the commonest first."""

    @classmethod
    def of(cls, queue: Queue) -> Self:
        return cls(queue.name, queue.budget, queue.counts(), queue.failures())

    @classmethod
    def of_all(cls, database: Database) -> list[Self]:
        found = []
        for name in database.names():
            try:
                if queue := database.open(name):
                    found.append(cls.of(queue))
            except Unreadable as error:
                log.warning("%s", error)
        return found

    @classmethod
    def of_row(cls, row: dict[str, Any]) -> Self:
        counts = Counts(**{each.name: row[each.name] for each in fields(Counts)})
        return cls(row["study"], row["budget"], counts, row["failures"])

    def row(self) -> dict[str, Any]:
        """As `hpo status --format json` gives it."""
        return {"study": self.name, **asdict(self.counts), "budget": self.budget, "failures": self.failures}


def status_blocks(studies: Sequence[Status]) -> list[Block]:
    rows = [[study.name, *map(str, astuple(study.counts)), str(study.budget)] for study in studies]
    failures = [
        f"{study.name}: {count} failed: {reason}"
        for study in studies
        for reason, count in study.failures.items()
    ]
    return [Table(["study", *asdict(studies[0].counts), "budget"], rows), Items("", failures)]
