"""`hpo measure`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import hpo
from hpo.cli.models import show_evaluation
from hpo.cli.options import ForceOption, FormatOption, err
from trainers.errors import InputError

if TYPE_CHECKING:
    from hpo.api import Attribute

commands = typer.Typer()

LABEL = "A column, a cut such as 'age>=40', or a rule in braces as in a study file."


def _column(help: str) -> Any:
    return typer.Option(metavar="COLUMN", help=help, show_default=False)


@commands.command()
def measure(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="With the outputs and the three labels.")],
    target: Annotated[list[str], _column(f"What the model predicts. {LABEL} If repeated, several findings.")],
    sensitive: Annotated[
        list[str] | None, _column("The groups that it should serve alike. If repeated, their combinations.")
    ] = None,
    private: Annotated[list[str] | None, _column("What nobody should recover. It may be repeated.")] = None,
    prediction: Annotated[list[str] | None, _column("The model's decisions. One for each finding.")] = None,
    score: Annotated[
        list[str] | None,
        _column("Its scores, if it releases them or gave no decisions. One for each finding."),
    ] = None,
    features: Annotated[
        str | None, typer.Option(metavar="PREFIX", help="The columns of an embedding that it releases.")
    ] = None,
    threshold: Annotated[float | None, typer.Option(help="Where a score alone is cut. Default: 0.5.")] = None,
    weight: Annotated[str | None, _column("Row weights.")] = None,
    group: Annotated[
        str | None, _column('The person behind a row, or "" for none. Default: a guess.')
    ] = None,
    missing: Annotated[
        list[str] | None, typer.Option(metavar="WORD", help="A further word for a missing value.")
    ] = None,
    regression: Annotated[bool, typer.Option("--regression", help="The target is a quantity.")] = False,
    positive_rate: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Cut a score so that this share is positive.")
    ] = None,
    costs: Annotated[
        str | None,
        typer.Option(
            metavar="FP,FN", help="Of a false positive and a false negative. A score is cut by them."
        ),
    ] = None,
    utility: Annotated[
        str | None, typer.Option(help="As metrics.utility. Default: balanced_accuracy.")
    ] = None,
    gap: Annotated[str | None, typer.Option(help="As metrics.gap. Default: equalised_odds.")] = None,
    reference: Annotated[str | None, typer.Option(metavar="GROUP", help="As metrics.reference.")] = None,
    favourable: Annotated[str | None, typer.Option(metavar="CLASS", help="As metrics.favourable.")] = None,
    confidence: Annotated[float, typer.Option(help="Of the intervals and the certificate.")] = 0.95,
    unseen: Annotated[
        bool,
        typer.Option("--unseen", help="Your word that the model never met these people. A bound needs it."),
    ] = False,
    page: Annotated[Path | None, typer.Option("--out", metavar="FILE.html", help="Write a report.")] = None,
    force: ForceOption = False,
    form: FormatOption = "table",
) -> None:
    """Measure any model's utility, gap and privacy from a table of its outputs, without a study."""
    from hpo.measuring.page import check_name

    if page and page.exists() and table.exists() and page.samefile(table):
        raise InputError(f"{page} is the input, and would be lost. Choose another --out.")
    if page:
        check_name(page)
    groups, hidden = (
        [_label(text) for text in dict.fromkeys(given or ["[]"])] for given in (sensitive, private)
    )
    metrics = {"utility": utility, "gap": gap, "reference": reference, "favourable": favourable}
    point = {"positive_rate": positive_rate, "costs": None if costs is None else _costs(costs)}
    found = hpo.measure(
        table,
        target={"each": [_label(text) for text in target]} if target[1:] else _label(target[0]),
        sensitive={"combine": groups} if groups[1:] else groups[0],
        private={"each": hidden} if hidden[1:] else hidden[0],
        prediction=prediction,
        score=score,
        features=features,
        threshold=threshold,
        weight=weight,
        group=group,
        missing=missing or (),
        regression=regression,
        metrics={key: value for key, value in (metrics | point).items() if value is not None}
        | {"confidence": confidence},
        unseen=unseen,
    )
    if page:
        err.print(f"Wrote {found.report(page, force=force)}.", soft_wrap=True)
    show_evaluation(found, form)


def _costs(text: str) -> dict[str, float]:
    try:
        return dict(zip(("false_positive", "false_negative"), map(float, text.split(",")), strict=True))
    except ValueError:
        raise InputError(f"--costs {text!r} is not two numbers. Write, say, --costs 5,1.") from None


def _label(text: str) -> "Attribute":
    from hpo.config.request import parse_setting

    if cut := re.fullmatch(r"(.+?)\s*>=\s*(-?\d+(?:\.\d+)?)", text):
        return {"column": cut[1], "at_least": float(cut[2])}
    return parse_setting(f"label={text}")[1] if text.startswith(("{", "[")) else text
