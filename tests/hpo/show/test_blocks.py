"""The same blocks in a terminal, in Markdown and in HTML."""

from io import StringIO

import pytest
from rich.console import Console

from hpo.show.markdown import as_markdown
from hpo.show.terminal import print_blocks
from trainers.display import Items, Noted, Strong, Table, as_html

NAME = "<b>a</b>|[red]\x1b[2J"
FIGURES = Table(
    ["group", "a heading of several words", "utility"],
    [["people of a group with a long name", "1,234,567", Noted("0.812", "0.801–0.823")]],
)


def printed(*blocks, width=80):
    print_blocks(Console(file=(text := StringIO()), width=width), *blocks)
    return text.getvalue()


@pytest.mark.parametrize("width", [20, 45, 80, 200])
def test_a_narrow_terminal_wraps_words_and_never_a_figure(width):
    text = printed(FIGURES, width=width)
    assert "1,234,567" in text
    assert "0.812 (0.801–0.823)" in text
    assert set(FIGURES.rows[0][0].split()) <= set(text.split())
    assert max(map(len, text.splitlines())) <= max(width, 36)


@pytest.mark.parametrize(
    "block", [NAME, Strong(NAME, NAME), Items(NAME, [NAME]), Table([NAME], [[NAME], [Noted(NAME, NAME)]])]
)
def test_users_text_stays_text_in_every_medium(block):
    assert "<b>a</b>|[red] [2J" in printed(block)
    assert "\x1b" not in printed(block)
    assert as_markdown(block).count(r"\<b>a\</b>\|\[red\]") == as_markdown(block).count("b>a") > 0
    assert as_html(block).count("&lt;b&gt;a") > as_html(block).count("<b>a") == 0


def test_an_empty_table_or_list_is_left_out_with_its_heading():
    empty = Table(["heading"], []), Items("Notes:", []), ""
    assert printed(*empty) == as_markdown(*empty) == as_html(*empty) == ""
