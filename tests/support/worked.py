"""Studies whose figures are written down and not trained, so that a test knows every answer."""

import numpy as np
import optuna
import pandas as pd

from hpo.config.definition import Definition
from hpo.config.file import StudyFile
from hpo.front.front import Front
from hpo.front.records import (
    CHECKPOINT,
    EPOCH,
    RECIPE,
    REFERENCES,
    RESULT,
    SCORING,
    SCORING_VERSION,
    UNPENALISED,
)
from hpo.report.data import ReportData
from hpo.study.stored import OBJECTIVES, StoredStudy
from hpo.workspace import Workspace
from storage import Counts
from trainers.data.samples import Labels, Quantities, Samples
from trainers.metrics.results import Figures, GroupFigures, ReferenceFigures, References, Result, SweepPoint
from trainers.recipe import Recipe

MARGIN = 0.01
"""Every interval reaches this far on both sides."""


def figures(point, groups=None, positive_rate=None, **rest):
    """`point` is utility, gap and attacker. By default the groups' TPRs lie the gap apart, below 0.9."""
    utility, gap, _ = point
    objectives = dict(zip(OBJECTIVES, point, strict=True))
    groups = groups or {"women": (utility, 0.9 - gap, 0.1), "men": (utility, 0.9, 0.1)}
    rate = {} if positive_rate is None else {"positive rate": positive_rate}
    return Figures(
        **objectives,
        intervals={name: (value - MARGIN, value + MARGIN) for name, value in objectives.items()},
        groups=[
            GroupFigures(name=name, rows=100, utility=useful, tpr=tpr, fpr=fpr, extra=rate)
            for name, (useful, tpr, fpr) in groups.items()
        ],
        attackers={"linear": point[2]},
        extra=rate | rest.pop("extra", {}),
        **rest,
    )


def trial(
    validation,
    test=None,
    *,
    alpha=1,
    beta=1,
    bottleneck="none",
    method="",
    certificate=None,
    exhibits=(),
    **rest,
):
    """A recipe and its result. Unless `test` is given, the test rows agree with the validation rows.

    Without a `method`, it is the study's first. With one, α = β = 0 makes it that method's unpenalised trial.
    """
    return (
        Recipe(
            method=method,
            seed=0,
            alpha=alpha,
            beta=beta,
            lr=0.01,
            adversary_lr=0.01,
            bottleneck=bottleneck,
        ),
        Result(
            validation=figures(validation, **rest),
            test=figures(test or validation, **rest),
            releases="32 features" if bottleneck == "none" else f"a {bottleneck}",
            certificate=certificate,
            exhibits=exhibits,
        ),
    )


def baseline(validation=(0.9, 0.2, 0.8), test=None, **rest):
    return trial(validation, test, alpha=0, beta=0, **rest)


def samples(target=("no", "yes"), groups=("women", "men"), name="sex", seed=0):
    """With no classes in `target`, a regression's."""
    random, rows = np.random.default_rng(seed), 1200

    def labels(name, classes):
        return Labels(name, random.integers(len(classes), size=rows), tuple(classes))

    return Samples(
        inputs=pd.DataFrame({"x": random.random(rows)}),
        target=labels("hired", target) if target else Quantities("pay", random.random(rows)),
        sensitive=labels(name, groups),
        private=labels("health", ("ill", "well")),
        person=np.arange(rows),
        split=np.arange(rows) % 3,
        weight=np.ones(rows),
    )


def read(trials, name="worked", *, data=None, sweep=(), decision=None, budget=None, settings=None):
    """What a report would read of the study that `store` makes, with no database between."""
    complete = []
    for number, worked in enumerate(trials):
        if worked:
            complete.append(
                optuna.create_trial(values=[0, 0, 0], user_attrs=_attrs(number, *worked, sweep, decision))
            )
            complete[-1].number = number
    front = Front.of(complete, definition(name, data, settings))
    return ReportData(Counts(complete=len(complete)), budget or len(trials), front)


def store(
    trials, name="worked", *, data=None, sweep=(), decision=None, budget=None, settings=None, weights=False
):
    """The first trial is the baseline, and a trial that is None is left running. Guessing gives 0.5.

    `sweep` holds pairs of a validation point and a test point. `decision` is the point of the
    baseline's decision alone. With `weights`, each trial has an artifact, though that holds no model.
    """
    workspace, stored = Workspace(), definition(name, data, settings).model_dump(mode="json")
    queue = workspace.database.create(name, stored, budget or len(trials), OBJECTIVES)
    claims = queue.claim(len(trials), in_flight=None, propose=lambda study, _: study.ask())
    for claim, worked in zip(claims, trials, strict=True):
        if worked:
            values = [getattr(worked[1].validation, objective) for objective in OBJECTIVES]
            artifacts = {CHECKPOINT: workspace.artifacts.put(b"weights")} if weights else None
            queue.finish(claim, values, _attrs(claim.number, *worked, sweep, decision), artifacts)
    return StoredStudy.open(name, workspace)


def definition(name="worked", data=None, settings=None):
    data = data or samples()
    roles = {role: getattr(data, role).name for role in ("target", "sensitive", "private")}
    tables = {"data": {"path": "/home/someone/people.csv"} | roles}
    tables |= {key: tables.get(key, {}) | table for key, table in (settings or {}).items()}
    file = StudyFile.of(tables | {"name": name})
    return Definition.new(file, data)


def _attrs(number, recipe, result, sweep, decision):
    reference = ReferenceFigures(guess_utility=0.5, chance=0.5, attacker_on_input=0.85, attacker_on_label=0.6)
    points = [[dict(zip(OBJECTIVES, point, strict=True)) for point in pair] for pair in sweep]
    swept = [SweepPoint(threshold=(1 + i) / 10, validation=v, test=t) for i, (v, t) in enumerate(points)]
    values = {RECIPE: recipe, RESULT: result}
    alone = decision and trial(decision, bottleneck="decision")[1]
    references = References(validation=reference, test=reference, sweep=swept, decision=alone)
    unpenalised = not number or bool(recipe.method and recipe.alpha == recipe.beta == 0)
    values |= {REFERENCES: references} if unpenalised else {}
    attrs = {key: value.model_dump(mode="json") for key, value in values.items()}
    attrs[RECIPE] = recipe.model_dump(mode="json", exclude=None if recipe.method else {"method"})
    return attrs | {
        UNPENALISED: unpenalised,
        EPOCH: 1,
        SCORING: SCORING_VERSION,
    }
