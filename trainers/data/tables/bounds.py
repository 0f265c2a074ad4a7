"""Top-coded and bottom-coded amounts, such as "75 or older", "> 75" and "under 18"."""

import re
from typing import Literal, NamedTuple

Sign = Literal[">", ">=", "<", "<="]

_BEFORE: dict[Sign, str] = {
    ">=": ">=|=>|≥|at least",
    "<=": "<=|=<|≤|at most|up to",
    ">": ">|over|above|(?:more|greater|older) than",
    "<": "<|under|below|(?:less|fewer|younger) than",
}
_AFTER: dict[Sign, str] = {
    ">=": r"\+|plus|(?:or|and|&) (?:older|over|above|more|higher|greater|up)",
    "<=": "(?:or|and|&) (?:younger|under|below|less|lower|fewer)",
}
_NUMBER = r"(?P<number>[-$€£]?\d(?:[\d.,]*\d)?%?)"
_UNIT = r"(?: ?(?:y|(?:yr|year|month|week|day|hour|time)s?)(?: old| of age)?)?"
_FORMS = [
    *((sign, re.compile(rf"(?:aged? )?(?:{words}) ?{_NUMBER}{_UNIT}")) for sign, words in _BEFORE.items()),
    *(
        (sign, re.compile(rf"(?:aged? )?{_NUMBER}{_UNIT} ?(?:{words}){_UNIT}"))
        for sign, words in _AFTER.items()
    ),
]
MAY_BE_BOUND = "|".join((*_BEFORE.values(), *_AFTER.values()))
"""A pattern that finds the words of a bound anywhere in a cell."""


class Bound(NamedTuple):
    sign: Sign
    number: str
    """As it is written, since only the file can tell its decimal mark."""


def bound_in(cell: str) -> Bound | None:
    """Of a cell that has been folded."""
    matches = ((sign, form.fullmatch(cell)) for sign, form in _FORMS)
    return next((Bound(sign, match["number"]) for sign, match in matches if match), None)
