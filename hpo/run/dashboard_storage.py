"""Studies as the dashboard is to show them: in the terms of `hpo front`, and not in the sampler's."""

from collections.abc import Container, Sequence
from contextlib import suppress
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.storages import BaseStorage, InMemoryStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from hpo.config.definition import UNREADABLE, Definition
from hpo.front.compare import Estimate
from hpo.front.front import Front
from hpo.front.objectives import objectives_of
from hpo.front.records import RECIPE, Record
from hpo.study.stored import StoredStudy
from hpo.workspace import Workspace
from storage import FAILURE
from trainers.ranges import Range

DIRECTIONS = {"↑": StudyDirection.MAXIMIZE, "↓": StudyDirection.MINIMIZE}


@BaseStorage.register
class ShownStorage:
    """Optuna's storage, with changes to what is read. None of them is stored."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.fronts: dict[str, Front] = {}
        """By study, the front of the trials that were last read."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._optuna, name)

    @property
    def _optuna(self) -> BaseStorage:
        # A database without Optuna's tables is left without them, until a study is launched.
        database = self._workspace.database
        return database.optuna if database.names() else InMemoryStorage()

    def open(self, name: str) -> StoredStudy | None:
        """None for another program's study."""
        if not (queue := self._workspace.database.open(name)):
            return None
        definition = Definition.of(queue)
        return StoredStudy(self._workspace, queue, definition, definition.file)

    def _readable(self, study_id: int) -> StoredStudy | None:
        with suppress(*UNREADABLE):
            return self.open(self._optuna.get_study_name_from_id(study_id))
        return None

    def get_all_studies(self) -> list[Any]:
        studies = self._optuna.get_all_studies()
        for frozen in studies:
            with suppress(*UNREADABLE):
                if study := self.open(frozen.study_name):
                    frozen.directions[:] = _directions(study.definition)
                    frozen.system_attrs |= _metric_names(study.definition)
        return studies

    def get_study_directions(self, study_id: int) -> list[StudyDirection]:
        study = self._readable(study_id)
        return _directions(study.definition) if study else self._optuna.get_study_directions(study_id)

    def get_study_system_attrs(self, study_id: int) -> dict[str, Any]:
        study, attrs = self._readable(study_id), self._optuna.get_study_system_attrs(study_id)
        return attrs | _metric_names(study.definition) if study else attrs

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        if not (study := self._readable(study_id)):
            return self._optuna.get_all_trials(study_id, False, states)
        # The trials first, so that the front has a record of each that is complete.
        trials, front = study.queue.trials(), study.front()
        self.fronts[study.name], records = front, {record.trial: record for record in front.records}
        _show_recipes(trials, study.definition)
        for trial in trials:
            trial.user_attrs = {key: value for key, value in trial.user_attrs.items() if key == FAILURE}
            trial.values = None
            if record := records.get(trial.number):
                _show_figures(trial, record, front)
        return [trial for trial in trials if states is None or trial.state in states]


def _directions(definition: Definition) -> list[StudyDirection]:
    return [DIRECTIONS[objective.arrow] for objective in objectives_of(definition).values()]


def _metric_names(definition: Definition) -> dict[str, list[str]]:
    return {"study:metric_names": [f"validation {each.name}" for each in objectives_of(definition).values()]}


def _show_recipes(trials: Sequence[FrozenTrial], definition: Definition) -> None:
    """What was trained. The sampler has every method's parameters in each trial, and some as logarithms."""
    columns: dict[str, list[Any]] = {}
    for trial in trials:
        trial.params = {}
        if RECIPE in trial.user_attrs:
            recipe = definition.recipe(trial.user_attrs[RECIPE])
            used = {"backbone_trial", *definition.methods[recipe.method].parameters}
            values = ((name, recipe.parameters.get(name)) for name in definition.parameters if name in used)
            trial.params = {"method": recipe.method} | {name: v for name, v in values if v is not None}
            trial.system_attrs["fixed_params"] = trial.params  # Shown while a trial waits.
        for name, value in trial.params.items():
            columns.setdefault(name, []).append(value)
    distributions = {name: _distribution(name, values, definition) for name, values in columns.items()}
    for trial in trials:
        trial.distributions = {name: distributions[name] for name in trial.params}


def _distribution(name: str, values: Sequence[Any], definition: Definition) -> BaseDistribution:
    """Of the values that were tried: a weight of 0, or a model as it was given, lies outside the space."""
    domains = (space.parameters.get(name) for space in definition.methods.values())
    ranges = [domain for domain in domains if isinstance(domain, Range)]
    if not ranges or any(isinstance(value, str) for value in values):
        return CategoricalDistribution(list(dict.fromkeys(values)))
    return FloatDistribution(min(values), max(values), log=ranges[0].log and min(values) > 0)


def _show_figures(trial: FrozenTrial, record: Record, front: Front) -> None:
    objectives, result = objectives_of(front.definition), record.result
    trial.values = [each.reading(getattr(result.validation, key)) for key, each in objectives.items()]
    # As text, which the dashboard does not offer to plot: models are not to be chosen on test rows.
    tested = {f"test {each.name}": str(Estimate.of(result.test, key)) for key, each in objectives.items()}
    trial.user_attrs |= tested | {"output": result.releases, "useless": front.useless(record)}
    # The dashboard greys out a trial that breaks a constraint, and keeps it off the front that it plots.
    trial.system_attrs["constraints"] = [float(not (front.baseline and front.eligible(record)))]
