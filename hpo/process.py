"""How a command or a worker sets up its own process, before it loads any library."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

GARBAGE_THRESHOLDS = 20_000, 100
"""At Python's own, collecting garbage takes a fifth of the time of imports, which leave hardly any."""


def set_up() -> None:
    if threads := fixed_threads():
        os.environ["OMP_NUM_THREADS"] = threads
    gc.set_threshold(*GARBAGE_THRESHOLDS)
    atexit.register(gc.freeze)  # Python would search all that is loaded for garbage, only to exit.


@contextmanager
def briefly() -> Iterator[None]:
    """For a command that only reads a little, and so has no garbage to collect."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # Or the next run would search all that was imported.
        gc.enable()


def fixed_threads() -> str:
    """OMP_NUM_THREADS. On macOS it defaults to 1: torch and LightGBM each load their own copy of OpenMP
    there, and the two can crash a process that has more threads."""
    return os.environ.get("OMP_NUM_THREADS") or ("1" if sys.platform == "darwin" else "")
