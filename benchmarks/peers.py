"""The default front beside a script and other tools, all scored by the study's own evaluator.

python -m benchmarks.peers [--adult] [--acs FOLDER] [--compas FILE] [--celeba FOLDER]

Every front is at most 20 models, picked on validation rows. Scales are fixed from validation rows too.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from statistics import mean

import numpy as np
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.base import BaseEstimator

from benchmarks import subjects
from benchmarks.script import Script
from benchmarks.studies import ADULT, CELEBA, SEEDS, context_of, picked, scale, spread
from trainers.data.samples import Split
from trainers.metrics.results import Objectives


class InputData(BaseEstimator):
    """An estimator whose inputs are its probabilities."""

    def __sklearn_is_fitted__(self):
        return True

    def fit(self, probabilities, labels):
        return self

    def predict_proba(self, probabilities):
        return np.asarray(probabilities)


def threshold_sweep(script):
    return [script.target[:, 1] > threshold for threshold in np.linspace(0.05, 0.975, 48)]


def threshold_optimizer(script):
    """It needs the sensitive attribute to decide, and draws lots."""
    rows = script.samples.rows(Split.VALIDATION)
    names = {"tpr": "true_positive_rate_parity", "fpr": "false_positive_rate_parity"}
    for objective in "accuracy_score", "balanced_accuracy_score":
        # Only the parity of one rate can be relaxed.
        for slack in (None, 0.02, 0.05, 0.1) if script.metrics.gap in names else (None,):
            constraint = names.get(script.metrics.gap, "equalized_odds")
            peer = ThresholdOptimizer(
                estimator=InputData(), constraints=constraint, objective=objective, prefit=True, tol=slack
            )
            peer.fit(script.target[rows], script.y[rows], sensitive_features=script.s[rows])
            yield peer.predict(script.target, sensitive_features=script.s, random_state=script.seed)


def oxonfair(script):
    """With inferred groups, so that it needs no attribute to decide."""
    from oxonfair import DataDict, FairPredictor, group_metrics

    rows, numbers = script.samples.rows(Split.VALIDATION), np.arange(len(script.y))[:, None]
    groups = script.probabilities(script.s)
    peer = FairPredictor(
        lambda at: script.target[at[:, 0]],
        DataDict(script.y[rows], numbers[rows], script.s[rows]),
        inferred_groups=lambda at: groups[at[:, 0]],
    )
    names = {"tpr": "equal_opportunity", "fpr": "predictive_equality", "equalised_odds": "equalized_odds"}
    utility, gap = (
        getattr(group_metrics, name) for name in (script.metrics.utility, names[script.metrics.gap])
    )
    for bound in np.geomspace(0.001, 0.3, 24):
        yield np.asarray(peer.fit(utility, gap, bound, recompute=False).predict({"data": numbers}))


def peers_for(script):
    """All need two classes. With four inferred groups, oxonfair's grid outgrew 15 GB."""
    if script.classes > 2:
        return []
    return [
        threshold_sweep,
        threshold_optimizer,
        *[oxonfair] * bool(script.groups == 2 and find_spec("oxonfair")),
    ]


def scored(task, decided):
    """On validation rows and on test rows."""
    decided = decided.astype(np.int64)
    return tuple(
        Objectives(utility=utility, fairness_gap=gap, attacker_accuracy=attacker)
        for evaluator, attacker in zip(
            task.evaluators.values(), task.privacy.by_counting(decided), strict=True
        )
        for utility, gap in [evaluator.objectives(decided[evaluator.rows])]
    )


def compare(subject, seed):
    """By tool, the hypervolume, and the same without the attacker, at which only the script and we aim."""
    study = subject.run("search", seed, {} if subject is ADULT else {"data.seed": seed})
    front, context = study.front(), context_of(study)
    script = Script(context, seed)
    costs, decide = script.candidates()
    own = [(record.result.validation, record.result.test) for record in front.members]
    reference = front.references.validation
    # From guessing to just past the most useful model; the gap from 1.5 times that model's, or 0.15.
    best = min([*map(tuple, costs), *(validation.costs for validation, _ in own)])
    fixed = scale(
        (reference.guess_utility, 0.01 - best[0]), max(0.15, 1.5 * best[1]), reference.attacker_on_input
    )
    fixed = fixed if subject is not ADULT else ADULT.scale

    def front_of(candidates):
        useful = [pair for pair in candidates if pair[0].utility >= front.least_utility]
        return [useful[place][1] for place in picked([validation.costs for validation, _ in useful], fixed)]

    useful = np.flatnonzero(-costs[:, 0] >= front.least_utility)
    fronts = {
        "fairfront": front_of(own),
        "script": [scored(context.task, decide(useful[place]))[1] for place in picked(costs[useful], fixed)],
    }
    for peer in peers_for(script):
        fronts[peer.__name__] = front_of([scored(context.task, decided) for decided in peer(script)])
    blind = {"attacker_accuracy": fixed.best.attacker_accuracy}
    return {
        name: (fixed.volume(tests), fixed.volume([test.model_copy(update=blind) for test in tests]))
        for name, tests in fronts.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adult", action="store_true")
    for name in "--acs", "--compas", "--celeba":
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    chosen = [ADULT] * options.adult
    chosen += [subjects.compas(options.compas)] if options.compas else []
    chosen += subjects.census(options.acs) if options.acs else []
    chosen += [replace(CELEBA, data=options.celeba)] if options.celeba else []

    ratios = {}
    for subject in chosen:
        found = defaultdict(list)
        for seed in SEEDS:
            for name, volumes in compare(subject, seed).items():
                found[name].append(volumes)
        for name, (whole, plane) in ((name, np.transpose(own)) for name, own in found.items()):
            print(f"{subject.name}, {name}: {spread(whole)}; of utility and the gap alone {spread(plane)}")
        ours, theirs = (np.array(found[name])[:, 0] for name in ("fairfront", "script"))
        ratios[subject.name] = ours.mean() / theirs.mean()
        print(
            f"{subject.name}: {ratios[subject.name]:.3f} times the script; by seed {ours / theirs}",
            flush=True,
        )
    if held_out := [ratio for name, ratio in ratios.items() if name != ADULT.name]:
        print(
            f"Adult aside, {mean(held_out):.3f} times the script on average, and at least {min(held_out):.3f}"
        )


if __name__ == "__main__":
    main()
