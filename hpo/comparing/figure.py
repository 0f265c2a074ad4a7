"""The fronts as a vector figure: a row for each data set, with utility against each other objective."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import chain, cycle
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hpo.comparing.scores import Results
from hpo.front.objectives import Key, Objective
from hpo.front.records import Record
from trainers.data.read.tables.cells import printable
from trainers.values import Floats

WIDTH, ROW_HEIGHT = 6.5, 2.5
"""In inches."""
LEGEND_WIDTH = 100
"""In characters."""
COLOURS = "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"
"""Okabe and Ito's, which the colour-blind tell apart. In grey print, the markers do."""
MARKERS = "os^Dv<>PX"
LINE: dict[str, Any] = {"lw": 1.2, "ms": 3.8}
STYLE = {
    "text.parse_math": False,  # A dollar sign in a user's name stays one.
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
Looks = Mapping[str, dict[str, Any]]
"""By method, its colour and marker, which are the same on every data set."""


def draw(pages: Sequence[Sequence[Results]], out: Path) -> None:
    looks: Looks = {
        name: {"color": colour, "marker": marker}
        for name, colour, marker in zip(_methods(*chain(*pages)), cycle(COLOURS), cycle(MARKERS))
    }
    # Without a date, the same comparison gives the same bytes.
    with (
        matplotlib.style.context(STYLE, after_reset=True),
        PdfPages(out, metadata={"CreationDate": None}) as pdf,
    ):
        for page in pages:
            pdf.savefig(_figure(page, looks))


def _figure(results: Sequence[Results], looks: Looks) -> Figure:
    figure = Figure(figsize=(WIDTH, ROW_HEIGHT * len(results) + 0.3), layout="constrained")
    for each, row in zip(results, figure.subfigures(len(results), squeeze=False).flat, strict=True):
        utility, *others = each.objectives.values()
        panels = row.subplots(1, len(others), sharey=True, squeeze=False)[0]
        row.suptitle(printable(each.data.name), fontweight="bold")
        panels[0].set_ylabel(_label(utility))
        for objective, panel in zip(others, panels, strict=True):
            panel.set_xlabel(_label(objective))
            _panel(panel, each, objective.key, looks)
    methods = _methods(*results)
    handles = [Line2D([], [], **LINE | looks[name]) for name in methods]
    labels = [textwrap.fill(printable(name), LEGEND_WIDTH) for name in methods]
    columns = max(1, min(len(labels), LEGEND_WIDTH // (max(map(len, labels)) + 6)))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def _methods(*results: Results) -> list[str]:
    return list(dict.fromkeys(method for each in results for method in each.methods))


def mean_picks(fronts: Sequence[Sequence[Record]], key: Key) -> Floats:
    """[limits, 2]: as a limit on `key` is loosened, the mean test costs of the models that it picks.

    Each front has its most useful model first, and validation rows pick, as in the table. An envelope of
    the test figures would join the luckiest models.
    """

    def figure(record: Record) -> float:
        return float(getattr(record.result.validation, key))

    means = {}
    for limit in sorted(map(figure, chain(*fronts))):
        within = [[record for record in front if figure(record) <= limit] for front in fronts]
        if all(within):
            picks = [records[0] for records in within]
            means[tuple(pick.trial for pick in picks)] = _costs(picks, key).mean(0)
    return np.array(list(means.values())).reshape(-1, 2)


def _panel(panel: Axes, results: Results, key: Key, looks: Looks) -> None:
    across, up = results.objectives[key].reading, results.objectives["utility"].reading

    def plot(costs: Floats, **style: Any) -> None:
        panel.plot([across(x) for x in costs[:, 0]], [up(-y) for y in costs[:, 1]], mew=0, **style)

    for method, scores in results.methods.items():
        fronts = [score.run.front.members for score in scores]
        plot(_costs(list(chain(*fronts)), key), ls="", ms=2.8, alpha=0.3, **looks[method])
        plot(mean_picks(fronts, key), zorder=3, **LINE | looks[method])
    if (limit := results.limits.most_gap if key == "fairness_gap" else results.limits.attacker) is not None:
        panel.axvline(across(limit), color="0.4", lw=0.7, ls="--")


def _label(objective: Objective) -> str:
    """Wrapped here, since matplotlib's own wrapping reads dollar signs as mathematics whatever it is told."""
    words = filter(None, (objective.name, objective.scope, objective.arrow))
    return textwrap.fill(printable(" ".join(words)), 50)


def _costs(records: Sequence[Record], key: Key) -> Floats:
    tests = [record.result.test for record in records]
    return np.array([(getattr(test, key), -test.utility) for test in tests]).reshape(-1, 2)
