"""Made-up populations whose probabilities are known, and with them the best front that any model can have.

Each table has a target y, a sensitive attribute s and a private attribute p. A `world` is one population.
"""

from functools import cached_property
from itertools import product

import moocore
import numpy as np
import pandas as pd
from scipy.special import expit, softmax

LABELS = ["y", "s", "p"]
Y, S, P = np.array(list(product((0, 1), repeat=3))).T
"""The eight cells."""


def _share(label, logit):
    return expit((2 * label - 1) * logit)


def _table(inputs, cell):
    return inputs.assign(y=Y[cell], s=S[cell], p=P[cell])


def clusters(world, rows, seed):
    """A table of eight numbers from a mixture of Gaussians, and each row's probability of each cell."""
    design, rng, count, width = np.random.default_rng(world), np.random.default_rng(seed), 10, 8
    of_s, of_p, of_y = design.normal(0, 0.7, (3, count, 1))
    priors = _share(S, of_s + 0.7) * _share(P, of_p) * _share(Y, of_y + 0.9 * S + 1.2 * P - 2)
    centres = design.normal(0, 1, (count, 1, width))
    for label, size in (Y * (0.7 + 0.3 * S), 0.7), (S, 0.4), (P, 0.4):
        direction = design.normal(0, size, width) + design.normal(0, size / 2, (count, 1, width))
        centres = centres + label[:, None] * direction
    priors, centres = priors.ravel() / priors.sum(), centres.reshape(-1, width)
    component = rng.choice(len(priors), rows, p=priors)
    x = np.round(centres[component] + rng.standard_normal((rows, width)), 3)
    chances = softmax(x @ centres.T - np.square(centres).sum(1) / 2 + np.log(priors), axis=1)
    inputs = pd.DataFrame(x, columns=[f"x{at}" for at in range(width)])
    return _table(inputs, component % len(Y)), chances.reshape(rows, count, -1).sum(1)


def steps(world, rows, seed):
    """The same for categories, counts and amounts, on which each label depends by sharp steps."""
    design, rng = np.random.default_rng(world), np.random.default_rng(seed)
    sizes = {"job": 30, "region": 12, "school": 6, "home": 3}
    codes = {name: rng.choice(n, rows, p=design.dirichlet(np.full(n, 3))) for name, n in sizes.items()}
    numbers = {
        "years": rng.integers(0, 40, rows) + 2 * codes["school"],
        "hours": np.where(rng.random(rows) < 0.4, 40, rng.integers(5, 70, rows)),
        "savings": (rng.random(rows) < 0.3) * rng.lognormal(8, 1, rows).round(),
        "distance": rng.exponential(10, rows).round(1),
    }
    spans = {"years": (5, 45), "hours": (15, 60), "savings": (0, 8000), "distance": (2, 20)}

    def condition():
        name = design.choice([*sizes, *spans])
        if name in sizes:
            return (design.permutation(sizes[name]) < sizes[name] / 2)[codes[name]] - 0.5
        return (numbers[name] > design.uniform(*spans[name])) - 0.5

    def logit(spread):
        terms = [design.normal(0, 0.4, size)[codes[name]] for name, size in sizes.items()]
        terms += [design.choice([-1, 1]) * condition() for _ in range(6)]
        terms += [design.choice([-2, 2]) * condition() * condition() for _ in range(6)]
        return spread * sum(terms)[:, None]

    of_s, of_p, of_y = logit(1), logit(0.8), logit(1)
    of_y = of_y + 0.4 * of_s + 0.5 * of_p + 0.8 * S + 0.6 * P - 1.5
    chances = _share(S, of_s + 0.4) * _share(P, of_p) * _share(Y, of_y)
    cell = (rng.random((rows, 1)) > chances.cumsum(1)[:, :-1]).sum(1)
    words = {name: np.char.add(name, code.astype(str)) for name, code in codes.items()}
    return _table(pd.DataFrame(words | numbers), cell), chances


KINDS = {"clusters": clusters, "steps": steps}


class Truth:
    """So many people of a world that a model's accuracy, TPR gap and attacker are known without noise.

    Their labels are never drawn: each figure is its expectation, given the people's inputs.
    """

    def __init__(self, kind, world, rows=100_000):
        table, chances = KINDS[kind](world, rows, seed=[world, 1])
        self.inputs = table.drop(columns=LABELS)
        cells = chances @ np.c_[Y * S, Y * (1 - S), P, 1 - P]
        first, second, with_p, without_p = (cells / cells.sum(0)).T
        self.base_rate = float((chances @ Y).mean())
        errors = (1 - 2 * chances @ Y) / rows
        self.effects = np.array([errors, first - second, (with_p - without_p) / 2], np.float32)
        """[3, rows]: what a positive decision adds to the error, and to the signed gap and leak."""

    def costs(self, decisions):
        """[models, 3]: the error, the gap and the best attacker's accuracy, from [models, rows]."""
        error, gap, leak = self.effects @ np.asarray(decisions, np.float32).T
        return np.c_[self.base_rate + error, abs(gap), 0.5 + abs(leak)]

    @cached_property
    def optimum(self):
        """The costs of the best rules, which are cuts of a weighted sum of the `effects`."""

        def signed(low, high, count):
            return np.r_[0, np.outer([1, -1], np.geomspace(low, high, count)).ravel()]

        leaks = signed(0.03, 4, 25)
        rules = (
            np.c_[np.ones_like(leaks), np.full_like(leaks, gap), leaks] for gap in signed(0.002, 0.4, 40)
        )
        return np.vstack([self.costs(block.astype(np.float32) @ self.effects < 0) for block in rules])

    @cached_property
    def scale(self):
        """From the best accuracy with no gap and no leak, to guessing with that accuracy's gap and leak."""
        error, gap, attacker = self.optimum[self.optimum[:, 0].argmin()]
        return np.array(
            [[error, 0, 0.5], [min(self.base_rate, 1 - self.base_rate), max(gap, 0.15), attacker]]
        )

    def share(self, costs):
        """The hypervolume of some models' `costs`, over that of the optimum."""
        best, worst = self.scale
        scaled = (((each - best) / (worst - best)).clip(0) for each in (costs, self.optimum))
        ours, most = (moocore.hypervolume(each, ref=[1, 1, 1]) for each in scaled)
        return ours / most
