"""`hpo export`, `predict` and `evaluate`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import hpo
from hpo.cli.options import DataOption, ForceOption, FormatOption, StorageOption, StudyOption, err, show
from hpo.run.progress import Display
from hpo.signals import exit_on_signals
from trainers.errors import InputError

if TYPE_CHECKING:
    from hpo.api import Evaluation

commands = typer.Typer()

FolderArgument = Annotated[Path, typer.Argument(metavar="DIR", help="What `hpo export` wrote.")]
RootOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where the images lie. Default: beside the table.")
]
RuntimeOption = Annotated[
    Literal["onnx", "torch"], typer.Option(help="torch uses a GPU if there is one. The results are the same.")
]


@commands.command()
def export(
    study: StudyOption,
    folder: Annotated[Path, typer.Option("--out", metavar="DIR", help="A new folder, or an earlier export.")],
    trial: Annotated[int | None, typer.Option(help="Pick this trial.")] = None,
    max_gap: Annotated[
        float | None,
        typer.Option(
            help="Pick the most useful model whose gap's validation interval ends below this. No guarantee."
        ),
    ] = None,
    max_attacker: Annotated[float | None, typer.Option(help="The same for the attacker's accuracy.")] = None,
    min_impact_ratio: Annotated[
        float | None, typer.Option(help="The same for an impact ratio, whose interval must begin above this.")
    ] = None,
    prefer: Annotated[
        str | None,
        typer.Option(metavar="U,F,P", help="Pick by weights for utility, fairness and privacy."),
    ] = None,
    seeds: Annotated[
        int, typer.Option(min=0, help="Train the pick this often again, to show the spread.")
    ] = 0,
    force: ForceOption = False,
    data: DataOption = None,
    storage: StorageOption = None,
) -> None:
    """Write one model to a folder that runs without the database: the recommended one, or your pick.

    With limits in the study file and no pick, this tests them, once, and writes the guaranteed model.
    """
    from hpo.export.card import CARD

    weights = None if prefer is None else _weights(prefer)
    stored = hpo.Study(study, storage=storage, data=data)
    with exit_on_signals(), Display(err) as display:
        card = stored.export(
            folder,
            trial=trial,
            max_gap=max_gap,
            max_attacker=max_attacker,
            min_impact_ratio=min_impact_ratio,
            prefer=weights,
            seeds=seeds,
            force=force,
            progress=display,
        )
    runtimes = "torch and ONNX" if len(card.reproduced) > 1 else "ONNX"
    done = (
        f"Exported trial {card.pick.record.trial} of {stored.name} to {folder}, and reproduced its test "
        f"figures in {runtimes}."
    )
    show(done, *card.blocks)
    err.print(f"Read {folder / CARD}. Next: hpo predict {folder} INPUT --out FILE.csv", soft_wrap=True)


@commands.command()
def predict(
    folder: FolderArgument,
    data: Annotated[Path, typer.Argument(metavar="INPUT", help="A table, an image or a folder of images.")],
    file: Annotated[
        Path | None,
        typer.Option(
            "--out", metavar="FILE.csv", help="Default: standard output. For perturbed faces, a new folder."
        ),
    ] = None,
    ids: Annotated[
        list[str] | None, typer.Option("--id", metavar="COLUMN", help="Copy this column to the output.")
    ] = None,
    image: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="The column of file names; twice for pairs.")
    ] = None,
    root: RootOption = None,
    runtime: RuntimeOption = "onnx",
    force: ForceOption = False,
) -> None:
    """Write the prediction, the score and the released features, a row for each row of the input."""
    from hpo.export.predictions import write_predictions

    model, stdout = hpo.load(folder, runtime), sys.stdout  # a live display redirects it
    with exit_on_signals(), Display(err) as display:
        rows = write_predictions(
            model,
            data,
            file or stdout,
            ids=ids or (),
            image=image or (),
            root=root,
            force=force,
            note=display.say,
            progress=display,
        )
    if file:
        err.print(f"Wrote {rows:,} rows to {file}.", soft_wrap=True)


@commands.command()
def evaluate(
    folder: FolderArgument,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="With the columns of the three labels.")],
    image: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of file names.")] = None,
    root: RootOption = None,
    runtime: RuntimeOption = "onnx",
    group: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help='The person behind a row, or "" for none. Default: as the study.'
        ),
    ] = None,
    unseen: Annotated[
        bool,
        typer.Option("--unseen", help="Your word that the study had none of these people. A bound needs it."),
    ] = False,
    form: FormatOption = "table",
) -> None:
    """Measure an exported model's utility, gap and privacy on other labelled data."""
    model = hpo.load(folder, runtime)
    with Display(err) as display:
        found = model.evaluate(
            table, image=image or (), root=root, group=group, unseen=unseen, progress=display
        )
    show_evaluation(found, form)


def show_evaluation(found: "Evaluation", form: str) -> None:
    from trainers.display import tables_of

    if form == "json":
        print(json.dumps(found.json_value(), indent=2))
        err.print(found.notes[0], soft_wrap=True)
    else:
        show(found.caption, *tables_of(found, found.attacker_bound), *found.notes)


def _weights(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"--prefer {text!r} is not three numbers. Write, say, --prefer 0.6,0.2,0.2."
        ) from None
