"""The Pareto front. It is chosen on validation rows alone; test figures only stand beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, filterfalse
from typing import Any, Self

import moocore
import numpy as np
import pandas as pd
from optuna.trial import FrozenTrial, TrialState

from hpo.config.definition import Definition
from hpo.config.limits import Limits
from hpo.config.search import WEIGHTS
from hpo.front import earlier
from hpo.front.choice import cautious, compromise, distinct, within_noise
from hpo.front.objectives import Weight, objectives_of, weights_of
from hpo.front.pareto_testing import STEP, Guarantee, headroom, testing_order
from hpo.front.records import Record, beats_guessing, least_useful_utility, references_of
from hpo.front.verdicts import levels_down
from trainers.metrics.results import POSITIVE_RATE, Objectives, References
from trainers.values import Bools

RATE_TOLERANCE = 0.03
"""How far a model's positive rate may lie from the baseline's, where the study fixes that rate."""
WIDE_RELEASE = 8
"""So many features can serve another task, which two or four cannot."""


def nondominated(points: Sequence[Objectives]) -> Bools:
    """Which points no other matches or beats in all three objectives. Of equal points, the first."""
    return moocore.is_nondominated([point.costs for point in points]) if points else np.zeros(0, bool)


@dataclass(frozen=True)
class Front:
    definition: Definition
    records: tuple[Record, ...]
    """Every complete trial, by number."""
    members: tuple[Record, ...]
    """Those on the front, the most useful first."""
    baseline: Record | None
    """Chosen among the unpenalised trials that are complete."""
    references: References | None
    least_utility: float
    """A model below this on validation rows is left off the front as useless. It is infinite until there is
    a baseline that beats guessing."""
    stopped: int = 0
    """How many trials were stopped early, and so have no record."""
    guarantee: Guarantee | None = None
    """The outcome of the test of the study's limits, once an export has made it."""

    @classmethod
    def of(
        cls, trials: Sequence[FrozenTrial], definition: Definition, guarantee: Guarantee | None = None
    ) -> Self:
        complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
        records = tuple(Record.of(trial, definition) for trial in complete)
        baseline, references = _baseline_of(records, complete, definition)
        stopped = sum(trial.state == TrialState.PRUNED for trial in trials)
        return replace(
            cls.among(records, definition, baseline, references), stopped=stopped, guarantee=guarantee
        )

    @classmethod
    def among(
        cls,
        records: tuple[Record, ...],
        definition: Definition,
        baseline: Record | None,
        references: References | None,
    ) -> Self:
        # Without such a baseline, nothing tells a useful model from the luckiest of many that only guess.
        least = np.inf
        if baseline and references and beats_guessing(baseline.result.validation, references.validation):
            utility, guess = baseline.result.validation.utility, references.validation.guess_utility
            least = least_useful_utility(utility, guess, definition.file.metrics)
        front = cls(definition, records, (), baseline, references, least)
        useful = [record for record in records if baseline and front.eligible(record)]
        members = compress(useful, nondominated([record.result.validation for record in useful]))
        return replace(front, members=tuple(sorted(members, key=lambda r: r.result.validation.costs)))

    @cached_property
    def recommended(self) -> Record | None:
        """The default pick, if the front has any member: the best compromise, or what the limits pick.

        The compromise is among the models that do not level down, and gives way to a plain model that is
        about as good. Limits pick the guaranteed model, or before the test the most useful that is expected
        to pass, or else the nearest.
        """
        if not (self.members and self.baseline):
            return None
        if not (limits := self.definition.file.limits):
            best = compromise(self.qualified, self.baseline, self.references)
            plain = self.plain_instead(best)
            return compromise(plain, self.baseline, self.references) if plain else best
        if self.guarantee:
            trial = self.guarantee.tested[0].trial if self.guarantee.trial is None else self.guarantee.trial
            return next(record for record in self.records if record.trial == trial)
        if not (order := self.testing_order):
            return self.nearest(limits)
        return next((r for r in reversed(order) if headroom(r, self.definition) >= 0), order[0])

    @cached_property
    def qualified(self) -> list[Record]:
        """The front among the models that neither level down nor miss a fixed rate. The baseline is one."""
        assert self.baseline
        pool = {record.trial: record for record in (*self.candidates, self.baseline)}.values()
        fit = [record for record in pool if not (self.levels_down(record) or self.misses_rate(record))]
        return list(compress(fit, nondominated([record.result.validation for record in fit])))

    def plain_instead(self, record: Record) -> list[Record]:
        """If it holds classifiers of the attributes: the plain models that it is not clearly better than."""
        methods, disclosure = self.definition.methods, record.result.disclosure
        method = methods[record.recipe.method]
        if method.plain or not (method.decides_by_estimates and disclosure and disclosure.estimates):
            return []
        return [
            other
            for other in self.candidates
            if methods[other.recipe.method].plain
            and (other.recipe.alpha or other.recipe.beta)
            and within_noise(other.result.validation, record.result.validation)
            and not (self.levels_down(other) or self.misses_rate(other))
        ]

    @cached_property
    def tuned(self) -> Record | None:
        """The user's model at its most useful with α = β = 0, if that beats it as it was given."""
        if not (self.baseline and is_users_model(self.baseline, self.definition)):
            return None
        method, utility = self.baseline.recipe.method, self.baseline.result.validation.utility
        better = [
            record
            for record in self.records
            if record.recipe.method == method
            and not (record.recipe.alpha or record.recipe.beta or self.misses_rate(record))
            and record.result.validation.utility > utility
            and self.definition.file.model.estimator
        ]
        return max(better, key=lambda record: record.result.validation.utility, default=None)

    def levels_down(self, record: Record) -> bool:
        """Only decisions and matches give people an outcome, and only groups can be levelled."""
        file, groups = self.definition.file, self.definition.data.sensitive.class_count
        if not self.baseline or groups < 2 or not (file.classifies or file.task == "verification"):
            return False
        return levels_down(record.result, self.baseline.result, file.metrics.confidence)

    def misses_rate(self, record: Record) -> bool:
        """A coarse code cannot be cut at `metrics.positive_rate`, and another rate closes gaps for free."""
        return bool(self.missed_rates(record))

    def missed_rates(self, record: Record) -> list[tuple[str | None, float, float]]:
        """Where it does: the finding, its positive rate, and the baseline's."""
        metrics = self.definition.file.metrics
        if not (self.baseline and metrics.positive_rate):
            return []

        def misses(rate: float, usual: float) -> bool:
            if (stated := metrics.stated_rate) is None:
                return abs(rate - usual) > RATE_TOLERANCE
            return abs(rate - stated) > abs(usual - stated) + min(
                RATE_TOLERANCE, min(stated, 1 - stated) / 10
            )

        findings = self.definition.file.data.target.findings or (None,)
        rates = ((name, positive_rate(record, name), positive_rate(self.baseline, name)) for name in findings)
        return [(name, rate, usual) for name, rate, usual in rates if misses(rate, usual)]

    @cached_property
    def candidates(self) -> tuple[Record, ...]:
        """The useful models, the most useful first. A dominated model counts while it has weights."""
        kept = [record for record in self.records if record.checkpoint and self.eligible(record)]
        by_trial = {record.trial: record for record in (*self.members, *kept)}
        return tuple(sorted(by_trial.values(), key=lambda record: record.result.validation.costs))

    @property
    def comparable(self) -> Sequence[Record]:
        """What limits pick from: the candidates that meet a fixed positive rate, if any does."""
        return [record for record in self.candidates if not self.misses_rate(record)] or self.candidates

    def nearest(self, limits: Limits) -> Record:
        """The most useful model whose upper confidence limits are within `limits`, or else the nearest."""
        return min(self.comparable, key=lambda record: limits.excess(cautious(record.result.validation)))

    @cached_property
    def testing_order(self) -> list[Record]:
        """The models that the test of the study's limits would try, if it were made now."""
        if not self.definition.file.data.calibration:
            return []
        fit = (record for record in self.candidates if record.checkpoint and not self.misses_rate(record))
        return testing_order(filterfalse(self._gives_way, fit), self.definition)

    @property
    def awaits_test(self) -> bool:
        """Whether an export with no pick would test the study's limits."""
        return not (self.guarantee or self.withdrawal) and bool(self.testing_order)

    def _gives_way(self, record: Record) -> bool:
        """To a plain model that is about as likely to pass the study's limits."""
        plain = (other for other in self.plain_instead(record) if other.checkpoint)
        return any(
            headroom(other, self.definition) > headroom(record, self.definition) - STEP for other in plain
        )

    @cached_property
    def shown(self) -> tuple[Record, ...]:
        """At most 20 models that really differ, the most useful first.

        The recommended and the most useful are among them, and so is the best of each kind of release,
        even if it is off the front: whoever needs features is not served by a better decision. So is
        `private_features`.
        """
        if not (self.recommended and self.baseline):
            return ()
        kinds: dict[str, list[Record]] = {}
        for record in filter(self.eligible, self.records):
            kinds.setdefault(record.recipe.bottleneck.kind, []).append(record)
        best = [
            compromise([r for r in kind if r in self.members] or kind, self.baseline, self.references)
            for kind in kinds.values()
        ]
        chosen = distinct(
            [self.recommended, self.members[0], *best, *filter(None, [self.private_features])], self.members
        )
        return tuple(sorted(chosen, key=lambda record: record.result.validation.costs))

    @property
    def private_features(self) -> Record | None:
        """The wide release that hides most, among those that are about as useful as the best of them."""
        wide = [r for r in self.records if r.recipe.bottleneck.width >= WIDE_RELEASE and self.eligible(r)]
        if not (wide and self.definition.file.data.private.parts):
            return None
        best = max(record.result.validation.utility for record in wide)
        near = (record for record in wide if record.result.validation.intervals.utility[1] >= best)
        return min(near, key=lambda record: record.result.validation.attacker_accuracy, default=None)

    @property
    def baseline_guesses(self) -> bool:
        """Whether the baseline is no better than guessing. Every model then counts as useless."""
        return self.baseline is not None and self.least_utility == np.inf

    @property
    def weights(self) -> tuple[Weight, ...]:
        return weights_of(self.definition)

    @property
    def due(self) -> list[Record]:
        """The trials whose checkpoints have to be scored again, the baseline first."""
        due = (record for record in self.records if record.outdated and record.checkpoint)
        return sorted(due, key=lambda record: not record.unpenalised)

    @property
    def notes(self) -> list[str]:
        """What a reader must know of figures that an earlier release measured."""
        return earlier.notes(self.definition, self.records)

    @property
    def withdrawal(self) -> str | None:
        """Why the test of an earlier release's study guarantees nothing, if that is so."""
        return earlier.withdrawal(self.definition, self.guarantee)

    def eligible(self, record: Record) -> bool:
        """For the front and for picks: it is useful, and was measured as the baseline was."""
        if self.definition.file.metrics.stated_rate and self.misses_rate(record):
            return False  # Where positives are rare, refusing everyone would beat any model at that rate.
        return not self.useless(record) and record.outdated == bool(self.baseline and self.baseline.outdated)

    def useless(self, record: Record) -> bool:
        """Whether it keeps too little of the baseline's gain over guessing, or may only be guessing."""
        validation = record.result.validation
        if self.references and not beats_guessing(validation, self.references.validation):
            return True
        return self.baseline is not None and validation.utility < self.least_utility

    def params(self, record: Record) -> dict[str, Any]:
        """The same names for every trial of the study. One that its method lacks is None."""
        method, values = record.recipe.method, dict.fromkeys(WEIGHTS, 0.0) | record.recipe.parameters
        used = {*WEIGHTS, "backbone_trial", *self.definition.methods[method].parameters}
        return {name: values.get(name) if name in used else None for name in self.definition.parameters} | {
            "method": method
        }

    def bounds(self, shown: Sequence[Record]) -> dict[int, float]:
        """By trial, the certified limit on any attacker. The limits hold together for all of `shown`.

        The risk is shared with the whole front and the models shown beside it, so a model has one limit in
        the table and in the JSON. An earlier release's figures keep the limits that they had.
        """
        certified = (record for record in shown if earlier.certifies(self.definition, record))
        certificates = {r.trial: r.result.certificate for r in certified if r.result.certificate}
        listed = (*self.members, *(record for record in self.shown if not record.outdated))
        count = max(len(certificates), len({record.trial for record in listed if record.result.certificate}))
        risk = 1 - self.definition.file.metrics.confidence
        return {trial: certificate.bound(risk / count) for trial, certificate in certificates.items()}

    def certified(self, *, everything: bool = False) -> dict[int, float]:
        """The bound of every trial that has one. Each shares its risk with all that it was chosen among."""
        if "attacker_accuracy" not in objectives_of(self.definition):
            return {}
        return self.bounds(self.records) | ({} if everything else self.bounds(self.members))

    def rows(self, *, everything: bool = False) -> list[dict[str, Any]]:
        """The front, or every complete trial, as `hpo front --format json` gives it."""
        shown = self.records if everything else self.members
        bounds, members = self.bounds(shown), {record.trial for record in self.members}
        return [
            {
                "trial": record.trial,
                "baseline": record is self.baseline,
                "on_front": record.trial in members,
                "useless": self.useless(record),
                "outdated": record.outdated,
                "releases": record.result.releases,
                "threshold": record.result.threshold,
                "params": self.params(record),
                "validation": record.result.validation.json_value(),
                "test": record.result.test.json_value() | {"attacker_bound": bounds.get(record.trial)},
                "earlier": record.earlier
                and record.earlier.model_dump(mode="json", include={"validation", "test", "certificate"}),
            }
            for record in shown
        ]

    def frame(self, *, everything: bool = False) -> pd.DataFrame:
        """The same with one number a column, such as `test_utility` and `test_utility_low`."""
        return pd.DataFrame(map(flat, self.rows(everything=everything)))


def _baseline_of(
    records: Sequence[Record], trials: Sequence[FrozenTrial], definition: Definition
) -> tuple[Record, References] | tuple[None, None]:
    """The user's own model, or else the unpenalised trial that is most useful on validation rows.

    One that only guesses gives way to any other.
    """
    references = {trial.number: found for trial in trials if (found := references_of(trial))}
    marked = earlier.marked_baselines(trials)

    def merit(record: Record) -> tuple[bool, bool, float]:
        validation = record.result.validation
        useful = beats_guessing(validation, references[record.trial].validation)
        return useful, record.trial in marked or is_users_model(record, definition), validation.utility

    best = max((record for record in records if record.trial in references), key=merit, default=None)
    if best is None:
        return None, None
    # What the raw input gives away belongs to no one trial, so the strongest attacker on it counts.
    strongest = max(references.values(), key=lambda each: each.validation.attacker_on_input)
    floors = {"validation": strongest.validation, "test": strongest.test}
    return best, references[best.trial].model_copy(update=floors)


def is_users_model(record: Record, definition: Definition) -> bool:
    """Their estimator as it was given, or else their model's score."""
    if definition.file.model.estimator and any(space.plain for space in definition.methods.values()):
        return record.unpenalised and definition.methods[record.recipe.method].plain
    repairs = bool(definition.file.data.score) and earlier.chooses_baseline(definition)
    return repairs and record.unpenalised and definition.methods[record.recipe.method].repairs_score


def positive_rate(record: Record, finding: str | None = None) -> float:
    """The share of validation rows that a classifier of two classes decides positive."""
    figures = record.result.validation
    return next((each for each in figures.findings if each.name == finding), figures).extra[POSITIVE_RATE]


def flat(row: dict[str, Any]) -> dict[str, Any]:
    flat = {
        key: value for key, value in row.items() if key not in ("params", "validation", "test", "earlier")
    }
    flat = flat | row["params"] | flat
    for split in "validation", "test":
        figures = row[split]
        for name, (low, high) in figures["intervals"].items():
            flat |= {
                f"{split}_{name}": figures[name],
                f"{split}_{name}_low": low,
                f"{split}_{name}_high": high,
            }
        flat |= {f"{split}_{name}": figures.get(name) for name in ("adversary_accuracy", "attacker_tpr")}
    return flat | {"attacker_bound": row["test"]["attacker_bound"]}
