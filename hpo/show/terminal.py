"""Blocks in a terminal. A figure is never cut short or folded, and users' text controls nothing."""

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.text import Text

from trainers.data.read.tables.cells import printable
from trainers.display import Block, Cell, Items, Noted, Strong, Table, shown

LONGEST_WORD = 16
"""A longer word, such as a class's name, may be folded."""


def print_blocks(console: Console, *blocks: Block, wrap: bool = True) -> None:
    """Without `wrap`, the terminal breaks long lines, and so a sentence can be searched for in a log."""
    for position, block in enumerate(shown(blocks)):
        if position:
            console.print()
        if isinstance(block, Table):
            console.print(_rich_table(block, console.width), crop=False)
        else:
            console.print(_text(block), soft_wrap=not wrap)


def _text(block: str | Strong | Items) -> Text:
    match block:
        case Items(lead, items, bullet):
            lines = [lead, *(f"  {bullet}{item}" for item in items)] if lead else [bullet + i for i in items]
            return Text("\n".join(map(printable, lines)))
        case Strong(lead, rest):
            return Text.assemble((printable(lead), "bold"), printable(f" {rest}".rstrip()))
        case _:
            return Text(printable(block))


def _widths(table: Table) -> list[int]:
    columns = zip(table.heading, *table.rows, strict=True)
    return [max(cell_len(printable(str(cell))) for cell in column) for column in columns]


def fits(table: Table, width: int) -> bool:
    """Whether each row takes one line."""
    return sum(_widths(table)) + len(table.heading) - 1 <= width


def _rich_table(table: Table, width: int) -> rich.table.Table:
    """Columns move closer first. Then those with the most to spare wrap, and last the table overflows."""
    widths, gaps = _widths(table), len(table.heading) - 1
    gap = 2 if sum(widths) + 2 * gaps <= width else 1
    least = [max(map(_unbreakable, column)) for column in zip(table.heading, *table.rows, strict=True)]
    while sum(widths) + gap * gaps > width and widths != least:
        widths[max(range(len(widths)), key=lambda column: widths[column] - least[column])] -= 1

    printed = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, gap - 1, 0, 0)
    )
    printed.width = sum(widths) + gap * gaps
    for column, heading in enumerate(table.heading):
        justify: JustifyMethod = "left" if column in table.words else "right"
        printed.add_column(Text(printable(heading)), width=widths[column], justify=justify, overflow="fold")
    for row in table.rows:
        printed.add_row(*(Text(printable(str(cell))) for cell in row))
    return printed


def _unbreakable(cell: Cell) -> int:
    if isinstance(cell, Noted):
        return cell_len(str(cell))
    return min(max(map(cell_len, printable(cell).split()), default=0), LONGEST_WORD)
