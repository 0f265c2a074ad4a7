"""The ways by which a user gets figures. Each yields its runs: lists of what was said, with the truth."""

import json
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import hpo
from tests.truth.claims import Said
from tests.truth.oracle import Truth

CENSUS = 40_000
"""People, drawn anew for each study. Runs that share a census share its error, and so get a larger one."""
RULES = {"train.method": "postprocess"}
LIMITS = {"gap": 0.15, "attacker": 0.58}


def measured_decisions(population, runs):
    truth = _existing_model(population, population.released, population.measured, max(CENSUS, 200 * runs))
    for seed in range(runs):
        sample, _ = population.draw((1, seed), population.measured)
        yield [(_said("measure", _measure(population, sample, population.released)), truth)]


def measured_scores(population, runs):
    released = {"score": "risk"}
    truth = _existing_model(population, released, population.studied, CENSUS)
    for seed in range(runs):
        found = _measure(population, population.draw((2, seed), population.studied)[0], released)
        yield [(_said("measure, a score", found), replace(truth, continuous=found.attacker_bound is None))]


def evaluations(population, runs):
    sample, census = population.draw((3,), population.studied, max(CENSUS, 200 * runs))
    with TemporaryDirectory() as folder:
        _study(population, "evaluated", sample, 1, RULES | population.settings).export(folder, trial=0)
        model = hpo.load(folder)
        truth = Truth(census, _outputs(model, census), population.metrics, population.measured)
        for seed in range(runs):
            sample, _ = population.draw((4, seed), population.measured)
            yield [(_said("evaluate", model.evaluate(sample, unseen=True)), truth)]


def studies_with_limits(population, runs):
    for seed in range(runs):
        yield _whole_study(population, "rules", seed, 10, RULES | _with_limits(population))


def plain_models(population, runs):
    """The truth is that of the exported graph, on raw columns."""
    settings = _with_limits(population) | {"model.estimator": "lightgbm:LGBMClassifier"}
    settings.pop("search.bottleneck", None)  # An estimator releases no grade.
    for seed in range(runs):
        yield _whole_study(population, "plain", seed, 8, settings)


def default_studies(population, runs):
    for seed in range(runs):
        yield _whole_study(population, "default", seed, 4, {})


def _with_limits(population):
    limits = {f"limits.{name}": limit for name, limit in (LIMITS | population.limits).items()}
    return population.settings | limits


def _existing_model(population, released, sampled, counted):
    _, census = population.draw((0,), 0, counted)
    (column,) = released.values()
    sources = [*population.each("decision"), *population.each(column) * 2]
    names = [*population.each("prediction"), *population.each("score")]
    names += [f"z{at}" for at in range(len(sources) // 3)]
    outputs = {name: census[source] for name, source in zip(names, sources, strict=True)}
    return Truth(census, pd.DataFrame(outputs), population.metrics, sampled)


def _measure(population, sample, released):
    columns = (
        population.labels | population.data | {key: population.each(name) for key, name in released.items()}
    )
    return hpo.measure(sample, **columns, metrics=population.metrics, unseen=True)


def _said(subject, found):
    return Said(subject, found.json_value(), found.attacker_bound, paragraphs=(" ".join(found.notes),))


def _study(population, name, sample, trials, settings):
    table = sample.drop(
        columns=list(
            {*population.each("risk"), *population.each("decision")} - {population.data.get("score")}
        )
    )
    file = hpo.from_frame(table, name=f"{population.name}_{name}", **population.labels, **population.data)
    metrics = {f"metrics.{key}": value for key, value in population.metrics.items()}
    return hpo.work(file, trials=trials, settings=settings | metrics)


def _outputs(model, census):
    return model.predict(census.filter(regex="^[^_]")).astype(float)


def _whole_study(population, kind, seed, trials, settings):
    """The default export, the baseline, a model with features, and the one whose bound looks best."""
    sample, census = population.draw((5, seed, *kind.encode()), population.studied, CENSUS)
    study = _study(population, f"{kind}_{seed}", sample, trials, settings | {"search.seed": seed})
    truths = {}

    def exported(trial=None):
        with TemporaryDirectory() as folder:
            card = study.export(folder, trial=None if trial is None else int(trial))
            figures = json.loads(Path(folder, "figures.json").read_text())
            trial, bound = figures["trial"], figures["test"]["attacker_bound"]
            if trial not in truths:
                outputs = _outputs(hpo.load(folder), census)
                truths[trial] = Truth(census, outputs, population.metrics, population.studied, bound is None)
            paragraphs = tuple(Path(folder, "model_card.md").read_text().split("\n\n"))
        limits = figures["guarantee"]["limits"] if figures["guarantee"] else {}
        verdicts = {row.objective.key: row.verdict for row in card.summary.rows}
        return Said("", figures["test"], bound, limits, verdicts, paragraphs=paragraphs), truths[trial]

    def case(subject, said, truth, *fields, **more):
        kept = {name: getattr(said, name) for name in ("paragraphs", *fields)}
        return Said(f"{kind} study, {subject}", **kept, **more), truth

    every = study.front(everything=True).set_index("trial")
    said, baseline = exported(every["baseline"].idxmax())
    cases = [case("baseline", said, baseline, "figures", "bound")]
    try:
        picked = exported()
    except hpo.InputError:  # No model passed the test of the limits, which claims nothing false.
        picked = exported(every["validation_fairness_gap"].idxmin())
    cases.append(case("pick", *picked, "figures", "bound", "limits", "verdicts", baseline=baseline))
    if (bounds := every["attacker_bound"][every["on_front"]].dropna()).size:
        cases.append(case("least bound", *exported(bounds.idxmin()), "bound"))
    if (features := every["attacker_bound"].isna()).any():
        cases.append(case("features", *exported(features.idxmax()), "figures"))
    return cases
