"""`hpo init` and `hpo check`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from hpo.cli.options import (
    DataOption,
    FormatOption,
    FrozenOption,
    ModeOption,
    NameOption,
    SetOption,
    StorageOption,
    StudyOption,
    TrialsOption,
    err,
    out,
    settings,
)
from hpo.run.progress import Display
from hpo.study.request import Request
from hpo.workspace import Workspace

commands = typer.Typer()

Column = Annotated[str | None, typer.Option(metavar="COLUMN", help="Default: a guess.")]


@commands.command()
def init(
    table: Annotated[Path, typer.Argument(help="CSV, TSV, Excel or Parquet: inputs, or names of images.")],
    target: Column = None,
    sensitive: Column = None,
    private: Column = None,
    group: Column = None,
    file: Annotated[
        Path | None, typer.Option("--out", metavar="FILE.toml", help="Default: named after the table.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a commented study file from a table's columns, and print its path."""
    from hpo.data.draft import write_study

    written = write_study(
        table, file, target=target, sensitive=sensitive, private=private, group=group, overwrite=force
    )
    print(written)
    err.print(f"Review its guesses, then run: hpo check --study {shlex.quote(str(written))}", soft_wrap=True)


@commands.command()
def check(
    study: StudyOption,
    data: DataOption = None,
    trials: TrialsOption = None,
    mode: ModeOption = None,
    frozen: FrozenOption = False,
    name: NameOption = None,
    overrides: SetOption = None,
    form: FormatOption = "table",
    storage: StorageOption = None,
) -> None:
    """Show a study's rows per split and cell, what is wrong with them, and the time, without training."""
    from hpo.data.check import check
    from hpo.data.table import show

    request = Request(study, data, trials, mode, frozen, name, settings(overrides))
    with Display(err) as display:
        found = check(request, Workspace(storage), display)
    if form == "json":
        print(found.model_dump_json(indent=2))
    else:
        show(found, out)
