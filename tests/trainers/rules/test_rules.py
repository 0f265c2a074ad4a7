"""Rules on small populations whose probabilities are exact, against a linear programme."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pytest
from fairlearn.metrics import equalized_odds_difference
from scipy.optimize import linprog

from trainers.metrics.settings import MetricSettings
from trainers.rules.problem import EstimatedLabels, Problem
from trainers.rules.rule import DecisionRule


@dataclass
class Population:
    joint: np.ndarray
    """[inputs, group, class]"""
    private: np.ndarray
    """[inputs, private class]"""

    @classmethod
    def random(cls, classes=2, groups=2, secrets=2, inputs=400, seed=0):
        rng = np.random.default_rng(seed)
        traits = rng.normal(size=(inputs, 4))

        def chances(count):
            odds = np.exp(traits @ rng.normal(0, 0.6, (4, count)) + rng.normal(0, 0.5, (inputs, count)))
            return odds / odds.sum(1, keepdims=True)

        mass = rng.dirichlet(np.full(inputs, 20.0))[:, None]
        joint = chances(classes)[:, None] * chances(groups)[..., None] * mass[..., None]
        return cls(joint, chances(secrets) * mass)

    @property
    def probabilities(self):
        cells = np.c_[self.joint.sum(1), self.joint.reshape(len(self.joint), -1), self.private]
        return cells / self.private.sum(1, keepdims=True)

    def problem(self, metrics, *ratio):
        """A weighted row for every input with every combination of labels."""
        weights = self.joint[..., None] * (self.private / self.private.sum(1, keepdims=True))[:, None, None]
        x, group, label, secret = np.indices(weights.shape).reshape(4, -1)
        _, _, classes, secrets = weights.shape
        parts = np.split(self.probabilities[x], [classes, -secrets], axis=1)
        codes = label, group * classes + label, secret
        return Problem(
            *(EstimatedLabels(c, weights.ravel(), p) for c, p in zip(codes, parts, strict=True)),
            metrics,
            *ratio,
        )

    def linear_forms(self, metrics):
        """Of [inputs, decision]: the utility, each kind of rate by group, and each guess of the attacker."""
        _, groups, classes = self.joint.shape
        unit, target = np.eye(classes), self.joint.sum(1)
        utility = {
            "accuracy": target,
            "balanced_accuracy": target / target.sum(0) / classes,
            "tpr": target / target.sum(0) * unit[-1],
        }[metrics.utility]

        def rates(among, decision):
            mass = self.joint @ among
            return [np.outer(mass[:, group] / mass[:, group].sum(), decision) for group in range(groups)]

        counted = unit[1:] if classes == 2 else unit
        tpr, fpr = (
            [rates(one, one) for one in counted],
            [rates(1 - one, one) for one in counted],
        )
        kinds = {
            "tpr": tpr,
            "fpr": fpr,
            "equalised_odds": tpr + fpr,
            "demographic_parity": [rates(np.ones(classes), one) for one in counted],
            "accuracy": [[self.joint[:, group] / self.joint[:, group].sum() for group in range(groups)]],
        }[metrics.gap]
        recalls = (self.private / self.private.sum(0) / self.private.shape[1]).T
        return utility, kinds, [[np.outer(recall, seen) for recall in recalls] for seen in unit]

    def figures(self, rule, metrics):
        utility, kinds, guesses = self.linear_forms(metrics)
        chosen = np.eye(utility.shape[1])[rule.decisions[rule.levels(self.probabilities)]]
        gap = np.ptp((np.array(kinds) * chosen).sum((2, 3)), axis=1).max()
        return (utility * chosen).sum(), gap, (np.array(guesses) * chosen).sum((2, 3)).max(1).sum()

    def optimum(self, metrics, alpha, beta):
        """Of all rules, random ones too. Its variables: the decisions, the gap, the attacker's parts."""
        utility, kinds, guesses = self.linear_forms(metrics)
        inputs, classes = utility.shape
        slack = np.eye(1 + classes)
        below = [np.r_[(a - b).ravel(), -slack[0]] for rates in kinds for a, b in permutations(rates, 2)]
        below += [
            np.r_[one.ravel(), -slack[1 + seen]] for seen, of_level in enumerate(guesses) for one in of_level
        ]
        equal = np.c_[np.kron(np.eye(inputs), np.ones(classes)), np.zeros((inputs, 1 + classes))]
        totals = np.ones(inputs)
        if metrics.utility == "tpr":
            negatives = self.joint[..., 0].sum(1)
            fpr = np.r_[np.outer(negatives / negatives.sum(), [0, 1]).ravel(), np.zeros(3)]
            equal, totals = np.r_[equal, [fpr]], np.r_[totals, metrics.fpr]
        costs = np.r_[-utility.ravel(), alpha, [beta] * classes]
        return -linprog(costs, below, np.zeros(len(below)), equal, totals, method="highs").fun


def assert_nearly_optimal(population, metrics, alpha, beta):
    utility, gap, attacker = population.figures(population.problem(metrics).decision(alpha, beta), metrics)
    plain = population.figures(population.problem(metrics).decision(0, 0), metrics)
    best = population.optimum(metrics, alpha, beta)
    # The programme may split an input between decisions, and one input moves a rate by about 0.005.
    assert utility - alpha * gap - beta * attacker == pytest.approx(best, abs=0.008)
    assert np.dot(plain, [1, -alpha, -beta]) < best - 0.01


@pytest.mark.parametrize("gap", ["tpr", "fpr", "equalised_odds", "demographic_parity", "accuracy"])
@pytest.mark.parametrize("utility", ["accuracy", "balanced_accuracy", "tpr"])
def test_the_rule_is_as_good_as_the_linear_programme(utility, gap):
    assert_nearly_optimal(Population.random(), MetricSettings(utility=utility, gap=gap), 0.5, 0.8)


@pytest.mark.parametrize(("classes", "groups", "secrets"), [(3, 2, 2), (2, 4, 2), (2, 2, 3), (3, 3, 3)])
@pytest.mark.parametrize(("alpha", "beta"), [(0.5, 0), (0, 1), (0.3, 0.5)])
def test_with_any_number_of_classes(classes, groups, secrets, alpha, beta):
    assert_nearly_optimal(Population.random(classes, groups, secrets, seed=1), MetricSettings(), alpha, beta)


@pytest.mark.parametrize("threshold", [0.3, 0.5, 0.8])
def test_without_weights_it_is_a_threshold_on_the_probability(threshold):
    population = Population.random()
    rule = population.problem(MetricSettings(utility="accuracy")).decision(0, 0, threshold)
    assert (rule.levels(population.probabilities) == (population.probabilities[:, 1] > threshold)).all()


def test_one_group_and_one_private_class_cost_nothing():
    population = Population.random(groups=1, secrets=1)
    rule = population.problem(MetricSettings(utility="accuracy")).decision(1, 1)
    assert (rule.levels(population.probabilities) == (population.probabilities[:, 1] > 0.5)).all()


def test_a_grade_rises_with_the_risk_and_one_of_its_cuts_is_the_decision():
    population = Population.random()
    rule = population.problem(MetricSettings(utility="accuracy")).grade(5, 0, 0)
    risk, levels = population.probabilities[:, 1], rule.levels(population.probabilities)
    assert (np.diff(levels[risk.argsort()]) >= 0).all()
    assert (rule.decisions[levels] == (risk > 0.5)).all()
    assert np.bincount(levels).min() > 40
    mass = population.private.sum(1)
    assert rule.scores == pytest.approx(
        np.bincount(levels, mass * risk) / np.bincount(levels, mass), abs=0.02
    )


def test_a_private_grade_hides_the_attribute_at_every_level():
    population = Population.random()
    problem = population.problem(MetricSettings())

    def attacker(rule):
        seen = np.eye(4)[rule.levels(population.probabilities)]
        return (seen.T @ population.private / population.private.sum(0)).max(1).mean() * 2

    assert attacker(problem.grade(4, 0, 0)) > 0.55
    assert attacker(private := problem.grade(4, 0, 3)) < 0.51
    assert len(set(private.levels(population.probabilities))) == 4


def test_labels_correct_wrong_probabilities_and_some_may_be_unknown():
    rng = np.random.default_rng(0)
    skill, hint = rng.normal(size=(2, 40_000))
    group = (rng.random(len(hint)) < 1 / (1 + np.exp(-2 * hint))) * 1
    target = (rng.random(len(hint)) < 1 / (1 + np.exp(-2 * skill - hint))) * 1
    weights = rng.uniform(0.2, 2, len(hint))

    def both(logit):
        return 1 / (1 + np.exp(np.c_[logit, -logit]))

    # The model of the groups is far too timid.
    chances, groups = both(2 * skill + hint), both(1.2 * hint + 0.5)
    joint = (groups[:, :, None] * chances[:, None]).reshape(-1, 4)
    codes = np.where(rng.random(len(hint)) < 0.1, -1, 2 * group + target)
    attributes = [
        EstimatedLabels(c, weights, p) for c, p in ((target, chances), (codes, joint), (group, groups))
    ]
    problem = Problem(*attributes, MetricSettings())

    def gap(rule):
        known, decided = codes >= 0, rule.levels(problem.probabilities)
        return equalized_odds_difference(
            target[known], decided[known], sensitive_features=group[known], sample_weight=weights[known]
        )

    assert gap(problem.decision(0, 0)) > 0.1
    assert gap(problem.decision(1, 0)) < 0.005


def test_a_rule_is_cut_at_a_margin_and_stored_whole():
    population = Population.random()
    rule = population.problem(MetricSettings()).grade(4, 0.1, 0.3)
    moved = DecisionRule.from_bytes(rule.cut_at(0.2).to_bytes())
    decided = moved.decisions[moved.levels(population.probabilities)]
    assert (decided == (rule.margins(population.probabilities) > 0.2)).all()
    assert 0 < decided.mean() < 1


def approvals(population, rule):
    """Each group's rate of positive decisions, the overall rate, and the accuracy."""
    decided, mass = rule.levels(population.probabilities), population.joint.sum(2)
    right = population.joint.sum(1)[np.arange(len(decided)), decided]
    return decided @ mass / mass.sum(0), decided @ mass.sum(1), right.sum()


@pytest.mark.parametrize("rate", [0.1, 0.4])
@pytest.mark.parametrize("alpha", [0.02, 0.05, 1])
def test_the_multipliers_are_solved_together_with_the_positive_rate(rate, alpha):
    population = Population.random(inputs=2000)
    metrics = MetricSettings(utility="accuracy", gap="impact_ratio", positive_rate=rate)
    groups, overall, accuracy = approvals(population, population.problem(metrics).decision(alpha, 0))
    assert overall == pytest.approx(rate, abs=0.01)
    assert alpha < 1 or groups.min() / groups.max() > 0.95

    target, mass = population.joint.sum(1), population.joint.sum(2)
    best = linprog(target[:, 0] - target[:, 1], A_eq=(mass / mass.sum(0)).T, b_eq=groups, bounds=(0, 1))
    assert accuracy == pytest.approx(target[:, 0].sum() - best.fun, abs=1e-3)


@pytest.mark.parametrize("favourable", [0, 1])
def test_against_a_reference_only_a_group_that_falls_short_of_it_is_raised(favourable):
    population = Population.random(inputs=2000)
    metrics = MetricSettings(utility="accuracy", gap="impact_ratio", positive_rate=0.4)
    ranked = population.problem(metrics.model_copy(update={"utility": "balanced_accuracy"})).decision(0, 0)
    before, *_ = approvals(population, ranked)
    ahead = int(before.argmax() if favourable else before.argmin())
    against = [population.problem(metrics, favourable, group).decision(1, 0) for group in (ahead, 1 - ahead)]
    assert np.ptp(approvals(population, against[0])[0]) < 0.02 < np.ptp(before)
    assert approvals(population, against[1])[0] == pytest.approx(before, abs=0.01)


@pytest.mark.parametrize("unit", [1, 1000])
def test_costs_in_any_unit_cut_the_probability_where_both_errors_cost_the_same(unit):
    metrics = MetricSettings(costs={"false_positive": 5 * unit, "false_negative": unit})
    assert Population.random().problem(metrics).decision(0, 0).cut() == pytest.approx(5 / 6)
