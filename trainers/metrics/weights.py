"""Row weights by which classes, and the people within a class, count equally."""

import numpy as np
import pandas as pd

from trainers.values import Floats, Ints


def balance(labels: Ints, weights: Floats | None = None) -> Floats:
    """`weights`, scaled to a mean of 1 and an equal total for each class present; 0 for an unknown label."""
    totals = np.bincount(labels + 1, weights).astype(float)
    totals[0] = 0
    scale = np.divide(len(labels), totals * np.count_nonzero(totals), where=totals > 0, out=0 * totals)
    return scale[labels + 1] if weights is None else scale[labels + 1] * weights


def balanced_accuracy(labels: Ints, guesses: Ints) -> float:
    """The mean recall of the classes present, over the rows whose label is known."""
    return float(np.mean(balance(labels) * (labels == guesses)))


def combined(*columns: Ints | Floats) -> Ints:
    """The same number, counted from 0, for rows that agree in every column."""
    first, *others = columns
    # Mostly each row is a person, and people come in order, which is quicker to see than to hash.
    if first.dtype.kind == "i" and (first[1:] > first[:-1]).all():
        return np.arange(len(first))
    numbers = pd.factorize(first, use_na_sentinel=False)[0]
    for column in others:
        if len(numbers) and numbers[-1] == len(numbers) - 1:
            break  # No two rows agree any more.
        codes, values = pd.factorize(column, use_na_sentinel=False)
        numbers = pd.factorize(numbers * len(values) + codes)[0]
    return numbers


def one_each(*columns: Ints) -> Floats:
    """Weights that add up to 1 over the rows that agree in every column, such as a person's."""
    member = combined(*columns)
    return 1 / np.bincount(member)[member]
