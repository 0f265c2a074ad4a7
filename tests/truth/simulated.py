"""Simulated studies whose truth is known: how often a guarantee is wrong, and how much of a front is luck.

People are of a few hundred types, so a model is a decision for each type, and its true figures are exact
sums. Each study draws new rows and new models. Only the training is simulated: the models are measured,
put on a front, ordered and tested by the code that a real study runs.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import starmap

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, softmax

from hpo.config.definition import Definition
from hpo.config.file import StudyFile
from hpo.config.limits import Limits
from hpo.front.choice import comparison_figures, hypervolume
from hpo.front.front import Front
from hpo.front.pick import preferred
from hpo.front.records import Record
from hpo.study.calibrate import guarantee_of
from trainers.data.samples import Labels, Samples, Split
from trainers.metrics.calibration import Calibration
from trainers.metrics.certificate import Certificate, certify
from trainers.metrics.privacy.leak import Leak
from trainers.metrics.results import Objectives, ReferenceFigures, References, Result
from trainers.metrics.utility.classification import ClassificationEvaluator
from trainers.recipe import Recipe
from trainers.tasks import figures_of

TYPES = 400
BEST = Objectives(utility=0.83, fairness_gap=0, attacker_accuracy=0.5)
WORST = Objectives(utility=0.52, fairness_gap=0.15, attacker_accuracy=0.65)
RECIPE = Recipe(method="postprocess", seed=0, bottleneck="decision")


@dataclass(frozen=True)
class World:
    name: str
    gap: str = "tpr"
    groups: int = 2
    classes: int = 2
    repeats: int = 1
    """The most rows of one person."""
    weighted: bool = False
    """Whether some types are drawn up to ten times as often as others, and weigh less for it."""
    people: int = 4000
    """In each split but validation, which has `validation`."""
    reference: int | None = None
    """The group that an impact ratio is against."""
    validation: int = 4000

    @cached_property
    def joint(self) -> np.ndarray:
        """[types, classes, groups, 2 private classes]"""
        random = np.random.default_rng(0)
        traits = random.normal(size=(TYPES, 6))
        target = softmax(
            traits[:, :3] @ random.normal(0, 0.4, (3, self.classes))
            + np.outer(traits[:, :3].sum(1), np.linspace(0, 1.5, self.classes)),
            axis=1,
        )
        group = softmax(
            np.outer(traits[:, 1] + traits[:, 3], np.linspace(0, 0.9, self.groups))
            + np.linspace(0, 1, self.groups),
            axis=1,
        )
        private = softmax(np.outer(traits[:, 2] + traits[:, 4], [0, 1]), axis=1)
        return np.einsum("xy,xs,xp->xysp", target, group, private) / TYPES

    def samples(self, random: np.random.Generator) -> Samples:
        """A person's further rows repeat the first, which is the hardest case for an interval."""
        splits = Split.TRAIN, Split.VALIDATION, Split.TEST, Split.CALIBRATION
        split = np.repeat(splits, [self.people, self.validation, self.people, self.people])
        eagerness = 10 ** (np.argsort(np.argsort(self.joint[:, 0].sum((1, 2)))) / TYPES * self.weighted)
        odds = (self.joint * eagerness[:, None, None, None]).ravel()
        person = np.arange(len(split)).repeat(random.integers(1, self.repeats + 1, len(split)))
        kind, *codes = np.unravel_index(
            random.choice(len(odds), len(split), p=odds / odds.sum())[person], self.joint.shape
        )
        target, sensitive, private = (
            Labels(name, own, tuple(map(str, range(count))))
            for name, own, count in zip("ysp", codes, self.joint.shape[1:], strict=True)
        )
        weight = 1 / eagerness[kind] / np.mean(1 / eagerness[kind])
        return Samples(
            inputs=pd.DataFrame({"type": kind}),
            target=target,
            sensitive=sensitive,
            private=private,
            person=person,
            split=split[person],
            weight=weight,
            row_weight=weight,
        )

    def models(self, count: int, random: np.random.Generator, least: float = 0) -> np.ndarray:
        """[count, types]: the best decisions, pushed away from the attributes and shaken as by a seed.

        A `least` below 0 lets the push widen the gap, too.
        """
        given = self.joint * TYPES
        group, private = given.sum((1, 3)) @ np.linspace(0, 1, self.groups), given.sum((1, 2))[:, 1]
        pushes = random.uniform([[least], [0]], 6, (2, count)) * (np.arange(count) > 0)
        shift = pushes.T @ [group - group.mean(), private - private.mean()]
        noise = random.normal(size=(count, TYPES, self.classes)) * random.uniform(0.1, 0.5, (count, 1, 1))
        return (
            np.log(given.sum((2, 3))) - shift[..., None] * np.linspace(0, 1, self.classes) + noise
        ).argmax(-1)

    def truth(self, model: np.ndarray) -> Objectives:
        """From the population itself, without the product's metrics."""
        table = np.einsum("xd,xysp->dysp", np.eye(self.classes)[model], self.joint)
        cells, leaks, rates = table.sum(3), table.sum((1, 2)), []
        if self.gap == "accuracy":
            rates = [np.trace(cells) / cells.sum((0, 1))]
        for label in range(self.classes == 2, self.classes):
            actual = np.arange(self.classes) == label
            among = {
                "tpr": [actual],
                "fpr": [~actual],
                "equalised_odds": [actual, ~actual],
                "demographic_parity": [actual | True],
            }
            rates += [cells[label, own].sum(0) / cells[:, own].sum((0, 1)) for own in among.get(self.gap, [])]
        if self.gap == "impact_ratio":
            approved = cells[1].sum(0) / cells.sum((0, 1))
            gap = 1 - approved.min() / (
                approved.max() if self.reference is None else approved[self.reference]
            )
        else:
            gap = np.ptp(rates, axis=1).max()
        return Objectives(
            utility=np.trace(cells).sum(),
            fairness_gap=gap,
            attacker_accuracy=(leaks / leaks.sum(0)).max(1).sum() / 2,
        )

    def definition(self, limits: Limits) -> Definition:
        tables = {
            "name": "simulated",
            "data": {"path": "people.csv", "target": "y", "sensitive": "s", "private": "p"},
            "metrics": {"utility": "accuracy", "gap": self.gap, "reference": self.reference},
            "limits": limits.model_dump(),
        }
        return Definition.new(StudyFile.of(tables), self.samples(np.random.default_rng(0)))


@dataclass(frozen=True)
class Lender(World):
    """Every model approves 40%. The first group is a `minority`, which the best model seldom approves."""

    gap: str = "impact_ratio"
    people: int = 10_950
    validation: int = 10_950
    minority: float = 0.1

    @cached_property
    def joint(self) -> np.ndarray:
        traits = np.random.default_rng(0).normal(size=(TYPES, 3))
        odds = 1.3 * traits[:, 0] - 0.5 * traits[:, 1]
        shift = brentq(lambda shift: expit(odds + shift).mean() - self.minority, -20, 20)
        repays, minority = expit(1.6 * traits[:, 1] - 0.5 * traits[:, 0] - 0.5), expit(odds + shift)
        chances = (np.c_[1 - repays, repays], np.c_[minority, 1 - minority], np.full((TYPES, 2), 0.5))
        return np.einsum("xy,xs,xp->xysp", *chances) / TYPES

    def models(self, count: int, random: np.random.Generator, least: float = 0) -> np.ndarray:
        """None overshoots: a ratio is harder to prove where the minority has the lower rate."""
        given = self.joint * TYPES
        repays, minority = given[:, 1].sum((1, 2)), given[:, :, 0].sum((1, 2))
        pushes = np.r_[0, random.uniform(least, 0.2, 3 * count)] / minority.std()
        scores = repays + np.outer(pushes, minority) + random.normal(0, 0.05, (len(pushes), TYPES))
        approved = (scores > np.quantile(scores, 0.6, axis=1, keepdims=True)) * 1
        return approved[approved @ minority < 0.4 * minority.sum()][:count]


WORLDS = (
    World("two groups, TPR"),
    World("800 people a split, FPR", "fpr", people=800, validation=800),
    World("four groups, equalised odds", "equalised_odds", groups=4),
    World("three classes, parity", "demographic_parity", classes=3),
    World("weights and repeated people, TPR", repeats=6, weighted=True),
)
RATIO_WORLDS = (
    World("two groups", "impact_ratio"),
    World("four groups", "impact_ratio", groups=4),
    World("four groups, a reference", "impact_ratio", groups=4, reference=3),
    World("weights and repeated people", "impact_ratio", repeats=6, weighted=True),
    Lender("a group of 3%", people=4000, validation=4000, minority=0.03),
)


def front_of(definition: Definition, samples: Samples, models: np.ndarray, pooled: int = 0) -> Front:
    """The last `pooled` models are measured on training rows too, as those with out-of-fold rows are."""
    metrics, test = definition.file.metrics, samples.rows(Split.TEST)
    evaluators = [
        ClassificationEvaluator(samples, samples.rows(Split.VALIDATION, *more), metrics)
        for more in ([], [Split.TRAIN])
    ]
    reference = ReferenceFigures(guess_utility=evaluators[0].guess_utility(), chance=0.5, attacker_on_input=1)

    def certificate(decided: np.ndarray, rows: np.ndarray) -> Certificate:
        return certify(
            decided[rows], samples.private.codes[rows], samples.person[rows], samples.row_weight[rows]
        )

    def record(trial: int, decided: np.ndarray) -> Record:
        evaluator = evaluators[trial >= len(models) - pooled]
        counted = certificate(decided, evaluator.rows)
        attacker, margin = counted.best_on_sample, 0.98 * counted.squared_weights**0.5
        measured = figures_of(
            evaluator.measure(decided[evaluator.rows]),
            Leak(attacker, (attacker - margin, attacker + margin), {}, 0),
        )
        result = Result(
            validation=measured, test=measured, releases="", certificate=certificate(decided, test)
        )
        return Record(trial, trial == 0, RECIPE, result, None, "weights")

    records = tuple(starmap(record, enumerate(models[:, samples.table["type"]])))
    return Front.among(records, definition, records[0], References(validation=reference, test=reference))


def exported(front: Front, samples: Samples, models: np.ndarray) -> int | None:
    """The trial that `hpo export` would write."""
    calibration = Calibration(samples, front.definition.file.metrics)
    decided = models[:, samples.table["type"].iloc[calibration.rows]]
    return guarantee_of(
        front, calibration, lambda r: {"prediction": decided[r.trial], "z": decided[r.trial, :, None]}
    ).trial


def ratio_guarantees(world: World, studies: int, limit: float, best: float, trials: int = 12) -> pd.DataFrame:
    """A row for each study, whose fairest model has a true impact ratio just under `best`.

    If that meets the limit, the others lie anywhere below it. If not, they too miss it by a hair.
    """
    random, definition = np.random.default_rng(3), world.definition(Limits(impact_ratio=limit))
    pool = world.models(3000, random)
    ratios = 1 - np.array([world.truth(model).fairness_gap for model in pool])
    ranked = np.argsort(-ratios)[np.sum(ratios >= best) :]
    assert ratios[ranked[2 * trials]] > best - 0.02
    rows = []
    for _ in range(studies):
        others = random.choice(ranked if best > limit else ranked[: 2 * trials], trials - 2, replace=False)
        chosen = np.r_[0, random.choice(ranked[:5]), others]
        samples, models = world.samples(random), pool[chosen]
        trial = exported(front_of(definition, samples, models), samples, models)
        wrong = trial is not None and ratios[chosen[trial]] < limit
        rows.append({"world": world.name, "exported": trial is not None, "wrong": wrong})
    return pd.DataFrame(rows)


def guarantees(world: World, studies: int, trials: int = 20) -> pd.DataFrame:
    """A row for each study. Where no model meets a limit, all miss it by a hair: luck can pass them."""
    random = np.random.default_rng(1)
    pool = world.models(2000, random, least=-8)
    _, gaps, attackers = np.transpose([world.truth(model).values for model in pool])
    gap, attacker = np.quantile(gaps, 0.85), np.quantile(attackers, 0.85)

    def just_over(truths: np.ndarray, limit: float) -> np.ndarray:
        return np.argsort(np.where(truths > limit, truths, np.inf))[: 2 * trials]

    cases = {
        "some models meet the limits": (Limits(gap=gap, attacker=attacker), np.arange(len(pool))),
        "none meets the gap": (Limits(gap=gap), just_over(gaps, gap)),
        "none meets the attacker": (Limits(attacker=attacker), just_over(attackers, attacker)),
    }
    rows = []
    for case, (limits, among) in cases.items():
        definition = world.definition(limits)
        for _ in range(studies):
            samples, models = world.samples(random), pool[random.choice(among, trials, replace=False)]
            trial = exported(front_of(definition, samples, models), samples, models)
            wrong = trial is not None and limits.excess(world.truth(models[trial])) > 0
            rows.append({"world": world.name, "case": case, "exported": trial is not None, "wrong": wrong})
    return pd.DataFrame(rows)


def luck(studies: int, pooled: int, trials: int = 64) -> pd.DataFrame:
    """A row for each study and way of choosing: the true figures of what is put before the user."""
    world, random, rows = World("few rows", people=2400, validation=800), np.random.default_rng(2), []
    definition = world.definition(Limits())
    for _ in range(studies):
        samples, models = world.samples(random), world.models(trials, random)
        front, truths = front_of(definition, samples, models, pooled), list(map(world.truth, models))
        chosen = {
            "the whole front": front.members,
            "left off the front": [record for record in front.records if record not in front.members],
            "shown": front.shown,
            "the fairest by its estimate": [
                min(front.members, key=lambda r: r.result.validation.fairness_gap)
            ],
            "the fairest by its upper limit": [
                min(front.shown, key=lambda r: comparison_figures(r.result.validation).fairness_gap)
            ],
            "the best CSR": [preferred(front, (1, 1, 1))],
            "recommended": [front.recommended],
        }
        for name, records in chosen.items():
            true = [truths[record.trial] for record in records]
            rows.append(
                {
                    "chosen": name,
                    "models": len(records),
                    "measured gap": np.mean([record.result.validation.fairness_gap for record in records]),
                    **dict(
                        zip(
                            ("utility", "gap", "attacker"),
                            np.mean([own.values for own in true], 0),
                            strict=True,
                        )
                    ),
                    "hypervolume": hypervolume(true, BEST, WORST),
                }
            )
    return pd.DataFrame(rows)
