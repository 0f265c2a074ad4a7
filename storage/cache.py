"""Optuna's cache of trials, made to read a running trial once."""

from typing import Any

from optuna.distributions import BaseDistribution
from optuna.storages import RDBStorage, _CachedStorage
from optuna.trial import FrozenTrial
from sqlalchemy import select

from storage.tables import optuna_trials


class TrialCache(_CachedStorage):
    """Of one study.

    Optuna reads every running trial anew whenever a sampler asks for trials, some six times a proposal. With
    32 workers, that held the lock for longer than all else together. Here a proposal or a result is written
    in one transaction, so another worker's trial can have changed only if its state has.
    """

    def __init__(self, backend: RDBStorage) -> None:
        super().__init__(backend)
        self._states: dict[int, str] = {}
        """By id, each trial's state when it was read. One that was written to since has none."""
        self._settled = -1
        """Up to this id, all trials are finished and read."""

    def set_trial_param(
        self, trial_id: int, param_name: str, param_value_internal: float, distribution: BaseDistribution
    ) -> None:
        self._states.pop(trial_id, None)
        super().set_trial_param(trial_id, param_name, param_value_internal, distribution)

    def set_trial_user_attr(self, trial_id: int, key: str, value: Any) -> None:
        self._states.pop(trial_id, None)
        super().set_trial_user_attr(trial_id, key, value)

    def set_trial_system_attr(self, trial_id: int, key: str, value: Any) -> None:
        self._states.pop(trial_id, None)
        super().set_trial_system_attr(trial_id, key, value)

    def _read_trials_from_remote_storage(self, study_id: int) -> None:
        columns = optuna_trials.c
        query = select(columns.trial_id, columns.state).order_by(columns.trial_id)
        query = query.where(columns.study_id == study_id, columns.trial_id > self._settled)
        self.get_study_directions(study_id)  # Makes the study's entry in the cache.
        with self._lock:
            with self._backend.scoped_session() as session:
                rows = session.execute(query).all()
            stale = {trial_id for trial_id, state in rows if self._states.get(trial_id) != state}
            trials = self._read(study_id, stale, rows[-1].trial_id) if stale else []
            self._add_trials_to_cache(study_id, trials)
            self._states |= {trial._trial_id: trial.state.name for trial in trials}
            for trial_id, _ in rows:
                if self._states.get(trial_id) in (None, "RUNNING", "WAITING"):
                    break
                self._settled = trial_id

    def _read(self, study_id: int, ids: set[int], newest: int) -> list[FrozenTrial]:
        # A query can name only so many ids.
        named, after = (ids, newest) if len(ids) < 500 else (set(), self._settled)
        return self._backend._get_trials(study_id, None, named, after)
