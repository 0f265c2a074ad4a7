"""`hpo front` and `hpo report`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import hpo
from hpo.cli.options import ForceOption, StorageOption, StudyOption, err, out, show
from hpo.process import briefly

commands = typer.Typer()


@commands.command()
@briefly()
def front(
    study: StudyOption,
    everything: Annotated[bool, typer.Option("--all", help="Every complete trial.")] = False,
    form: Annotated[Literal["table", "json", "csv"], typer.Option("--format")] = "table",
    storage: StorageOption = None,
) -> None:
    """Show the Pareto front: picked on validation rows, reported on test rows."""
    from hpo.front.pick import explain_empty
    from hpo.show.overview import overview
    from hpo.spreadsheet import write_csv

    found = hpo.Study(study, storage=storage).results()
    match form:
        case "table":
            show(*overview(found, everything=everything, width=out.width))
        case "json":
            print(json.dumps(found.rows(everything=everything), indent=2))
        case "csv":
            write_csv(found.frame(everything=everything), sys.stdout, line_end="\n")
    if form != "table" and not found.members:
        err.print(explain_empty(found))
    for note in found.notes if form != "table" else ():
        err.print(note)


@commands.command()
def report(
    study: StudyOption,
    page: Annotated[
        Path, typer.Option("--out", metavar="FILE.html", help="The page. Its tables go beside it.")
    ],
    trial: Annotated[
        int | None, typer.Option(help="The model that the page opens on. Default: the recommended one.")
    ] = None,
    compare: Annotated[
        str | None, typer.Option(metavar="OTHER", help="Overlay another study of the same data.")
    ] = None,
    force: ForceOption = False,
    storage: StorageOption = None,
) -> None:
    """Write one page that tells what a study found. It works offline."""
    from hpo.report.files import tables_folder

    other = hpo.Study(compare, storage=storage) if compare else None
    written = hpo.Study(study, storage=storage).report(page, trial=trial, compare=other, force=force)
    err.print(f"Wrote {written}, and its tables as CSV in {tables_folder(written)}.", soft_wrap=True)
