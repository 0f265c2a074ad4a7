"""Does another penalty hide more than the paper's, at the same utility?

    python benchmarks/penalties.py adult
    python benchmarks/penalties.py benchmarks/celeba_smiling.toml --data CELEBA

Each penalty trains the same trials: five values of β on two codes, with three seeds. The figure is the
share of the plane of utility (guessing to baseline) and attacker (chance to raw input) that the models
picked on validation rows dominate on test rows.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from accelerate import Accelerator

from hpo.front.front import nondominated
from hpo.front.measures import hypervolume
from hpo.run.fit import fit
from hpo.search.space import Space
from hpo.study.request import Request
from hpo.workspace import Workspace
from trainers.classification.alternating import Alternating
from trainers.data.load import load_samples
from trainers.recipe import Bottleneck
from trainers.results import Objectives
from trainers.tasks.settle import settle
from trainers.tasks.task import prepare


def paper(method, released, batch):
    return -method.networks.adversaries(released, batch.rows)[1]


def ramp(method, released, batch):
    """The paper's, rising from nothing over the first third of training."""
    return min(1, 3 * batch.step / batch.steps) * paper(method, released, batch)


def confusion(method, released, batch):
    """The cross-entropy from a uniform guess to the adversary's."""
    surprise = -method.networks.adversaries.privacy(released).log_softmax(-1).mean(-1)
    return (surprise * method.labels.private.weights[batch.rows]).mean(1)


def matching(method, released, batch):
    """The energy distance between the two private classes' releases; no adversary takes part."""
    private = method.labels.private
    signed = (2 * private.labels[batch.rows] - 1) * private.weights[batch.rows] * 2 / batch.rows.shape[1]
    return -torch.einsum("ti,tij,tj->t", signed, torch.cdist(released, released), signed)


def turn_with(penalty):
    def models_turn(method, output, batch):
        task = method.labels.target.loss(output.logits, batch.rows)
        method.model_adam.descend(task + method.beta * penalty(method, output.released, batch), batch.decay)

    return patch.object(Alternating, "models_turn", models_turn)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study")
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    file, cache = Request(arguments.study, arguments.data).resolve(), Workspace().cache
    samples = load_samples(file.data, cache)
    file = settle(file, samples)
    task = prepare(samples, file, cache, Accelerator())

    baseline = Space(file.search).baseline(0)
    (plain,) = fit(task, [baseline], file.train)
    floors, utility = (
        task.references(baseline, plain.weights).test,
        task.score(baseline, plain.weights).test.utility,
    )
    best = Objectives(utility=utility, fairness_gap=0, attacker_accuracy=floors.chance)
    worst = Objectives(
        utility=floors.guess_utility, fairness_gap=1, attacker_accuracy=floors.attacker_on_input
    )

    def area(seed):
        results = []
        for code in map(Bottleneck.parse, ("code 1x4", "code 2x3")):
            changes = [{"seed": seed, "bottleneck": code, "beta": beta} for beta in (0.3, 1, 2, 4, 10)]
            recipes = [baseline.model_copy(update=change) for change in changes]
            fitted = zip(recipes, fit(task, recipes, file.train), strict=True)
            results += [task.score(recipe, kept.weights) for recipe, kept in fitted]
        validation, test = (
            [getattr(result, split).model_copy(update={"fairness_gap": 0}) for result in results]
            for split in ("validation", "test")
        )
        return hypervolume([test[index] for index in np.flatnonzero(nondominated(validation))], best, worst)

    for penalty in paper, ramp, confusion, matching:
        with turn_with(penalty):
            print(f"{penalty.__name__:10}", *(f"{area(seed):.3f}" for seed in range(3)), flush=True)


if __name__ == "__main__":
    main()
