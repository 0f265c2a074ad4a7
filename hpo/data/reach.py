"""Which limits a study's calibration rows can prove, and how many rows each limit would need."""

import math
from typing import Literal

from hpo.config.definition import Definition
from trainers.data.samples import Samples
from trainers.display import rounded_up
from trainers.metrics.calibration import Calibration, Reach
from trainers.values import Value


class Provable(Value):
    """For one limit. All figures are those of a flawless model: any other needs more room, or more rows."""

    name: Literal["gap", "attacker"]
    limit: float
    rows: int
    least: float
    """The limit that these rows prove at the very best."""
    likely: float
    """The limit that they prove four times in five."""
    rows_needed: int | None
    """To prove `limit` four times in five. None if no number would do."""

    def __str__(self) -> str:
        flawless = "a fair model with rates near ½" if self.name == "gap" else "a decision that leaks nothing"
        if self.rows_needed is None:
            verdict = "can never be proved, since guessing reaches it"
        elif self.rows_needed <= self.rows:
            verdict = f"is within reach, and needs about {self.rows_needed:,} rows"
        else:
            chance = "cannot be proved" if self.limit < self.least else "may well fail"
            verdict = f"{chance}, and needs about {self.rows_needed:,} rows: raise it or data.calibration"
        return (
            f"{self.name} ≤ {self.limit:g} {verdict}. Of {flawless}, the {self.rows:,} calibration rows "
            f"prove {rounded_up(self.least)} at best, and {rounded_up(self.likely)} four times in five."
        )


def provable(definition: Definition, samples: Samples) -> list[Provable]:
    file = definition.file
    if not file.data.calibration:
        return []
    calibration = Calibration(samples, file.metrics)
    rows = len(calibration.rows)

    def of(name: Literal["gap", "attacker"], limit: float, reach: Reach) -> Provable:
        needed = rows * reach.growth(limit)
        return Provable(
            name=name,
            limit=limit,
            rows=rows,
            least=reach.ideal + reach.least,
            likely=reach.ideal + reach.likely,
            rows_needed=10 * math.ceil(needed / 10) if math.isfinite(needed) else None,
        )

    gap, attacker = file.limits.gap, file.limits.attacker
    return [
        *([of("gap", gap, calibration.gap_reach())] if gap else []),
        *([of("attacker", attacker, calibration.attacker_reach())] if attacker else []),
    ]
