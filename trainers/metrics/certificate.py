"""What some rows prove about every attacker who sees a discrete release."""

import numpy as np

from trainers.certificate import Certificate
from trainers.metrics.folds import balance, combined, one_each
from trainers.metrics.leak import best_on_sample
from trainers.values import Floats, Ints


def code_numbers(released: Floats) -> Ints:
    """The same number for equal rows."""
    return combined(*released.T)


def certify(codes: Ints, private: Ints, units: Ints, weights: Floats | float = 1.0) -> Certificate:
    """The best attacker on these rows, and how far one unit can move that figure.

    Each private class weighs the same, and within it each unit by the mean of its rows' `weights`.
    """
    shares = balance(private, weights * one_each(units, private)) / len(private)
    return Certificate(
        best_on_sample=best_on_sample(codes, private, shares),
        squared_weights=(np.bincount(combined(units), shares) ** 2).sum(),
    )
