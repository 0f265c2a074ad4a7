"""Text with a separator between its cells, compressed or not."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.csv
from pandas.io.common import get_handle

from trainers.data.read.tables.grid import Sheet, all_data, filled_lines, find_header, sheets_below
from trainers.data.read.tables.header import PREVIEW, Header, HeaderRule, Line, Row, filled
from trainers.data.read.tables.numbers import Notation
from trainers.errors import InputError

SEPARATORS = ("\t", ";", "|", ",", " ")
"""In order of preference: the comma and the space come last, since they also occur inside cells."""
NOTATIONS = {",": Notation(mark="."), ";": Notation(points_may_group=True)}
"""Semicolons come from places where 1.234 may well be a thousand and more."""
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
BLOCK = 2**23
"""Characters that are read at once."""


def delimited_parts(path: Path, separators: Sequence[str], header_rule: HeaderRule) -> Iterator[Sheet]:
    """A block at a time. Arrow reads them for as long as they are plain, and the csv module the rest."""
    encoding = _encoding_of(path)
    opened = partial(get_handle, path, "r", encoding=encoding, compression="infer")
    with opened() as file:
        preview = list(islice(file.handle, PREVIEW))
    separator = max(separators, key=partial(_regularity, preview))
    rows = partial(_rows, separator=separator, source=path.name)
    with opened() as file:
        header = find_header(list(islice(filled_lines(rows(file.handle)), PREVIEW)), path.name, header_rule)
    with opened() as file:
        deque(islice(rows(file.handle), header.top - 1), maxlen=0)
        text, line = "", header.top

        def plain() -> Iterator[pd.DataFrame]:
            nonlocal text, line
            while text := file.handle.read(BLOCK) + file.handle.readline():
                cells = _at_once(text.encode(), separator, header)
                if cells is None or not all_data(cells, header.names):
                    return
                line += len(cells)
                yield cells

        def rest() -> Iterator[Line]:
            yield from filled_lines(rows(chain(io.StringIO(text, newline=""), file.handle), first=line), line)

        for sheet in sheets_below(header, plain(), rest(), path.name):
            yield replace(sheet, notation=NOTATIONS.get(separator, Notation()))


@contextmanager
def text_of(path: Path) -> Iterator[IO[str]]:
    """The text of a file, which is decompressed if its suffix says so."""
    with get_handle(path, "r", encoding=_encoding_of(path), compression="infer") as opened:
        yield opened.handle


def _encoding_of(path: Path) -> str:
    """Told from the first block that is not ASCII."""
    import charset_normalizer

    sample = b""
    with get_handle(path, "rb", compression="infer", is_text=False) as opened:
        while block := opened.handle.read(BLOCK) + opened.handle.readline(BLOCK):
            if not sample or (sample.isascii() and not block.isascii()):
                sample = block + b"\0" * (len(block) % 2)  # A line of UTF-16 ends a byte after its "\n".
            if not block.isascii():
                break
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    # The first that fits: the library's own best takes a minus sign in UTF-8 for Windows-1252.
    text = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if text is None or str(text)[:100].count("\0") > 25:
        raise InputError(
            f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252, and its suffix names no other "
            "format that can be read. Save it as 'CSV UTF-8', .xlsx or Parquet."
        )
    return text.encoding.replace("utf_8", "utf_8_sig")


def _rows(lines: Iterable[str], separator: str, source: str, first: int = 1) -> Iterator[Row]:
    # Strict, or an unclosed quote would swallow the rows below it.
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        yield from rows
    except csv.Error as error:
        raise InputError(
            f"{source} cannot be read near line {first - 1 + rows.line_num} ({error}). "
            "Look for an unclosed quote."
        ) from error


def _regularity(lines: list[str], separator: str) -> int:
    """How many rows this separator splits into the same number of cells."""
    try:
        rows = [row for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if filled(row)]
    except csv.Error:
        return 0
    # One column of names or remarks has spaces too, but few, and none in a header such as "file".
    fewest = 3 if separator == " " else 2
    count = max(Counter(len(row) for row in rows if filled(row) >= fewest).values(), default=0)
    return 0 if separator == " " and count and (filled(rows[0]) < 2 or count < 0.8 * len(rows)) else count


def _at_once(data: bytes, separator: str, header: Header) -> pd.DataFrame | None:
    """The cells of a block, read by Arrow, if each line is one full row and its quotes are plain."""
    quotes = data.count(b'"')
    if separator == " " or quotes % 2 or (quotes and re.search(rf'(?:^|[\n{separator}]) +"'.encode(), data)):
        return None
    names = list(map(str, range(len(header.names))))
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    return table.to_pandas() if len(table) == data.count(b"\n", 0, -1) + 1 else None
