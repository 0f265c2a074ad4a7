"""The certificate: what some rows prove about every attacker who sees a discrete release.

Why it limits every attacker:

1. The best attacker on the population is one fixed map from codes to classes, whatever rows are drawn.
   Its hits in each private class are binomial, so each class's recall has an exact upper limit.
2. Balanced accuracy is the mean of the recalls. Its margin is the root of the sum of their squared
   margins, over the number of classes (Newcombe's rule).
3. Which map is the best is not known, so the bound is the highest limit of any map. It is too low only if
   the limit of that one map is, and so the risk is not divided among maps, classes or private attributes.
"""

import math
from functools import lru_cache
from itertools import product

import numpy as np
import pandas as pd
import scipy

from trainers.data.samples import UNKNOWN, Samples
from trainers.metrics.intervals import Rates, clopper_pearson
from trainers.metrics.weights import balance, combined, one_each
from trainers.values import Floats, Ints, Value

MOST_LISTED = 64
"""With no more maps from codes to classes than this, each has its own limit."""


class Recalls(Value):
    """How one attacker does in each class of one private attribute."""

    rates: tuple[float, ...]
    trials: tuple[float, ...]
    """How many independent people of equal weight each rate is worth."""
    unsampled: tuple[float, ...]
    """The share of weight that the sample may lack, where weights are skewed."""
    scale: float = 1.0
    """What its error rate is multiplied by, on the scale that several private attributes share."""

    def limit(self, risk: float) -> float:
        """The upper confidence limit on its balanced accuracy."""
        rates, trials = np.array(self.rates), np.array(self.trials)
        _, exact = clopper_pearson(rates, trials, risk, np.array(self.unsampled))
        # Near a recall of 1, exact margins are too short to be added as squares over many classes.
        margins = np.maximum(exact, -scipy.special.ndtri(risk) * np.sqrt(rates * (1 - rates) / trials))
        return float(1 - self.scale * (1 - rates.mean() - np.linalg.norm(margins) / len(rates)))


class Certificate(Value):
    """It is stored with each trial, so its fields are a format."""

    best_on_sample: float
    squared_weights: float
    """The sum of the squares of the independent units' weights."""
    attackers: tuple[Recalls, ...] = ()
    """No attacker has a higher limit than these. Formats 1 and 2 lack them, and use McDiarmid's bound."""

    def bound(self, risk: float) -> float:
        """The balanced accuracy that no attacker exceeds, but with probability `risk`.

        It is rounded up here to the three digits that are shown, since a lower figure would not be proved.
        """
        if self.attackers:
            exact = _highest_limit(self.attackers, risk)
        else:
            exact = self.best_on_sample + math.sqrt(math.log(1 / risk) / 2 * self.squared_weights)
        return min(1.0, math.ceil(1000 * exact) / 1000)


@lru_cache(4096)
def _highest_limit(attackers: tuple[Recalls, ...], risk: float) -> float:
    """A report asks for every model's bound again for each model that it shows."""
    return max(attacker.limit(risk) for attacker in attackers)


def code_numbers(released: Floats) -> Ints:
    """The same number for equal rows."""
    return combined(*released.T)


def certify_rows(samples: Samples, rows: Ints, codes: Ints) -> Certificate:
    """From the `codes` of some `rows`. Only those whose private class is known count."""
    known = samples.private.codes[rows] != UNKNOWN
    rows, private = rows[known], samples.private.codes
    return certify(
        codes[known], private[rows], samples.person[rows], samples.row_weight[rows], samples.clusters[rows]
    )


def certify(
    codes: Ints, private: Ints, units: Ints, weights: Floats | float = 1.0, clusters: Ints | None = None
) -> Certificate:
    """Each private class weighs the same, and within it each unit by the mean of its rows' `weights`.
    If units were drawn in whole `clusters`, those are what is independent.

    Where the maps are too many to list, none is more accurate on these rows than the best one. A limit
    rises with each recall, so the most uncertain recalls of that accuracy stand for all the others.
    """
    codes, private, units = combined(codes), pd.factorize(private, sort=True)[0], combined(units)
    count, classes = int(codes.max()) + 1, int(private.max()) + 1
    shares = classes * balance(private, weights * one_each(units, private)) / len(private)
    units = units if clusters is None else combined(clusters)
    held = scipy.sparse.csr_array(
        (shares, (units, codes * classes + private)), (units.max() + 1, count * classes)
    )
    table = held.sum(0).reshape(count, classes)
    listed = classes**count <= MOST_LISTED
    maps = np.array(list(product(range(classes), repeat=count))) if listed else table.argmax(1)[None]

    people = Rates.of(0 * shares, private, shares, units)
    # A person with rows in several classes moves all their recalls at once (Cauchy and Schwarz).
    overlap = np.bincount(private, shares * np.bincount(units, shares)[units]) * people.size
    products = (held.T @ held).tocoo()
    within = products.row % classes == products.col % classes
    one, other, squares = products.row[within], products.col[within], products.data[within]

    def recalls(rates: Floats, trials: Floats) -> Recalls:
        # A person counts once at most, even if their rows disagree.
        trials = np.minimum(trials, people.size) / overlap
        return Recalls(rates=rates.tolist(), trials=trials.tolist(), unsampled=people.unsampled.tolist())

    def measured(guesses: Ints) -> Recalls:
        hits = guesses[:, None] == np.arange(classes)
        rates = (table * hits).sum(0).clip(0, 1)
        errors = (hits - rates).ravel()
        variances = np.bincount(one % classes, errors[one] * squares * errors[other], classes)
        return recalls(rates, Rates(rates, np.diag(variances).clip(0), people.size).trials)

    attackers, best = list(map(measured, maps)), min(float(table.max(1).sum() / classes), 1.0)
    if not listed:
        trials = np.array(attackers[0].trials)
        attackers.append(recalls(_most_uncertain(best, trials), trials * overlap))
    return Certificate(
        best_on_sample=best,
        squared_weights=((held.sum(1) / classes) ** 2).sum(),
        attackers=tuple(attackers),
    )


def _most_uncertain(accuracy: float, trials: Floats) -> Floats:
    """The recalls with this mean whose variance is greatest: each lies off ½ in proportion to its trials."""
    slopes = np.sort(np.r_[-0.5 / trials, 0.5 / trials])
    means = (0.5 + np.outer(slopes, trials)).clip(0, 1).mean(1)
    return (0.5 + np.interp(accuracy, means, slopes) * trials).clip(0, 1)
