"""`hpo compare`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

import hpo
from hpo.cli.options import (
    DataOption,
    ForceOption,
    FrozenOption,
    SetOption,
    StorageOption,
    err,
    options,
    show,
)
from hpo.cli.run import running
from hpo.run.progress import Display

commands = typer.Typer()


@commands.command()
def compare(
    studies: Annotated[
        list[str],
        typer.Argument(
            metavar="STUDY...",
            help="Finished studies, by name or by a pattern such as 'adult-*'. With --method: a study file "
            "or preset for each data set.",
        ),
    ],
    folder: Annotated[Path, typer.Option("--out", metavar="DIR", help="For the tables and the figure.")],
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method", help="Run or resume this method's studies first. Repeat it for each method."
        ),
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, max=1000, help="How many, each with its own split. Default: 5.")
    ] = None,
    trials: Annotated[int | None, typer.Option(min=1, help="Each method's budget, under each seed.")] = None,
    max_gap: Annotated[
        float | None, typer.Option(help="Take the best utility among models whose gap is within this.")
    ] = None,
    max_attacker: Annotated[float | None, typer.Option(help="The same for the attacker's accuracy.")] = None,
    min_impact_ratio: Annotated[float | None, typer.Option(help="The same for an impact ratio.")] = None,
    workers: Annotated[
        int, typer.Option(min=1, max=1024, help="For each study. Only with one does a comparison repeat.")
    ] = 1,
    data: DataOption = None,
    frozen: FrozenOption = False,
    name: Annotated[str | None, typer.Option(help="Any word. With another, all studies begin anew.")] = None,
    overrides: SetOption = None,
    force: ForceOption = False,
    storage: StorageOption = None,
) -> None:
    """Compare methods at equal budgets over data sets and seeds, as CSV, LaTeX and a vector figure."""
    from trainers.values import silent

    # The launcher of several workers has a display of its own.
    with running(), Display(err) if workers == 1 else nullcontext(silent) as display:
        comparison = hpo.compare(
            studies,
            folder,
            methods=methods or (),
            seeds=seeds,
            max_gap=max_gap,
            max_attacker=max_attacker,
            min_impact_ratio=min_impact_ratio,
            workers=workers,
            force=force,
            storage=storage,
            progress=display,
            **options(data, trials, None, frozen, name, overrides),
        )
    show(*comparison.blocks())
    err.print(f"\nWrote table.tex, fronts.pdf and the figures as CSV to {folder}.", soft_wrap=True)
