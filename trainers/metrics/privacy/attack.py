"""The attack on one private attribute: fit every attacker to a release, and score the strongest."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from trainers.data.samples import Samples
from trainers.metrics.certificate import code_numbers
from trainers.metrics.privacy.folds import UNSEEN, Fold, FoldPlan, FoldSets, FoldSplitter, gather
from trainers.metrics.privacy.leak import Leak, LeakScorer, well_counted
from trainers.metrics.privacy.learners import (
    AVERAGED,
    ENSEMBLE,
    FAST_ATTACKERS,
    SLOWEST_ATTACKER,
    TREES,
    Learners,
    ensemble,
)
from trainers.metrics.privacy.lookup import LOOKUP, counting_table, keys_of, tables
from trainers.metrics.results import AttackerCurve
from trainers.metrics.settings import MetricSettings
from trainers.values import Floats, Ints

# torch, scikit-learn and LightGBM take seconds to import, and a release of few values needs none of them.
if TYPE_CHECKING:
    import torch

CURVE_SHARES = 0.25, 0.5
"""The shares of its rows with which the strongest attacker is fitted again, for its learning curve."""

Scores = dict[str, Floats]
"""By attacker, [samples, classes]. An attacker's name is its family and the suffix of its set of folds."""


class Attack:
    """Its methods take a row for every sample, and answer for each held-out split. Test comes last."""

    def __init__(
        self,
        samples: Samples,
        metrics: MetricSettings,
        device: Callable[[], torch.device] | None = None,
        *,
        most_scored: int | None = None,
        spare_core: bool = False,
    ) -> None:
        """With `most_scored`, only about so many rows of each held-out split are used.

        On a `spare_core`, trees are fitted while the other attackers are.
        """
        self._device, self.spare_core = device, spare_core
        self.splitter = FoldSplitter(samples)
        self.plan = FoldPlan(self.splitter, most_scored)
        self.scorers = [LeakScorer(self.splitter, rows, metrics.confidence) for rows in self.plan.scored]
        self.custom = {}
        if metrics.attackers:
            from trainers.metrics.privacy.attackers import CustomAttacker

            self.custom = {name: CustomAttacker(name) for name in metrics.attackers}

    def __call__(self, released: Floats, *, seed: int = 0, discrete: bool = False) -> list[Leak]:
        if discrete or _constant(released):
            return self._on_discrete(released, seed)
        return self._on_continuous(released, seed)

    def by_counting(self, codes: Ints) -> list[float]:
        """The accuracies on a release of very few values, without intervals."""
        scores = self._count(codes)
        return [scorer.accuracy(scores) for scorer in self.scorers]

    def on_inputs(self, inputs: Floats) -> list[float]:
        """The accuracies on a study's raw inputs, without intervals or a learning curve."""
        if _constant(inputs):
            return self.by_counting(code_numbers(inputs))
        learners = self._learners(inputs, 0, built_in=True)
        learners.for_inputs(inputs)
        scores, keys = self._learn(learners), keys_of(inputs)
        for suffix in self.plan.coarse:
            scores["average" + suffix] = np.mean([scores[family + suffix] for family in AVERAGED], axis=0)
        return [scorer.accuracy(scores | self._look_up(keys, scores, scorer)) for scorer in self.scorers]

    @property
    def device(self) -> torch.device:
        """Unless one was given, a GPU if there is one."""
        import torch

        if self._device:
            return self._device()
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")

    def _on_discrete(self, released: Floats, seed: int) -> list[Leak]:
        """The counting table is the best attacker, so learners are fitted only if it is short of rows."""
        codes = code_numbers(released)
        scores = self._count(codes)
        short = bool(codes.any()) and not well_counted(codes[self.plan.folds[0].known])
        if short or self.custom:
            scores |= self._learn(self._learners(released, seed, built_in=short))
        return [scorer.leak(scores, codes) for scorer in self.scorers]

    def _on_continuous(self, released: Floats, seed: int) -> list[Leak]:
        learners = self._learners(released, seed, built_in=True)
        scores = self._learn(learners)
        curve, with_fewer = self._learning_curve(learners, scores)
        del learners  # Its views of the release would be a worker's peak of memory, beside the keys.
        keys, (*validation, test) = keys_of(released), self.scorers
        leaks = [scorer.leak(scores | self._look_up(keys, scores, scorer), None) for scorer in validation]
        if looked_up := self._look_up(keys, scores, test):
            growth, thinned = self._lookup_curve(keys, scores, looked_up)
            if (growth.rising, growth.accuracies[-1]) > (curve.rising, curve.accuracies[-1]):
                curve, with_fewer = growth, with_fewer | thinned
        return [*leaks, replace(test.leak(scores | with_fewer | looked_up, None), curve=curve)]

    def _count(self, codes: Ints) -> Scores:
        shape = len(codes), self.plan.folds[0].classes
        codes = codes.astype(np.min_scalar_type(codes.max()))  # Folds read them out of order, from the cache.
        return {
            "counting table" + suffix: gather(folds, [counting_table(codes, fold) for fold in folds], shape)
            for suffix, folds in self.plan.fine.items()
        }

    def _learners(self, released: Floats, seed: int, *, built_in: bool) -> Learners:
        fold_sets = *self.plan.coarse.values(), *self.plan.fine.values()
        folds = [fold for fold_set in fold_sets for fold in fold_set]
        custom = {name: partial(attacker, seed=seed) for name, attacker in self.custom.items()}
        return Learners(released, folds, custom, built_in=built_in, seed=seed, device=self.device)

    def _fold_sets(self, family: str) -> FoldSets:
        if family == SLOWEST_ATTACKER:
            return {"": self.plan.folds}
        return self.plan.fine if family in FAST_ATTACKERS else self.plan.coarse

    def _learn(self, learners: Learners) -> Scores:
        def fitted(family: str) -> Scores:
            fold_sets = self._fold_sets(family)
            names = [family + suffix for suffix in fold_sets]
            return dict(zip(names, learners.scores(family, list(fold_sets.values())), strict=True))

        in_thread = {TREES} & learners.families.keys() if self.spare_core else set()
        with ThreadPoolExecutor(1, "trees") as thread:
            pending = thread.map(fitted, in_thread)
            by_family = {family: fitted(family) for family in learners.families if family not in in_thread}
            by_family.update(zip(in_thread, pending, strict=True))
        scores = {name: found for family in learners.families for name, found in by_family[family].items()}
        # The first ensemble has the members of both sets of folds, so the unseen rows count twice in it.
        suffixes = list(self.plan.coarse)
        for index, suffix in enumerate(suffixes if learners.members else ()):
            names = [family + later for family in learners.members for later in suffixes[index:]]
            members = [scores[name] for name in names if name in scores]
            scores[ENSEMBLE + suffix] = ensemble(members, self.plan.scored)
        return scores

    def _learning_curve(self, learners: Learners, scores: Scores) -> tuple[AttackerCurve, Scores]:
        """Fits the strongest attacker on unseen rows again with fewer. The best of those fits counts too."""
        scorer, suffix = self.scorers[-1], list(self.plan.coarse)[-1]
        families = [family for family in (*learners.families, ENSEMBLE) if family + suffix in scores]
        strongest = max(families, key=lambda family: scorer.plain_accuracy(scores[family + suffix]))
        members, rows, fits = [family for family in learners.members if family in families], [], []
        for family in members if strongest == ENSEMBLE else [strongest]:
            folds = _guessing(self._fold_sets(family)[suffix], scorer)
            thinned, sizes = self._thinned([fold.at_most(learners.most) for fold in folds])
            rows.append(sizes)
            fits.append(learners.scores(family, thinned))
        fewer = [ensemble(fit, [scorer.rows]) if len(fit) > 1 else fit[0] for fit in zip(*fits, strict=True)]
        curve = scorer.curve(rows[0], [*fewer, scores[strongest + suffix]])
        return curve, {f"{strongest}, thinned{UNSEEN}": max(fewer, key=scorer.plain_accuracy)}

    def _look_up(self, keys: list[Ints], scores: Scores, scorer: LeakScorer) -> Scores:
        """For each set of folds, the best look-up table on the scored rows, if the release repeats at all."""
        return {
            LOOKUP + suffix: _best_table(keys, _guessing(folds, scorer), scores, suffix, scorer)
            for suffix, folds in (self.plan.fine.items() if keys else ())
        }

    def _lookup_curve(
        self, keys: list[Ints], scores: Scores, looked_up: Scores
    ) -> tuple[AttackerCurve, Scores]:
        """The learning curve of the stronger table. Its learner stays, so any gain is from more repeats."""
        scorer = self.scorers[-1]
        suffix = max(self.plan.fine, key=lambda suffix: scorer.plain_accuracy(looked_up[LOOKUP + suffix]))
        thinned, sizes = self._thinned(_guessing(self.plan.fine[suffix], scorer))
        fewer = [_best_table(keys, folds, scores, suffix, scorer) for folds in thinned]
        curve = scorer.curve(sizes, [*fewer, looked_up[LOOKUP + suffix]])
        return curve, {f"{LOOKUP}, thinned{suffix}": max(fewer, key=scorer.plain_accuracy)}

    def _thinned(self, folds: list[Fold]) -> tuple[list[list[Fold]], list[int]]:
        """The folds at each of `CURVE_SHARES`, and the rows known at each point of the curve."""
        thinned = [[self.splitter.thinned(fold, share) for fold in folds] for share in CURVE_SHARES]
        return thinned, [len(fold_set[0].known) for fold_set in (*thinned, folds)]


def _constant(released: Floats, block: int = 4096) -> bool:
    return all((released[at : at + block] == released[:1]).all() for at in range(0, len(released), block))


def _guessing(folds: list[Fold], scorer: LeakScorer) -> list[Fold]:
    return [fold for fold in folds if fold.guess[0] in scorer.rows]


def _best_table(
    keys: list[Ints], folds: list[Fold], scores: Scores, suffix: str, scorer: LeakScorer
) -> Floats:
    """For new values it falls back on the best of the learners whose names have this `suffix`."""
    learnt = max(
        (found for name, found in scores.items() if name.endswith(suffix)), key=scorer.plain_accuracy
    )
    return max(tables(keys, folds, learnt), key=scorer.plain_accuracy)
