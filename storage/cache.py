"""Optuna's cache of trials, made to read a running trial once. Only this file uses Optuna's private names."""

import json
from collections.abc import Sequence
from copy import copy, deepcopy
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, distribution_to_json
from optuna.storages import RDBStorage, _CachedStorage
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import bindparam, insert, select

from storage import tables

FROM_OUTSIDE = "it was added or completed through Optuna, and not by a worker, so it has no result"

_trial = tables.optuna_trials.c
_STATES = (
    select(_trial.trial_id, _trial.state, tables.from_outside, tables.leases.c.trial_id.is_(None))
    .select_from(tables.trials_with_leases)
    .where(_trial.study_id == bindparam("study"), _trial.trial_id > bindparam("after"))
    .order_by(_trial.trial_id)
)
_ADD_PARAM = insert(tables.optuna_params)


def id_of(trial: FrozenTrial | optuna.Trial) -> int:
    return trial._trial_id


class TrialCache(_CachedStorage):
    """Of one study, in which a trial that came from outside the queue appears as failed.

    Optuna reads every running trial anew whenever a sampler asks for trials, some six times a proposal. With
    32 workers, that held the lock for longer than all else together. Here a proposal or a result is written
    in one transaction, so another worker's trial can have changed only if its state has.
    """

    def __init__(self, backend: RDBStorage, name: str) -> None:
        super().__init__(backend)
        self._proposed: set[int] = set()
        """The trials made through this cache. Each gets its lease only once it is wholly proposed."""
        self._states: dict[int, str] = {}
        """By id, each trial's state when it was read. One whose state was set since has none."""
        self._settled = -1
        """Up to this id, all trials are finished and read."""
        self.study = optuna.Study(name, self, optuna.samplers.RandomSampler())

    def create_new_trial(self, study_id: int, template_trial: FrozenTrial | None = None) -> int:
        trial_id = super().create_new_trial(study_id, template_trial)
        self._proposed.add(trial_id)
        if template_trial is None:
            self._states[trial_id] = "RUNNING"
        return trial_id

    def get_trial(self, trial_id: int) -> FrozenTrial:
        """One that runs is given as it was last read or written."""
        if self._states.get(trial_id) == "RUNNING":
            return deepcopy(self._held(trial_id))
        return super().get_trial(trial_id)

    def set_trial_state_values(
        self, trial_id: int, state: TrialState, values: Sequence[float] | None = None
    ) -> bool:
        self._states.pop(trial_id, None)
        if state == TrialState.RUNNING:  # It may have been enqueued from outside.
            self._proposed.add(trial_id)
        return super().set_trial_state_values(trial_id, state, values)

    def set_trial_param(
        self, trial_id: int, param_name: str, param_value_internal: float, distribution: BaseDistribution
    ) -> None:
        """Optuna would first read the trial and an earlier distribution, and a study's never change."""
        row = trial_id, param_name, float(param_value_internal), distribution_to_json(distribution)
        with self._backend.scoped_session() as session:
            session.execute(_ADD_PARAM, dict(zip(tables.optuna_params.c.keys(), row, strict=True)))
            session.commit()
        value = distribution.to_external_repr(param_value_internal)
        self._note(trial_id, param_name, params=value, distributions=distribution)

    def set_trial_user_attr(self, trial_id: int, key: str, value: Any) -> None:
        super().set_trial_user_attr(trial_id, key, value)
        self._note(trial_id, key, user_attrs=json.loads(json.dumps(value)))

    def set_trial_system_attr(self, trial_id: int, key: str, value: Any) -> None:
        super().set_trial_system_attr(trial_id, key, value)
        self._note(trial_id, key, system_attrs=json.loads(json.dumps(value)))

    def _held(self, trial_id: int) -> FrozenTrial:
        study_id, number = self._trial_id_to_study_id_and_number[trial_id]
        return self._studies[study_id].trials[number]

    def _note(self, trial_id: int, key: str, **fields: Any) -> None:
        """Keep what was just written, in a copy: a reader may hold the trial as it was."""
        with self._lock:
            if trial_id in self._states:
                trial = copy(self._held(trial_id))
                for name, value in fields.items():
                    setattr(trial, name, getattr(trial, name) | {key: value})
                self._add_trials_to_cache(self.study._study_id, [trial])

    def _read_trials_from_remote_storage(self, study_id: int) -> None:
        self.get_study_directions(study_id)  # Makes the study's entry in the cache.
        with self._lock:
            with self._backend.scoped_session() as session:
                rows = session.execute(_STATES, {"study": study_id, "after": self._settled}).all()
            states, foreign = {}, set()
            for trial_id, state, from_outside, unleased in rows:
                states[trial_id] = state
                if from_outside and not (unleased and trial_id in self._proposed):
                    foreign.add(trial_id)
            stale = {trial_id for trial_id, state in states.items() if self._states.get(trial_id) != state}
            for trial in self._read(study_id, stale, max(states)) if stale else []:
                if (trial_id := id_of(trial)) not in states:
                    continue  # It is newer than `rows`, and the next call reads it.
                if trial_id in foreign:
                    trial.state, trial.values = TrialState.FAIL, None
                    trial.user_attrs["failure"] = FROM_OUTSIDE
                self._add_trials_to_cache(study_id, [trial])
                self._states[trial_id] = states[trial_id]
            for trial_id, state in states.items():
                if state in ("RUNNING", "WAITING") and trial_id not in foreign:
                    break
                self._settled = trial_id

    def _read(self, study_id: int, ids: set[int], newest: int) -> list[FrozenTrial]:
        # A query can name only so many ids.
        named, after = (ids, newest) if len(ids) < 500 else (set(), self._settled)
        return self._backend._get_trials(study_id, None, named, after)
