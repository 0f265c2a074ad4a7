"""Attacker accuracy: what the strongest fresh attacker learns from the released features."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from trainers.certificate import Certificate
from trainers.data.samples import Samples, Split
from trainers.metrics.certificate import code_numbers
from trainers.metrics.counting import counting_table
from trainers.metrics.folds import Dealer, Fold, balance, gather
from trainers.metrics.leak import UNSEEN, Scoreboard, well_counted
from trainers.metrics.leak import Leak as Leak
from trainers.metrics.learners import CHEAP, DEAR, ENSEMBLE, TREES, Learners, ensemble, standardise
from trainers.metrics.lookup import LOOKUP, keys_of, tables
from trainers.metrics.settings import MetricSettings
from trainers.results import AttackerCurve
from trainers.values import Floats, Ints

# torch, scikit-learn and LightGBM take seconds to import, and a release of few values needs none of them.
if TYPE_CHECKING:
    import torch

PARTS = 5
"""Of a split that is guessed from itself, where attackers are cheap or are run once."""
CURVE_SHARES = 0.25, 0.5
"""Of the unseen rows, for the points of the attacker's curve before the last."""

Teams = dict[str, list[Fold]]
"""Folds that together guess each scored row once, under what their attackers' names end in."""


def balanced_accuracy(labels: Ints, guesses: Ints) -> float:
    """The mean recall of the classes present, over the rows whose label is known."""
    return float(np.mean(balance(labels) * (labels == guesses)))


def _constant(released: Floats, block: int = 4096) -> bool:
    return all((released[at : at + block] == released[:1]).all() for at in range(0, len(released), block))


def _forwards(scores: Floats, board: Scoreboard) -> float:
    """An attacker's accuracy when it is not read backwards too."""
    return board.accuracy({UNSEEN: scores})


def _guessing(folds: list[Fold], board: Scoreboard) -> list[Fold]:
    return [fold for fold in folds if fold.guess[0] in board.rows]


def _best_table(
    keys: list[Ints], folds: list[Fold], scores: dict[str, Floats], ending: str, board: Scoreboard
) -> Floats:
    """For new values it falls back on the best of the learners whose names have this `ending`."""
    accuracy = partial(_forwards, board=board)
    learnt = max((each for name, each in scores.items() if name.endswith(ending)), key=accuracy)
    return max(tables(keys, folds, learnt), key=accuracy)


class Attack:
    """Who learns from which rows, and is scored on which.

    Every attacker is fitted twice. Once it has all the rows that it may: for the validation figure the
    training rows and the other half of validation, and for the test figure all but the test rows. But
    training can hide or reverse a leak on the very rows that it fits. So it also learns from unseen rows
    alone: the rest of validation, or for the test figure all of validation and the rest of test.
    """

    def __init__(
        self,
        samples: Samples,
        metrics: MetricSettings,
        device: torch.device | None = None,
        scored: int | None = None,
        *,
        spare_core: bool = False,
    ) -> None:
        """With `scored`, only about so many rows of the validation split are used, and of the test split.

        On a `spare_core`, trees are fitted while the other attackers are.
        """
        self.spare_core = spare_core
        self.dealer, self.metrics, self._device = Dealer(samples), metrics, device
        self.chance = 1 / len(samples.private.classes)
        self.further = {}
        if metrics.attackers:
            from trainers.metrics.own_attackers import OwnAttacker

            self.further = {name: OwnAttacker(name) for name in metrics.attackers}
        self.training = self.dealer.rows(Split.TRAIN, Split.SPARE)
        self.validation, self.test = (
            self.dealer.sampled(self.dealer.rows(split), scored) for split in (Split.VALIDATION, Split.TEST)
        )

    def __call__(self, released: Floats, *, seed: int = 0, discrete: bool = False) -> tuple[Leak, Leak]:
        """The leak on the validation rows and on the test rows; `released` has a row for every sample."""
        validation, test = self._leaks(released, seed, discrete)
        return validation, test

    def by_counting(self, codes: Ints) -> tuple[float, float]:
        """The validation and test figures of a release of very few values, without intervals."""
        scores = self._count(codes)
        validation, test = (board.accuracy(scores) for board in self._boards)
        return validation, test

    def estimate(self, released: Floats, *, discrete: bool) -> float:
        """A quick, low figure from the validation rows' release: each half is guessed from the other."""
        from trainers.metrics.attackers import kernel_ridge

        rows, accuracies = self.dealer.samples.rows(Split.VALIDATION), []
        for half in self._usual_teams[UNSEEN][:2]:
            fold = half.within(rows)
            if discrete:
                scores = counting_table(code_numbers(released), fold)
            else:
                standardised = standardise(released, fold.known)
                scores = kernel_ridge(standardised, fold, device=self.device)
            shares = balance(labels := self.dealer.private[half.guess], self.dealer.weights[half.guess])
            accuracies.append(float(np.mean(shares * (scores.argmax(1) == labels))))
        return max(self.chance, fmean(accuracies))

    def certify(self, released: Floats) -> Certificate:
        return self._boards[-1].certify(code_numbers(released[self.test]))

    @property
    def device(self) -> torch.device:
        """Unless one was given, a GPU if there is one."""
        import torch

        return self._device or torch.device("cuda" if torch.cuda.is_available() else "cpu")

    @cached_property
    def folds(self) -> list[Fold]:
        """Of the attackers who have all the rows that they may."""
        halves = self.dealer.cross(self.training, self.validation, 2)
        return [*halves, self.dealer.fold(np.r_[self.training, self.validation], self.test)]

    def _teams(self, parts: int) -> Teams:
        validation = self.dealer.cross(self.validation[:0], self.validation, parts)
        return {"": self.folds, UNSEEN: validation + self.dealer.cross(self.validation, self.test, parts)}

    @cached_property
    def _cheap_teams(self) -> Teams:
        return self._teams(PARTS)

    @cached_property
    def _usual_teams(self) -> Teams:
        return self._teams(2)

    @cached_property
    def _boards(self) -> list[Scoreboard]:
        return [Scoreboard(self.dealer, own, self.metrics.confidence) for own in (self.validation, self.test)]

    def _leaks(self, released: Floats, seed: int, discrete: bool) -> list[Leak]:
        """One for each of `self._boards`. Scores have a row for every sample."""
        if discrete or _constant(released):
            codes = code_numbers(released)
            scores = self._count(codes)
            short = codes.any() and not well_counted(codes[self.folds[0].known])
            if short or self.further:
                scores |= self._learn(self._learners(released, seed, built_in=bool(short)))
            return [board.leak(scores, codes) for board in self._boards]
        learners = self._learners(released, seed, built_in=True)
        scores = self._learn(learners)
        curve, with_fewer = self._curve(learners, scores)
        keys, (*others, test) = keys_of(released), self._boards
        leaks = [board.leak(scores | self._look_up(keys, scores, board), None) for board in others]
        if looked_up := self._look_up(keys, scores, test):
            growth, thinned = self._lookup_curve(keys, scores, looked_up)
            if (growth.rising, growth.accuracies[-1]) > (curve.rising, curve.accuracies[-1]):
                curve, with_fewer = growth, with_fewer | thinned
        return [*leaks, replace(test.leak(scores | with_fewer | looked_up, None), curve=curve)]

    def _look_up(self, keys: list[Ints], scores: dict[str, Floats], board: Scoreboard) -> dict[str, Floats]:
        """Each team's best look-up table on the board's rows, if the release repeats at all."""
        return {
            LOOKUP + ending: _best_table(keys, _guessing(folds, board), scores, ending, board)
            for ending, folds in (self._cheap_teams.items() if keys else ())
        }

    def _lookup_curve(
        self, keys: list[Ints], scores: dict[str, Floats], looked_up: dict[str, Floats]
    ) -> tuple[AttackerCurve, dict[str, Floats]]:
        """As `_curve`, for the stronger team's table. Its learner stays, so any gain is from more repeats."""
        board = self._boards[-1]
        ending = max(self._cheap_teams, key=lambda ending: _forwards(looked_up[LOOKUP + ending], board))
        folds = _guessing(self._cheap_teams[ending], board)
        teams = [[self.dealer.thinned(fold, share) for fold in folds] for share in CURVE_SHARES]
        fewer = [_best_table(keys, team, scores, ending, board) for team in teams]
        rows = [len(team[0].known) for team in (*teams, folds)]
        best = max(fewer, key=lambda each: _forwards(each, board))
        return board.curve(rows, [*fewer, looked_up[LOOKUP + ending]]), {f"{LOOKUP}, thinned{ending}": best}

    def _count(self, codes: Ints) -> dict[str, Floats]:
        shape = len(codes), self.folds[0].classes
        return {
            "counting table" + ending: gather(folds, [counting_table(codes, f) for f in folds], shape)
            for ending, folds in self._cheap_teams.items()
        }

    def _learners(self, released: Floats, seed: int, *, built_in: bool) -> Learners:
        folds = [
            fold for teams in (self._usual_teams, self._cheap_teams) for own in teams.values() for fold in own
        ]
        further = {name: partial(attacker, seed=seed) for name, attacker in self.further.items()}
        return Learners(released, folds, further, built_in=built_in, seed=seed, device=self.device)

    def _teams_of(self, family: str) -> Teams:
        if family == DEAR:
            return {"": self.folds}
        return self._cheap_teams if family in CHEAP else self._usual_teams

    def _learn(self, learners: Learners) -> dict[str, Floats]:
        def fitted(family: str) -> dict[str, Floats]:
            teams = self._teams_of(family)
            found = learners.scores(family, list(teams.values()))
            return {family + ending: own for ending, own in zip(teams, found, strict=True)}

        apart = {TREES} & learners.families.keys() if self.spare_core else set()
        with ThreadPoolExecutor(1, "trees") as beside:
            meanwhile = beside.map(fitted, apart)
            each = {family: fitted(family) for family in learners.families if family not in apart}
            each.update(zip(apart, meanwhile, strict=True))
        scores = {name: own for family in learners.families for name, own in each[family].items()}
        # The first ensemble has the members of both teams, and so trusts unseen rows more than others.
        endings, splits = list(self._usual_teams), [board.rows for board in self._boards]
        for index, ending in enumerate(endings if learners.members else ()):
            names = [family + own for family in learners.members for own in endings[index:]]
            scores[ENSEMBLE + ending] = ensemble([scores[name] for name in names if name in scores], splits)
        return scores

    def _curve(
        self, learners: Learners, scores: dict[str, Floats]
    ) -> tuple[AttackerCurve, dict[str, Floats]]:
        """Fits the strongest attacker on unseen rows again with fewer. The best of those fits counts too."""
        board, ending = self._boards[-1], list(self._usual_teams)[-1]
        families = [family for family in (*learners.families, ENSEMBLE) if family + ending in scores]
        strongest = max(families, key=lambda family: _forwards(scores[family + ending], board))
        members, rows, fits = [family for family in learners.members if family in families], [], []
        for family in members if strongest == ENSEMBLE else [strongest]:
            folds = [f.at_most(learners.most) for f in _guessing(self._teams_of(family)[ending], board)]
            teams = [[self.dealer.thinned(fold, share) for fold in folds] for share in CURVE_SHARES]
            rows.append([len(team[0].known) for team in (*teams, folds)])
            fits.append(learners.scores(family, teams))
        fewer = [ensemble(own, [board.rows]) if len(own) > 1 else own[0] for own in zip(*fits, strict=True)]
        best = max(fewer, key=lambda each: _forwards(each, board))
        curve = board.curve(rows[0], [*fewer, scores[strongest + ending]])
        return curve, {f"{strongest}, thinned{UNSEEN}": best}
