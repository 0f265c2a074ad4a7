"""The errors that are no fault of the program."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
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


class Problems:
    """Collects what is wrong with a study's data, so that one message can name all of it."""

    LISTED = 20

    def __init__(self) -> None:
        self._found: dict[str, None] = {}

    def add(self, *messages: str) -> None:
        self._found |= dict.fromkeys(messages)

    @contextmanager
    def collected(self) -> Iterator[None]:
        """An `InputError` ends the block, and is kept for later."""
        try:
            yield
        except InputError as error:
            self.add(str(error))

    @contextmanager
    def fatal(self) -> Iterator[None]:
        """An `InputError` is raised together with the earlier ones."""
        try:
            yield
        except InputError as error:
            self.add(str(error))
            raise self.error() from None

    def refuse(self) -> None:
        if self._found:
            raise self.error()

    def error(self) -> InputError:
        found = list(self._found)
        if len(found) == 1:
            return InputError(found[0])
        more = len(found) - self.LISTED
        lines = found[: self.LISTED] + [f"{more:,} more."] * (more > 0)
        return InputError("\n  - ".join([f"The data has {len(found):,} problems:", *lines]))
