"""What all commands share."""

import pytest
import typer
from typer.core import TyperGroup, TyperOption

from hpo.cli.app import app
from trainers.errors import InputError


def single_options(group, path=()):
    for name, command in group.commands.items():
        if isinstance(command, TyperGroup):
            yield from single_options(command, (*path, name))
        for option in command.params:
            if isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                yield (*path, name), option.opts[0]


def test_no_command_drops_the_first_value_of_a_repeated_option():
    root = typer.main.get_command(app)
    found = list(single_options(root))
    assert {"measure", "export", "audit"} <= {path[0] for path, _ in found}
    for path, flag in found:
        with pytest.raises(InputError, match=f"{flag} takes one value"):
            root.main([*path, flag, "1", f"{flag}=2"], standalone_mode=False)
