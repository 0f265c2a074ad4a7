"""LaundryML's search: rule lists that copy a black box's decisions while showing a smaller gap.

The objective is that of Aïvodji et al. (2019), (1 − β)(1 − fidelity) + β·gap + λ·rules. They minimise it by
branch and bound; this is a beam search, which proves nothing optimal and takes seconds on a large table.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hpo.audit.cases import Cases
from hpo.audit.rules import Condition, Rule, RuleList, conditions_on
from trainers.values import Bools, Floats, Ints

MOST_CONDITIONS = 256
CONDITIONS_PER_RULE = 3
BEAM = 3
RULE_BEAM = 128
"""How many conjunctions are kept to be extended by one more condition."""
PER_CONDITION = 0.0005
"""Not in the published objective: it keeps out conditions that only patch a handful of rows."""
LEAST_SUPPORT = 0.005
"""The share of the rows that a rule must overrule, or it would be fitted to a few people."""


@dataclass(frozen=True)
class Fit:
    """A rule list, and how it does on the fitting rows."""

    rules: RuleList
    decided: Bools
    error: float
    gap: float

    def loss(self, beta: float, per_rule: float = 0) -> float:
        length = sum(per_rule + PER_CONDITION * len(rule.conditions) for rule in self.rules.rules)
        return (1 - beta) * self.error + beta * self.gap + length


class Laundry:
    """Holds which conditions each fitting row meets, so that counting a rule's rows is a matrix product."""

    def __init__(self, cases: Cases, rows: Ints) -> None:
        features = cases.features.iloc[rows]
        self.cell = cases.cell[rows]
        self.totals = cases.counts(rows).ravel()
        self.least = max(LEAST_SUPPORT * len(rows), 5)
        self.conditions = self._most_telling(features)
        self.holds = np.array([c.holds_for(features[c.column]) for c in self.conditions], dtype=bool)

    def search(self, beta: float, max_rules: int) -> list[Fit]:
        """The best lists found of every length. A list grows at its head, where any row can be overruled."""
        found = beam = [
            self._fit(RuleList(rules=(), otherwise=positive), np.full(len(self.cell), positive))
            for positive in (False, True)
        ]
        for _ in range(max_rules if self.conditions else 0):
            longer = [
                new for fit in beam for positive in (False, True) for new in self._grow(fit, positive, beta)
            ]
            # Lists that differ only in the order or wording of their rules score alike.
            distinct = list({(fit.error, fit.gap): fit for fit in reversed(longer)}.values())
            beam = sorted(distinct, key=lambda fit: fit.loss(beta))[:BEAM]
            found = found + distinct
        return found

    def _grow(self, fit: Fit, positive: bool, beta: float) -> Iterator[Fit]:
        """The list under its best new first rules of one condition, of two, and so on."""
        movable = fit.decided != positive
        cells = [self.holds.compress(movable & (self.cell == cell), 1) for cell in range(len(self.totals))]
        numbers = [holds.T.astype(np.float32) for holds in cells]
        accepted = self._count(fit.decided)
        conjunctions = np.empty((1, 0), dtype=int)
        for _ in range(CONDITIONS_PER_RULE):
            met = [holds[conjunctions].all(axis=1).astype(np.float32) for holds in cells]
            # A cell's counts lie together in memory, since sums over a few neighbours are slow.
            moved = np.stack([(a @ b).ravel() for a, b in zip(met, numbers, strict=True)]).T
            error, gap = self._score(accepted + moved if positive else accepted - moved)
            supported = np.flatnonzero(moved.sum(axis=1) >= self.least)
            _, ranked = np.unique(((1 - beta) * error + beta * gap)[supported], return_index=True)
            parent, condition = np.divmod(supported[ranked[:RULE_BEAM]], len(self.conditions))
            conjunctions = np.column_stack([conjunctions[parent], condition])
            for members in conjunctions[:BEAM]:
                rule = Rule(
                    conditions=tuple(self.conditions[i] for i in dict.fromkeys(members)), positive=positive
                )
                yield self._fit(
                    RuleList(rules=(rule, *fit.rules.rules), otherwise=fit.rules.otherwise),
                    np.where(self.holds[members].all(axis=0), positive, fit.decided),
                )

    def pruned(self, fit: Fit) -> Fit:
        """Without the rules that later ones, put above them, have left with nothing to change."""
        for rule in fit.rules.rules:
            rest = tuple(other for other in fit.rules.rules if other is not rule)
            decided = np.full(len(self.cell), fit.rules.otherwise)
            for other in reversed(rest):
                members = [self.conditions.index(condition) for condition in other.conditions]
                decided[self.holds[members].all(axis=0)] = other.positive
            if np.array_equal(decided, fit.decided):
                fit = replace(fit, rules=RuleList(rules=rest, otherwise=fit.rules.otherwise))
        return fit

    def _count(self, rows: Bools) -> Ints:
        return np.bincount(self.cell[rows], minlength=len(self.totals))

    def _fit(self, rules: RuleList, decided: Bools) -> Fit:
        error, gap = self._score(self._count(decided))
        return Fit(rules, decided, float(error), float(gap))

    def _score(self, accepted: Floats | Ints) -> tuple[Floats, Floats]:
        """The error and the gap of lists that call these numbers of each cell's rows positive."""
        wrongly, rightly = accepted[..., 0::2], accepted[..., 1::2]
        error = (wrongly + self.totals[1::2] - rightly).sum(axis=-1) / self.totals.sum()
        return error, np.ptp((wrongly + rightly) / (self.totals[0::2] + self.totals[1::2]), axis=-1)

    def _most_telling(self, features: pd.DataFrame) -> list[Condition]:
        """The conditions that say most about the decision and the group, by χ²."""
        scores = {}
        for condition in conditions_on(features):
            counts = self._count(condition.holds_for(features[condition.column]))
            if self.least <= counts.sum() < len(features):
                share = counts.sum() / len(features)
                spread = self.totals.clip(min=1) * share * (1 - share)
                scores[condition] = ((counts - share * self.totals) ** 2 / spread).sum()
        return sorted(scores, key=scores.__getitem__, reverse=True)[:MOST_CONDITIONS]
