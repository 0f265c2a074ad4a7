"""Regular expressions, in RE2's syntax, for all the ways in which a category can be written.

They let pipeline.onnx read raw text where fairfront is not there to parse it. ONNX cannot normalise text
without a locale that servers often lack, but it can match it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from unicodedata import normalize

import pandas as pd

from trainers.data.encode.encoder import Categories
from trainers.data.read.tables.cells import as_text, fold
from trainers.data.read.tables.numbers import NO_NUMBER, TRUTH, parse_either

_BLANK = r"[\pZ\p{Cc}\p{Cf}]"
_INVISIBLE = r"[\x{200b}\x{feff}]*"
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?: (\d\d:\d\d:\d\d)(?:\.(\d+))?)?")
LONGEST = 50_000
"""Characters in one expression, which RE2 must be able to compile. A category needs about 50 for each."""


class TooLong(Exception):
    pass


def patterns(column: Categories, cells: pd.Series) -> dict[int, str]:
    """For each known category's position, the text that stands for it. `cells` are the study's.

    The column itself says which category each likely text is.
    """
    written = pd.Series([*as_text(cells).dropna().unique(), *column.missing], dtype="str").map(fold)
    numbers = written[parse_either(written).notna()]
    whole = [f"{key}.0" for key in (*column.known, *column.missing) if key.lstrip("-").isdigit()]
    words = map(fold, (*column.known, *column.missing, *NO_NUMBER, *TRUTH))
    texts = sorted({*words, *numbers, *whole})
    spelt = defaultdict(list)
    for text, position in zip(texts, column.parse(pd.Series(texts, dtype="str")).tolist(), strict=True):
        if position >= 0:
            spelt[position].append(_moment(column, text) or _spellings(normalize("NFD", text)))
    return {position: f"(?i){_BLANK}*{_either(ways)}{_BLANK}*" for position, ways in spelt.items()}


def _moment(column: Categories, text: str) -> str | None:
    """For a day or a time with any number of zeros after it, if the column takes those for the same."""
    if not (match := _MOMENT.fullmatch(text)):
        return None
    day, time, fraction = match[1], match[2] or "00:00:00", (match[3] or "").rstrip("0")
    if column.keys(pd.Series([text, f"{day}t{time}.{fraction}0"])).nunique() > 1:
        return None
    clock = f"(?:{_BLANK}+|t){time}" + (rf"\.{fraction}0*" if fraction else r"(?:\.0+)?")
    return f"{day}(?:{clock})?" if time == "00:00:00" and not fraction else day + clock


def _spellings(text: str) -> str:
    if len(text) < 2:
        return f"{_BLANK}+" if text == " " else text and _character(text)
    # One character can stand for several, as ß does for ss. Either the two halves are spelt apart,
    # or such a character lies across the middle.
    middle, longest = len(text) // 2, 4
    across = (
        _spellings(text[:start]) + _character(text[start:stop]) + _spellings(text[stop:])
        for start in range(max(middle - longest, 0), middle)
        for stop in range(middle + 1, min(start + longest, len(text)) + 1)
        if text[start:stop] in _folded_to()
    )
    return _either([_spellings(text[:middle]) + _spellings(text[middle:]), *across])


def _character(folded: str) -> str:
    """Any one character that is folded to this."""
    characters = _folded_to().get(folded, folded)
    return "[" + "".join(c if c.isalnum() else rf"\x{{{ord(c):x}}}" for c in characters) + "]" + _INVISIBLE


def _either(ways: Iterable[str]) -> str:
    first, *others = ways
    either = f"(?:{'|'.join([first, *others])})" if others else first
    if len(either) > LONGEST:
        raise TooLong
    return either


@cache
def _folded_to() -> dict[str, str]:
    """By the decomposed text that they become, the characters of Unicode's basic plane."""
    characters: dict[str, str] = defaultdict(str)
    for character in map(chr, range(0x10000)):
        if folded := fold(character):
            characters[normalize("NFD", folded)] += character
    return dict(characters)
