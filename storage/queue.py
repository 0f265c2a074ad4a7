"""One study's queue of trials. Every change to it is one transaction under the study's lock."""

import json
import logging
import math
import os
import socket
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar
from uuid import uuid4

import optuna
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import Row, TableClause, case, delete, func, insert, select, update

from storage import tables
from storage.artifacts import ATTRIBUTE, describe
from storage.cache import FROM_OUTSIDE, TrialCache, id_of
from storage.errors import StorageError, TooManyFailures
from storage.leases import Claim, Counts, Lease, Ledger, Propose, enqueued_query, grace_seconds
from storage.link import OUTAGE_SECONDS, Link
from storage.tables import existing_studies, leases, optuna_system_attrs, studies

T = TypeVar("T")
log = logging.getLogger(__name__)

# Keys among the study's system attributes.
_SHARED = "fairfront:shared:"
_REVISION = "fairfront:revision"
_CPU = "fairfront:cpu:"


class Queue:
    """A study as one worker or reader sees it. Its methods wait out an outage of up to half an hour."""

    def __init__(self, link: Link, study_id: int, uuid: str, name: str, definition: dict[str, Any]) -> None:
        self.name, self.definition = name, definition
        self.grace = grace_seconds()
        self._link, self._id = link, study_id
        self._row = select(studies).select_from(existing_studies).where(studies.c.uuid == uuid)
        self._worker = _process(os.getpid()) + uuid4().hex[:8]
        self._turn = threading.Lock()
        self._cache: TrialCache | None = None
        self._revision: str | None = None

    @property
    def study(self) -> optuna.Study:
        """As Optuna has it. Of the trials that are added through it, the queue runs the enqueued."""
        return self._link.with_retries(
            lambda: optuna.load_study(study_name=self.name, storage=self._link.optuna)
        )

    @property
    def stated_budget(self) -> int:
        return self._existing(self._link.read(self._row)).budget

    @property
    def budget(self) -> int:
        """With room for the trials that have been enqueued."""
        stated = self.stated_budget
        ((enqueued,),) = self._link.read(enqueued_query(self._id))
        return self.counts().budget(stated, enqueued) if enqueued else stated

    def trials(self) -> list[FrozenTrial]:
        """Every trial, by number, shared with the cache: do not change them.

        One that was added or completed from outside the queue appears as failed.
        """
        self._existing(self._link.read(self._row))
        # The cache never reads a finished trial twice, so it is dropped when anyone has revised one.
        if (revision := self._study_attr(_REVISION)) != self._revision:
            with self._turn:
                self._cache, self._revision = None, revision
        return self._link.with_retries(lambda: self._cached().study.get_trials(deepcopy=False))

    def counts(self) -> Counts:
        return Counts.of(self._link.read(Counts.query(self._id)))

    def failures(self) -> dict[str, int]:
        """How many trials failed for each reason, the commonest first."""
        reason = case((tables.from_outside, FROM_OUTSIDE), else_=leases.c.failure)
        query = select(reason, func.count()).select_from(tables.trials_with_leases).group_by(reason)
        rows = self._link.read(query.where(tables.optuna_trials.c.study_id == self._id, reason.is_not(None)))
        return dict(sorted(map(tuple, rows), key=lambda row: (-row[1], row[0])))

    def raise_budget(self, budget: int) -> None:
        """It never lowers it, so a worker with an older study file cannot cut a study short."""
        self._change(lambda ledger: ledger.amend(budget=max(budget, ledger.budget)))

    def lower_budget(self, budget: int) -> None:
        """To `budget`, or to the trials that are finished or running if they are more."""

        def lower(ledger: Ledger) -> None:
            counts = ledger.counts()
            ledger.amend(budget=min(ledger.budget, max(budget, counts.finished + counts.running)))

        self._change(lower)

    def is_failing(self) -> bool:
        """Whether so many trials have failed that no more are proposed."""
        return self._change(lambda ledger: ledger.failing(ledger.counts()))

    def reset_failures(self) -> None:
        """Let a study that stopped for its failures go on."""

        def reset_failures(ledger: Ledger) -> None:
            if ledger.failing(counts := ledger.counts()):
                ledger.amend(forgiven=counts.failed)

        self._change(reset_failures)

    def claim(self, limit: int, *, in_flight: int | None, propose: Propose, workers: int = 1) -> list[Claim]:
        """Up to `limit` trials, retries first, and no more than this worker's share of what is left.

        `in_flight` caps the trials that run at once, and `workers` is how many are known to be on their
        way. An empty list means that the study is done, or that its last trials are with other workers.
        """
        token = uuid4().hex

        def claim(ledger: Ledger) -> list[Claim] | None:
            ledger.record_heartbeat(self._worker)
            peers = max(workers, len(ledger.living()))
            counts = ledger.counts()
            budget = counts.budget(ledger.budget, ledger.enqueued())
            left = min(budget - counts.finished, in_flight or budget)
            if left > 0 and ledger.failing(counts) and not counts.running + counts.waiting:
                return None
            # The commit of an earlier attempt may have arrived although its answer did not.
            if not ledger.find(leases.c.token == token):
                room = min(limit, left - counts.running, math.ceil(left / peers))
                ledger.deal(max(room, 0), counts, propose, self._worker, token)
                if budget > ledger.budget:
                    dealt = ledger.counts()
                    ledger.amend(budget=max(ledger.budget, dealt.finished + dealt.running + dealt.waiting))
            attrs = ledger.cache.get_trial_user_attrs
            return [
                Claim(lease.number, lease.proposal, attrs(lease.trial_id), lease.checkpoint, token)
                for lease in ledger.find(leases.c.token == token)
            ]

        self.trials()  # Reads the peers' results now, and not under the lock.
        claims = self._change(claim)
        if claims is None:
            reason, count = next(iter(self.failures().items()), ("marked as failed in the dashboard", 0))
            raise TooManyFailures(
                f"Study {self.name!r} stopped because too many trials failed, {count} of them for this "
                f"reason: {reason.rstrip('.')}. Fix that, and launch again to go on."
            )
        return claims

    def finish(
        self,
        claim: Claim,
        values: Sequence[float],
        attrs: Mapping[str, Any],
        artifacts: Mapping[str, str] | None = None,
    ) -> bool:
        """Complete a trial, with its `artifacts` by file name.

        Like the other methods that take a claim, it returns False and records none of this if the trial
        has gone to another worker. A value that is not finite fails the trial, and also returns False.
        """
        if not all(map(math.isfinite, values)):
            self.fail(claim, "an objective was not a finite number")
            return False

        def finish(ledger: Ledger, lease: Lease) -> None:
            _annotate(ledger, lease.trial_id, attrs)
            attached = dict(describe(name, artifact) for name, artifact in (artifacts or {}).items())
            _annotate(ledger, lease.trial_id, attached | {tables.RECORDED: True}, optuna_system_attrs)
            # `Study.tell` would read the whole trial back, only to return it.
            ledger.cache.set_trial_state_values(lease.trial_id, TrialState.COMPLETE, list(map(float, values)))

        return self._holding(claim, finish, TrialState.COMPLETE)

    def fail(self, claim: Claim, reason: str) -> bool:
        return self._holding(claim, lambda ledger, lease: ledger.fail(lease, reason), TrialState.FAIL)

    def hand_back(self, claim: Claim) -> bool:
        return self._holding(claim, lambda ledger, lease: ledger.requeue(lease, died=False))

    def checkpoint(self, claim: Claim, artifact: str) -> bool:
        """Name the artifact from which the trial's next holder resumes."""
        return self._holding(claim, lambda ledger, lease: ledger.write(lease.proposal, checkpoint=artifact))

    def checkpoints(self) -> dict[int, str]:
        """The last of each trial, by the trial's id."""
        rows = self._link.read(
            select(leases).where(leases.c.study_id == self._id, leases.c.checkpoint.is_not(None))
        )
        return {row.trial_id: row.checkpoint for row in rows}

    def spent_checkpoints(self) -> list[str]:
        """Those of trials that have ended. Their workers remove them, unless they die first."""
        ended = {id_of(trial) for trial in self.trials() if trial.state.is_finished()}
        return [checkpoint for trial_id, checkpoint in self.checkpoints().items() if trial_id in ended]

    def detach(self, trial: FrozenTrial, artifact: str) -> None:
        """Forget a finished trial's artifact, before it is removed from its store."""
        attrs = optuna_system_attrs
        which = attrs.c.trial_id == id_of(trial), attrs.c.key == ATTRIBUTE + artifact
        self._change(lambda ledger: ledger.connection.execute(delete(attrs).where(*which)))
        trial.system_attrs.pop(ATTRIBUTE + artifact, None)

    def revise(self, trial: FrozenTrial, values: Sequence[float], attrs: Mapping[str, Any]) -> None:
        """Replace a complete trial's objective values and set these user attributes; its others stay."""
        if trial.state != TrialState.COMPLETE or len(values) != len(trial.values):
            raise ValueError(f"Trial {trial.number} is not complete with {len(values)} objective values.")
        if not all(map(math.isfinite, values)):
            raise ValueError(f"Trial {trial.number} cannot take values that are not finite: {values}")

        # Optuna refuses to change a finished trial, so this writes to its tables.
        def revise(ledger: Ledger) -> None:
            stored, trial_id = tables.optuna_values, id_of(trial)
            for objective, value in enumerate(values):
                which = stored.c.trial_id == trial_id, stored.c.objective == objective
                ledger.connection.execute(update(stored).where(*which).values(value=float(value)))
            _annotate(ledger, trial_id, attrs)
            self._link.optuna.set_study_system_attr(self._id, _REVISION, uuid4().hex)

        self._change(revise)

    def share(self, name: str, value: str) -> str:
        """Store a value once for the whole study. The first writer wins, and its value is returned."""

        def share(_: Ledger) -> str:
            stored: str | None = self._link.optuna.get_study_system_attrs(self._id).get(_SHARED + name)
            if stored is not None:
                return stored
            self._link.optuna.set_study_system_attr(self._id, _SHARED + name, value)
            return value

        return self._change(share)

    def shared(self, name: str) -> str | None:
        """The value that `share` stored under `name`, if any."""
        return self._study_attr(_SHARED + name)

    def record_cpu(self, seconds: float) -> None:
        """This worker's total so far, so that an attempt which is made twice adds nothing."""
        key = _CPU + self._worker.rpartition(":")[2]
        self._change(lambda _: self._link.optuna.set_study_system_attr(self._id, key, seconds))

    def cpu_seconds(self) -> float | None:
        """The sum over all workers, or None if none has recorded any."""
        attrs = tables.optuna_study_attrs.c
        rows = self._link.read(
            select(attrs.value_json).where(attrs.study_id == self._id, attrs.key.startswith(_CPU))
        )
        return math.fsum(json.loads(row.value_json) for row in rows) if rows else None

    def heartbeat(self) -> None:
        self._change(lambda ledger: ledger.record_heartbeat(self._worker), patience=0)

    @contextmanager
    def attending(self) -> Iterator[None]:
        """Keep this worker's leases alive, and hand back whatever it still holds at the end."""
        leaving = threading.Event()

        def beat() -> None:
            while not leaving.wait(self.grace / 6):
                # The next beat tries again, and the worker itself reports an outage when it meets it.
                with suppress(StorageError):
                    self.heartbeat()

        self._change(
            lambda ledger: ledger.record_heartbeat(self._worker)
        )  # From now on, peers leave it a share.
        threading.Thread(target=beat, name="heartbeat", daemon=True).start()
        crashed = False
        try:
            yield
        except Exception as error:
            # A trial that crashes every worker must use up its retries.
            crashed = not isinstance(error, StorageError)
            raise
        finally:
            leaving.set()
            try:
                self._change(lambda ledger: ledger.dismiss(self._worker, died=crashed), patience=10)
            except StorageError as error:
                log.warning("%s This worker's trials will be retried when their leases expire.", error)

    def requeue_dead(self, pid: int, *, died: bool = True) -> None:
        """Retry the trials of a process on this machine that is known to be dead, without the wait.

        Unless it `died`, it was stopped on purpose, and that costs its trials no retry.
        """

        def requeue_dead(ledger: Ledger) -> None:
            for worker in ledger.living():
                if worker.startswith(_process(pid)):
                    ledger.dismiss(worker, died=died)

        self._change(requeue_dead)

    def _cached(self) -> TrialCache:
        cache = self._cache = self._cache or TrialCache(self._link.optuna, self.name)
        return cache

    def _existing(self, rows: Sequence[Row[Any]]) -> Row[Any]:
        if not rows:
            raise StorageError(f"Study {self.name!r} was deleted. Launch it again to start afresh.")
        return rows[0]

    def _study_attr(self, key: str) -> str | None:
        attrs = tables.optuna_study_attrs.c
        rows = self._link.read(select(attrs.value_json).where(attrs.study_id == self._id, attrs.key == key))
        return json.loads(rows[0].value_json) if rows else None

    def _holding(
        self, claim: Claim, action: Callable[[Ledger, Lease], None], outcome: TrialState | None = None
    ) -> bool:
        def if_held(ledger: Ledger) -> bool:
            for lease in ledger.find(leases.c.proposal == claim.index, leases.c.token == claim.token):
                if lease.state == TrialState.RUNNING.name:
                    action(ledger, lease)
                    return True
                # The commit of an earlier attempt may have arrived although its answer did not.
                return outcome is not None and lease.state == outcome.name
            return False

        return self._change(if_held)

    def _change(self, action: Callable[[Ledger], T], patience: float = OUTAGE_SECONDS) -> T:
        def attempt() -> T:
            with self._turn:
                try:
                    with self._link.locked(self._id, stall=5 * self.grace) as (connection, now):
                        row = self._existing(connection.execute(self._row).all())
                        return action(Ledger(connection, self._cached(), row, now, self.grace))
                except BaseException:
                    # Optuna's cache may hold trials that were just rolled back.
                    self._cache = None
                    raise

        return self._link.with_retries(attempt, patience)


def _annotate(
    ledger: Ledger, trial_id: int, attrs: Mapping[str, Any], table: TableClause = tables.optuna_user_attrs
) -> None:
    """Set attributes of a trial that ends or has ended. Optuna would take two queries for each."""
    rows = [{"trial_id": trial_id, "key": key, "value_json": _to_json(value)} for key, value in attrs.items()]
    if rows:
        which = table.c.trial_id == trial_id, table.c.key.in_(list(attrs))
        ledger.connection.execute(delete(table).where(*which))
        ledger.connection.execute(insert(table), rows)


def _to_json(value: object) -> str:
    """Also of NumPy's numbers and arrays, which Optuna refuses."""
    return json.dumps(value, default=lambda array: array.tolist())


def _process(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}:"
