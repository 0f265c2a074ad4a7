"""A comparison's figures as DataFrames, which are also its CSV files. They are in the user's terms."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import dropwhile
from typing import Any

import pandas as pd

from hpo.comparing.scores import Difference, Results, Score
from trainers.metrics.results import Objectives


def runs(results: Sequence[Results]) -> pd.DataFrame:
    rows = []
    for each, score, row in _scores(results):
        run, pick = score.run, score.pick
        row |= {"trials": run.trials, "failed_trials": run.failed}
        row |= {"picked_trial": pick and pick.trial, "limits_held": score.held}
        row |= {"cpu_seconds": run.cpu_seconds, "hypervolume": score.hypervolume}
        row["usual_hypervolume"] = each.scale.of_front(run.front).value
        row |= dict.fromkeys(map(each.column, each.objectives))
        row[each.column("utility")] = each.objectives["utility"].reading(score.utility)
        rows.append(row | _shown(each, pick.result.test) if pick else row)
    frame = pd.DataFrame(rows)
    return frame.astype({"picked_trial": "Int64"} | dict.fromkeys(_averaged(frame), float))


def summary(runs: pd.DataFrame) -> pd.DataFrame:
    methods = runs.groupby(["data", "method"], sort=False)
    frame = methods.agg(
        seeds=("seed", "size"),
        trials=("trials", "first"),
        seeds_found=("picked_trial", "count"),
        seeds_held=("limits_held", "sum"),
    )
    for name in _averaged(runs):
        frame[f"{name}_mean"], frame[f"{name}_sd"] = methods[name].mean(), methods[name].std()
    frame.loc[methods["cpu_seconds"].count() < frame["seeds"], ["cpu_seconds_mean", "cpu_seconds_sd"]] = None
    return frame.reset_index()


def differences(found: Sequence[Difference]) -> pd.DataFrame:
    rows = [asdict(each) | {"beyond_noise": each.beyond_noise} for each in found]
    return pd.DataFrame(rows).astype({"p": float, "adjusted_p": float})


def fronts(results: Sequence[Results]) -> pd.DataFrame:
    return pd.DataFrame(
        row | {"trial": record.trial} | _shown(each, record.result.test)
        for each, score, row in _scores(results)
        for record in score.run.front.members
    )


def scales(results: Sequence[Results]) -> pd.DataFrame:
    return pd.DataFrame(
        {"data": each.data.name, "objective": each.column(key), "name": objective.label}
        | dict(zip(("worst", "best"), each.ends(key), strict=True))
        for each in results
        for key, objective in each.objectives.items()
    )


def _averaged(runs: pd.DataFrame) -> list[str]:
    return list(dropwhile(lambda name: name != "cpu_seconds", runs.columns))


def _scores(results: Sequence[Results]) -> Iterator[tuple[Results, Score, dict[str, Any]]]:
    for each in results:
        for method, scores in each.methods.items():
            for score in scores:
                which = {"method": method, "seed": score.run.seed, "study": score.run.name}
                yield each, score, {"data": each.data.name} | which


def _shown(results: Results, figures: Objectives) -> dict[str, float]:
    objectives = results.objectives.items()
    return {results.column(key): objective.reading(getattr(figures, key)) for key, objective in objectives}
