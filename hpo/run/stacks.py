"""From a batch of claimed trials to their records. Whatever goes wrong in one trial stays with it."""

import gc
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import torch

from hpo.config.space import MethodSpace
from hpo.front.records import DEVICE, EPOCH, Measured, measured
from hpo.run.claimed import ClaimedTrial
from hpo.run.ranks import Ranks
from hpo.run.scorers import Scorers
from hpo.run.snapshots import Snapshots
from storage import StorageError
from trainers.errors import Diverged, InputError, UnusableModel
from trainers.methods import STACKED
from trainers.nn.device import on_own_stream
from trainers.plugins import refusing_exit
from trainers.protocols import Checkpoint, Epoch, Trainer
from trainers.values import Progress, silent

log = logging.getLogger(__name__)

STACK = 32
"""The most trials that a worker claims at once."""
BACKLOG = 3
"""How many claims' worth of trials may wait to be scored, before training waits too."""
MOMENT = 0.1
"""Seconds in which a discrete release is scored. Each that is recorded makes the next stack wider."""

# No fault of the trial: these end the worker, and its trials are tried again.
_FATAL = InputError, StorageError, torch.AcceleratorError


class _Trained(NamedTuple):
    trial: ClaimedTrial
    checkpoint: Checkpoint
    measure: Callable[[], Measured]


class _Stopped(Exception):
    """The trial in training went to another worker."""


@dataclass(frozen=True)
class Runner:
    trainers: Mapping[str, Trainer]
    spaces: Mapping[str, MethodSpace]
    epochs: int
    ranks: Ranks
    progress: Progress
    finished: Callable[[int], None] | None = None
    """Told the number of each trial that is completed here."""
    scorers: Scorers | None = None
    in_turn: bool = False
    refusals: set[str] = field(default_factory=set)
    """The reasons of the trials that failed because a user's method returned an unusable model."""
    _beside: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "scoring"))
    _scoring: dict[Future[Measured | None], _Trained] = field(default_factory=dict)
    """The trials that are being scored, or wait for that, while others train."""
    _untold: list[int] = field(default_factory=list)
    """`finished` is not called during a training, which would take the blame for its errors."""

    @property
    def limit(self) -> int:
        return 1 if any(trainer.slow for trainer in self.trainers.values()) else STACK

    def run(self, batch: Sequence[ClaimedTrial]) -> None:
        stacks = defaultdict(list)
        for trial in batch:
            recipe = trial.recipe
            stacks[recipe.method, self.trainers[recipe.method].stack_key(recipe)].append(trial)
        for (method, _), stack in stacks.items():
            self._run_stack(self.trainers[method], stack)
        if self.scorers:
            self._collect()  # those of earlier stacks, which would cut the wait short
            self._collect(MOMENT)
        self._tell()

    @property
    def overlaps(self) -> bool:
        """Attackers mostly use the CPU, and a GPU would wait for them."""
        return self.limit == 1 and not self.in_turn and self.ranks.accelerator.device.type != "cpu"

    def idle(self, seconds: float) -> None:
        """Wait so long, or until a trial has been scored."""
        if self._scoring:
            self._collect(seconds)
            self._tell()
        else:
            time.sleep(seconds)

    def close(self) -> None:
        """Drop the trials that wait for the thread. One that it has begun runs to its end."""
        self._beside.shutdown(wait=False, cancel_futures=True)

    def train_along(self) -> None:
        """What every rank but the first does, until that one leaves."""

        def follow(_: Epoch) -> None:
            if not self.ranks.listen():
                raise _Stopped

        while True:
            recipes, snapshot = self.ranks.listen()
            try:
                with suppress(_Stopped):
                    self.trainers[recipes[0].method].fit(recipes, follow, snapshot)
            except _FATAL:
                raise
            except Exception as error:
                self.ranks.regroup(error)

    def _run_stack(self, trainer: Trainer, stack: list[ClaimedTrial]) -> None:
        try:
            checkpoints = self._fit(trainer, stack)
        except _Stopped:
            return
        except UnusableModel as error:
            if not self.spaces[stack[0].recipe.method].varies:
                raise  # Every trial of the method would return the same.
            self.refusals.add(reason := str(error))
        except _FATAL:
            raise
        except Exception as error:
            if trainer.distributed:
                self.ranks.regroup(error)
            reason = self._reason(stack[0], error)
        else:
            for trial, checkpoint in zip(stack, checkpoints, strict=True):
                self._score(trainer, trial, checkpoint)
            return
        # Outside the handler, whose traceback would keep the failed model in memory.
        gc.collect()
        torch.cuda.empty_cache()
        if len(stack) == 1:
            stack[0].fail(reason)
            return
        for trial in stack:
            self._run_stack(trainer, [trial])

    def _fit(self, trainer: Trainer, stack: list[ClaimedTrial]) -> Sequence[Checkpoint | None]:
        """A slow trial comes alone. It is saved now and then."""
        recipes, trial = [trial.recipe for trial in stack], stack[0]
        snapshot, doing = trial.snapshot() if trainer.slow else None, f"Epochs of trial {trial.number}"
        progress = self.progress if trainer.slow else silent
        tell = self.ranks.tell if trainer.distributed else lambda order: None
        snapshots = Snapshots(trial)

        def monitor(epoch: Epoch) -> None:
            goes_on = not trainer.slow or snapshots.wait()
            tell(goes_on)
            if not goes_on:
                raise _Stopped
            if trainer.slow:
                snapshots.offer(epoch.snapshot)
                progress(doing, epoch.number, self.epochs)
                self._collect()

        tell((recipes, snapshot))
        try:
            progress(doing, 0, self.epochs)
            with refusing_exit(f"Training with {trial.recipe.method}"):
                return trainer.fit(recipes, monitor, snapshot)
        finally:
            progress(doing, 0, 0)
            snapshots.wait()

    def _score(self, trainer: Trainer, trial: ClaimedTrial, checkpoint: Checkpoint | None) -> None:
        if checkpoint is None:
            trial.fail(self._reason(trial, Diverged("the validation loss is not finite")))
            return
        recipe, content = trial.recipe, checkpoint.content
        measure = partial(measured, trainer, recipe, content, baseline=trial.baseline)
        trained = _Trained(trial, checkpoint, measure)
        if self.scorers and recipe.method in STACKED:
            self._scoring[self.scorers.submit(recipe, content, baseline=trial.baseline)] = trained
        elif self.overlaps:
            device = self.ranks.accelerator.device
            self._scoring[self._beside.submit(on_own_stream, measure, device)] = trained
        else:
            self._record(trained)
        while len(self._scoring) > BACKLOG * self.limit:
            self._collect(None)
        self._tell()

    def _collect(self, seconds: float | None = 0) -> None:
        """Record the trials that have been scored, after waiting so long for the first."""
        while done := wait(self._scoring, seconds, FIRST_COMPLETED).done:
            for future in [future for future in self._scoring if future in done]:
                self._record(self._scoring.pop(future), future.result)
            seconds = 0

    def _record(self, trained: _Trained, scored: Callable[[], Measured | None] = lambda: None) -> None:
        trial, checkpoint, measure = trained
        try:
            with refusing_exit(f"Measuring trial {trial.number}"):
                values, attrs = scored() or measure()
        except _FATAL:
            raise
        except Exception as error:
            trial.fail(self._reason(trial, error))
        else:
            attrs |= {EPOCH: checkpoint.epoch, DEVICE: self.ranks.device_name}
            if trial.complete(values, attrs, checkpoint.content):
                self._untold.append(trial.number)

    def _tell(self) -> None:
        while self._untold:
            number = self._untold.pop(0)
            if self.finished:
                self.finished(number)

    def _reason(self, trial: ClaimedTrial, error: Exception) -> str:
        """Short, and free of sizes and addresses where it can be, so that `hpo status` can count it."""
        if isinstance(error, Diverged):
            if "lr" in self.spaces[trial.recipe.method].parameters:
                return f"it diverged ({error}); lower search.lr"
            return f"{trial.recipe.method} gave NaN or infinity ({error})"
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            return "out of memory; use fewer workers, or a new study with a lower train.batch_size"
        log.info("An unexpected error in a trial:", exc_info=error)
        return f"{type(error).__name__}: {error}".partition("\n")[0][:300]
