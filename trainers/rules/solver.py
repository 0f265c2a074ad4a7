"""The rule that is best for a linear reward, less penalties on the largest of some linear terms.

A rule sends each row to one of a few levels. Everything that is measured of it is linear in its *table*,
the share of each cell's rows (a class, a class within a group, a private class) that each level gets. So
with a Lagrange multiplier for each term, the best rule takes the level of the highest score, and the scores
are linear in a row's probabilities of lying in each cell.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, sparse

from trainers.values import Floats

SOFTNESS = 0.01
"""The temperature of the softmax that stands in for the highest score, so that the dual is smooth."""
SAMPLE = 4096
"""Rows on which the dual is minimised. All rows correct it."""
ROUNDS = 6
TOLERANCE = 0.02
"""Of the duality gap, in utility."""
OVERSHOOT = 0.1
"""A term of size v is weighed 1 + OVERSHOOT × v times, which leaves the multipliers only lower bounds."""


@dataclass(frozen=True)
class Penalty:
    """`weight` times the amount by which the largest term exceeds `allowed`."""

    weight: float
    terms: sparse.csr_array
    """[terms, cells × levels]"""
    allowed: float = 0.0

    def __call__(self, table: Floats) -> float:
        return self.weight * (self.terms @ table.ravel() - self.allowed).max(initial=0)


@dataclass(frozen=True)
class CellRows:
    """What a rule is fitted to."""

    lifts: Floats
    """[cells, rows]: a row's probability of lying in the cell, over the mean of that probability."""
    shares: Floats
    """[cells, rows]: a row's share of the cell's weight, by the labels."""
    weights: Floats
    offset: Floats | float = 0.0
    """What is added to a rule's table, for a model that follows the rule only in part."""

    def table(self, coefficients: Floats) -> Floats:
        levels = (self.lifts.T @ coefficients.astype(np.float32)).argmax(1)
        return (
            self.shares @ np.eye(coefficients.shape[1], dtype=np.float32).take(levels, axis=0) + self.offset
        )


def solve(rows: CellRows, reward: Floats, penalties: Sequence[Penalty]) -> Floats:
    """[cells, levels]: from a row's lifts to the best rule's scores, given each table entry's `reward`.

    Under heavy weights the best rule is a random one: a whole group's scores tie, and the highest is noise.
    If that leaves the rule far from its bound, lighter weights may give a better one.
    """
    penalties = [penalty for penalty in penalties if penalty.weight and penalty.terms.nnz]
    if not penalties:
        return reward
    best, most = reward, -np.inf
    for share in 1, 1 / 2, 1 / 4, 1 / 8:
        lighter = [replace(penalty, weight=share * penalty.weight) for penalty in penalties]
        for coefficients, table, charged in _attempts(rows, reward, lighter):
            paid = sum(penalty(table) for penalty in penalties)
            if (value := (reward * table).sum() - paid) > most:
                best, most = coefficients, value
            duality_gap = share * paid - charged
        if duality_gap < TOLERANCE:
            break
    return best


def _attempts(
    rows: CellRows, reward: Floats, penalties: Sequence[Penalty]
) -> Iterator[tuple[Floats, Floats, float]]:
    """Each round's coefficients, their table, and what the multipliers charge for it. The first are 0.

    The dual is convex if the probabilities are taken for the truth, which they are not. So after each
    minimisation the rule's table is counted from the true labels, and the next one allows for the difference.
    """
    dual = _Dual(rows, reward, penalties)
    multipliers, correction = np.zeros(dual.terms.shape[0]), np.zeros_like(reward)
    for done in range(ROUNDS + 1):
        coefficients = dual.coefficients(multipliers)
        table = rows.table(coefficients)
        yield coefficients, table, multipliers @ (dual.terms @ table.ravel() - dual.allowed)
        if done < ROUNDS:
            # The count is a step function of the multipliers: full steps would jump to and fro.
            correction += (table - dual.smooth(coefficients)[1] - correction) / max(1, done - 1)
            multipliers = dual.minimise(multipliers, correction)


class _Dual:
    """The Lagrangian dual, a convex function of one multiplier for each term."""

    def __init__(self, rows: CellRows, reward: Floats, penalties: Sequence[Penalty]) -> None:
        sample = np.random.default_rng(0).permutation(len(rows.weights))[:SAMPLE]
        self.lifts = rows.lifts.take(sample, axis=1).astype(float)
        self.mass = rows.weights[sample] / rows.weights[sample].sum()
        self.reward = reward
        self.terms = sparse.vstack([penalty.terms for penalty in penalties], format="csr")
        self.transposed = self.terms.T.tocsr()
        self.owner = np.repeat(np.arange(len(penalties)), [penalty.terms.shape[0] for penalty in penalties])
        self.weights = np.array([penalty.weight for penalty in penalties])
        self.allowed = np.array([penalty.allowed for penalty in penalties])[self.owner]
        # A small group's multiplier moves the scores far more than a large one's.
        power = np.repeat(self.lifts**2 @ self.mass, reward.shape[1])
        self.unit = 0.3 / np.sqrt(self.terms.power(2) @ power + 1e-12)

    def coefficients(self, multipliers: Floats) -> Floats:
        return self.reward - (self.transposed @ multipliers).reshape(self.reward.shape)

    def smooth(self, coefficients: Floats) -> tuple[float, Floats]:
        """The mean of the softened highest score, and the table that the probabilities expect."""
        scores = coefficients.T @ self.lifts / SOFTNESS
        highest = scores.max(0)
        shares = np.exp((scores - highest).clip(-30))
        total = shares.sum(0)
        return SOFTNESS * self.mass @ (highest + np.log(total)), self.lifts @ (shares * (self.mass / total)).T

    def minimise(self, start: Floats, correction: Floats) -> Floats:
        def value_and_gradient(scaled: Floats) -> tuple[float, Floats]:
            multipliers = scaled * self.unit
            coefficients = self.coefficients(multipliers)
            value, table = self.smooth(coefficients)
            # A penalty's multipliers may add up to its weight.
            excess = (np.bincount(self.owner, multipliers) - self.weights).clip(0)
            slope = excess / (OVERSHOOT * self.weights)
            value += (coefficients * correction).sum() + multipliers @ self.allowed + excess @ slope / 2
            gradient = self.allowed + slope[self.owner] - self.terms @ (table + correction).ravel()
            return value, gradient * self.unit

        found = optimize.minimize(
            value_and_gradient,
            start / self.unit,
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(0, np.inf),
            options={"maxfun": 60, "ftol": 1e-10, "gtol": 2e-5},
        )
        return found.x * self.unit
