"""The method `reduction`: a lender's search, and beside post-processing and ExponentiatedGradient.

python -m benchmarks.reduction {lender,volume,peer} --acs FOLDER

Every choice is made on validation rows, and every figure is of test rows. Run it with OMP_NUM_THREADS=1.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import hpo
from benchmarks import subjects
from benchmarks.studies import SEEDS, context_of, scale, spread, timed, volume
from hpo.study.stored import StoredStudy
from trainers.data.samples import Split
from trainers.inputs.table import TableView

RISING = "EDU"
"""The lender's model may only gain from more schooling."""
BOUNDS = 0.05, 0.01
"""ExponentiatedGradient's, on each group's distance from the overall rate."""


def trees(**more):
    return LGBMClassifier(n_estimators=80, learning_rate=0.12, num_leaves=24, verbose=-1, n_jobs=1, **more)


def applicants(folder):
    files = sorted(Path(folder).glob("*.csv"))
    table = pd.concat([pd.read_csv(file, na_values="N") for file in files], ignore_index=True)
    table = table.query("AGEP >= 18 and PINCP > 100 and RAC1P in [1, 2]")
    table = table.assign(rich=(table.PINCP >= 50_000) * 1, race=table.RAC1P.map({1: "White", 2: "Black"}))
    table = table.drop(columns=[*subjects.INCOMES, "RAC1P", "PWGTP", "WGTP"])
    return table.astype(dict.fromkeys(["PUMA", "MSP", "INDP", "INDP_CAT", "OWN_RENT"], "category"))


def lenders_search(folder, seed, out):
    """It runs in a process of its own, so that the time includes imports, reading and the export."""
    settings = {
        "metrics.utility": "accuracy",
        "metrics.positive_rate": 0.4,
        "limits.impact_ratio": 0.8,
        "search.seed": int(seed),
    }
    model = trees(monotone_constraints={RISING: 1})
    hpo.tune(
        model, applicants(folder), target="rich", sensitive="race", settings=settings, seed=int(seed)
    ).export(out)


def lender(options):
    rows = applicants(options.acs).sample(2000, random_state=0)
    for seed in options.seeds:
        with TemporaryDirectory() as folder:
            call = "import sys, benchmarks.reduction as it; it.lenders_search(*sys.argv[1:])"
            out = Path(folder, "model")
            clock = timed([sys.executable, "-c", call, options.acs, str(seed), out], env={"HPO_HOME": folder})
            figures, model = pd.read_json(out / "figures.json", typ="series"), hpo.load(out)
            scores = [model.predict(rows.assign(**{RISING: level}), note=str).score for level in range(1, 13)]
            guaranteed = figures.guarantee and figures.guarantee["limits"]
            print(
                f"seed {seed}: accuracy {figures.test['utility']:.4f}, impact ratio "
                f"{figures.test['impact_ratio']:.3f}, guaranteed: {guaranteed}; "
                f"{clock[-1][1]:.0f} CPU-seconds; monotone: {np.diff(scores, axis=0).min() >= 0}; "
                f"LightGBM's file: {(out / 'lightgbm.txt').exists()}",
                flush=True,
            )


def study_of(subject, variant, seed, trials, settings):
    settings |= {"search.seed": seed, "data.seed": seed}
    name = f"{subject.name}_{variant}_{trials}_{seed}"
    return StoredStudy.open(hpo.work(subject.study, name=name, trials=trials, settings=settings).name)


def hypervolumes(options):
    """Each method alone, with the same rows, budget, search and choice of at most 20 models."""
    ratios = []
    for subject in subjects.other_census(options.acs):
        found = []
        for seed in options.seeds:
            methods = "reduction", "postprocess"
            fronts = [
                study_of(subject, m, seed, options.trials, {"train.method": m}).front() for m in methods
            ]
            best = min(record.result.validation.costs for front in fronts for record in front.members)
            reference = fronts[1].references.validation
            utilities, gap = (reference.guess_utility, 0.01 - best[0]), max(0.15, 1.5 * best[1])
            found.append(
                [volume(front, scale(utilities, gap, reference.attacker_on_input)) for front in fronts]
            )
        ours, theirs = np.transpose(found)
        ratios.append(ours.mean() / theirs.mean())
        print(
            f"{subject.name}: reduction {spread(ours)}, postprocess {spread(theirs)}: {ratios[-1]:.3f}",
            flush=True,
        )
    print(f"on average {np.mean(ratios):.3f}")


def peer_inputs(estimator, context):
    """The same rows and columns, prepared once as the product prepares them for each fit."""
    view = TableView(context.table, {name: name for name in context.table.columns})
    frame = view.frame(view.matrix(context.samples.rows(*Split)))
    if isinstance(estimator, LGBMClassifier):
        return frame
    steps = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), list(view.categories)),
        remainder=make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler()),
    )
    return pd.DataFrame(steps.fit(frame.iloc[context.samples.rows(Split.TRAIN)]).transform(frame))


def beside_peer(subject, estimator, seed, trials):
    """For each of the peer's models: its accuracy, gap and time, and the same of our match for it.

    Our match is the most accurate model whose gap is no wider, or else the fairest, on validation rows.
    """
    settings = {"metrics.utility": "accuracy", "metrics.gap": "demographic_parity", "search.threshold": 0.5}
    settings |= {"model.estimator": estimator, "data.drop": [subject.private], "data.private": []}
    start = time.process_time()
    study = study_of(subject, type(estimator).__name__, seed, trials, settings)
    ours, context = (time.process_time() - start) / trials, context_of(study)
    results = [record.result for record in study.front().records]
    samples, inputs = context.samples, peer_inputs(estimator, context)
    training = samples.rows(Split.TRAIN)
    for bound in BOUNDS:
        start = time.process_time()
        mixture = ExponentiatedGradient(estimator, DemographicParity(difference_bound=bound))
        groups = samples.sensitive.codes[training]
        mixture.fit(inputs.iloc[training], samples.labels.codes[training], sensitive_features=groups)
        theirs = time.process_time() - start
        (_, gap), test = (
            evaluator.objectives(mixture.predict(inputs.iloc[evaluator.rows], random_state=seed))
            for evaluator in context.task.evaluators.values()
        )
        match = min(results, key=lambda r: (max(r.validation.fairness_gap, gap), -r.validation.utility)).test
        yield *test, theirs, match.utility, match.fairness_gap, ours


def peer(options):
    for estimator in trees(), LogisticRegression(C=0.1):
        every = []
        for subject in subjects.other_census(options.acs):
            if subject.name == "sector":  # The peer takes two classes.
                continue
            found = [
                row for seed in options.seeds for row in beside_peer(subject, estimator, seed, options.trials)
            ]
            every += found
            line = "the peer {:.4f} at a gap of {:.3f} in {:.2f} s; ours {:.4f} at {:.3f} in {:.2f} s"
            print(
                f"{type(estimator).__name__}, {subject.name}: {line.format(*np.mean(found, 0))}", flush=True
            )
        table = np.array(every)
        lead = (table[:, 3] - table[:, 0]).reshape(-1, len(BOUNDS)).mean(1)
        print(
            f"{type(estimator).__name__}: {line.format(*table.mean(0))}; our lead in accuracy is "
            f"{lead.mean():+.4f} ± {1.96 * lead.std(ddof=1) / np.sqrt(len(lead)):.4f}"
        )


def main():
    parts = {"lender": lender, "volume": hypervolumes, "peer": peer}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--acs", type=Path, required=True)
    parser.add_argument("--trials", type=int, default=32, help="of each study, but for the lender's 64")
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        parts[options.part](options)


if __name__ == "__main__":
    main()
