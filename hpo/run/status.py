"""How far a study has come."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from storage import Counts, Queue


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

    def row(self) -> dict[str, Any]:
        """As `hpo status --format json` gives it."""
        return {"study": self.name, **asdict(self.counts), "budget": self.budget, "failures": self.failures}
