"""Which rows an attacker learns from, which it guesses, and what each row weighs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from trainers.data.samples import UNKNOWN, Samples, Split
from trainers.errors import InputError
from trainers.metrics.weights import balance, combined, one_each
from trainers.values import Bools, Floats, Ints, derive_seed

MOST_ROWS = 100_000
"""That one attacker learns from, unless it only counts them."""
CHECKING_SHARE = 0.12
PARTS = 5
"""Into how many a split is cut to be guessed from itself, where attackers are cheap or are run once."""
UNSEEN = ", unseen rows"
"""Ends the name of an attacker who learnt only from rows that the model never trained on."""


@dataclass(frozen=True)
class Fold:
    """Rows that an attacker knows, in random order, and rows for it to guess."""

    known: Ints
    guess: Ints
    classes: int
    labels: Ints
    """Like the arrays below, one for each known row."""
    people: Ints
    row_weights: Floats
    checks: Bools
    """Rows that a learner may hold back, to tell when to stop."""

    @cached_property
    def balanced(self) -> Floats:
        # As one column, people and labels are hashed once in place of three times.
        return balance(self.labels, self.row_weights * one_each(self.people * self.classes + self.labels))

    @property
    def present(self) -> Ints:
        """The classes that it knows."""
        return np.flatnonzero(np.bincount(self.labels))

    def part(self, chosen: Bools) -> "Fold":
        columns: tuple[Any, ...] = self.labels, self.people, self.row_weights, self.checks
        places = np.flatnonzero(chosen)
        return Fold(self.known[places], self.guess, self.classes, *(column[places] for column in columns))

    def by_rows(self) -> "Fold":
        """With every row taken for a person. Where rows are short, each of a person's teaches something."""
        return replace(self, people=self.known)

    def drawn(self, count: int, random: np.random.Generator) -> Ints:
        """Places among the known rows, each about as often as its balanced weight says, in random order."""
        marks = (np.arange(count) + 0.5) * len(self.known) / count
        return random.permutation(np.searchsorted(self.balanced.cumsum(), marks))

    def at_most(self, rows: int) -> "Fold":
        """Rows are taken from the largest classes only: a rare class has none to spare."""
        if len(self.known) <= rows:
            return self
        rank = pd.Series(self.labels).groupby(self.labels).cumcount().to_numpy()
        return self.part(rank < np.partition(rank, rows)[rows].clip(1))

    def learning_and_checking(self) -> tuple["Fold", "Fold"]:
        """Too few rows to hold every class twice are used for both."""
        learning, checking = self.part(~self.checks), self.part(self.checks)
        if np.array_equal(learning.present, checking.present):
            return learning, checking
        return self, self

    def within(self, rows: Ints) -> "Fold":
        """The same fold, for an array that holds only the ascending `rows`."""
        place = np.zeros(rows[-1] + 1, int)
        place[rows] = np.arange(len(rows))
        return replace(self, known=place[self.known], guess=place[self.guess])


FoldSets = dict[str, list[Fold]]
"""Sets of folds that each guess every scored row once, by the suffix of their attackers' names."""


def held_out(samples: Samples) -> list[Split]:
    """The splits that have figures: validation and test in a study, and test alone for a finished model."""
    return [split for split in (Split.VALIDATION, Split.TEST) if (samples.split == split).any()]


def gather(folds: Sequence[Fold], scores: Sequence[Floats], shape: tuple[int, int]) -> Floats:
    """Each fold's scores, in the rows that it guessed."""
    gathered = np.zeros(shape, np.float32)
    for fold, guessed in zip(folds, scores, strict=True):
        gathered[fold.guess] = guessed
    return gathered


def overlapping(folds: Sequence[Fold]) -> Iterator[tuple[Ints, list[Fold]]]:
    """Runs of folds that know nearly the same rows, each with all those rows, ascending."""
    rows, run = np.sort(folds[0].known), [folds[0]]
    for fold in folds[1:]:
        united = np.flatnonzero(np.bincount(np.r_[rows, fold.known]))  # far quicker than `union1d`
        if len(united) <= 1.25 * min(len(run[0].known), len(fold.known)):
            rows, run = united, [*run, fold]
        else:
            yield rows, run
            rows, run = np.sort(fold.known), [fold]
    yield rows, run


class FoldSplitter:
    """Makes folds from the rows whose private class is known. No person is on both sides of one."""

    def __init__(self, samples: Samples) -> None:
        self.samples, self.private, self.units = samples, samples.private.codes, samples.person
        self.weights = samples.row_weight * one_each(self.units, self.private, samples.split)
        """Within a class, every person counts by their mean row weight, as in the certificate."""
        random, person = np.random.default_rng(derive_seed("folds")), combined(self.units)
        self.person_draw = random.random(len(samples))[person]
        """A uniform number for each person, by which people are sampled and put into folds."""
        self.checks = random.random(len(samples))[person] < CHECKING_SHARE
        # One row of everyone comes early, so that a fold's first rows are not those of a few people.
        self.order = np.argsort(random.exponential(size=len(samples)) / one_each(person))

    def rows(self, *splits: Split) -> Ints:
        rows = self.samples.rows(*splits)
        return rows[self.private[rows] != UNKNOWN]

    def sampled(self, rows: Ints, most: int | None) -> Ints:
        """Whole people, with about `most` rows in all. A rare class keeps all its rows."""
        if most is None or len(rows) <= most:
            return rows
        counts = np.bincount(labels := self.private[rows])
        return rows[self.person_draw[rows] < most / np.count_nonzero(counts) / counts[labels]]

    def fold(self, known: Ints, guess: Ints) -> Fold:
        member = np.zeros(len(self.units), bool)
        member[known] = True
        member &= ~np.isin(self.units, self.units[guess])
        known = self.order[member[self.order]]
        columns: tuple[Any, ...] = self.private, self.units, self.samples.row_weight, self.checks
        return Fold(known, guess, len(self.samples.private.classes), *(column[known] for column in columns))

    def thinned(self, fold: Fold, share: float) -> Fold:
        """With about `share` of its people. A smaller share has only people of a larger one."""
        return fold.part(self.person_draw[fold.known] < share)

    def cross(self, given: Ints, scored: Ints, parts: int) -> list[Fold]:
        """Each part of the `scored` rows is guessed from the `given` ones and the other parts."""
        _, first, person = np.unique(self.units[scored], return_index=True, return_inverse=True)
        # People are assigned class by class, so that every fold learns from every class.
        place = np.argsort(np.lexsort((self.person_draw[scored[first]], self.private[scored[first]])))
        guessed = [scored[place[person] % parts == part] for part in range(parts)]
        return [self.fold(np.r_[given, scored], rows) for rows in guessed if len(rows)]


class FoldPlan:
    """Which rows may teach the attackers. Nothing else sets a study apart from `evaluate` and `measure`.

    Every attacker is fitted twice: to all the rows that it may have, and to the unseen ones among them,
    since training can hide or reverse a leak on the very rows that it fits.

        scored rows                 all that may teach               unseen rows
        validation                  training, rest of validation     rest of validation
        test, in a study            training, validation             validation, rest of test
        test, of a finished model   training if any, rest of test    rest of test
    """

    def __init__(self, splitter: FoldSplitter, most_scored: int | None = None) -> None:
        self.splitter, splits = splitter, held_out(splitter.samples)
        self.training = splitter.rows(Split.TRAIN, Split.SPARE)
        self.scored = [splitter.sampled(splitter.rows(split), most_scored) for split in splits]
        self.in_study = Split.VALIDATION in splits
        if not self.in_study:
            _require_people(splitter.samples, self.scored[0])

    @cached_property
    def folds(self) -> list[Fold]:
        """Of the attackers who have all the rows that may teach."""
        if not self.in_study:
            return self.splitter.cross(self.training, self.scored[0], PARTS)
        validation, test = self.scored
        halves = self.splitter.cross(self.training, validation, 2)
        return [*halves, self.splitter.fold(np.r_[self.training, validation], test)]

    @cached_property
    def fine(self) -> FoldSets:
        """With each split's unseen rows in `PARTS` parts."""
        return self._fold_sets(PARTS)

    @cached_property
    def coarse(self) -> FoldSets:
        """For the slower attackers, in as few parts as will do. A study pays in every trial, and has halves.

        Elsewhere each fold must still know, of every class, more people of one row than an attacker takes.
        """
        if self.in_study:
            return self._fold_sets(2)
        splitter, rows = self.splitter, self.scored[0]
        classes = len(splitter.samples.private.classes)
        fewest = np.bincount(splitter.private[rows], one_each(splitter.units[rows]) == 1, classes).min()
        enough = [parts for parts in range(2, PARTS) if fewest * (1 - 1 / parts) > MOST_ROWS / classes]
        return self._fold_sets(enough[0]) if enough else self.fine

    def _fold_sets(self, parts: int) -> FoldSets:
        folds = self.folds
        if not self.in_study and parts != PARTS:
            folds = self.splitter.cross(self.training, self.scored[0], parts)
        if not (self.in_study or len(self.training)):
            return {"": folds}  # All rows are unseen.
        unseen, earlier = [], np.zeros(0, int)
        for rows in self.scored:
            unseen += self.splitter.cross(earlier, rows, parts)
            earlier = rows
        return {"": folds, UNSEEN: unseen}


def _require_people(samples: Samples, rows: Ints) -> None:
    labels, first = samples.private, np.unique(samples.readings[-1].person[rows], return_index=True)[1]
    counts = np.bincount(labels.codes[rows[first]], minlength=len(labels.classes))
    if counts.min() < PARTS:
        raise InputError(
            f"Only {counts.min()} people have {labels.name} {labels.classes[counts.argmin()]!r}, "
            f"and attackers cannot be measured on fewer than {PARTS}. Give more rows."
        )
