"""A trial in a worker's hands, and all that is stored for it."""

import logging
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from hpo.front.objectives import objectives_of
from hpo.front.records import CHECKPOINT, RECIPE, is_unpenalised
from hpo.search.samplers import Values
from hpo.signals import uninterrupted
from hpo.study.stored import StoredStudy
from storage import ArtifactError, Claim, Unreachable
from trainers.metrics.results import Objectives

log = logging.getLogger(__name__)

SNAPSHOT_SECONDS = 120.0
"""The least time between two. On a GPU, writing one can take longer than an epoch."""


class ClaimedTrial:
    """Bytes are stored before the database names them, and removed only once it no longer needs them."""

    def __init__(self, claim: Claim, study: StoredStudy) -> None:
        self.number = claim.number
        self.recipe = study.definition.recipe(claim.attrs[RECIPE])
        self.unpenalised = is_unpenalised(claim.attrs)
        self._claim, self._queue, self._artifacts = claim, study.queue, study.workspace.artifacts
        self._snapshot, self._objectives = claim.checkpoint, objectives_of(study.definition)

    def snapshot(self) -> bytes | None:
        """Where an earlier worker left off."""
        try:
            return self._artifacts.get(self._snapshot) if self._snapshot else None
        except Unreachable:
            raise
        except ArtifactError as error:
            log.warning("Trial %d starts again from its first epoch. %s", self.number, error)
            return None

    def save(self, snapshot: bytes) -> bool:
        """False if the trial has gone to another worker meanwhile."""
        with uninterrupted():
            artifact = self._put(snapshot)
            kept = self._clean_up(self._queue.checkpoint(self._claim, artifact), artifact)
            self._snapshot = artifact
            return kept

    def complete(self, values: Values, attrs: Mapping[str, Any], weights: bytes) -> bool:
        with uninterrupted():
            artifact = self._put(weights)
            recorded = self._queue.finish(self._claim, values, attrs, {CHECKPOINT: artifact})
            if self._clean_up(recorded, artifact):
                named = dict(zip(Objectives.model_fields, values, strict=True))
                figures = (
                    f"{each.word} {each.reading(named[key]):.3f}" for key, each in self._objectives.items()
                )
                log.info("Trial %d on validation rows: %s", self.number, ", ".join(figures))
        return recorded

    def fail(self, reason: str) -> None:
        with uninterrupted():
            if self._clean_up(self._queue.fail(self._claim, reason)):
                log.warning("Trial %d failed: %s", self.number, reason)

    def _clean_up(self, recorded: bool, artifact: str | None = None) -> bool:
        self._artifacts.discard(self._snapshot if recorded else artifact)
        if not recorded:
            log.warning("Trial %d went to another worker while this one was silent.", self.number)
        return recorded

    def _put(self, content: bytes) -> str:
        """Hours of training may be at stake, so a full disk or a lost bucket gets some minutes to recover."""
        patience = 5 * self._queue.grace
        deadline = None
        while True:
            try:
                return self._artifacts.put(content)
            except ArtifactError as error:
                if deadline is None:
                    log.warning("%s Trying again for %.0f seconds.", error, patience)
                    deadline = time.monotonic() + patience
                elif time.monotonic() > deadline:
                    raise Unreachable(str(error)) from None
                time.sleep(self._queue.grace / 6)


class Snapshots:
    """A slow trial is saved by the clock, and while its training goes on."""

    def __init__(self, trial: ClaimedTrial) -> None:
        self._trial, self._last = trial, time.monotonic()
        self._writer = ThreadPoolExecutor(1, "snapshots")
        self._writing: Future[bool] | None = None

    def offer(self, snapshot: Callable[[], bytes]) -> None:
        """After an epoch, and after `wait`."""
        if time.monotonic() - self._last >= SNAPSHOT_SECONDS:
            self._writing = self._writer.submit(self._trial.save, snapshot())
            self._last = time.monotonic()

    def wait(self) -> bool:
        """Before anything else is stored for the trial. False if it has gone to another worker."""
        with uninterrupted():
            return self._writing is None or self._writing.result()
