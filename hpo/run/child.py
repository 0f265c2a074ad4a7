"""A worker that `hpo launch` started. It reads its assignment from stdin, and writes events to stdout."""

import logging
import os
import signal
import sys
import threading
import time
from typing import Literal

from hpo.config.file import StudyFile
from hpo.machine import take_share
from hpo.run.outages import is_outage
from hpo.run.ranks import Ranks
from hpo.run.worker import join, serve
from hpo.signals import exit_on_signals
from hpo.study.memory import expected_bytes
from hpo.workspace import Workspace
from storage import ArtifactError, StorageError, TooManyFailures, Unreachable
from trainers.errors import InputError, Unavailable
from trainers.values import Value

STOP_SECONDS = 30
"""How long a worker gets to hand its trials back."""
ERRORS = {
    kind.__name__: kind
    for kind in (InputError, Unavailable, StorageError, ArtifactError, TooManyFailures, Unreachable)
}


class Assignment(Value):
    file: StudyFile
    workers: int
    repeatable: bool = False
    lower_budget: bool = False
    reset_failures: bool = False


class Event(Value):
    kind: Literal["joined", "progress", "warning", "error"]
    text: str = ""
    error: str = ""
    """A key of ERRORS."""
    done: int = 0
    total: int = 0
    """On joining, the bytes that a worker needs."""


class _Reporter(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        # What libraries print goes to the log, with stderr.
        self._pipe = os.dup(1)
        os.dup2(2, 1)

    def send(self, event: Event) -> None:
        try:
            os.write(self._pipe, f"{event.model_dump_json()}\n".encode())
        except BrokenPipeError:
            return  # The launcher is gone, and this worker is about to follow.

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING or getattr(record, "shown", False):
            self.send(Event(kind="warning", text=record.getMessage()))

    def progress(self, doing: str, done: int, total: int) -> None:
        self.send(Event(kind="progress", text=doing, done=done, total=total))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the launcher's to pass on.
    assignment, reporter = Assignment.model_validate_json(sys.stdin.buffer.readline()), _Reporter()
    logging.basicConfig(format="%(asctime)s %(message)s")
    for package in "hpo", "storage", "trainers":
        logging.getLogger(package).setLevel(logging.INFO)
        logging.getLogger(package).addHandler(reporter)
    threading.Thread(target=_leave_with_launcher, daemon=True).start()
    try:
        with exit_on_signals(), take_share(assignment.workers):
            study, samples = join(assignment.file, Workspace(wait=60), reporter.progress, assignment.workers)
            if assignment.lower_budget:
                study.queue.lower_budget(assignment.file.search.trials)
            if assignment.reset_failures:
                study.queue.reset_failures()
            reporter.send(Event(kind="joined", total=expected_bytes(samples, study.definition)))
            serve(
                study,
                samples,
                Ranks(),
                reporter.progress,
                assignment.workers,
                repeatable=assignment.repeatable,
            )
    except (InputError, StorageError) as error:
        kind = next(kind for kind in type(error).__mro__ if kind.__name__ in ERRORS)
        if is_outage(error):  # Its cause does not reach the launcher.
            kind = Unreachable if isinstance(error, StorageError) else Unavailable
        reporter.send(Event(kind="error", text=str(error), error=kind.__name__))
        sys.exit(1)


def _leave_with_launcher() -> None:
    os.read(0, 1)  # Returns once the launcher's end is closed, however the launcher died.
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(STOP_SECONDS)
    os._exit(1)
