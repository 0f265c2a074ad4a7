"""From a batch of claimed trials to their records. Whatever goes wrong in one trial stays with it."""

import gc
import logging
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from hpo.front.records import DEVICE, EPOCH
from hpo.run.claimed import ClaimedTrial, Snapshots
from hpo.run.ranks import Ranks
from hpo.run.schedule import Schedule
from hpo.run.scoring import Scoring, Trained
from hpo.study.cpu import Meter
from hpo.study.trainers import Fitted, Trainers
from storage import ArtifactError, StorageError, TooManyFailures, Unreachable
from trainers.errors import Diverged, InputError, UnusableModel
from trainers.plugins import refusing_exit
from trainers.protocols import Checkpoint, Epoch, Trainer
from trainers.recipe import Recipe
from trainers.values import Progress, silent

log = logging.getLogger(__name__)

BACKLOG = 3
"""How many claims' worth of trials may wait to be scored, before training waits too."""
DISCRETE_SCORING_SECONDS = 0.1
"""In which a scorer measures a discrete release. Each that is recorded makes the next stack wider."""


def _fatal() -> tuple[type[Exception], ...]:
    """No fault of the trial: these end the worker, and its trials are tried again.

    Here and below, torch counts only if a method has imported it, which rules never do.
    """
    torch = sys.modules.get("torch")
    return InputError, StorageError, *([torch.AcceleratorError] if torch else [])


def _out_of_memory(error: Exception) -> bool:
    torch = sys.modules.get("torch")
    kinds = MemoryError, *([torch.OutOfMemoryError] if torch else [])
    return isinstance(error, kinds) or "can't allocate memory" in str(error)


class _Stopped(Exception):
    """The trial in training went to another worker."""


@dataclass
class Runner:
    trainers: Trainers
    schedule: Schedule
    scoring: Scoring
    ranks: Ranks
    meter: Meter
    progress: Progress
    finished: Callable[[int], None]
    """Told the number of each trial that is completed here."""
    _unreported: list[int] = field(default_factory=list)
    """`finished` is not called during a training, which would take the blame for its errors."""
    _refusals: set[str] = field(default_factory=set)
    """The reasons of the trials that failed because a user's method returned an unusable model."""

    def run(self, batch: Sequence[ClaimedTrial]) -> None:
        stacks = defaultdict(list)
        priority = partial(self.schedule.priority, scorers=self.scoring.processes > 0)
        for trial in sorted(batch, key=lambda trial: priority(trial.recipe.method)):
            if trainer := self._trainer(trial):
                recipe = trial.recipe
                stacks[recipe.method, recipe.backbone_trial, trainer.stack_key(recipe)].append(trial)
        for stack in stacks.values():
            self._run_stack(self.trainers(stack[0].recipe), stack)
        self._record(DISCRETE_SCORING_SECONDS)
        self._report()

    def idle(self, seconds: float) -> None:
        """Wait so long, or until a trial has been scored."""
        if len(self.scoring):
            self._record(seconds)
            self._report()
        else:
            time.sleep(seconds)

    @contextmanager
    def blaming_the_method(self) -> Iterator[None]:
        """A study that stops over a method's unusable models has wrong input, and the exit status says so."""
        try:
            yield
        except TooManyFailures as error:
            if any(reason.rstrip(".") in str(error) for reason in self._refusals):
                raise InputError(str(error)) from None
            raise

    def _trainer(self, trial: ClaimedTrial) -> Trainer | None:
        """A backbone whose weights are lost fails its heads, and the study goes on with the others."""
        try:
            with self.meter.running(), refusing_exit(f"Preparing {trial.recipe.method}"):
                return self.trainers(trial.recipe)
        except Unreachable:
            raise
        except ArtifactError as error:
            log.warning("%s", error)
            trial.fail(f"the weights of its backbone, trial {trial.recipe.backbone_trial}, are lost")
            return None

    def _run_stack(self, trainer: Trainer, stack: list[ClaimedTrial]) -> None:
        try:
            checkpoints = self._fit(trainer, stack)
        except _Stopped:
            return
        except UnusableModel as error:
            if not self.schedule.methods[stack[0].recipe.method].varies:
                raise  # Every trial of the method would return the same.
            self._refusals.add(reason := str(error))
        except _fatal():
            raise
        except Exception as error:
            if self.ranks.share(trainer):
                self.ranks.regroup(error)
            reason = self._reason(stack[0], error)
        else:
            for trial, checkpoint in zip(stack, checkpoints, strict=True):
                self._score(trainer, trial, checkpoint)
            return
        # Outside the handler, whose traceback would keep the failed model in memory.
        gc.collect()
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()
        if len(stack) == 1:
            stack[0].fail(reason)
            return
        for trial in stack:
            self._run_stack(trainer, [trial])

    def _fit(self, trainer: Trainer, stack: list[ClaimedTrial]) -> Sequence[Checkpoint | None]:
        """A slow trial comes alone, and is saved now and then."""
        recipes, trial = [trial.recipe for trial in stack], stack[0]
        slow, epochs = self.schedule.cost(trial.recipe.method) == "slow", self.schedule.file.train.epochs
        snapshots, snapshot = Snapshots(trial), trial.snapshot() if slow else None
        progress, doing = self.progress if slow else silent, f"Epochs of trial {trial.number}"
        tell = self.ranks.tell if self.ranks.share(trainer) else lambda order: None

        def monitor(epoch: Epoch) -> None:
            goes_on = snapshots.wait()
            tell(goes_on)
            if not goes_on:
                raise _Stopped
            if slow:
                self.meter.lap()
                snapshots.offer(epoch.snapshot)
                progress(doing, epoch.number, epochs)
                self._record()

        tell((recipes, snapshot, self._backbones_for_ranks(trial.recipe)))
        try:
            progress(doing, 0, epochs)
            with self.meter.running(), refusing_exit(f"Training with {trial.recipe.method}"):
                return trainer.fit(recipes, monitor, snapshot)
        finally:
            progress(doing, 0, 0)
            snapshots.wait()

    def _backbones_for_ranks(self, recipe: Recipe) -> dict[int, Fitted]:
        """The other ranks do not reach the database."""
        if recipe.backbone_trial is None or self.ranks.accelerator.num_processes == 1:
            return {}
        return {recipe.backbone_trial: self.trainers.backbone(recipe.backbone_trial)}

    def _score(self, trainer: Trainer, trial: ClaimedTrial, checkpoint: Checkpoint | None) -> None:
        if checkpoint is None:
            trial.fail(self._reason(trial, Diverged("the validation loss is not finite")))
            return
        self.scoring.submit(Trained(trial, checkpoint, trainer))
        self._record()
        while len(self.scoring) > BACKLOG * self.schedule.claim_size:
            self._record(None)
        self._report()

    def _record(self, seconds: float | None = 0) -> None:
        """Store the trials that have been scored, after waiting so long for the first."""
        for (trial, checkpoint, _), scored in self.scoring.scored(seconds):
            try:
                values, attrs = scored.result()
            except _fatal():
                raise
            except Exception as error:
                trial.fail(self._reason(trial, error))
            else:
                attrs |= {EPOCH: checkpoint.epoch, DEVICE: self.ranks.device_name}
                if trial.complete(values, attrs, checkpoint.content):
                    self._unreported.append(trial.number)

    def _report(self) -> None:
        while self._unreported:
            self.finished(self._unreported.pop(0))

    def _reason(self, trial: ClaimedTrial, error: Exception) -> str:
        """Short, and free of sizes and addresses where it can be, so that `hpo status` can count it."""
        if isinstance(error, Diverged):
            if "lr" in self.schedule.methods[trial.recipe.method].parameters:
                return f"it diverged ({error}); lower search.lr"
            return f"{trial.recipe.method} gave NaN or infinity ({error})"
        if _out_of_memory(error):
            return "out of memory; use fewer workers, or a new study with a lower train.batch_size"
        log.info("An unexpected error in a trial:", exc_info=error)
        return f"{type(error).__name__}: {error}".partition("\n")[0][:300]


def train_along(trainers: Trainers, ranks: Ranks) -> None:
    """What every rank but the first does, until that one leaves."""

    def follow(_: Epoch) -> None:
        if not ranks.listen():
            raise _Stopped

    while True:
        recipes, snapshot, backbones = ranks.listen()
        trainers.backbone = backbones.__getitem__
        try:
            with suppress(_Stopped):
                trainers(recipes[0]).fit(recipes, follow, snapshot)
        except _fatal():
            raise
        except Exception as error:
            ranks.regroup(error)
