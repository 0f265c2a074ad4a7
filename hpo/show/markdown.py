"""Blocks as Markdown, for a model's card."""

import re
from collections.abc import Sequence

from trainers.display import Block, Cell, Items, Strong, Table, shown


class Markdown(str):
    """Text whose markup is meant."""


def escaped(value: object) -> str:
    """Users' names for columns and classes must not turn into markup."""
    if isinstance(value, Markdown):
        return value
    # An underscore inside a word, and a bracket before a space, start nothing.
    markup = r"[\\`*\[\]|~$]|<(?! )|&(?! )|^[>#]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(markup, r"\\\g<0>", " ".join(str(value).split()))


def as_markdown(*blocks: Block) -> Markdown:
    return Markdown("\n\n".join(map(_markdown, shown(blocks))))


def _markdown(block: Block) -> str:
    match block:
        case Table(heading, rows):
            return "\n".join([_row(heading), "|---" * len(heading) + "|", *map(_row, rows)])
        case Items(lead, items):
            return as_markdown(lead, Markdown("\n".join(f"- {escaped(item)}" for item in items)))
        case Strong(lead, rest):
            return f"**{escaped(lead)}** {escaped(rest)}".rstrip()
        case _:
            return escaped(block)


def _row(cells: Sequence[Cell]) -> str:
    return f"| {' | '.join(map(escaped, cells))} |"
