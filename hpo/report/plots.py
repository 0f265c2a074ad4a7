"""A report's plots, as plotly.js reads them. report.js gives them their look, and draws them once in view."""

import html
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import pandas as pd

from hpo.front.compare import Estimate, useful_sweep
from hpo.front.objectives import Objective
from hpo.front.records import Record
from hpo.report.data import ReportData
from trainers.display import ADVERSARY
from trainers.metrics.results import AttackerCurve, Chart, Objectives

Plot = dict[str, Any]

INK, GREY, FAINT = "#1c2430", "#5d6877", "#b6bec9"
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
"""Okabe and Ito's, which readers who are colour-blind can tell apart."""
DOTTED = {"color": GREY, "width": 1, "dash": "dot"}


class Layer(NamedTuple):
    """Points that share a line of the legend."""

    name: str
    points: Sequence[Objectives]
    labels: Sequence[str]
    colour: str
    symbol: str = "circle"
    size: int = 11
    trials: Sequence[int] = ()
    """Those that a click selects."""

    def trace(self, *axes: Objective) -> Plot:
        named = dict(zip("xyz", axes, strict=False))
        values: Plot = {
            xyz: [axis.reading(getattr(point, axis.key)) for point in self.points]
            for xyz, axis in named.items()
        }
        hover = "".join(f"<br>{plain(axis.name)} %{{{xyz}:.3f}}" for xyz, axis in named.items())
        # A white rim parts dots that touch, but would wash out the smallest.
        rim = {"color": "white", "width": int(self.size > 6)}
        if "open" in self.symbol:
            rim = {"color": self.colour, "width": 1.5}
        return values | {
            "name": plain(self.name),
            "text": list(map(plain, self.labels)),
            "customdata": self.trials,
            "marker": {"color": self.colour, "symbol": self.symbol, "size": self.size, "line": rim},
            "hovertemplate": f"%{{text}}{hover}<extra></extra>",
        }


def plain(text: str) -> str:
    """Plotly reads tags in every label."""
    return html.escape(text, quote=False)


def front_layers(study: ReportData, other: ReportData | None) -> list[Layer]:
    """The models that `hpo front` shows, by what they output or else by their study; and the baseline."""
    if other:
        layers = [
            _layer(f"front of {other.file.name}", other.front.shown, RED, "square", 9)._replace(trials=()),
            _layer(f"front of {study.file.name}", study.front.shown, BLUE),
        ]
    else:
        kinds: dict[str, list[Record]] = {}
        for record in (record for record in study.front.shown if record is not study.front.baseline):
            kinds.setdefault(_output(record), []).append(record)
        colours = {"decision": ORANGE, "code": GREEN}
        layers = [_layer(name, records, colours.get(name, BLUE)) for name, records in kinds.items()]
    if baseline := study.baseline:
        if decision := baseline.outputs[1:]:
            layers.append(_layer("baseline’s decision", decision, INK, "diamond-open"))
        layers.append(_layer("baseline", baseline.records, INK, "diamond", 12))
    return layers


def overview(study: ReportData, layers: Sequence[Layer]) -> Plot:
    """Utility against each other objective, side by side. Only the featured model has its intervals."""
    assert study.featured
    test, utility = study.featured.record.result.test, study.objectives["utility"]
    (y, bottom, top), plot = Estimate.of(test, "utility").shown, _plot([], "", utility.name)
    plot["layout"]["yaxis"]["nticks"] = 4
    plot["layout"]["grid"] = {"rows": 1, "columns": len(study.limited), "xgap": 0.1}
    for objective, suffix in zip(study.limited, ("", "2"), strict=False):
        x, left, right = Estimate.of(test, objective.key).shown
        cross = {"x": [left, right, None, x, x], "y": [y, y, None, bottom, top]}
        ring = {"symbol": "circle-open", "size": 21, "color": INK, "line": {"width": 2}}
        traces: list[Plot] = [
            cross | {"mode": "lines+markers", "line": {"color": FAINT, "width": 2}, "marker": {"opacity": 0}},
            {"x": [x], "y": [y], "marker": ring},
        ]
        traces = [trace | {"hoverinfo": "skip"} for trace in traces]
        traces += [layer.trace(objective, utility) for layer in layers]
        plot["data"] += [
            {"mode": "markers", "xaxis": f"x{suffix}", "cliponaxis": False} | trace for trace in traces
        ]
        plot["layout"][f"xaxis{suffix}"] = {"title": {"text": plain(objective.name)}, "nticks": 3}
        if objective.word == "gap":
            plot["layout"][f"xaxis{suffix}"]["rangemode"] = "tozero"
        if objective.key == "attacker_accuracy" and study.front.references:
            plot["layout"]["shapes"] = [_chance(study.front.references.test.chance) | {"xref": f"x{suffix}"}]
    return plot


def explorer(study: ReportData) -> Plot:
    """What limits are held against. With one limit, utility takes the other axis."""
    records, utility = [model.record for model in study.models], study.objectives["utility"]
    points = [[*study.held_limits(r), utility.reading(r.result.validation.utility)] for r in records]
    ends = {"↓": "upper", "↑": "lower"}
    names = [*(f"{each.name}, {ends[each.arrow]} limit" for each in study.limited), utility.name]
    bar = {"title": {"text": plain(utility.name), "side": "right"}, "thickness": 10, "outlinewidth": 0}
    dots = {
        "x": [point[0] for point in points],
        "y": [point[1] for point in points],
        "text": [plain(_label(record)) for record in records],
        "customdata": [record.trial for record in records],
        "hovertemplate": "%{text}<extra></extra>",
        "marker": {
            "color": [point[-1] for point in points],
            "colorscale": [[0, "#d3e6f3"], [0.6, "#5ba7d6"], [1, "#08306b"]],
            "reversescale": utility.arrow == "↓",
            "colorbar": bar,
            "size": 13,
            "line": {"color": GREY, "width": 0.5},
        },
    }
    return _plot([dots], *names[:2])


def trial_layers(study: ReportData, other: ReportData | None) -> list[Layer]:
    """The whole front, the models off it, and the baseline's threshold sweep."""
    front, sweep = study.front, useful_sweep(study.front)
    members = {record.trial for record in front.members}
    # Useless models can lie far below guessing, and would squeeze the front into a corner.
    rest = [r for r in front.records if r.trial not in members and not (members and front.useless(r))]
    labels = [f"baseline’s decision at a threshold of {point.threshold:.2f}" for point in sweep]
    layers = [
        _layer("off the front", rest, FAINT, size=6),
        Layer("baseline at other thresholds", [point.test for point in sweep], labels, ORANGE, "square", 5),
        _layer("front", front.members, BLUE, size=9),
        *([_layer(f"front of {other.file.name}", other.front.members, RED, "square", 8)] if other else []),
        _layer("baseline", study.baseline.records if study.baseline else (), INK, "diamond"),
    ]
    return [layer._replace(trials=()) for layer in layers if layer.points]


def pairs(study: ReportData, layers: Sequence[Layer]) -> list[Plot]:
    """Each pair of objectives, and then all three."""
    plots = [
        _plot([layer.trace(x, y) for layer in layers], x.name, y.name)
        for y, x in combinations(study.objectives.values(), 2)
    ]
    if len(axes := [*study.limited, study.objectives["utility"]]) == 3:
        small = [layer._replace(size=layer.size // 2 + 1) for layer in layers]
        scene: Plot = {
            f"{xyz}axis": {"title": {"text": plain(a.name)}} for xyz, a in zip("xyz", axes, strict=True)
        }
        scene |= {
            "camera": {"eye": {"x": -1.1, "y": -1.6, "z": 0.5}, "center": {"z": -0.2}},
            "aspectmode": "cube",
        }
        data = [layer.trace(*axes) | {"type": "scatter3d", "mode": "markers"} for layer in small]
        plots.append({"data": data, "layout": {"scene": scene, "showlegend": False}})
    return plots


def agreement(study: ReportData) -> Iterator[Plot]:
    """Test rows against validation rows, and the attacker against the adversary used in training."""
    for each in study.objectives.values():
        yield _against(
            study.front.members or study.front.records,
            lambda result, each=each: [
                each.reading(getattr(rows, each.key)) for rows in (result.validation, result.test)
            ],
            f"{each.name}, validation",
            f"{each.name}, test",
        )
    trained = [record for record in study.front.records if record.result.test.adversary_accuracy is not None]
    if trained and "attacker_accuracy" in study.objectives:
        yield _against(
            trained, lambda r: (r.test.adversary_accuracy, r.test.attacker_accuracy), ADVERSARY, "attacker"
        )


def attacker_curves(curves: dict[int, AttackerCurve]) -> Plot:
    data = [
        {"x": curve.rows, "y": curve.accuracies, "mode": "lines+markers"}
        | {"line": {"color": RED if curve.rising else BLUE}}
        | {"hovertemplate": f"trial {trial}: %{{y:.3f}} from %{{x:,}} rows<extra></extra>"}
        for trial, curve in curves.items()
    ]
    plot = _plot(data, "rows that the attacker learns from", "attacker accuracy")
    # On a tighter scale, noise would look like a trend.
    accuracies = [accuracy for curve in curves.values() for accuracy in curve.accuracies]
    plot["layout"]["yaxis"]["range"] = [min(accuracies) - 0.04, max(accuracies) + 0.04]
    plot["layout"]["xaxis"] |= {
        "type": "log",
        "tickvals": next(iter(curves.values())).rows,
        "tickformat": ",",
    }
    return plot


def progress(table: pd.DataFrame) -> Plot:
    data = [
        {"x": steps["trials"].tolist(), "y": steps[split].tolist(), "name": plain(f"{name}, {split} rows")}
        | {
            "mode": "lines" if len(steps) > 1 else "markers",
            "line": {"color": colour, "dash": dash, "shape": "hv"},
        }
        for colour, (name, steps) in zip((BLUE, RED), table.groupby("study", sort=False), strict=False)
        for split, dash in (("test", "solid"), ("validation", "dot"))
    ]
    return _plot(data, "trials", "hypervolume", legend=True)


def chart(exhibit: Chart) -> Plot:
    data = [{"x": each.x, "y": each.y, "name": plain(each.name), "mode": "lines"} for each in exhibit.curves]
    plot = _plot(data, exhibit.x_label, exhibit.y_label, legend=True)
    plot["layout"]["xaxis"] |= {"type": "log", "dtick": 1} if exhibit.log_x else {}
    return plot


def _plot(data: list[Plot], x: str, y: str, *, legend: bool = False) -> Plot:
    axes = {f"{xy}axis": {"title": {"text": plain(name)}} for xy, name in (("x", x), ("y", y))}
    return {"data": [{"mode": "markers"} | trace for trace in data], "layout": axes | {"showlegend": legend}}


def _against(records: Sequence[Record], point: Callable[..., Sequence[float]], x: str, y: str) -> Plot:
    xs, ys = zip(*(point(record.result) for record in records), strict=True)
    ends = [min(xs + ys), max(xs + ys)]
    dots = {"x": xs, "y": ys, "text": [plain(_label(record)) for record in records], "hoverinfo": "text+x+y"}
    return _plot([{"x": ends, "y": ends} | _line(DOTTED), dots | {"marker": {"color": BLUE}}], x, y)


def _line(style: Plot) -> Plot:
    return {"mode": "lines", "line": style, "hoverinfo": "skip"}


def _chance(value: float) -> Plot:
    label = {
        "text": "chance",
        "textposition": "start",
        "textangle": 0,
        "xanchor": "left",
        "yanchor": "bottom",
    }
    ends = {"x0": value, "x1": value, "y0": 0, "y1": 1, "yref": "paper"}
    return ends | {"type": "line", "line": DOTTED, "label": label | {"font": {"color": GREY, "size": 12}}}


def _layer(
    name: str, records: Sequence[Record], colour: str, symbol: str = "circle", size: int = 11
) -> Layer:
    points, labels = [record.result.test for record in records], list(map(_label, records))
    return Layer(name, points, labels, colour, symbol, size, [record.trial for record in records])


def _label(record: Record) -> str:
    return f"trial {record.trial}: {record.recipe.method}, {record.result.releases}"


def _output(record: Record) -> str:
    """Its kind, whatever its size."""
    if record.result.certificate:
        return "decision" if record.recipe.bottleneck.kind == "decision" else "code"
    return "features" if "feature" in record.result.releases else "model"
