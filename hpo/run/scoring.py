"""Scoring trained trials through an executor: in turn, in a thread, or in processes on spare cores.

A GPU trains a stack in under a second, and one trial's attackers take up to several, mostly on the CPU.
So beside a GPU, trials are scored while the next ones train.
"""

import logging
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

import psutil

from hpo.config.definition import Definition
from hpo.front.records import TrialFigures, measured
from hpo.run.claimed import ClaimedTrial
from hpo.study.trainers import Trainers
from trainers.context import Context
from trainers.plugins import refusing_exit
from trainers.protocols import Checkpoint, Trainer
from trainers.recipe import Recipe

log = logging.getLogger(__name__)


class Trained(NamedTuple):
    trial: ClaimedTrial
    checkpoint: Checkpoint
    trainer: Trainer


class InTurn(Executor):
    """Runs each call at once, in the caller's thread."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class Scoring:
    """A worker's trials that are being scored, or wait for that."""

    def __init__(self, definition: Definition, context: Context, *, thread: bool, processes: int) -> None:
        """The `processes` score stacked trials. The worker scores all others, in a `thread` or in turn."""
        self._definition, self._context, self.processes = definition, context, processes
        self._here = _thread(context) if thread else InTurn()
        self._pending: dict[Future[TrialFigures], tuple[Trained, Executor]] = {}
        self._briefing = NamedTemporaryFile(prefix="fairfront-scorers-") if processes else None  # noqa: SIM115
        self._pool = self._start_pool()

    def __len__(self) -> int:
        return len(self._pending)

    def submit(self, trained: Trained, *, here: bool = False) -> None:
        trial, checkpoint, trainer = trained
        order = trial.recipe, checkpoint.content, trial.unpenalised
        while not here and self._pool and self._definition.methods[trial.recipe.method].cost == "stacked":
            try:
                future = self._pool.submit(_score_in_scorer, self._briefed, *order)
            except BrokenExecutor:
                self._shrink(self._pool)
            else:
                self._pending[future] = trained, self._pool
                return
        self._pending[self._here.submit(_score, trainer, *order)] = trained, self._here

    def scored(self, seconds: float | None) -> Iterator[tuple[Trained, Future[TrialFigures]]]:
        """The trials that are done, after waiting so long for the first."""
        while done := wait(self._pending, seconds, FIRST_COMPLETED).done:
            for future in [future for future in self._pending if future in done]:
                trained, executor = self._pending.pop(future)
                if executor is self._here or not (error := future.exception()):
                    yield trained, future
                elif isinstance(error, BrokenExecutor):
                    self._shrink(executor)
                    self.submit(trained)
                else:
                    log.info("A scorer leaves trial %d to its worker: %r", trained.trial.number, error)
                    self.submit(trained, here=True)
            seconds = 0

    def close(self) -> None:
        """Drop the trials that wait. One that the thread has begun runs to its end."""
        self._here.shutdown(wait=False, cancel_futures=True)
        if self._pool:
            self._pool.shutdown(kill_workers=True)
        if self._briefing:
            self._briefing.close()

    @cached_property
    def _briefed(self) -> str:
        """The path of the file from which each scorer reads the study, once."""
        assert self._briefing
        pickle.dump((self._definition, self._context.portable()), self._briefing)
        self._briefing.flush()
        return self._briefing.name

    def _start_pool(self) -> Any:
        from joblib.externals.loky import ProcessPoolExecutor

        if not (self._briefing and self.processes):
            return None
        pool = ProcessPoolExecutor(
            self.processes,
            initializer=_become_scorer,
            initargs=(os.getpid(), self._briefing.name),
            # A safe path keeps the modules in the user's folder from shadowing the libraries.
            env={"CUDA_VISIBLE_DEVICES": "-1", "OMP_NUM_THREADS": "1", "PYTHONSAFEPATH": "1"},
        )
        pool.submit(int)  # This starts them, so they import their libraries while the worker imports its own.
        return pool

    def _shrink(self, broken: Any) -> None:
        """One death breaks a whole pool."""
        if broken is self._pool:
            self.processes -= 1
            log.warning("A scorer died, perhaps for lack of memory. %d are left.", self.processes)
            self._pool.shutdown(kill_workers=True)
            self._pool = self._start_pool()


def _score(trainer: Trainer, recipe: Recipe, checkpoint: bytes, unpenalised: bool) -> TrialFigures:
    with refusing_exit(f"Measuring a trial of {recipe.method}"):
        return measured(trainer, recipe, checkpoint, baseline=unpenalised)


def _thread(context: Context) -> Executor:
    from trainers.nn.device import use_scoring_stream

    return ThreadPoolExecutor(1, "scoring", initializer=use_scoring_stream, initargs=(context.device,))


def _become_scorer(worker: int, briefing: str) -> None:
    from joblib.externals.loky import process_executor

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the worker's to act on.
    threading.Thread(target=_leave_with, args=(worker, briefing), daemon=True).start()
    os.dup2(2, 1)  # for what libraries print
    # loky would take the study's rows for a leak, and replace the process.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    from trainers.metrics.privacy import attackers  # noqa: F401  # slow to import, and there is time now


def _leave_with(worker: int, briefing: str) -> None:
    """loky's processes would outlive a worker that is killed, as would any that a user's attacker started."""
    while os.getppid() == worker:
        time.sleep(0.5)
    Path(briefing).unlink(missing_ok=True)
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.terminate()
    os._exit(0)


def _score_in_scorer(briefing: str, recipe: Recipe, checkpoint: bytes, unpenalised: bool) -> TrialFigures:
    return _score(_trainers(briefing)(recipe), recipe, checkpoint, unpenalised)


@cache
def _trainers(briefing: str) -> Trainers:
    with Path(briefing).open("rb") as file:
        return Trainers(*pickle.load(file))
