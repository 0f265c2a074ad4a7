"""Write a study's report: one page that works offline, and its tables as CSV in a folder beside it."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import jinja2
import pandas as pd

from hpo.front import earlier
from hpo.front.compare import Estimate, still_rising
from hpo.front.objectives import task_of
from hpo.front.pick import explain_empty
from hpo.front.records import Record
from hpo.front.volume import Scale
from hpo.report import plots
from hpo.report.comparison import comparison, refuse_unlike, with_range
from hpo.report.data import ReportData
from hpo.report.files import tables_folder, write_report
from hpo.report.repeat import Repeat
from hpo.report.tables import tables
from hpo.show.alternatives import outcome, searched
from hpo.show.overview import front_table
from hpo.study.stored import StoredStudy
from hpo.workspace import Workspace
from trainers.display import (
    ANY_ATTACKER,
    Cell,
    Table,
    as_html,
    calibration_blocks,
    figure,
    finding_table,
    group_table,
    many,
    named_figures,
    rounded_down,
    rounded_up,
)
from trainers.errors import InputError
from trainers.metrics.results import LOW_FPR, Chart
from trainers.plugins import is_plugin

MOST_ROWS = 300
"""Of a table on the page. Its CSV file has them all."""


def frame_table(frame: pd.DataFrame, headings: Mapping[str, str]) -> Table:
    """One of the CSV tables, rounded and under its printed headings."""

    def cell(value: str | float) -> str:
        if isinstance(value, float):
            return "" if pd.isna(value) else figure(value)
        return value if isinstance(value, str) else f"{value:,}"

    figures = frame.select_dtypes("number").columns
    return Table(
        [headings.get(column, column) for column in frame.columns],
        [list(map(cell, row)) for row in frame.head(MOST_ROWS).itertuples(index=False)],
        [position for position, column in enumerate(frame.columns) if column not in figures],
    )


def limits_table(study: ReportData, record: Record) -> Table:
    """The figures that limits are held against, and what the test rows then showed."""
    rows: list[list[Cell]] = []
    for key, each in study.objectives.items():
        validation, test = (Estimate.of(rows, key) for rows in (record.result.validation, record.result.test))
        held = (rounded_up if each.arrow == "↓" else rounded_down)(each.reading(validation.high))
        rows.append([each.name, validation.cell, held if each in study.limited else "", test.cell])
    return Table(["", "validation", "tightest limit met", "test"], rows)


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("hpo.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {
    "figure": figure,
    "many": many,
    "with_range": with_range,
    "weight": "{:.3g}".format,
    "tick": "{:,.10g}".format,
    "html": as_html,
}
TEMPLATES.tests |= {"rising": still_rising, "missing": pd.isna, "chart": lambda one: isinstance(one, Chart)}
TEMPLATES.tests["plugin"] = is_plugin
TEMPLATES.globals |= {
    "plots": plots,
    "estimate": Estimate.of,
    "calibration_blocks": calibration_blocks,
    "frame_table": frame_table,
    "outcome": outcome,
    "searched": searched,
    "finding_table": finding_table,
    "front_table": front_table,
    "group_table": group_table,
    "limits_table": limits_table,
    "named_figures": named_figures,
    "ANY_ATTACKER": ANY_ATTACKER,
    "LOW_FPR": LOW_FPR,
    "MOST_ROWS": MOST_ROWS,
}


def report(
    study: StoredStudy | str | Path,
    out: str | Path,
    compare: StoredStudy | str | Path | None = None,
    workspace: Workspace | None = None,
    *,
    trial: int | None = None,
    force: bool = False,
) -> Path:
    """Write the page `out`, about `trial` or else the recommended model, and return its path.

    `compare` overlays another study of the same data.
    """
    out = Path(out).expanduser()
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a web page, and {out.name!r} does not end in .html. Change --out.")
    first = study if isinstance(study, StoredStudy) else StoredStudy.open(study, workspace)
    stored = [first]
    if compare is not None:
        stored.append(
            compare if isinstance(compare, StoredStudy) else StoredStudy.open(compare, first.workspace)
        )
        refuse_unlike(first.definition, stored[1].definition)

    # Counted first, so that a front which lacks a running study's last trials never passes as finished.
    studies = [
        ReportData(each.queue.counts(), each.queue.budget, each.front(), None if second else trial, second)
        for each, second in zip(stored, (False, True), strict=False)
    ]
    ours, other = studies[0], studies[1] if compare is not None else None
    scale = Scale.shared_by([each.front for each in studies])
    frames, again = tables(studies, scale), Repeat.of(first.definition, ours.budget)
    page = TEMPLATES.get_template("page.html").render(
        study=ours,
        other=other,
        studies=studies,
        models=[model for each in studies for model in each.models] if ours.featured else [],
        task=task_of(first.definition),
        private_name=first.definition.file.data.private.title,
        chooses_baseline=earlier.chooses_baseline(first.definition),
        empty=not ours.front.members and explain_empty(ours.front),
        comparison=other and comparison(ours, other, scale),
        scale=scale,
        tables=frames,
        again=again,
        folder=tables_folder(out).name,
        version=version("fairfront"),
    )
    write_report(out, page, frames, again.text, force=force)
    return out
