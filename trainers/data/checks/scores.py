"""What an existing model's scores show of how they came about."""

import numpy as np
import pandas as pd
import scipy

from trainers.data.samples import Labels, Samples, Split
from trainers.data.settings import DataSettings
from trainers.errors import InputError
from trainers.values import Floats, Ints

FLAWLESS = 0.99
"""A mean recall that a model seldom has, except on the rows that it was fitted to."""
BY_CHANCE = 1e-6


def score_notes(samples: Samples, names: tuple[str, ...]) -> list[str]:
    """How the columns `names` were read."""
    if (scores := samples.score) is None:
        return []
    target, training = samples.labels, samples.rows(Split.TRAIN)
    meant = ", ".join(
        f"{name!r} of {target.phrase(code)}"
        for code, name in enumerate(names, len(target.classes) - len(names))
    )
    codes = target.codes[training]
    return [
        f"The existing model's probabilities: {meant}. "
        "Its figures are too good if it was trained on any validation or test row.",
        *guessing_notes("Those probabilities", scores[training, codes], codes, target),
    ]


def guessing_notes(what: str, of_truth: Floats, codes: Ints, target: Labels) -> list[str]:
    """`of_truth` is what some outputs give to each row's true class, of a total of 1 over the classes."""
    if not pd.Series(of_truth, dtype=float).groupby(codes).mean().mean() < 1 / len(target.classes) - 1e-9:
        return []
    return [
        f"{what} are worse than guessing. They are read for these classes of {target.name!r}, in this order: "
        f"{', '.join(target.classes[:20])}. If the model meant another, list it in the target's classes."
    ]


def memorised_notes(samples: Samples, settings: DataSettings) -> list[str]:
    """On signs that the existing model was fitted to rows of this table. No test row is looked at.

    Without `data.split`, those would be among the calibration rows too, so limits are refused.
    """
    if samples.score is None:
        return []
    training, validation = samples.rows(Split.TRAIN), samples.rows(Split.VALIDATION)
    scores, codes = samples.score, samples.labels.codes
    wrong = scores.argmax(1) != codes
    if not len(training) or not len(validation):
        return []
    errors, expected = wrong[training].mean(), 1 - scores[training].max(1).mean()
    if settings.split:
        counts = [np.bincount(wrong[rows], minlength=2) for rows in (training, validation)]
        held_out = wrong[validation].mean()
        if errors >= held_out / 1.5 or scipy.stats.fisher_exact(counts, "greater").pvalue >= BY_CHANCE:
            return []
        return [
            f"The existing model errs on {errors:.1%} of the training rows and {held_out:.1%} of the "
            "validation rows. The figures hold, but whatever is fitted to its training rows trusts it too "
            "much, and repairs little. Give those rows out-of-fold scores, as from cross_val_predict."
        ]
    flawless = pd.Series(~wrong[training]).groupby(codes[training]).mean().mean() >= FLAWLESS
    lucky = scipy.special.bdtr(wrong[training].sum(), len(training), expected / 2) < BY_CHANCE
    if not (flawless or lucky):
        return []
    sign = (
        f"The existing model errs on {errors:.1%} of the training rows, where its own probabilities expect "
        f"{expected:.1%}, as if it had been fitted to this table."
    )
    fix = (
        "Add a column that calls the rows which it saw train, and those that it did not test, as data.split."
    )
    if settings.calibration:
        raise InputError(
            f"{sign} Its training rows could guarantee no limit. {fix} If it saw none, any split will do."
        )
    return [f"{sign} If so, every figure flatters it. {fix}"]
