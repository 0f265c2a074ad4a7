"""The plots that check a front: against test rows, group by group, against fresh attackers, and over time."""

from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go

from hpo.front.records import Record
from hpo.report.evidence import OBJECTIVES, fooled
from hpo.report.plots.layers import label
from hpo.report.plots.theme import BLUE, COLOURS, FAINT, INK, MUTED, RED, panels, plain, single
from hpo.report.reading import Reading
from trainers.results import Chart

HOVER = "%{text}<br>%{x:.3f}, %{y:.3f}<extra></extra>"


def validation_against_test(study: Reading) -> go.Figure:
    front, figure = study.front, panels(3, height=380)
    members = {record.trial for record in front.members}
    rest = [r for r in front.records if r.trial not in members and not (members and front.useless(r))]
    for column, objective in enumerate(OBJECTIVES, 1):
        seen: list[float] = []
        for name, records, colour, size in (
            ("off the front", rest, FAINT, 6),
            ("front", front.members, BLUE, 9),
        ):
            x = [round(getattr(record.result.validation, objective), 5) for record in records]
            y = [round(getattr(record.result.test, objective), 5) for record in records]
            dots = _dots(name, records, x, y, colour, size).update(showlegend=column == 1)
            figure.add_trace(dots, row=1, col=column)
            seen += x + y
        figure.add_trace(_diagonal(seen), row=1, col=column)
        name = plain(study.names[objective])
        figure.update_xaxes(title_text=f"validation {name}", col=column)
        figure.update_yaxes(title_text=f"test {name}", col=column)
    return figure


def adversary_against_attacker(study: Reading) -> go.Figure | None:
    measured = [record for record in study.front.records if record.result.test.adversary_accuracy is not None]
    if not measured:
        return None
    figure = single(height=420)
    seen: list[float] = []
    for name, records, colour in (
        ("β = 0", [r for r in measured if r.recipe.beta == 0], FAINT),
        ("β > 0", [r for r in measured if r.recipe.beta > 0 and not fooled(r)], BLUE),
        ("β > 0, adversary fooled", [r for r in measured if fooled(r)], RED),
    ):
        x = [round(record.result.test.adversary_accuracy or 0, 5) for record in records]
        y = [round(record.result.test.attacker_accuracy, 5) for record in records]
        figure.add_trace(_dots(name, records, x, y, colour, 8))
        seen += x + y
    return figure.add_trace(_diagonal(seen)).update_layout(
        xaxis_title="the training’s own adversary", yaxis_title="the strongest fresh attacker"
    )


def groups(study: Reading, table: pd.DataFrame) -> go.Figure:
    """A line for each model, from its worst group to its best."""
    rates = {"utility": study.names["utility"], "FNR": "false negative rate", "FPR": "false positive rate"}
    rates = {rate: title for rate, title in rates.items() if rate in table}
    figure = panels(len(rates), height=130 + 36 * len(study.groups), shared_y=True)
    few = table["group"].nunique() <= len(COLOURS)
    series = table.groupby("group", sort=False) if few else [("a group", table)]
    for column, (rate, title) in enumerate(rates.items(), 1):
        spans = table.groupby("model", sort=False)[rate].agg(["min", "max"])
        figure.add_scatter(
            x=[end for low, high in spans.to_numpy().tolist() for end in (low, high, None)],
            y=[each for model in spans.index for each in (model, model, None)],
            mode="lines",
            line={"color": FAINT, "width": 3},
            showlegend=False,
            hoverinfo="skip",
            row=1,
            col=column,
        )
        for colour, (name, rows) in zip(COLOURS, series, strict=False):
            figure.add_scatter(
                x=rows[rate].tolist(),
                y=rows["model"].tolist(),
                text=rows["group"].map(plain).tolist(),
                name=plain(str(name)),
                legendgroup=colour,
                showlegend=column == 1,
                mode="markers",
                marker={"color": colour, "size": 11 if few else 7, "line": {"width": 1, "color": "white"}},
                hovertemplate="%{text}: %{x:.3f}<extra></extra>",
                row=1,
                col=column,
            )
        figure.update_xaxes(title_text=plain(title), col=column)
    return figure.update_yaxes(autorange="reversed", showline=False)


def progress(table: pd.DataFrame, rival: float | None) -> go.Figure:
    figure = single(height=400)
    for colour, (name, steps) in zip((BLUE, RED), table.groupby("study", sort=False), strict=False):
        for split, line in ("test", {"width": 2.5}), ("validation", {"width": 1.2, "dash": "dot"}):
            figure.add_scatter(
                x=steps["trials"].tolist(),
                y=steps[split].tolist(),
                name=f"{name}, {split} rows",
                mode="lines" if len(steps) > 1 else "markers",
                line=line | {"color": colour, "shape": "hv"},
                hovertemplate="%{y:.3f} after %{x} trials<extra></extra>",
            )
    if rival is not None:
        figure.add_scatter(
            x=[0, int(table["trials"].max())],
            y=[rival, rival],
            name="the baseline’s threshold sweep",
            mode="lines",
            line={"color": INK, "width": 1.2, "dash": "dash"},
            hovertemplate="%{y:.3f}<extra></extra>",
        )
    return figure.update_layout(xaxis_title="trials", yaxis_title="hypervolume", yaxis_range=[0, 1])


def chart(exhibit: Chart) -> go.Figure:
    figure = single(height=380)
    for curve in exhibit.curves:
        figure.add_scatter(x=curve.x, y=curve.y, name=plain(curve.name), mode="lines")
    figure.update_xaxes(
        title_text=plain(exhibit.x_label),
        type="log" if exhibit.log_x else "linear",
        dtick=1 if exhibit.log_x else None,
    )
    return figure.update_layout(yaxis_title=plain(exhibit.y_label), showlegend=True)


def _dots(
    name: str, records: Sequence[Record], x: list[float], y: list[float], colour: str, size: int
) -> go.Scatter:
    return go.Scatter(
        x=x,
        y=y,
        text=[label(record) for record in records],
        name=plain(name),
        legendgroup=name,
        mode="markers",
        marker={"color": colour, "size": size, "opacity": 0.85},
        hovertemplate=HOVER,
    )


def _diagonal(values: Sequence[float]) -> go.Scatter:
    ends = [min(values), max(values)]
    line = {"color": MUTED, "width": 1, "dash": "dot"}
    return go.Scatter(x=ends, y=ends, mode="lines", line=line, showlegend=False, hoverinfo="skip")
