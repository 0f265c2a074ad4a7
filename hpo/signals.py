"""SIGTERM and Ctrl-C end a worker at once, except while it stores something."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType


def exit_on_signals() -> AbstractContextManager[None]:
    """Unwind with the shell's status for the signal, so that whatever is held is handed back.

    It is no KeyboardInterrupt, which some estimators catch in order to return a half-fitted model.
    """
    return _handling(lambda number, _: sys.exit(128 + number))


def cause_of_death(status: int) -> str:
    """Of a process with this exit status, or minus the signal that ended it."""
    if status == -signal.SIGKILL:
        return "was killed, perhaps for lack of memory"
    return f"ended by signal {-status}" if status < 0 else f"exited with status {status}"


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold a signal back until the block ends. A second one is not held."""
    held: list[int] = []

    def hold(number: int, _: FrameType | None) -> None:
        held.append(number)
        if len(held) > 1:
            sys.exit(128 + number)

    try:
        with _handling(hold):
            yield
    finally:
        if len(held) == 1:
            signal.raise_signal(held[0])


@contextmanager
def _handling(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    # Only the main thread hears signals, and one that the process was told to ignore stays ignored.
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {n: signal.signal(n, handler) for n in numbers if signal.getsignal(n) is not signal.SIG_IGN}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
