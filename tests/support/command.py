"""The `hpo` command, run in this process."""

from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from typing import NamedTuple

from hpo.cli.app import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str


def hpo(*arguments):
    with redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()) as err:
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as end:
            return Ran(end.code or 0, out.getvalue(), err.getvalue())
