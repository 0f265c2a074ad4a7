"""The options and consoles that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from rich.console import Console
from typer.core import TyperGroup, TyperOption

from trainers.errors import InputError

if TYPE_CHECKING:
    from hpo.api import Options
    from hpo.config.search import Mode
    from trainers.display import Block

# Without markup, a label such as "[bold]" in the user's data stays text.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)

StudyOption = Annotated[
    str, typer.Option("--study", help="A preset, a study file, or a stored study's name.")
]
StorageOption = Annotated[
    str | None,
    typer.Option(
        "--storage",
        metavar="URL",
        help="postgresql://user@host/database. Default: HPO_STORAGE, else SQLite in HPO_HOME. "
        "Keep a password in HPO_STORAGE or PGPASSWORD, where other users cannot list it.",
    ),
]
DataOption = Annotated[Path | None, typer.Option("--data", metavar="DIR", help="Where the data lies.")]
TrialsOption = Annotated[int | None, typer.Option("--trials", min=1, help="The study's total.")]
ModeOption = Annotated[
    Literal["pareto", "grid"] | None, typer.Option("--mode", help="A search, or the paper's fixed grid.")
]
FrozenOption = Annotated[bool, typer.Option("--frozen", help="Do not fine-tune the backbone.")]
NameOption = Annotated[str | None, typer.Option("--name", help="Store the study under this name.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key of the study file.")
]
ForceOption = Annotated[
    bool, typer.Option("--force", help="Replace files at --out even if they cannot be written again.")
]
FormatOption = Annotated[Literal["table", "json"], typer.Option("--format")]


class Commands(TyperGroup):
    """Refuses a repeated option that takes one value. The parser would keep the last without a word."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        resolved = _, command, rest = super().resolve_command(ctx, args)
        while isinstance(command, TyperGroup) and rest:
            command, rest = command.get_command(ctx, rest[0]), rest[1:]
        if command:
            inner = command.context_class(command, parent=ctx, info_name=command.name, resilient_parsing=True)
            given = command.make_parser(inner).parse_args(list(rest))[2]
            for option in given:
                single = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
                if single and given.count(option) > 1:
                    raise InputError(
                        f"{option.opts[0]} takes one value, and is given more than once. Keep one."
                    )
        return resolved


def options(
    data: Path | None,
    trials: int | None,
    mode: "Mode | None",
    frozen: bool,
    name: str | None,
    overrides: list[str] | None,
) -> "Options":
    """The options that say which study is meant, as the API takes them."""
    from hpo.api import Options
    from hpo.config.request import parse_setting

    settings = dict(map(parse_setting, overrides or ()))
    return Options(data=data, trials=trials, mode=mode, frozen=frozen, name=name, settings=settings)


def show(*blocks: "Block", wrap: bool = True) -> None:
    from hpo.show.terminal import print_blocks

    print_blocks(out, *blocks, wrap=wrap)
