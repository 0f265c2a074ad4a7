"""The tables of a report, as they are written to CSV: one number a cell, and nothing rounded."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

import pandas as pd

from hpo.front.choice import best
from hpo.front.compare import Estimate
from hpo.front.pick import picks, preferred
from hpo.front.records import Record
from hpo.front.volume import Scale
from hpo.report.data import ReportData
from hpo.report.grid import Grid
from hpo.show.summary import DecisionAlone, Summary
from trainers.display import ATTACKER_TPR, group_rates
from trainers.metrics.results import EXPECTED_COST, READINGS

Row = dict[str, Any]


def tables(studies: Sequence[ReportData], scale: Scale | None) -> dict[str, pd.DataFrame]:
    """Every table by the name of its file. One that does not apply is empty."""
    study, *others = studies
    grid, nothing = study.grid, pd.DataFrame()
    return {
        "picks": pd.DataFrame(row for each in studies for row in _picks(each)),
        "front": study.front.frame(),
        "compared_front": others[0].front.frame() if others else nothing,
        "trials": study.front.frame(everything=True),
        "threshold_sweep": _shown(study, _sweep(study)),
        "findings": _findings(study),
        "groups": _groups(study),
        "attackers": _attackers(study),
        "attacker_curves": _attacker_curves(study),
        "further_figures": _further_figures(study),
        "hypervolume": pd.DataFrame(
            {"study": each.file.name} | step._asdict()
            for each in studies
            if scale
            for step in scale.progress(each.front)
        ),
        "scale": _scale(study, scale) if scale else nothing,
        "splits": pd.DataFrame(split.model_dump() for split in study.data.splits),
        "cells": _cells(study),
        "grid_medians": _shown(study, _medians(grid)) if grid else nothing,
        "grid_best": _best(study, grid) if grid else nothing,
        "grid_correlations": _correlations(grid) if grid else nothing,
        "grid_csr": _shown(study, _csr(grid)) if grid else nothing,
    }


def _spread(name: str, estimate: Estimate) -> Row:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate.shown, strict=True))


def _column(study: ReportData, key: str) -> str:
    """What an objective is called where it is given in the user's terms."""
    return study.file.metrics.readings.get(key, key)


def _shown(study: ReportData, table: pd.DataFrame) -> pd.DataFrame:
    """With the columns of an objective, which may follow the name of a split, in the user's terms."""
    for key, name in study.file.metrics.readings.items():
        for column in table.columns.intersection([key, f"validation_{key}", f"test_{key}"]):
            table[column] = [READINGS[name](value) for value in table[column]]
            table = table.rename(columns={column: column.replace(key, name)})
    return table


def _roles(study: ReportData) -> dict[str, Record]:
    """The picks of the terminal and the dashboard, and three more."""
    front, roles = study.front, picks(study.front)
    if not (roles and study.baseline):
        return {}
    least = study.baseline.estimate("utility", "validation").low
    at_par = [record for record in front.members if record.result.validation.utility >= least]
    for key, role in ("fairness_gap", "fairest"), ("attacker_accuracy", "most private"):
        if key in study.objectives:
            roles[f"{role} at the baseline’s utility"] = best(at_par, study.objectives[key].key)
    return roles | {"best balance": preferred(front, (1, 1, 1))}


def _trials_on_page(study: ReportData) -> list[Record]:
    return [model.record for model in study.models if not isinstance(model.summary, DecisionAlone)]


def _models(study: ReportData) -> dict[str, Record]:
    """The baseline's seeds, and every model that the page or the picks name."""
    seeds = study.baseline.records if study.baseline else ()
    others = *_trials_on_page(study), *_roles(study).values(), *study.exhibited.values()
    return {f"baseline (trial {seed.trial})": seed for seed in seeds} | {
        f"trial {record.trial}": record for record in others if record not in seeds
    }


def _picks(study: ReportData) -> Iterable[Row]:
    roles = _roles(study)
    for trial, record in {record.trial: record for record in roles.values()}.items():
        model = Summary.of(study.front, None if record is study.front.recommended else trial)
        picked_as = "; ".join(role for role in roles if roles[role] is record)
        row = {"study": study.file.name, "trial": trial, "picked_as": picked_as}
        row |= {"releases": record.result.releases} | study.front.params(record)
        for objective, estimate, _, verdict, *_ in model.rows:
            row |= _spread(f"test_{_column(study, objective.key)}", estimate)
            row[f"{_column(study, objective.key)}_against_baseline"] = verdict
        yield row | {"attacker_bound": model.bound}


def _sweep(study: ReportData) -> pd.DataFrame:
    sweep = study.front.references.sweep if study.front.references else ()
    measured = set(study.objectives)
    parts: dict[str, Any] = {"threshold": True, "validation": measured, "test": measured}
    return pd.json_normalize([point.model_dump(include=parts) for point in sweep], sep="_")


def _findings(study: ReportData) -> pd.DataFrame:
    rows = []
    for model, record in _models(study).items():
        for each in record.result.test.findings:
            row = {"model": model, "finding": each.name, "rows": each.rows, "unknown": each.unknown}
            for key, ends in each.intervals.items():
                row |= _spread(
                    _column(study, key), Estimate(getattr(each, key), *ends, record.result.test.reading(key))
                )
            rows.append(row | each.extra | {"threshold": each.threshold})
    return pd.DataFrame(rows)


def _groups(study: ReportData) -> pd.DataFrame:
    if not (study.baseline and "fairness_gap" in study.objectives):
        return pd.DataFrame()
    others = {name: r.result.test.groups for name, r in _models(study).items() if name.startswith("trial")}
    table = pd.DataFrame(
        {"model": model, "finding": group.finding, "group": group.name, "rows": group.rows}
        | group_rates(group)
        | group.calibration
        for model, groups in ({"baseline": study.baseline.groups} | others).items()
        for group in groups
    ).dropna(axis="columns", how="all")
    if study.file.data.identities:  # A group's TPR is then its utility, and its FPR is fixed.
        table = table.drop(columns=["TPR", "FNR", "FPR"], errors="ignore")
    costs = table.filter(["utility", EXPECTED_COST, "FNR", "FPR"])
    costs = costs * [-1 if name == "utility" else 1 for name in costs]
    by_model = costs.groupby([table[name] for name in ("model", "finding") if name in table])
    worst = (costs == by_model.transform("max")) & (costs > by_model.transform("min"))
    return table.assign(**{"worst in": [", ".join(costs.columns[row]) for row in worst.to_numpy()]})


def _attackers(study: ReportData) -> pd.DataFrame:
    if "attacker_accuracy" not in study.objectives:
        return pd.DataFrame()
    bounds = study.front.certified()
    rows = [
        {"model": model, "own adversary": test.adversary_accuracy}
        | {"strongest attacker": test.attacker_accuracy, "certified bound": bounds.get(record.trial)}
        | {ATTACKER_TPR: test.attacker_tpr}
        | test.attackers
        for model, record in _models(study).items()
        for test in [record.result.test]
    ]
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


def _attacker_curves(study: ReportData) -> pd.DataFrame:
    if "attacker_accuracy" not in study.objectives:
        return pd.DataFrame()
    records = *study.front.members, *_trials_on_page(study)
    curves = {record.trial: curve for record in records if (curve := record.result.test.attacker_curve)}
    return pd.DataFrame(
        {"trial": trial, "rows": rows, "attacker_accuracy": accuracy, "still_rising": curve.rising}
        for trial, curve in curves.items()
        for rows, accuracy in zip(curve.rows, curve.accuracies, strict=True)
    )


def _further_figures(study: ReportData) -> pd.DataFrame:
    return pd.DataFrame(
        {"model": model} | record.result.test.extra
        for model, record in _models(study).items()
        if record.result.test.extra
    )


def _scale(study: ReportData, scale: Scale) -> pd.DataFrame:
    return pd.DataFrame(
        {"objective": _column(study, key)}
        | {end: each.reading(getattr(getattr(scale, end), key)) for end in ("best", "worst")}
        for key, each in study.objectives.items()
    )


def _cells(study: ReportData) -> pd.DataFrame:
    """A row for each combination of labels, and a column for each split."""
    cells = pd.DataFrame(cell.model_dump() for cell in study.data.cells)
    has = (
        len(study.data.target.classes) > 1 or study.data.target.findings,
        "fairness_gap" in study.objectives,
        "attacker_accuracy" in study.objectives,
    )
    roles = list(compress(["target", "sensitive", "private"], has))
    counts = cells.fillna("(unknown)").pivot_table("rows", roles, "split", "sum", fill_value=0, sort=False)
    return counts[[split.split for split in study.data.splits]].reset_index().rename_axis(columns=None)


def _medians(grid: Grid) -> pd.DataFrame:
    bins = grid.trials.groupby(["alpha", "beta"], sort=False)
    counts = bins["useless"].agg(trials="size", useless="sum")
    return counts.join(bins[[*grid.keys, *grid.variants]].median()).reset_index()


def _best(study: ReportData, grid: Grid) -> pd.DataFrame:
    return pd.DataFrame(
        {"objective": _column(study, contrast.objective), "trial": record.trial}
        | {"alpha": record.recipe.alpha, "beta": record.recipe.beta}
        | _spread("best", contrast.estimate)
        | _spread("baseline", contrast.baseline)
        | {"verdict": contrast.verdict}
        for record, contrast in grid.best()
    )


def _correlations(grid: Grid) -> pd.DataFrame:
    subsets = {"all": grid.correlations(), "useful": grid.correlations(useful_only=True)}
    if subsets["all"][0].trials == subsets["useful"][0].trials:
        del subsets["useful"]
    return pd.DataFrame(
        {"models": name} | pair._asdict() for name, pairs in subsets.items() for pair in pairs
    )


def _csr(grid: Grid) -> pd.DataFrame:
    return pd.DataFrame(
        {"preference": chosen.preference, "trial": chosen.record.trial}
        | {"alpha": chosen.record.recipe.alpha, "beta": chosen.record.recipe.beta}
        | {
            "validation_csr": chosen.validation_csr,
            "test_csr": chosen.test_csr,
            "baseline_csr": chosen.baseline_csr,
        }
        | {f"test_{objective}": getattr(chosen.record.result.test, objective) for objective in grid.keys}
        for chosen in grid.preferred()
    )
