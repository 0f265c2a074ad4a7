"""The default front and the script's, as shares of the best possible front, in populations where it is known.

python -m benchmarks.optimum [--kind clusters] [--worlds 10 11 ...] [--against CHECKOUT]

Models are picked as a user would pick them, and then scored by their true figures.
"""

import argparse
import sys
from pathlib import Path

import moocore
import numpy as np
import pandas as pd
import torch

from benchmarks.peers import table_of
from benchmarks.populations import KINDS, Truth
from benchmarks.script import MOST_MODELS, Script, picked
from benchmarks.studies import context_of, timed
from benchmarks.subjects import population
from hpo.study.stored import StoredStudy
from hpo.workspace import Workspace
from trainers.rules.estimates import Estimates
from trainers.rules.probabilities import predict
from trainers.rules.rule import DecisionRule


def shares(truth, costs, decisions):
    """Of the whole front, and of the models that are picked from it by their measured `costs`."""
    true = np.vstack([truth.costs([decided]) for decided in decisions])
    return truth.share(true), truth.share(true[picked(np.add(costs, [1, 0, 0]), *truth.scale)])


def of_study(study, truth):
    context, members = context_of(study), study.front().members
    inputs = context.reader.encoder.transform(truth.inputs)
    # All rules read the same probabilities, so each one's own graph need not compute them again.
    probabilities = predict(Estimates.of(context).shared.graph, inputs, np.arange(len(inputs)))

    def decisions(record):
        checkpoint = study.workspace.artifacts.get(record.checkpoint)
        if record.recipe.method == "postprocess":
            rule = DecisionRule.from_bytes(checkpoint)
            return rule.decisions[rule.levels(probabilities)]
        model = study.trainers(context)(record.recipe).load(record.recipe, checkpoint)
        read = model.reader.encoder.transform(truth.inputs) if model.reader else inputs
        return np.concatenate(
            [model.predict(block)["prediction"] for block in torch.tensor(read).split(4096)]
        )

    return shares(truth, [record.result.validation.costs for record in members], map(decisions, members))


def of_script(study, truth):
    table = table_of(context_of(study))
    fresh = truth.inputs.assign(y=0, s=0, p=0, split="test", person=-1)
    script = Script(pd.concat([table, fresh], ignore_index=True), "accuracy", "tpr")
    costs = script.candidates()
    front = np.flatnonzero(moocore.is_nondominated(costs))
    decisions = (script.decisions([number], slice(len(table), None))[0] for number in front)
    return shares(truth, costs[front], decisions)


def earlier_study(subject, checkout):
    """The default study of another version. This one opens and runs what that stored."""
    name, home = f"{subject.name}_earlier_0", Workspace().home.resolve()
    if name not in Workspace().database.names():
        command = [sys.executable, "-m", "hpo", "worker", "--study", subject.study, "--name", name]
        timed(command, cwd=checkout, env={"PYTHONPATH": str(checkout.resolve()), "HPO_HOME": str(home)})
    return StoredStudy.open(name)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", choices=KINDS, default="clusters")
    parser.add_argument("--worlds", type=int, nargs="+", default=range(10, 20), help="0 to 5 were tuned on")
    parser.add_argument("--against", type=Path, help="another version's source")
    options, rows = parser.parse_args(), {}
    for world in options.worlds:
        subject, truth = population(options.kind, world), Truth(options.kind, world)
        study = subject.run("search", 0, {})
        found = {"fairfront": of_study(study, truth), "script": of_script(study, truth)}
        if options.against:
            found["earlier"] = of_study(earlier_study(subject, options.against), truth)
        rows[world] = pd.DataFrame(found, ["whole", f"{MOST_MODELS} models"]).stack()
    table = pd.DataFrame(rows).T
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(3).to_string())


if __name__ == "__main__":
    main()
