"""A comparison as plain tables and notes, which the terminal, a notebook and LaTeX each print in one way."""

import math
from collections.abc import Callable, Iterator, Sequence
from string import ascii_lowercase
from typing import Any

import pandas as pd

from hpo.comparing.noise import LEVEL
from hpo.comparing.scores import Difference, Results, Score
from hpo.front.objectives import Key
from trainers.display import Cell, Noted, Table, figure, many

CAPTION = (
    "Mean ± standard deviation over seeds, on test rows. In the hypervolume, each trade-off is served by "
    "the model that does best at it on validation rows. CPU time covers all of a method’s fits under one "
    "seed. The other figures are those of the model that is most useful on validation rows"
)
LIMITED = (
    " and within the limits there. “Found” counts the seeds that have such a model, and “held” those in "
    "which it is within the limits on test rows too"
)
OTHERS: tuple[Key, ...] = "fairness_gap", "attacker_accuracy"


def caption(results: Sequence[Results]) -> str:
    return f"{CAPTION}{LIMITED * any(each.limits for each in results)}."


def tables(
    results: Sequence[Results], summary: pd.DataFrame, differences: Sequence[Difference]
) -> list[Table]:
    """One for each data set. All have the same columns."""
    others = [key for key in OTHERS if any(key in each.objectives for each in results)]
    counted = ["found", "held"] * any(each.limits for each in results)
    found = []
    for each in results:
        name, objectives = each.data.name, each.objectives
        clear = [one for one in differences if one.data == name and one.beyond_noise]
        letters = {method: ascii_lowercase[n % 26] * (n // 26 + 1) for n, method in enumerate(each.methods)}
        rows = []
        for row in summary[summary["data"] == name].to_dict("records"):
            method, seconds = row["method"], row["cpu_seconds_mean"]
            cells: list[Cell] = [f"({letters[method]}) {method}" if clear else method]
            for measure, column in ("hypervolume", "hypervolume"), ("utility", each.column("utility")):
                beaten = {one.behind for one in clear if (one.ahead, one.measure) == (method, measure)}
                note = ",".join(letter for other, letter in letters.items() if other in beaten)
                cells.append(Noted(_spread(row, column), note) if note else _spread(row, column))
            cells += [_mean(row, each.column(key)) if key in objectives else "" for key in others]
            cells += [f"{row[f'seeds_{word}']}/{row['seeds']}" if each.limits else "" for word in counted]
            rows.append([*cells, "–" if math.isnan(seconds) else f"{seconds:,.{int(seconds < 100)}f}"])
        words = {key: f"{objective.word} {objective.arrow}" for key, objective in objectives.items()}
        heading = [name, "hypervolume ↑", words["utility"], *(words.get(key, "") for key in others)]
        found.append(Table([*heading, *counted, "CPU s"], rows, words=(0, 1, 2)))
    return found


def about(results: Results) -> str:
    """A paragraph on one data set."""
    return " ".join(_sentences(results))


def on_noise(differences: Sequence[Difference]) -> str:
    """Empty if nothing was tested."""
    if not (tested := sum(each.p is not None for each in differences)):
        return ""
    test = f"Nadeau and Bengio’s corrected t-test, at {LEVEL:.0%} over {many(tested, 'test')} (Holm)"
    if any(each.beyond_noise for each in differences):
        return f"Letters beside a figure name the methods that it beats beyond noise, by {test}."
    return f"No difference is beyond noise, by {test}. That does not show that the methods are equal."


def _sentences(results: Results) -> Iterator[str]:
    data, limits = results.data, results.limits
    budget = f"{many(len(data.seeds), 'seed')} of {many(data.runs[0].trials, 'trial')} for each method"
    yield f"{data.name}: {budget}{f', within {limits}' * bool(limits)}."
    ranges = (
        f"{objective.name} {objective.scope}".strip() + " from " + " to ".join(map(figure, results.ends(key)))
        for key, objective in results.objectives.items()
    )
    yield f"The hypervolume is a share of this box: {'; '.join(ranges)}."
    if data.untestable:
        yield f"Differences are not tested: {data.untestable}."
    yield from _caveats(results)
    if any(run.cpu_seconds is None for run in data.runs):
        yield "There is no CPU time for studies that trained on a GPU, or that an earlier release began."


def _caveats(results: Results) -> Iterator[str]:
    within = " within the limits" * bool(results.limits)
    counted: list[tuple[str, str, Callable[[Score], int]]] = [
        ("An empty front counts as 0, and is not tested", "seed", lambda s: not s.has("hypervolume")),
        (
            f"Without a useful model{within}, a seed counts as guessing in utility, which is then not "
            "tested, and is left out of the other objectives",
            "seed",
            lambda s: not s.pick,
        ),
        ("The model breaks the limits on test rows", "seed", lambda s: bool(s.pick) and not s.held),
        ("Trials that failed are outside the budget", "trial", lambda s: s.run.failed),
    ]
    for caveat, unit, count in counted:
        counts = {method: sum(map(count, scores)) for method, scores in results.methods.items()}
        if named := [f"{method} in {many(n, unit)}" for method, n in counts.items() if n]:
            yield f"{caveat}: {', '.join(named)}."
    if breaking := list(filter(results.breaks_limits, results.methods)):
        yield f"A lead in utility is not tested where the mean breaks the limits: {', '.join(breaking)}."


def _mean(row: dict[Any, Any], column: str) -> str:
    return "–" if math.isnan(mean := row[f"{column}_mean"]) else figure(mean)


def _spread(row: dict[Any, Any], column: str) -> str:
    return _mean(row, column) + (f" ± {figure(row[f'{column}_sd'])}" if row["seeds"] > 1 else "")
