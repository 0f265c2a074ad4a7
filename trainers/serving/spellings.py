"""Regular expressions, in RE2's syntax, for all the text that `fold` takes for the same.

ONNX cannot normalise text without a locale that servers often lack, but it can match it.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from unicodedata import normalize

from trainers.data.tables import fold

_BLANK = r"[\pZ\p{Cc}\p{Cf}]"
_INVISIBLE = r"[\x{200b}\x{feff}]*"
LONGEST = 50_000
"""Characters in one expression, which RE2 must be able to compile. A category needs about 50 for each."""


class TooLong(Exception):
    pass


def pattern(keys: Iterable[str]) -> str:
    """For the whole of any text that is folded to one of these."""
    return f"(?i){_BLANK}*{_either(_spellings(normalize('NFD', key)) for key in keys)}{_BLANK}*"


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


def _either(patterns: Iterable[str]) -> str:
    first, *others = patterns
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
