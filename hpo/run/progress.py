"""Progress on stderr: live bars in a terminal, and now and then a plain line anywhere else."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TextColumn

if TYPE_CHECKING:
    from storage import Counts

LINE_SECONDS = 15
"""The least time between two plain lines about one thing."""


@dataclass
class _Bar:
    task: TaskID
    since: float
    first: int
    """What was done already when the bar appeared, which says nothing of the pace."""
    done: int
    moved: float
    printed: float

    def left(self, total: int, now: float) -> str:
        if not self.first < self.done < total:
            return ""
        pace = (self.moved - self.since) / (self.done - self.first)
        # The count may not move for a long while, as when a stack of trials ends all at once.
        return f"about {duration(max(pace * (total - self.done) - (now - self.moved), pace))} left"


class Display:
    """An instance is also a `trainers.values.Progress`."""

    def __init__(self, console: Console | None = None) -> None:
        self.console = console or Console(stderr=True, markup=False, highlight=False, emoji=False)
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(24),
            TextColumn("{task.fields[text]}"),
        )
        self._live = Progress(
            SpinnerColumn(),
            *columns,
            console=self.console,
            transient=True,
            refresh_per_second=4,
            disable=not self.console.is_interactive,
        )
        self._bars: dict[str, _Bar] = {}
        self._over: set[str] = set()

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._live.disable:
            self._live.stop()

    def say(self, text: str) -> None:
        self.console.print(text, markup=False, soft_wrap=True)

    def trials(self, counts: Counts, budget: int) -> None:
        others = {state: n for state, n in asdict(counts).items() if n and state != "complete"}
        self("Trials", counts.finished, budget, *(f"{n} {state}" for state, n in others.items()))

    def __call__(self, doing: str, done: int, total: int, *details: str) -> None:
        """A total of 0 says that the job was given up."""
        now = time.monotonic()
        if total == 0:
            self._drop(doing)
            return
        if doing not in self._bars:
            # Several workers report on one cache, and the last of them may be late.
            if done >= total or doing in self._over:
                return
            task = self._live.add_task(doing[:1].upper() + doing[1:], total=total, text="")
            self._bars[doing] = _Bar(task, now, done, done, now, now - LINE_SECONDS + 3)
        bar = self._bars[doing]
        if done > bar.done:
            bar.done, bar.moved = done, now
        text = ", ".join(filter(None, (f"{bar.done:,} of {total:,}", *details, bar.left(total, now))))
        self._live.update(bar.task, completed=bar.done, total=total, text=text)
        # While nothing moves, the pauses between lines grow, so that the log of a long trial stays short.
        if self._live.disable and now - bar.printed >= max(LINE_SECONDS, min(bar.printed - bar.moved, 3600)):
            self.say(f"{doing[:1].upper()}{doing[1:]}: {text}")
            bar.printed = now
        if done >= total:
            self._drop(doing)
            self._over.add(doing)

    def _drop(self, doing: str) -> None:
        if doing in self._bars:
            self._live.remove_task(self._bars.pop(doing).task)


def follow(counts: Callable[[], Counts], budget: int, until: Callable[[], bool], every: float = 1.0) -> None:
    """Show a study's progress, whoever runs it, until `until()`."""
    with Display() as display:
        while not until():
            display.trials(counts(), budget)
            time.sleep(every)


def duration(seconds: float) -> str:
    for unit, size in ("days", 86400), ("h", 3600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
