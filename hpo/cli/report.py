"""`hpo report`."""

from pathlib import Path
from typing import Annotated

import typer

from hpo.cli.options import StorageOption, StudyOption, err
from hpo.workspace import Workspace

commands = typer.Typer()


@commands.command()
def report(
    study: StudyOption,
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page. Its tables go beside it.")],
    compare: Annotated[
        str | None, typer.Option(metavar="OTHER", help="Overlay another study of the same data.")
    ] = None,
    storage: StorageOption = None,
) -> None:
    """Write one page that tells what a study found. It works offline."""
    from hpo.report import page

    written = page.report(study, out, compare, Workspace(storage))
    err.print(f"Wrote {written}, and its tables as CSV in {page.tables_folder(written)}.", soft_wrap=True)
