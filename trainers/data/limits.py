"""How much data is accepted. More is refused at once, since it is nearly always a mistake."""

from pathlib import Path

from trainers.errors import InputError

ROWS = 10_000_000
COLUMNS = 20_000
CELLS = 500_000_000
BYTES = 8 * 2**30
"""Of text, once it is decompressed."""
EXPANSION = 200
"""How many times its own size a file's text may be, unless that text is under `SMALL_TEXT` bytes."""
SMALL_TEXT = 256 * 2**20
LINE = 16 * 2**20
"""Bytes in one line of delimited text."""
JSON_DOCUMENT = 256 * 2**20
"""Bytes of JSON that have to be parsed at once, which takes about ten times as much memory."""
CLASSES = 1_000
"""Of a target that is not an identity."""
GROUPS = 100
"""Classes of a sensitive or a private attribute."""
CATEGORIES = 50_000
"""Distinct values in one input column of text."""
PIXELS = 80_000_000
"""In one image."""
CROWD = 5
"""The fewest people who must share a word or a number before a study may store it."""


def within(count: int, limit: int, what: str, owner: str, fix: str) -> None:
    if count > limit:
        raise InputError(f"{owner} has more than the {limit:,} {what} that are accepted. {fix}")


def check_pixels(count: int, path: Path) -> None:
    within(count, PIXELS, "pixels", f"The image {path}", "Scale it down.")
