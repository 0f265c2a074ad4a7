"""Which objectives and weights a study has, and their names. All wording reads them here."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from hpo.config.definition import Definition
from hpo.config.search import WEIGHTS
from trainers.data.samples import Labels
from trainers.data.summary import AttributeSummary
from trainers.metrics.results import READINGS, Reading
from trainers.metrics.utility.classification import favourable_index
from trainers.plugins import is_plugin
from trainers.recipe import Recipe
from trainers.settings import Setup

Key = Literal["utility", "fairness_gap", "attacker_accuracy"]
"""An objective's field in `Figures`."""


class Names(NamedTuple):
    """Of one measure. A name that is left out is the short one."""

    short: str
    long: str = ""
    """Without abbreviations."""
    exact: str = ""
    """With every setting that the measure depends on. An export stores it."""


UTILITIES = {
    "accuracy": Names("accuracy", exact="accuracy{cells}"),
    "balanced_accuracy": Names("balanced accuracy", exact="balanced accuracy{cells}"),
    "auc": Names("AUC", exact="AUC{cells}"),
    "tpr": Names("TPR", "true positive rate at a false positive rate of {fpr}", "TPR at an FPR of {fpr}"),
    "cost": Names("expected cost", exact="expected cost of a decision, at {costs}{cells}"),
    "regression": Names("R²"),
    "verification": Names(
        "verification TPR",
        "verification true positive rate at a false positive rate of {fpr}",
        "verification TPR at an FPR of {fpr} {pairs}",
    ),
    "perturbation": Names(
        "true match rate",
        "true match rate at a false positive rate of {fpr}",
        "true match rate at an FPR of {fpr} {pairs}",
    ),
    "probes": Names("mean balanced accuracy of the probes"),
    "neighbours": Names("share of nearest neighbours kept"),
}
GAPS = {
    "accuracy": Names("accuracy gap", exact="accuracy"),
    "tpr": Names("TPR gap", "true positive rate gap", "TPR"),
    "fpr": Names("FPR gap", "false positive rate gap", "FPR"),
    "equalised_odds": Names(
        "equalised odds gap", exact="TPR or FPR, whichever differs more (equalised odds)"
    ),
    "demographic_parity": Names(
        "demographic parity gap", exact="the rate of positive decisions (demographic parity)"
    ),
    "impact_ratio": Names(
        "impact ratio", exact="the rate of the favourable outcome, over that of {reference}"
    ),
    "error": Names(
        "standardised mean error gap", exact="the mean error, in standard deviations of the target"
    ),
    "prediction": Names(
        "standardised mean prediction gap", exact="the mean prediction, in standard deviations of the target"
    ),
}
"""The exact name says what the groups differ in."""


def _utility_names(setup: Setup) -> Names:
    short, long, exact = names = _target_names(setup)
    if not setup.data.target.each:
        return names
    return Names(f"mean {short}", f"mean {long}", f"{exact} (the mean over the findings)")


def _target_names(setup: Setup) -> Names:
    metrics = setup.metrics
    if is_plugin(metrics.utility):
        return Names(metrics.utility, metrics.utility, metrics.utility)
    measure = metrics.utility if setup.classifies else setup.task
    if setup.task == "embedding":
        measure = "probes" if setup.data.probes else "neighbours"
    settings = {
        "fpr": f"{metrics.fpr:g}",
        "cells": ", with all cells weighted equally" if setup.data.balanced else "",
        "pairs": "in each group" if metrics.thresholds == "per_group" else "over all pairs",
    }
    if costs := metrics.costs:
        settings["costs"] = (
            f"{costs.false_positive:g} for a false positive and {costs.false_negative:g} for a false negative"
        )
    names = UTILITIES[measure]
    return Names(*((name or names.short).format(**settings) for name in names))


def _gap_names(setup: Setup) -> Names:
    measure = setup.metrics.gap
    if is_plugin(measure):
        return Names(f"{measure} gap", exact=measure)
    if setup.task == "embedding":
        return Names("utility gap", exact=f"the {utility_name(setup)}")
    if setup.data.regression:
        return GAPS["prediction" if measure == "demographic_parity" else "error"]
    names, reference = GAPS[measure], setup.metrics.reference
    base = "the group with the highest" if reference is None else f"“{reference}”"
    return names._replace(exact=names.exact.format(reference=base))


def utility_name(setup: Setup) -> str:
    return _utility_names(setup).exact


def gap_name(setup: Setup) -> str:
    return _gap_names(setup).exact + ", for the worst finding" * bool(setup.data.target.each)


@dataclass(frozen=True)
class Objective:
    key: Key
    topic: str
    name: str
    """Short enough for an axis: "TPR gap"."""
    long_name: str
    """Without abbreviations: "true positive rate gap"."""
    scope: str
    """The attribute that it is about: "across sex"."""
    definition: str
    reading: Reading
    """From a stored figure to the one that is shown."""

    @property
    def word(self) -> str:
        """Whatever the study measures: "gap"."""
        return self.reading.word

    @property
    def label(self) -> str:
        """Clear when it stands alone."""
        return f"{self.long_name} {self.scope}".rstrip()

    @property
    def arrow(self) -> str:
        """Which way is better."""
        return self.reading.arrow


def objectives_of(definition: Definition) -> dict[Key, Objective]:
    """Utility comes first. A study without a sensitive or a private attribute stores it as one class."""
    short, long, exact = _utility_names(definition.file)
    found = [Objective("utility", "Utility", short, long, "", f"{exact}.", _reading(definition, "utility"))]
    if definition.data.sensitive.class_count > 1:
        found.append(_fairness(definition))
    if definition.data.private.class_count > 1:
        found.append(_privacy(definition))
    return {objective.key: objective for objective in found}


def _reading(definition: Definition, key: Key) -> Reading:
    return READINGS[definition.file.metrics.readings.get(key, key)]


def _fairness(definition: Definition) -> Objective:
    file = definition.file
    (short, long, _), compared, groups = _gap_names(file), gap_name(file), file.data.sensitive.title
    if file.data.target.each:
        short, long = f"worst {short}", f"worst finding’s {long or short}"
    meaning = f"the largest difference between groups of {groups} in {compared}."
    if definition.file.metrics.gap == "impact_ratio":
        meaning = (
            f"the least, among groups of {groups}, of {compared}. {favourable_note(definition) or ''}".strip()
        )
    reading = _reading(definition, "fairness_gap")
    return Objective("fairness_gap", "Fairness", short, long or short, f"across {groups}", meaning, reading)


def _privacy(definition: Definition) -> Objective:
    private = definition.file.data.private
    scope = f"on {private.title}"
    meaning = (
        f"the balanced accuracy of the best attacker trained to infer {private.title} from a model’s output."
    )
    if private.each:
        scope += ", at worst"
        meaning += (
            " Each is attacked apart and the worst counts, on the scale of the one with the fewest classes."
        )
    return Objective(
        "attacker_accuracy",
        "Privacy",
        "attacker accuracy",
        "attacker’s balanced accuracy",
        scope,
        meaning,
        _reading(definition, "attacker_accuracy"),
    )


def target_of(definition: Definition, finding: str | None) -> AttributeSummary:
    """One of several findings, by its name, or else the study's target."""
    target = definition.data.target
    return next((each for each in target.findings if each.name == finding), target)


def favourable_class(definition: Definition, finding: str | None = None) -> int | None:
    """The class that people want, if the study classifies and has one."""
    target = target_of(definition, finding)
    if not definition.file.classifies or not target.classes:
        return None
    return favourable_index(
        Labels(target.name, np.empty(0, int), target.classes), definition.file.metrics.favourable
    )


def favourable_note(definition: Definition) -> str | None:
    """It decides the impact ratio and which models level down, so a wrong default must be seen."""
    target = definition.data.target
    wanted = ((each, favourable_class(definition, each.name)) for each in target.findings or (target,))
    classes = [f"“{each.classes[code]}”" for each, code in wanted if code is not None]
    if definition.data.sensitive.class_count < 2 or not classes:
        return None
    outcome = " or ".join(dict.fromkeys(classes))
    if definition.file.metrics.favourable is None:
        return f"{outcome} is taken as the favourable outcome; if it is the harm, set metrics.favourable."
    return f"{outcome} is the favourable outcome, by metrics.favourable."


def task_of(definition: Definition) -> str:
    """In one sentence."""
    data, objectives = definition.file.data, objectives_of(definition)
    aims = {
        "verification": "Verify faces",
        "perturbation": "Perturb faces so that they still match",
        "embedding": "Keep embeddings useful",
    }
    parts = [aims.get(definition.file.task, f"Predict {data.target.target_title}")]
    if "fairness_gap" in objectives:
        parts.append(f"fairly across {data.sensitive.title}")
    if "attacker_accuracy" in objectives:
        parts.append(f"without revealing {data.private.title}")
    return f"{', '.join(parts)}."


@dataclass(frozen=True)
class Weight:
    """The weight of one term in a method's loss."""

    name: str
    aim: str
    """What the term is for, as in "the weight of fairness"."""
    objective: Key
    """The objective that a greater weight is meant to improve."""

    @property
    def symbol(self) -> str:
        return {"alpha": "α", "beta": "β"}[self.name]

    @property
    def label(self) -> str:
        return f"{self.symbol}, the weight of {self.aim}"

    def of(self, recipe: Recipe) -> float:
        return float(getattr(recipe, self.name))


OBJECTIVE_OF: dict[str, Key] = {"fairness": "fairness_gap", "privacy": "attacker_accuracy"}
"""A term with any other aim serves utility."""


def weights_of(definition: Definition) -> tuple[Weight, ...]:
    """Those that the study's methods use, for objectives that it has. The baseline has them all at 0."""
    aims = {name: aim for space in definition.methods.values() for name, aim in space.aims.items()}
    weights = (
        Weight(name, aims[name], OBJECTIVE_OF.get(aims[name], "utility")) for name in WEIGHTS if name in aims
    )
    return tuple(weight for weight in weights if weight.objective in objectives_of(definition))
