"""What some rows prove about every attacker who sees a discrete release.

`trainers.certificate` gives the argument. Here are the attackers whose limits it takes the highest of.
"""

from itertools import product

import numpy as np
import scipy

from trainers.certificate import Certificate, Recalls
from trainers.data.samples import UNKNOWN, Samples
from trainers.metrics.folds import balance, combined, one_each
from trainers.metrics.intervals import Rates
from trainers.values import Floats, Ints

MOST_LISTED = 64
"""With no more maps from codes to classes than this, each has its own limit."""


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
    codes, private, units = combined(codes), np.unique(private, return_inverse=True)[1], combined(units)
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
    within = [held[:, label::classes].T @ held[:, label::classes] for label in range(classes)]

    def recalls(rates: Floats, trials: Floats) -> Recalls:
        # A person counts once at most, even if their rows disagree.
        trials = np.minimum(trials, people.size) / overlap
        return Recalls(rates=rates.tolist(), trials=trials.tolist(), unsampled=people.unsampled.tolist())

    def measured(guesses: Ints) -> Recalls:
        hits = guesses[:, None] == np.arange(classes)
        rates = (table * hits).sum(0).clip(0, 1)
        variances = [
            error @ (squares @ error) for error, squares in zip((hits - rates).T, within, strict=True)
        ]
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
