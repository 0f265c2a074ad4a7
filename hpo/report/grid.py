"""The paper's analysis of a grid: medians over bins of α and β, correlations, and the best by CSR.

Every figure is of test rows. Medians and correlations pick nothing, so they count useless models too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal, NamedTuple, get_args

import pandas as pd

from hpo.front.choice import PREFERENCES, csr
from hpo.front.compare import Baseline, Estimate, is_useful, verdict
from hpo.front.front import Front
from hpo.front.objectives import Key, Weight, objectives_of
from hpo.front.pick import preferred
from hpo.front.records import Record
from hpo.front.verdicts import Verdict
from hpo.show.summary import CHANGES
from trainers.display import Cell, Noted, Table

Bin = Literal["Baseline", "Low", "Medium", "High"]
BINS: tuple[Bin, ...] = get_args(Bin)
ORIGIN: dict[str, Bin] = {"alpha": "Baseline", "beta": "Baseline"}


def bin_of(weight: float) -> Bin:
    """The paper's bins are 0, 0.01–0.05, 0.1–0.5 and 1–10. Any other value joins the bin of its decade."""
    return BINS[sum([weight > 0, weight >= 0.1, weight >= 1])]


class Contrast(NamedTuple):
    """One objective, beside the baseline's."""

    objective: Key
    estimate: Estimate
    baseline: Estimate

    @property
    def verdict(self) -> Verdict:
        return verdict(self.objective, self.estimate, self.baseline)


class Correlation(NamedTuple):
    """Positive where the two improve together. NaN where either never varies."""

    first: Key
    second: Key
    pearson: float
    spearman: float
    trials: int


class Preferred(NamedTuple):
    preference: str
    weights: tuple[float, float, float]
    record: Record
    validation_csr: float
    test_csr: float
    baseline_csr: float
    """On test rows, the median over its seeds."""


@dataclass(frozen=True)
class Grid:
    front: Front
    baseline: Baseline

    @classmethod
    def of(cls, front: Front) -> "Grid | None":
        """None for a search, and for a grid whose baseline is not complete."""
        baseline = Baseline.of(front)
        return cls(front, baseline) if baseline and front.definition.file.search.mode == "grid" else None

    @property
    def keys(self) -> list[Key]:
        return list(objectives_of(self.front.definition))

    @property
    def bins(self) -> dict[Bin, tuple[float, float]]:
        """The bins that this grid fills, with their least and greatest weights."""
        values = sorted(self.front.definition.file.search.grid)
        members = {name: [value for value in values if bin_of(value) == name] for name in BINS}
        return {name: (each[0], each[-1]) for name, each in members.items() if each}

    def axis(self, name: str) -> list[Bin]:
        """The bins of "alpha" or "beta". A weight that the method does not use has only the baseline's."""
        return list(self.bins) if any(weight.name == name for weight in self.front.weights) else ["Baseline"]

    def cell(self, record: Record) -> dict[str, Bin]:
        """The record's bin of "alpha" and of "beta"."""
        return ORIGIN | {weight.name: bin_of(weight.of(record.recipe)) for weight in self.front.weights}

    @property
    def variants(self) -> list[str]:
        """The names in `Figures.extra`, but for those that only repeat an objective."""
        trials = self.trials
        extras = self.baseline.records[0].result.test.extra
        return [name for name in extras if not any(trials[name].equals(trials[each]) for each in self.keys)]

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row for each complete trial: its two bins, `useless`, its objectives and its extras."""
        return pd.DataFrame(
            record.result.test.extra
            | {objective: getattr(record.result.test, objective) for objective in self.keys}
            | self.cell(record)
            | {"useless": self.front.useless(record)}
            for record in self.front.records
        )

    def medians(self, measure: str) -> pd.DataFrame:
        """Of an objective or a variant, with α's bins down and β's across. NaN where no trial is complete."""
        medians = self.trials.groupby(["alpha", "beta"])[measure].median().unstack()
        return medians.reindex(index=self.axis("alpha"), columns=self.axis("beta"))

    def contrast(self, objective: Key, weight: Weight, level: Bin) -> Contrast | None:
        """The median model with `weight` in the bin `level`, and any other weight at 0."""
        estimates = [
            Estimate.of(record.result.test, objective)
            for record in self.front.records
            if self.cell(record) == ORIGIN | {weight.name: level}
        ]
        if not estimates:
            return None
        return Contrast(objective, Estimate.typical(estimates), self.baseline.estimate(objective))

    def effects(self) -> Iterator[str]:
        """Of each weight alone, in the highest bin, on the objective that it is meant to improve."""
        top, objectives = list(self.bins)[-1], objectives_of(self.front.definition)
        if top == "Baseline" or not is_useful(self.front, self.baseline.records[0]):
            return
        for weight in self.front.weights:
            effect, cost = self.contrast(weight.objective, weight, top), self.contrast("utility", weight, top)
            if not (effect and cost):
                continue
            change = "raises" if effect.estimate.shown[0] > effect.baseline.shown[0] else "lowers"
            text = (
                f"A {top.lower()} {weight.symbol} alone "
                f"{'makes no clear change to' if effect.verdict == 'unclear' else change} the "
                f"{objectives[weight.objective].name}: the median is {effect.estimate}, against the "
                f"baseline’s {effect.baseline}."
            )
            price = f" The median {objectives['utility'].name} is {cost.estimate}, against {cost.baseline}."
            yield text + price * (weight.objective != "utility")

    def shades(self, measure: str) -> pd.DataFrame:
        """From -1 to 1, how much worse or better than the baseline each median is; or a variant's size."""
        medians = self.medians(measure)
        key = next((key for key in self.keys if key == measure), None)
        if key is None:
            above = medians - medians.min().min()
            return above / (above.max().max() or 1)
        baseline = self.baseline.estimate(key)
        gains = (medians - baseline.value) * (1 if key == "utility" else -1)
        # A change within the baseline's own interval stays pale, even if it is the largest there is.
        return gains / max(gains.abs().max().max(), 2 * (baseline.high - baseline.low), 1e-9)

    def best(self) -> list[tuple[Record, Contrast]]:
        """For each objective, the useful model that is best on validation rows."""
        return [
            (record, Contrast(each, Estimate.of(record.result.test, each), self.baseline.estimate(each)))
            for each in (self.keys if self.front.members else ())
            for position in [get_args(Key).index(each)]
            for record in [min(self.front.members, key=lambda r: r.result.validation.costs[position])]
        ]

    def correlations(self, *, useful_only: bool = False) -> list[Correlation]:
        """A few models that collapsed to guessing can make a correlation; `useful_only` shows if they did."""
        kept = [r for r in self.front.records if not (useful_only and self.front.useless(r))]
        costs = pd.DataFrame([r.result.test.costs for r in kept], columns=get_args(Key), dtype=float)
        pearson, spearman = costs.corr(min_periods=3), costs.corr("spearman", min_periods=3)
        return [
            Correlation(a, b, float(pearson[a][b]), float(spearman[a][b]), len(kept))
            for a, b in combinations(self.keys, 2)
        ]

    def preferred(self) -> list[Preferred]:
        """Under each of the paper's preferences, the useful model with the best CSR on validation rows."""
        return [
            Preferred(
                preference,
                weights,
                record,
                float(self._csr("validation", weights)[record.trial]),
                float(test[record.trial]),
                float(test[[seed.trial for seed in self.baseline.records]].median()),
            )
            for preference, weights in (PREFERENCES.items() if self.front.members else ())
            for record, test in [(preferred(self.front, weights), self._csr("test", weights))]
        ]

    def best_table(self) -> Table:
        objectives = objectives_of(self.front.definition)
        rows: list[list[Cell]] = []
        for record, contrast in self.best():
            change = CHANGES[contrast.verdict] if is_useful(self.front, record) else ""
            rows.append(
                [objectives[contrast.objective].name, *self._cells(record), contrast.baseline.cell, change]
            )
        return Table(["best on validation rows in", *self._headings, "baseline", ""], rows)

    def csr_table(self) -> Table:
        rows: list[list[Cell]] = []
        for preference, weights, record, *scores in self.preferred():
            name = Noted(preference, ", ".join(map(str, weights)))
            rows.append([name, *self._cells(record), *(f"{score:.1f}" for score in scores)])
        scored = "validation CSR", "test CSR", "baseline’s test CSR"
        return Table(["preference and weights", *self._headings, *scored], rows)

    @property
    def _headings(self) -> list[str]:
        objectives = (f"{each.name} {each.arrow}" for each in objectives_of(self.front.definition).values())
        return ["trial", *(weight.symbol for weight in self.front.weights), *objectives]

    def _cells(self, record: Record) -> list[Cell]:
        weights = (f"{weight.of(record.recipe):.3g}" for weight in self.front.weights)
        return [
            str(record.trial),
            *weights,
            *(Estimate.of(record.result.test, key).cell for key in self.keys),
        ]

    def _csr(self, split: str, weights: Sequence[float]) -> "pd.Series[float]":
        records = self.front.records
        scores = csr([getattr(record.result, split) for record in records], weights)
        return pd.Series(scores, index=[record.trial for record in records])
