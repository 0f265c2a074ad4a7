"""`hpo init` and `hpo check`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import hpo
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
    options,
    show,
)
from hpo.run.progress import Display

commands = typer.Typer()

Column = Annotated[str | None, typer.Option(metavar="COLUMN", help="Default: a guess.")]


@commands.command()
def init(
    table: Annotated[
        Path, typer.Argument(help="A table of inputs or of images' names, or a folder of images.")
    ],
    target: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="Default: a guess. If repeated, several findings: columns, or words that a column lists.",
        ),
    ] = None,
    sensitive: Column = None,
    private: Column = None,
    group: Column = None,
    weight: Annotated[str | None, typer.Option(metavar="COLUMN", help="Row weights.")] = None,
    score: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="An existing model's probability.")
    ] = None,
    image: Column = None,
    root: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder of images. Default: a guess.")
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--out", metavar="FILE.toml", help="Default: named after the table.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a commented study file from a table's columns, and print its path."""
    written = hpo.init(
        table,
        file,
        target=target,
        sensitive=sensitive,
        private=private,
        group=group,
        weight=weight,
        score=score,
        image=image,
        root=root,
        force=force,
        note=lambda text: err.print(f"Note: {text}", soft_wrap=True),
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
    stated = options(data, trials, mode, frozen, name, overrides)
    with Display(err) as display:
        found = hpo.check(study, storage=storage, progress=display, **stated)
    if form == "json":
        print(found.model_dump_json(indent=2))
    else:
        show(*found.blocks, wrap=False)
