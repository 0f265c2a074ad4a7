"""Which limits a study's calibration rows can prove, and how many rows each limit would need."""

import math
from typing import Literal

from hpo.config.definition import Definition
from trainers.data.samples import Samples
from trainers.display import rounded_down, rounded_up
from trainers.metrics.calibration import Calibration, Reach
from trainers.metrics.results import READINGS
from trainers.values import Value


class Provable(Value):
    """For one limit. All figures are those of a flawless model: any other needs more room, or more rows."""

    name: Literal["gap", "impact_ratio", "attacker"]
    limit: float
    rows: int
    least: float
    """The limit that these rows prove at the very best."""
    likely: float
    """The limit that they prove four times in five."""
    rows_needed: int | None
    """To prove `limit` four times in five. None if no number would do."""
    flawless: str
    """Such a model, in words."""

    def __str__(self) -> str:
        ratio = self.name == "impact_ratio"
        relation, rounded = ("≥", rounded_down) if ratio else ("≤", rounded_up)
        if self.rows_needed is None:
            verdict = "can never be proved, since guessing reaches it"
        elif self.rows_needed <= self.rows:
            verdict = f"is within reach, and needs about {self.rows_needed:,} rows"
        else:
            hopeless = self.limit > self.least if ratio else self.limit < self.least
            chance = "cannot be proved" if hopeless else "may well fail"
            advice = "lower it, or raise data.calibration" if ratio else "raise it or data.calibration"
            verdict = f"{chance}, and needs about {self.rows_needed:,} rows: {advice}"
        return (
            f"{self.name.replace('_', ' ')} {relation} {self.limit:g} {verdict}. Of {self.flawless}, the "
            f"{self.rows:,} calibration rows prove {rounded(self.least)} at best, and "
            f"{rounded(self.likely)} four times in five."
        )


def provable(definition: Definition, samples: Samples) -> list[Provable]:
    file = definition.file
    if not file.data.calibration:
        return []
    calibration = Calibration(samples, file.metrics)
    rows = len(calibration.rows)

    def of(
        name: Literal["gap", "impact_ratio", "attacker"], limit: float, reach: Reach, flawless: str
    ) -> Provable:
        shown = READINGS[name if name == "impact_ratio" else "fairness_gap"]
        needed = rows * reach.growth(shown(limit))
        return Provable(
            name=name,
            limit=limit,
            rows=rows,
            least=shown(reach.ideal + reach.least),
            likely=shown(reach.ideal + reach.likely),
            rows_needed=10 * math.ceil(needed / 10) if math.isfinite(needed) else None,
            flawless=flawless,
        )

    found = []
    if gap := file.limits.gap:
        found.append(of("gap", gap, calibration.gap_reach(), "a fair model with rates near ½"))
    if ratio := file.limits.impact_ratio:
        fair = f"a model that favours {calibration.favourable_rate:.0%} of every group"
        found.append(of("impact_ratio", ratio, calibration.gap_reach(), fair))
    if attacker := file.limits.attacker:
        found.append(of("attacker", attacker, calibration.attacker_reach(), "a decision that leaks nothing"))
    return found
