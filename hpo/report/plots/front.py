"""The front, in pairs of objectives and in three dimensions, with all that it is judged against."""

import plotly.graph_objects as go

from hpo.report.evidence import OBJECTIVES, Estimate, Objective, useful_sweep
from hpo.report.plots.layers import Layer, layers
from hpo.report.plots.theme import INK, MUTED, RULE, panels, plain, single
from hpo.report.reading import Reading

PAIRS: tuple[tuple[Objective, Objective], ...] = (
    ("fairness_gap", "utility"),
    ("attacker_accuracy", "utility"),
    ("attacker_accuracy", "fairness_gap"),
)


def _titles(study: Reading) -> dict[Objective, str]:
    return {
        each: f"{plain(name)} ({'more' if each == 'utility' else 'less'} is better)"
        for each, name in study.names.items()
    }


def pairs(study: Reading, other: Reading | None) -> go.Figure:
    figure, drawn, named = panels(3, height=470), list(layers(study, other)), _titles(study)
    for column, (x, y) in enumerate(PAIRS, 1):
        for layer in drawn:
            if layer.barred:
                figure.add_trace(_bars(layer, x, y), row=1, col=column)
        for layer in drawn:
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
    for layer in layers(study, other):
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
        textposition="top right",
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
    font = {"size": 11, "color": MUTED}
    shown = [record.result.test.utility for record in study.front.records if not study.front.useless(record)]
    shown += [point.test.utility for point in useful_sweep(study.front)]
    gains = [utility - floors.guess_utility for utility in shown] or [0]
    # Far below every model, the line would only squeeze the front against the top.
    if y == "utility" and min(gains) <= 0.6 * max(gains):
        words = {"text": "guessing" if column == 1 else "", "font": font}
        figure.add_hline(floors.guess_utility, annotation=words, annotation_position="top", **style)
    if x == "attacker_accuracy":
        lines = {
            "chance": floors.chance,
            "label alone": floors.attacker_on_label,
            "raw input": floors.attacker_on_input,
        }
        for name, value in lines.items():
            if value is not None:
                upright = {"text": name, "font": font, "textangle": -90}
                side = f"{'bottom' if y == 'utility' else 'top'} {'right' if name == 'chance' else 'left'}"
                figure.add_vline(value, annotation=upright, annotation_position=side, **style)
