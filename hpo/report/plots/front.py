"""The front, in pairs of objectives and in three dimensions, with all that it is judged against."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import plotly.graph_objects as go

from hpo.front.records import Record
from hpo.report.evidence import OBJECTIVES, Estimate, Objective, useful_sweep
from hpo.report.plots.theme import (
    BLUE,
    FAINT,
    GREEN,
    INK,
    MUTED,
    ORANGE,
    PINK,
    RED,
    RULE,
    panels,
    plain,
    single,
)
from hpo.report.reading import Reading
from trainers.results import Figures, Objectives

PAIRS: tuple[tuple[Objective, Objective], ...] = (
    ("fairness_gap", "utility"),
    ("attacker_accuracy", "utility"),
    ("attacker_accuracy", "fairness_gap"),
)
RELEASES = {
    "none": ("all features", BLUE),
    "narrow": ("a few features", PINK),
    "code": ("a code", GREEN),
    "decision": ("the decision", ORANGE),
}
RIVAL = "#8792a2"
CROWD = 25
"""On a longer front the intervals would hide the points, and only the picks keep theirs."""


@dataclass(frozen=True)
class Layer:
    name: str
    points: Sequence[Objectives]
    labels: Sequence[str]
    marker: dict[str, Any]
    line: dict[str, Any] | None = None
    hidden: bool = False
    barred: Sequence[Figures] = field(default=())
    """The points whose intervals are drawn."""

    @classmethod
    def of(cls, name: str, records: Sequence[Record], marker: dict[str, Any], **rest: Any) -> Self:
        return cls(name, [r.result.test for r in records], [label(r) for r in records], marker, **rest)

    def values(self, objective: Objective) -> list[float]:
        return [round(getattr(point, objective), 5) for point in self.points]

    def style(self) -> dict[str, Any]:
        return {
            "name": plain(self.name),
            "legendgroup": self.name,
            "text": self.labels,
            "mode": "lines+markers" if self.line else "markers",
            "line": self.line,
            "visible": "legendonly" if self.hidden else True,
        }


def label(record: Record) -> str:
    recipe = record.recipe
    return f"trial {record.trial}: α {recipe.alpha:.3g}, β {recipe.beta:.3g}, {plain(record.result.releases)}"


def titles(study: Reading) -> dict[Objective, str]:
    return {
        each: f"{plain(name)} ({'more' if each == 'utility' else 'less'} is better)"
        for each, name in study.names.items()
    }


def pairs(study: Reading, other: Reading | None) -> go.Figure:
    figure, layers, named = panels(3, height=470), list(_layers(study, other)), titles(study)
    for column, (x, y) in enumerate(PAIRS, 1):
        for layer in layers:
            if layer.barred:
                figure.add_trace(_bars(layer, x, y), row=1, col=column)
        for layer in layers:
            figure.add_scatter(
                x=layer.values(x),
                y=layer.values(y),
                marker=layer.marker,
                showlegend=column == 1,
                hovertemplate="%{text}<br>%{x:.3f}, %{y:.3f}<extra></extra>",
                row=1,
                col=column,
                **layer.style(),
            )
        figure.update_xaxes(title_text=named[x], col=column).update_yaxes(title_text=named[y], col=column)
        if not other:
            _number_picks(figure, study, x, y, column)
        _floors(figure, study, x, y, column)
    return figure


def cube(study: Reading, other: Reading | None) -> go.Figure:
    figure, named = single(height=600), {each: plain(name) for each, name in study.names.items()}
    utility, gap, attacker = OBJECTIVES
    for layer in _layers(study, other):
        figure.add_scatter3d(
            x=layer.values(gap),
            y=layer.values(attacker),
            z=layer.values(utility),
            marker=layer.marker | {"size": layer.marker["size"] * 0.55, "line": None},
            hovertemplate="%{text}<br>utility %{z:.3f}, gap %{x:.3f}, attacker %{y:.3f}<extra></extra>",
            **layer.style(),
        )
    axes = {
        f"{axis}axis": {
            "title": named[each],
            "gridcolor": "#d5dae1",
            "showbackground": True,
            "backgroundcolor": "#f8f9fb",
            "zerolinecolor": RULE,
            "tickfont": {"size": 11},
        }
        for axis, each in zip("xyz", (gap, attacker, utility), strict=True)
    }
    camera = {"eye": {"x": -1.05, "y": -1.6, "z": 0.55}, "center": {"z": -0.15}}
    return figure.update_layout(
        scene=axes | {"camera": camera, "aspectmode": "manual", "aspectratio": {"x": 1.1, "y": 1.1, "z": 0.9}}
    )


def _layers(study: Reading, other: Reading | None) -> Iterator[Layer]:
    """From the back to the fore."""
    front, rim = study.front, {"width": 1, "color": "white"}
    seeds = study.baseline.records if study.baseline else ()
    apart = {record.trial for record in (*front.members, *seeds)}
    rest = [record for record in front.records if record.trial not in apart]
    if useless := [record for record in rest if front.useless(record)]:
        # They can lie far below guessing, and would squeeze the front into a corner.
        yield Layer.of(
            "useless",
            useless,
            {"color": FAINT, "size": 6, "symbol": "circle-open"},
            hidden=bool(front.members),
        )
    if beaten := [record for record in rest if not front.useless(record)]:
        yield Layer.of(
            "off the front", beaten, {"color": FAINT, "size": 6, "opacity": 0.7}, hidden=bool(other)
        )
    if sweep := useful_sweep(front):
        yield Layer(
            "baseline’s decision, by threshold",
            [point.test for point in sweep],
            [f"the baseline’s decision at {point.threshold:.2f}" for point in sweep],
            {"color": RIVAL, "size": 3},
            line={"color": RIVAL, "width": 1.2},
        )
    if other:
        for each, marker in (
            (other, {"color": RED, "symbol": "square", "size": 8}),
            (study, {"color": BLUE, "size": 10}),
        ):
            members = each.front.members
            yield Layer.of(
                f"front of {each.file.name}", members, marker | {"line": rim}, barred=_barred(each, members)
            )
    else:
        for kind, (words, colour) in RELEASES.items():
            if members := tuple(record for record in front.members if record.recipe.bottleneck.kind == kind):
                name = f"front: {members[0].result.releases if kind == 'none' else words}"
                yield Layer.of(
                    name, members, {"color": colour, "size": 10, "line": rim}, barred=_barred(study, members)
                )
    for each, symbol in (study, "diamond"), (other, "diamond-open"):
        if each and each.baseline:
            records = each.baseline.records
            name = f"baseline of {each.file.name}" if other else "baseline"
            yield Layer.of(
                name,
                records,
                {"color": INK, "size": 10, "symbol": symbol},
                barred=[r.result.test for r in records],
            )


def _barred(study: Reading, members: Sequence[Record]) -> list[Figures]:
    picked = {pick.record.trial for pick in study.picks}
    return [r.result.test for r in members if len(study.front.members) <= CROWD or r.trial in picked]


def _bars(layer: Layer, x: Objective, y: Objective) -> go.Scatter:
    """A cross for each point, as one broken line."""
    crosses = [(Estimate.of(figures, x), Estimate.of(figures, y)) for figures in layer.barred]
    return go.Scatter(
        x=[end for a, _ in crosses for end in (a.low, a.high, None, a.value, a.value, None)],
        y=[end for _, b in crosses for end in (b.value, b.value, None, b.low, b.high, None)],
        mode="lines",
        line={"color": layer.marker["color"], "width": 1.2},
        opacity=0.4,
        legendgroup=layer.name,
        showlegend=False,
        hoverinfo="skip",
    )


def _number_picks(figure: go.Figure, study: Reading, x: Objective, y: Objective, column: int) -> None:
    picks = [pick for pick in study.picks if not pick.is_baseline]
    figure.add_scatter(
        x=[pick.estimate(x).value for pick in picks],
        y=[pick.estimate(y).value for pick in picks],
        text=[str(pick.record.trial) for pick in picks],
        mode="markers+text",
        marker={"size": 10, "symbol": "circle-open", "color": INK},
        textposition="top left",
        textfont={"size": 12, "shadow": "auto"},
        showlegend=False,
        hoverinfo="skip",
        row=1,
        col=column,
    )


def _floors(figure: go.Figure, study: Reading, x: Objective, y: Objective, column: int) -> None:
    if study.front.references is None:
        return
    floors = study.front.references.test
    style = {"line": {"color": MUTED, "width": 1, "dash": "dot"}, "layer": "below", "row": 1, "col": column}
    words = {"font": {"size": 11, "color": MUTED}}
    if y == "utility":
        figure.add_hline(
            floors.guess_utility,
            label=words | {"text": "guessing", "textposition": "middle", "yanchor": "bottom"},
            **style,
        )
    if x == "attacker_accuracy":
        lines = {
            "chance": floors.chance,
            "label alone": floors.attacker_on_label,
            "raw input": floors.attacker_on_input,
        }
        for name, value in lines.items():
            if value is not None:
                figure.add_vline(
                    value,
                    label=words
                    | {
                        "text": name,
                        "textposition": "middle",
                        "textangle": -90,
                        "xanchor": "left" if name == "chance" else "right",
                    },
                    **style,
                )
