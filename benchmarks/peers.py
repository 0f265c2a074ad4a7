"""The default front beside a script and other tools, all scored by the study's own evaluator.

python -m benchmarks.peers [--adult] [--acs FOLDER] [--compas FILE] [--celeba FOLDER]

Every front is at most 20 models. The peers get the study's splits, which vary with the seed, and are fitted
and picked on its out-of-fold and validation rows. Scales are fixed from validation rows.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from statistics import mean

import numpy as np
import pandas as pd
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.base import BaseEstimator

from benchmarks import subjects
from benchmarks.script import Script
from benchmarks.studies import ADULT, CELEBA, SEEDS, context_of, picked, scale, spread
from trainers.data.read.tables.cells import holds_numbers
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


def table_of(context):
    """A study's rows, as the script takes them."""
    samples = context.samples
    if context.setup.data.has_images:
        inputs = pd.DataFrame(context.vectors.matrix).add_prefix("x")
    else:
        inputs = samples.table.apply(lambda column: column.astype(float if holds_numbers(column) else str))
    return inputs.reset_index(drop=True).assign(
        y=samples.labels.codes,
        s=samples.sensitive.codes,
        p=samples.private.codes,
        split=pd.Series(samples.split).map({part: part.name.lower() for part in Split}),
        person=samples.person,
    )


def threshold_sweep(script):
    return [script.target[:, 1] > threshold for threshold in np.linspace(0.05, 0.975, 48)]


def threshold_optimizer(script):
    """It needs the sensitive attribute to decide, and draws lots."""
    rows = script.known
    names = {"tpr": "true_positive_rate_parity", "fpr": "false_positive_rate_parity"}
    for objective in "accuracy_score", "balanced_accuracy_score":
        # Only the parity of one rate can be relaxed.
        for slack in (None, 0.02, 0.05, 0.1) if script.gap in names else (None,):
            constraint = names.get(script.gap, "equalized_odds")
            peer = ThresholdOptimizer(
                estimator=InputData(), constraints=constraint, objective=objective, prefit=True, tol=slack
            )
            peer.fit(script.target[rows], script.y[rows], sensitive_features=script.s[rows])
            yield peer.predict(script.target, sensitive_features=script.s, random_state=script.seed)


def oxonfair(script):
    """With inferred groups, so that it needs no attribute to decide."""
    from oxonfair import DataDict, FairPredictor, group_metrics

    rows, numbers = script.known, np.arange(len(script.y))[:, None]
    groups = script.probabilities(script.s)
    peer = FairPredictor(
        lambda at: script.target[at[:, 0]],
        DataDict(script.y[rows], numbers[rows], script.s[rows]),
        inferred_groups=lambda at: groups[at[:, 0]],
    )
    names = {"tpr": "equal_opportunity", "fpr": "predictive_equality", "equalised_odds": "equalized_odds"}
    utility, gap = (getattr(group_metrics, name) for name in (script.utility, names[script.gap]))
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
    """On test rows."""
    evaluator, decided = task.evaluators[Split.TEST], decided.astype(np.int64)
    utility, gap = evaluator.objectives(decided[evaluator.rows])
    attacker = task.privacy.by_counting(decided)[1]
    return Objectives(utility=utility, fairness_gap=gap, attacker_accuracy=attacker)


def compare(subject, seed):
    """By tool, the hypervolume, and the same without the attacker, at which only the script and we aim."""
    study = subject.run("search", seed, {"data.seed": seed})
    front, context = study.front(), context_of(study)
    metrics, linear = context.setup.metrics, context.setup.data.has_images
    script = Script(table_of(context), metrics.utility, metrics.gap, seed, linear=linear)
    costs, ours = script.candidates(), [record.result for record in front.members]
    reference = front.references.validation
    # From guessing to just past the most useful model; the gap from 1.5 times that model's, or 0.15.
    best = min([*map(tuple, costs), *(result.validation.costs for result in ours)])
    fixed = subject.scale if subject is ADULT else None
    fixed = fixed or scale(
        (reference.guess_utility, 0.01 - best[0]), max(0.15, 1.5 * best[1]), reference.attacker_on_input
    )

    def front_of(costs):
        useful = np.flatnonzero(-costs[:, 0] >= front.least_utility)
        return useful[picked(costs[useful], fixed)]

    fronts = {
        "fairfront": [ours[at].test for at in picked([result.validation.costs for result in ours], fixed)],
        "script": [scored(context.task, decided) for decided in script.decisions(front_of(costs))],
    }
    for peer in peers_for(script):
        decisions = np.array(list(peer(script)))
        chosen = decisions[front_of(script.costs(decisions, script.known))]
        fronts[peer.__name__] = [scored(context.task, decided) for decided in chosen]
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
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    options = parser.parse_args()
    chosen = [ADULT] * options.adult
    chosen += [subjects.compas(options.compas)] if options.compas else []
    chosen += [*subjects.census(options.acs), subjects.poverty(options.acs)] if options.acs else []
    chosen += [replace(CELEBA, data=options.celeba)] if options.celeba else []

    ratios = {}
    for subject in chosen:
        found = defaultdict(list)
        for seed in options.seeds:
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
    print(f"{mean(ratios.values()):.3f} times the script on average, and at least {min(ratios.values()):.3f}")


if __name__ == "__main__":
    main()
