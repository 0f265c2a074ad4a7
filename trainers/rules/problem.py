"""A study's utility, gap and attacker, as linear functions of a rule's table."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from trainers.data.encode.disclosure import Amounts
from trainers.metrics.settings import MetricSettings
from trainers.metrics.utility.classification import Confusion
from trainers.plugins import is_plugin
from trainers.rules.rule import DecisionRule
from trainers.rules.solver import CellRows, Penalty, solve
from trainers.values import Floats, Ints

PRIOR_ROWS = 300
"""A cell's rates are a blend of what its labels show and what the probabilities expect, which counts as
this many rows. By its labels alone, a small cell's multiplier would fit their noise."""
GRADING = 0.5
"""The weight of each other cut of a grade, beside that of the cut which is the decision."""
LABEL_SHARE = 0.25
"""Of a row's true class in what a plain model learns from. The rest is its out-of-fold probabilities."""
TINY = 1e-9


@dataclass(frozen=True)
class EstimatedLabels:
    """Of each row: its class (negative if unknown), its weight, and its probability of each class."""

    codes: Ints
    weights: Floats
    probabilities: Floats

    @property
    def classes(self) -> int:
        return self.probabilities.shape[1]

    def totals(self, power: int = 1) -> Floats:
        known = self.codes >= 0
        return np.bincount(self.codes[known], self.weights[known] ** power, self.classes) + TINY

    def shares(self) -> Floats:
        """[classes, rows]: each row's share of each class."""
        observed = (self.codes == np.arange(self.classes)[:, None]) * self.weights
        expected = (self.probabilities.T + TINY) * self.weights
        rows = (self.totals() ** 2 / self.totals(2))[:, None]  # How many of equal weight they are worth.
        blend = rows * observed / self.totals()[:, None] + PRIOR_ROWS * expected / expected.sum(1)[:, None]
        return (blend / (rows + PRIOR_ROWS)).astype(np.float32)


class Problem:
    """Its cells are the target's classes, then those within each group in turn, then the private classes."""

    def __init__(
        self,
        target: EstimatedLabels,
        joint: EstimatedLabels,
        private: EstimatedLabels,
        metrics: MetricSettings,
        favourable: int | None = 1,
        reference: int | None = None,
        cheapest: float | None = None,
    ) -> None:
        """The impact ratio is of the class `favourable`, and against the group `reference`, if any.

        Under costs, `cheapest` is the task's cut of the target's probability, if that is not theirs.
        """
        self.favourable, self.reference, self.cheapest = favourable, reference, cheapest
        self.target, self.joint, self.private, self.metrics = target, joint, private, metrics
        # Groups with equal error rates are equal in most measures that a user might write.
        self.gap = "equalised_odds" if is_plugin(metrics.gap) else metrics.gap
        self.priors = target.totals() / target.totals().sum()
        attributes = target, joint, private
        self.probabilities = np.hstack([each.probabilities for each in attributes])
        self.means = np.average(self.probabilities, 0, target.weights) + TINY
        self.rows = CellRows(
            lifts=np.ascontiguousarray((self.probabilities / self.means).T, np.float32),
            shares=np.vstack([each.shares() for each in attributes]),
            weights=target.weights,
        )

    def decision(self, alpha: float, beta: float, threshold: float = 0.5) -> DecisionRule:
        """The rule with the most utility − α × gap − β × attacker that releases its decision alone."""
        decisions = np.arange(self.target.classes)
        coefficients = self._solve(self._reward(threshold), decisions, alpha, beta)
        if len(decisions) == 2:
            return DecisionRule(coefficients, decisions, np.array([0.0, 1.0]), np.array([[0.0], [1.0]]))
        return DecisionRule(coefficients, decisions, np.ones(len(decisions)), np.eye(len(decisions)))

    def grade(self, levels: int, alpha: float, beta: float, threshold: float = 0.5) -> DecisionRule:
        """The same for a grade of the risk of the positive class. One of its cuts is the decision.

        More classes have no order. Each level then stands for one of the commonest.
        """
        released = np.linspace(-1, 1, levels)[:, None]
        if self.target.classes > 2:
            common = np.sort(np.argsort(-self.priors)[:levels])
            coefficients = self._solve(self._reward(threshold)[:, common], common, alpha, beta)
            return DecisionRule(coefficients, common, np.ones(len(common)), released[: len(common)])
        reward, decisions = self._graded(self._reward(threshold), levels)
        coefficients = self._solve(reward, decisions, alpha, beta)
        level = (self.probabilities @ coefficients).argmax(1)
        weights = self.target.weights / self.target.weights.mean()
        positives, rows = (
            np.bincount(level, counted, levels) for counted in (weights * self.target.codes, weights)
        )
        # Strictly rising, even past an empty level, so that a threshold on them gives the decision.
        risks = np.maximum.accumulate(positives / (rows + 1)) * 0.999 + np.linspace(1e-4, 9e-4, levels)
        return DecisionRule(coefficients, decisions, risks, released)

    def gains(self, rule: DecisionRule) -> Floats:
        """[rows, levels]: what each level would add to the rule's objective, given the row's true class.

        The attributes stay estimates: the true ones would add noise that no model of the inputs can follow.
        For the same reason, the true class is blended with its probabilities.
        """
        labels = np.eye(self.target.classes)[self.target.codes]
        known = LABEL_SHARE * labels + (1 - LABEL_SHARE) * self.target.probabilities
        joint = self.joint.probabilities.reshape(len(known), -1, self.target.classes) + TINY
        joint = joint / joint.sum(1, keepdims=True) * known[:, None]
        return np.c_[known, joint.reshape(len(known), -1), self.private.probabilities] @ rule.coefficients

    def difference(self, levels: Ints, rule: DecisionRule) -> Floats:
        """[cells, levels]: the table of these `levels` of the rows, less the rule's.

        It is what the probabilities expect. The labels would flatter a model that has memorised them.
        """
        unit, weights = np.eye(len(rule.decisions), dtype=np.float32), self.target.weights
        moved = unit[levels] - unit[rule.levels(self.probabilities)]
        return self.rows.lifts @ (moved * (weights / weights.sum())[:, None])

    def size(self, difference: Floats, alpha: float, beta: float) -> float:
        """The most by which it moves the gap or the attacker, if that has a weight."""
        penalties = self._penalties(np.arange(difference.shape[1]), alpha, beta)
        return max((each(difference) / each.weight for each in penalties if each.weight), default=0)

    def allowing_for(self, difference: Floats) -> "Problem":
        """The problem of teaching a model whose table has that `difference` from its rule's."""
        problem = copy(self)
        problem.rows = replace(self.rows, offset=difference)
        return problem

    def _penalties(self, decisions: Ints, alpha: float, beta: float) -> list[Penalty]:
        leaks = [Penalty(beta, self._advantages(level)) for level in np.eye(len(decisions))]
        return [Penalty(alpha, self._differences(decisions)), *leaks]

    def _solve(self, reward: Floats, decisions: Ints, alpha: float, beta: float) -> Floats:
        levels, penalties = len(decisions), self._penalties(decisions, alpha, beta)
        if self.metrics.fixes_rate:
            # Missing the rate, on either side, costs more than it could gain.
            among, wanted = self._operating_point
            rate = self._from_cell(0, sparse.csr_array([np.kron(among, decisions)]), levels)
            weight = (1 + alpha + beta) / min(wanted, 1 - wanted)
            penalties += [Penalty(weight, rate, wanted), Penalty(weight, -rate, -wanted)]
        reward = np.pad(reward, ((0, len(self.means) - len(reward)), (0, 0)))
        if (self.metrics.utility == "accuracy" or self.metrics.costs) and not (alpha or beta):
            # The plain classifier: probabilities are taken as they are, even if their mean is off.
            return reward / np.r_[self.priors, self.means[len(self.priors) :]][:, None]
        return solve(self.rows, reward, penalties) / self.means[:, None]

    @property
    def _operating_point(self) -> tuple[Floats, float]:
        """Each class's weight in the rate of positive decisions that is fixed, and that rate."""
        if self.metrics.utility == "tpr":
            return np.array([1.0, 0.0]), self.metrics.fpr
        return self.priors, self.metrics.stated_rate or float(self.priors[1])

    def _reward(self, threshold: float) -> Floats:
        """[class, decision]. With two classes, `threshold` trades one kind of error for the other.

        A decision's AUC is its balanced accuracy, which also stands in for a user's own utility.
        """
        if self.metrics.utility == "tpr":
            return np.diag([0.0, 1.0])
        if costs := self.metrics.costs:  # On the scale of an accuracy, whatever their unit.
            threshold = self.cheapest or costs.threshold
            return np.diag(self.priors * [2 * threshold, 2 * (1 - threshold)])
        classes = self.target.classes
        worth = self.priors if self.metrics.utility == "accuracy" else np.full(classes, 1 / classes)
        return np.diag(worth * [2 * threshold, 2 * (1 - threshold)] if classes == 2 else worth)

    def _graded(self, reward: Floats, levels: int) -> tuple[Floats, Ints]:
        """Each level's reward and decision. Undefended, the levels on one side hold equally many rows."""
        risk = self.target.probabilities[:, 1]
        if self.metrics.fixes_rate:
            among, wanted = self._operating_point
            decisive = np.quantile(risk[among[self.target.codes] > 0], 1 - wanted)
        else:
            negative, positive = reward.diagonal() / self.priors
            decisive = negative / (negative + positive)
        below = float(np.mean(risk <= decisive))
        lower = int(np.clip(round(below * levels), 1, levels - 1))
        ranks = np.interp(np.arange(1, levels), [0, lower, levels], [0, below, 1])
        # An existing model's risk is an input, so a cut must not be one person's.
        risks = Amounts(risk, np.arange(len(risk)))
        cuts = np.sort([risks.blurred_cut(cut) for cut in np.quantile(risk, ranks).tolist()])
        if not self.metrics.fixes_rate:  # There, the decision's cut is set later.
            cuts = np.r_[cuts[:lower].clip(max=decisive), cuts[lower:].clip(min=decisive)]
        # Passing a cut pays where the risk is above it.
        steps = 2 * GRADING * self.priors[:, None] * [-cuts, 1 - cuts]
        steps[:, lower - 1] = reward[:, 1] - reward[:, 0]
        return np.c_[np.zeros(2), steps.cumsum(1)], (np.arange(levels) >= lower).astype(np.int64)

    def _differences(self, decisions: Ints) -> sparse.csr_array:
        """Of each rate that the gap compares, between each ordered pair of groups, or from the reference."""
        classes = self.target.classes
        actual, unit = self.joint.totals().reshape(-1, 1, classes), np.eye(classes)
        # A rate is linear in the table, so its coefficient of an entry is its value if all others are 0.
        rates = []
        for group in actual:
            predicted = (group.T[..., None] * unit[decisions]).reshape(-1, 1, classes)
            hits = predicted * unit.repeat(len(decisions), 0)[:, None]
            rates.append(sparse.csr_array(self._compared(Confusion(hits, group, predicted)).T))
        first, second = np.nonzero(1 - np.eye(len(actual)))
        if self.reference is not None:
            first, second = first[first == self.reference], second[first == self.reference]
        groups = sparse.eye_array(len(actual), format="csr")
        pairs = sparse.kron(groups[first] - groups[second], sparse.eye_array(rates[0].shape[0]), "csr")
        return self._from_cell(classes, pairs @ sparse.block_diag(rates, "csr"), len(decisions))

    def _compared(self, counts: Confusion) -> Floats:
        """[..., kinds], of one group. A ratio is not linear, but it rises as the difference falls."""
        if self.gap == "impact_ratio":
            return counts.selection_rate[..., self.favourable]
        return counts.compared(self.gap)[..., 0]

    def _advantages(self, level: Floats) -> sparse.csr_array:
        """For each private class, what an attacker gains over chance by guessing it on seeing one level."""
        classes = self.private.classes
        terms = sparse.csr_array(np.kron((np.eye(classes) - 1 / classes) / classes, level))
        return self._from_cell(len(self.means) - classes, terms, len(level))

    def _from_cell(self, cell: int, terms: sparse.csr_array, levels: int) -> sparse.csr_array:
        """Terms of the whole table, from terms of the part of it that begins at `cell`."""
        shape = terms.shape[0], len(self.means) * levels
        return sparse.csr_array((terms.data, terms.indices + cell * levels, terms.indptr), shape)
