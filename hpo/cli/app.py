"""The `hpo` command. Each subcommand imports its libraries when it runs, so that help comes at once."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from typer.core import TyperGroup, TyperOption

from hpo import process
from hpo.cli import audit, compare, data, front, measure, models, run
from hpo.cli.options import Commands, err
from trainers.earlier import EarlierRelease


class Root(Commands):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _hide_flag_types(self, ctx)
        return super().parse_args(ctx, args)


def _hide_flag_types(command: Any, ctx: Any) -> None:
    """typer's help shows `<bool>` after a flag, as if it took a value."""
    for option in command.get_params(ctx):
        if isinstance(option, TyperOption) and option.is_flag:
            option.metavar = ""
    for inner in command.commands.values() if isinstance(command, TyperGroup) else ():
        _hide_flag_types(inner, ctx)


# A traceback that showed local variables would show the database's password.
app = typer.Typer(cls=Root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for module in data, run, front, compare, models, measure:
    app.add_typer(module.commands)
app.add_typer(audit.commands, name="audit")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("fairfront"))
        raise typer.Exit


@app.callback()
def _main(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True)] = False,
) -> None:
    """Find the models that best trade off utility, fairness between groups and privacy of an attribute.

    Start with: hpo launch --study adult
    """


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """A warning about a stored model is shown without the line of source code that Python would add."""
    usual = warnings.showwarning

    def show(message: Warning | str, *where: Any, **more: Any) -> None:
        if isinstance(message, EarlierRelease):
            err.print(f"Warning: {message}", soft_wrap=True)
        else:
            usual(message, *where, **more)

    warnings.showwarning = show
    try:
        yield
    finally:
        warnings.showwarning = usual


def main(arguments: list[str] | None = None) -> None:
    process.set_up()
    try:
        with _plain_warnings():
            app(arguments, prog_name="hpo")
    except Exception as error:
        from hpo.cli.failure import fail

        fail(error)
