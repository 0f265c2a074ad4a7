"""The errors that are no fault of the program."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """The user's input is wrong. The message names the cause and the fix."""


class Unavailable(InputError):
    """Something that the input asks for, such as a download or a GPU, is not to be had. That may pass."""


class UnusableModel(InputError):
    """A user's method returned a model that cannot be measured. With other parameters it might not."""


class Diverged(Exception):
    """One trial's numbers are no longer finite. The trial fails; its worker and its neighbours go on."""


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name closest to `word`, or lists some if none is close."""
    names = {name.casefold(): name for name in known}
    if close := get_close_matches(word.casefold(), names, n=1):
        return f"Did you mean {names[close[0]]!r}?"
    listed = ", ".join(map(repr, list(names.values())[:12]))
    return f"Choose from {listed}{', …' if len(names) > 12 else '.'}"
