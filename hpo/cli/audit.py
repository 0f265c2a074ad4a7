"""`hpo audit explanation` and `hpo audit sample`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hpo.cli.options import ForceOption, FormatOption, err, show
from trainers.errors import InputError

if TYPE_CHECKING:
    from hpo.audit import Question
    from trainers.display import Block
    from trainers.values import Value

commands = typer.Typer(
    no_args_is_help=True, help="Find out how fair a model's decisions could be made to look."
)

TableArgument = Annotated[Path, typer.Argument(help="A row per case: the model's inputs and its decision.")]
DecisionOption = Annotated[str, typer.Option("--decision", metavar="COL", help="The model's decision.")]
SensitiveOption = Annotated[str, typer.Option("--sensitive", metavar="COL", help="Each row's group.")]
PositiveOption = Annotated[
    list[str] | None,
    typer.Option("--positive", metavar="VALUE", help="A decision that counts as positive. Repeatable."),
]
GroupOption = Annotated[
    list[str] | None, typer.Option("--group", metavar="VALUE", help="Compare only these groups. Repeatable.")
]
UseOption = Annotated[
    list[str] | None, typer.Option("--use", metavar="COL", help="Use only these columns. Repeatable.")
]
DropOption = Annotated[
    list[str] | None,
    typer.Option("--drop", metavar="COL", help="Leave out a column, such as the true outcome. Repeatable."),
]
SeedOption = Annotated[int, typer.Option("--seed", min=0)]


@commands.command()
def explanation(
    table: TableArgument,
    decision: DecisionOption,
    sensitive: SensitiveOption,
    positive: PositiveOption = None,
    groups: GroupOption = None,
    use: UseOption = None,
    drop: DropOption = None,
    max_rules: Annotated[int, typer.Option(help="The length of the longest list.")] = 6,
    seed: SeedOption = 0,
    form: FormatOption = "table",
) -> None:
    """Find rule lists that agree with the decisions and look fairer than they are."""
    from hpo.audit import audit_explanation
    from hpo.audit.display import explanation_blocks
    from trainers.data.read.tables import read_table

    question = _question(decision, sensitive, positive=positive, groups=groups, use=use, drop=drop)
    with err.status("Fitting rule lists"):
        audit = audit_explanation(read_table(table), question, max_rules=max_rules, seed=seed)
    _print(audit, explanation_blocks(audit), form)


@commands.command()
def sample(
    table: TableArgument,
    decision: DecisionOption,
    sensitive: SensitiveOption,
    size: Annotated[int | None, typer.Option(help="How many rows to choose.")] = None,
    target: Annotated[Path | None, typer.Option("--out", metavar="FILE.csv", help="Save them here.")] = None,
    check: Annotated[Path | None, typer.Option(metavar="FILE", help="Test this sample instead.")] = None,
    positive: PositiveOption = None,
    groups: GroupOption = None,
    use: UseOption = None,
    drop: DropOption = None,
    seed: SeedOption = 0,
    force: ForceOption = False,
    form: FormatOption = "table",
) -> None:
    """Choose rows that look fair and resemble the table, or test whether a disclosed sample is random."""
    from hpo.audit import audit_sample, check_sample
    from hpo.audit.display import check_blocks, sample_blocks
    from hpo.audit.files import check_target, copy_rows
    from trainers.data.read.tables import read_table

    question = _question(decision, sensitive, positive=positive, groups=groups, use=use, drop=drop)
    if check and not target:
        verdict = check_sample(read_table(table), read_table(check), question, seed=seed)
        _print(verdict, check_blocks(verdict), form)
        return
    if check or size is None:
        raise InputError("Give either --size N and --out FILE to draw a sample, or --check FILE to test one.")

    if target:
        check_target(table, target)
    with err.status("Choosing rows"):
        audit = audit_sample(read_table(table), question, size=size, seed=seed)
    if target:
        copy_rows(table, audit.stealthy.rows, target, force=force)
        err.print(f"Wrote the stealthy sample to {target}.")
    _print(audit, sample_blocks(audit), form)


def _question(decision: str, sensitive: str, **repeated: list[str] | None) -> "Question":
    from hpo.audit import Question

    given = {name: tuple(values or ()) for name, values in repeated.items()}
    return Question(decision=decision, sensitive=sensitive, **given)


def _print(result: "Value", blocks: Iterable["Block"], form: str) -> None:
    if form == "json":
        print(result.model_dump_json(indent=2))
    else:
        show(*blocks, wrap=False)
