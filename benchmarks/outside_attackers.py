"""The figures of docs/export.md: python -m benchmarks.outside_attackers STUDY [--data DIR]

For three kinds of release, the reported attacker beside attackers of families that the product does not use.
"""

import argparse
from pathlib import Path

import numpy as np
from accelerate import Accelerator

from hpo.run.fit import fit
from hpo.study.request import Request
from hpo.workspace import Workspace
from tests.support.outsiders import outside_attackers
from trainers.data.load import load_samples
from trainers.recipe import Recipe
from trainers.tasks.settle import settle
from trainers.tasks.task import prepare


def main(study: str, data: Path | None) -> None:
    file, cache = Request(study, data).resolve(), Workspace().cache
    samples = load_samples(file.data, cache)
    file = settle(file, samples)
    task = prepare(samples, file, cache, Accelerator())
    for bottleneck in "none", "narrow 4", "code 4x3":
        recipe = Recipe(seed=0, beta=1, lr=3e-3, adversary_lr=3e-3, adversary_steps=3, bottleneck=bottleneck)
        (best,) = fit(task, [recipe], file.train)
        reported = task.score(recipe, best.weights).test.attacker_accuracy
        model = task.restored(recipe, best.weights).model
        released = model.run(task.inputs, np.arange(len(samples))).released[0].cpu().numpy()
        found = outside_attackers(released, samples, trees=100, svm_rows=8000)
        others = ", ".join(f"{name} {accuracy:.3f}" for name, accuracy in found.items())
        print(f"{bottleneck}: reported {reported:.3f}; {others}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study")
    parser.add_argument("--data", type=Path)
    main(**vars(parser.parse_args()))
