"""The CPU time that a study's methods take to fit. It is kept with the study, as it is spent."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

RESOLUTION = 0.1
"""In seconds. Less than this is not worth a transaction, and waits for the next fit."""


def cpu_seconds() -> float:
    """Of this process's threads, and of the processes that it started, as an estimator's `n_jobs` does."""
    living = 0.0
    for child in multiprocessing.active_children():
        with suppress(psutil.NoSuchProcess):
            living += sum(psutil.Process(child.pid).cpu_times()[:4])
    ended = os.times()
    return time.process_time() + living + ended.children_user + ended.children_system


class Meter:
    def __init__(self, store: Callable[[float], None]) -> None:
        """`store` is given the seconds that have been counted so far."""
        self._store = store
        self._seconds, self._stored = 0.0, -RESOLUTION
        self._since: float | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        """A block that fails counts too, and one within another counts once."""
        outermost = self._since is None
        if outermost:
            self._since = cpu_seconds()
        try:
            yield
        except Exception:
            self.lap()
            raise
        else:
            self.lap()
        finally:
            if outermost:
                self._since = None

    def lap(self) -> None:
        """Within a long block, so that a worker which is stopped takes little time away with it."""
        if self._since is None:
            return
        now = cpu_seconds()
        self._seconds, self._since = self._seconds + max(now - self._since, 0), now
        if self._seconds - self._stored >= RESOLUTION:
            self.flush()

    def flush(self) -> None:
        if self._seconds > self._stored:
            self._store(self._seconds)
            self._stored = self._seconds
