"""What a report's plots show. Every dot is a model that the page can show."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import pandas as pd

from hpo.front.compare import Estimate
from hpo.front.objectives import Objective
from hpo.report.data import Model, ReportData
from hpo.report.drawing import Axis, Dot, Line, Plot, Point, Ring
from hpo.show.summary import DecisionAlone
from trainers.display import figure
from trainers.metrics.results import AttackerCurve, Chart, Objectives

LEAST_CURVE_SPAN = 0.08
"""On a tighter scale, the noise in an attacker's accuracy would look like a trend."""


class Layer(NamedTuple):
    """Models that share an entry of the legend."""

    name: str
    kind: str
    """Its class in the style sheet."""
    models: Sequence[Model]


def front_layers(study: ReportData, other: ReportData | None = None) -> list[Layer]:
    """The baseline, and the models that `hpo front` lists: by their output, or else by their study."""
    listed = [m for m in study.models if m.summary is study.featured or m.record in study.front.shown]
    rest = [model for model in listed if not model.summary.is_baseline]
    baselines = [model for model in study.models if model.summary.is_baseline]
    layers = [
        Layer("baseline", "baseline", [m for m in baselines if not isinstance(m.summary, DecisionAlone)]),
        Layer("its decision", "alone", [m for m in baselines if isinstance(m.summary, DecisionAlone)]),
    ]
    if other:
        theirs = [model for model in other.models if model.record in other.front.shown]
        layers += [Layer(study.file.name, "features", rest), Layer(other.file.name, "compared", theirs)]
    else:
        kinds = dict.fromkeys(model.output for model in rest)
        layers += [Layer(kind, kind, [model for model in rest if model.output == kind]) for kind in kinds]
    return layers


def overview(models: Sequence[Model], layers: Sequence[Layer], study: ReportData) -> Iterator[Plot]:
    """Utility against each other objective, on test rows. Every model's intervals fit on the axes."""
    utility, references = study.objectives["utility"], study.front.references

    def axis(objective: Objective, *more: float) -> Axis:
        shown = [Estimate.of(model.record.result.test, objective.key).shown for model in models]
        return Axis.around(objective.name, chain(*shown, more))

    for objective in study.limited:
        chance = references.test.chance if references and objective.key == "attacker_accuracy" else None
        yield Plot(
            axis(objective, objective.reading(chance or 0)),
            axis(utility),
            dots=_dots(
                layers, lambda result, x=objective: _point(result.test, x, utility), objective, utility
            ),
            rings=[_ring(model, objective, utility) for model in models],
            chance=chance,
        )


def agreement(layers: Sequence[Layer], study: ReportData) -> Iterator[Plot]:
    """Test rows against validation rows, in each objective."""
    for each in study.objectives.values():
        dots = _dots(layers, lambda r, each=each: (_shown(r.validation, each), _shown(r.test, each)), each)
        axis = Axis.around(f"{each.name}, validation", (value for dot in dots for value in dot.point))
        diagonal = Line([(axis.low, axis.low), (axis.high, axis.high)], "guide")
        yield Plot(axis, axis._replace(name=f"{each.name}, test"), [diagonal], dots)


def attacker_curve(curve: AttackerCurve) -> Plot:
    ends = min(curve.accuracies) - LEAST_CURVE_SPAN / 2, max(curve.accuracies) + LEAST_CURVE_SPAN / 2
    return Plot(
        Axis.logarithmic("rows that the attacker learns from", curve.rows, curve.rows),
        Axis.around("attacker accuracy", ends),
        [Line(list(zip(curve.rows, curve.accuracies, strict=True)), "curve-0")],
    )


def progress(table: pd.DataFrame) -> Plot:
    lines = [
        Line(
            [(0, 0), *zip(steps["trials"], steps[rows], strict=True)], f"curve-{n} {rows}", f"{name}, {rows}"
        )
        for n, (name, steps) in enumerate(table.groupby("study", sort=False))
        for rows in ("test", "validation")
    ]
    plot = _of_lines(lines, "trials", "hypervolume")
    return replace(plot, x=plot.x._replace(ticks=[tick for tick in plot.x.ticks if tick == round(tick)]))


def chart(exhibit: Chart) -> Plot:
    lines = [
        Line(
            [(x, y) for x, y in zip(c.x, c.y, strict=True) if x > 0 or not exhibit.log_x],
            f"curve-{n}",
            c.name,
        )
        for n, c in enumerate(exhibit.curves)
    ]
    return _of_lines(lines, exhibit.x_label, exhibit.y_label, log=exhibit.log_x)


def _of_lines(lines: Sequence[Line], x: str, y: str, *, log: bool = False) -> Plot:
    xs, ys = zip(*(point for line in lines for point in line.points), strict=True)
    return Plot(Axis.logarithmic(x, xs) if log else Axis.around(x, xs), Axis.around(y, ys), lines)


def _shown(figures: Objectives, objective: Objective) -> float:
    return objective.reading(getattr(figures, objective.key))


def _point(figures: Objectives, x: Objective, y: Objective) -> Point:
    return _shown(figures, x), _shown(figures, y)


def _dots(layers: Sequence[Layer], point: Callable[..., Point], *told: Objective) -> list[Dot]:
    def label(model: Model) -> str:
        result = model.record.result
        figures = ", ".join(f"{each.name} {figure(_shown(result.test, each))}" for each in told)
        return f"{model.title}: {result.releases}; on test rows, {figures}"

    return [
        Dot(point(model.record.result), layer.kind, label(model), model.anchor)
        for layer in layers
        for model in layer.models
    ]


def _ring(model: Model, *axes: Objective) -> Ring:
    (x, left, right), (y, bottom, top) = (Estimate.of(model.record.result.test, a.key).shown for a in axes)
    arms = [(left, y), (right, y)], [(x, bottom), (x, top)]
    return Ring((x, y), [Line(arm, "interval") for arm in arms], model.anchor)
