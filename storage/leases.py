"""Who holds which trial: the queue's rules, each applied inside one locked transaction."""

import os
from collections.abc import Callable
from dataclasses import astuple, dataclass, field
from typing import Any

import optuna
from optuna.trial import TrialState
from sqlalchemy import ColumnElement, Connection, Row, Select, delete, func, insert, select, update

from storage.cache import TrialCache, id_of
from storage.errors import StorageError
from storage.tables import enqueued, leases, optuna_trials, studies, trial_state, trials_with_leases, workers

RETRIES = 3
"""How often a trial is tried again after its worker died. Handing it back is not counted."""
FAILURE = "failure"
"""The user attribute that says why a trial failed. A proposal that has it is failed at once."""
SPARE_FAILURES = 10
"""A study stops proposing once its failed trials outnumber its finished ones by this many."""


def grace_seconds() -> float:
    """How long a silent worker keeps its trials."""
    value = os.environ.get("HPO_GRACE_SECONDS") or "60"
    if not value.replace(".", "", 1).isdecimal() or not float(value):
        raise StorageError(f"HPO_GRACE_SECONDS is {value!r}. Set it to a positive number of seconds.")
    return float(value)


@dataclass(frozen=True)
class Claim:
    """A trial that a worker holds."""

    number: int
    index: int
    """Its place among the study's proposals, from which its seeds derive."""
    attrs: dict[str, Any]
    checkpoint: str | None
    """The artifact to resume from, if an earlier holder saved one."""
    token: str = field(repr=False)


@dataclass(frozen=True)
class Counts:
    complete: int = 0
    running: int = 0
    waiting: int = 0
    pruned: int = 0
    """Stopped early by version 0.2."""
    failed: int = 0

    @property
    def finished(self) -> int:
        """The trials that count towards the budget."""
        return self.complete + self.pruned

    def budget(self, stated: int, enqueued: int) -> int:
        """It grows where it has no room for the trials that were enqueued."""
        return max(stated, self.finished + self.running + self.waiting + enqueued) if enqueued else stated

    @staticmethod
    def query(study_id: int) -> Select:  # type: ignore[type-arg]
        mine = leases.c.study_id == study_id
        return (
            select(trial_state, func.count())
            .select_from(trials_with_leases)
            .where(mine)
            .group_by(trial_state)
        )

    @classmethod
    def of(cls, rows: Any) -> "Counts":
        return cls(**{"failed" if state == "FAIL" else state.lower(): count for state, count in rows})


def enqueued_query(study_id: int) -> Select:  # type: ignore[type-arg]
    return (
        select(func.count())
        .select_from(trials_with_leases)
        .where(optuna_trials.c.study_id == study_id, enqueued)
    )


Lease = Row[Any]
Propose = Callable[[optuna.Study, int], optuna.Trial | None]
"""None says that the next trial has to wait for one that is running."""


class Ledger:
    """One study's leases while its lock is held.

    Leases age by the study's own clock, which follows the database's but skips any long silence. An outage
    or a suspended machine silences every worker at once, and so expires no lease.
    """

    def __init__(
        self, connection: Connection, cache: TrialCache, row: Row[Any], now: float, grace: float
    ) -> None:
        self.connection, self.cache, self._grace = connection, cache, grace
        self._id: int = row.study_id
        self.budget: int = row.budget
        self.forgiven: int = row.forgiven
        self._clock = row.clock + min(max(now - row.touched, 0), grace / 4)
        self.amend(clock=self._clock, touched=now)

    def amend(self, **values: float) -> None:
        self.connection.execute(update(studies).where(studies.c.study_id == self._id).values(values))

    def counts(self) -> Counts:
        return Counts.of(self.connection.execute(Counts.query(self._id)))

    def enqueued(self) -> int:
        return self.connection.execute(enqueued_query(self._id)).scalar_one()

    def failing(self, counts: Counts) -> bool:
        return counts.failed - self.forgiven >= counts.finished + SPARE_FAILURES

    def find(self, *conditions: ColumnElement[bool], state: TrialState | None = None) -> list[Lease]:
        query = select(leases, optuna_trials.c.number, trial_state).select_from(trials_with_leases)
        query = query.where(leases.c.study_id == self._id, *conditions).order_by(leases.c.proposal)
        return list(
            self.connection.execute(query if state is None else query.where(trial_state.in_([state.name])))
        )

    def write(self, proposal: int, **values: Any) -> None:
        which = leases.c.study_id == self._id, leases.c.proposal == proposal
        self.connection.execute(update(leases).where(*which).values(values))

    def deal(self, room: int, counts: Counts, propose: Propose, worker: str, token: str) -> None:
        """Lease up to `room` trials: first those that wait, then new ones."""
        waiting = self.find(state=TrialState.WAITING)[:room] if counts.waiting else []
        # A last attempt runs alone, so that a trial which kills its worker takes no other along.
        alone = [lease for lease in waiting if lease.deaths == RETRIES][:1]
        held = self.find(leases.c.worker == worker, state=TrialState.RUNNING) if room else []
        if held and (alone or any(lease.deaths == RETRIES for lease in held)):
            return
        for lease in alone or waiting:
            self.cache.set_trial_state_values(lease.trial_id, TrialState.RUNNING)
            self.write(lease.proposal, worker=worker, token=token)
        if alone or self.failing(counts):
            return
        proposed = sum(astuple(counts))
        for index in range(proposed, proposed + room - len(waiting)):
            if (trial := propose(self.cache.study, index)) is None:
                return
            row = {"proposal": index, "trial_id": id_of(trial), "worker": worker, "token": token}
            self.connection.execute(insert(leases).values(study_id=self._id, **row))
            if reason := trial.user_attrs.get(FAILURE):
                self.write(index, worker=None, token=None)
                self.fail(self.find(leases.c.proposal == index)[0], reason)

    def requeue(self, lease: Lease, *, died: bool) -> None:
        """Take a trial from its worker. It stays the same trial, with its parameters and attributes."""
        self.write(lease.proposal, worker=None, token=None, deaths=lease.deaths + died)
        if lease.deaths + died > RETRIES:
            self.fail(lease, f"its worker died {RETRIES + 1} times, as when the machine runs out of memory")
        else:
            self.cache.set_trial_state_values(lease.trial_id, TrialState.WAITING)

    def fail(self, lease: Lease, reason: str) -> None:
        self.write(lease.proposal, failure=reason)
        self.cache.set_trial_user_attr(lease.trial_id, FAILURE, reason)
        self.cache.study.tell(lease.number, state=TrialState.FAIL)

    def record_heartbeat(self, worker: str) -> None:
        """Renew all of a worker's leases."""
        which = workers.c.study_id == self._id, workers.c.worker == worker
        if not self.connection.execute(update(workers).where(*which).values(heard=self._clock)).rowcount:
            row = {"study_id": self._id, "worker": worker, "heard": self._clock}
            self.connection.execute(insert(workers).values(row))

    def dismiss(self, worker: str, *, died: bool) -> None:
        for lease in self.find(leases.c.worker == worker, state=TrialState.RUNNING):
            self.requeue(lease, died=died)
        which = workers.c.study_id == self._id, workers.c.worker == worker
        self.connection.execute(delete(workers).where(*which))

    def living(self) -> list[str]:
        """Dismiss the workers that have been silent for the grace period, and name the others."""
        rows = self.connection.execute(select(workers).where(workers.c.study_id == self._id)).all()
        silent = {row.worker for row in rows if self._clock - row.heard > self._grace}
        for worker in silent:
            self.dismiss(worker, died=True)
        return [row.worker for row in rows if row.worker not in silent]
