"""A study in a database: creating it, joining it, and reading its results."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import optuna

from hpo.config.definition import Definition
from hpo.config.file import StudyFile
from hpo.config.request import Request
from hpo.front.front import Front
from hpo.front.pareto_testing import Guarantee
from hpo.front.records import Record
from hpo.study.cpu import Meter
from hpo.study.memory import expected_bytes, require_room
from hpo.study.shared import Shared
from hpo.study.trainers import Fitted, Trainers
from hpo.workspace import Workspace
from storage import Queue
from trainers.context import Context
from trainers.data.samples import Samples
from trainers.data.summary import summarise
from trainers.defaults import usual_methods
from trainers.errors import InputError, nearest
from trainers.inputs.readers import fit_reader
from trainers.methods import method_named
from trainers.transfer import for_heads
from trainers.values import Progress, silent

OBJECTIVES: dict[str, Literal["maximize", "minimize"]] = {
    "utility": "maximize",
    "fairness_gap": "minimize",
    "attacker_accuracy": "minimize",
}

GUARANTEE = "guarantee"
"""The name under which the outcome of the test of a study's limits is stored."""


@dataclass(frozen=True)
class StoredStudy:
    workspace: Workspace
    queue: Queue
    definition: Definition
    file: StudyFile
    """The stored study file, with this process's paths to the data."""

    @classmethod
    def open(cls, study: str | Path, workspace: Workspace | None = None, data: Path | None = None) -> Self:
        """A stored study, by its name or by the study file that made it."""
        workspace = workspace or Workspace()
        database = workspace.database
        queue = database.open(str(study))
        if queue is None and Path(study).is_file():
            request = Request(study)
            if queue := database.open(request.stored_name):
                request.refuse_edits(Definition.of(queue))
        if queue is None:
            hint = (
                nearest(str(study), names) if (names := database.names()) else "Start one with `hpo launch`."
            )
            raise InputError(f"{database.label} holds no study {str(study)!r}. {hint}")
        return cls(workspace, queue, Definition.of(queue), Request(queue.name, data).resolve(database))

    @classmethod
    def establish(cls, file: StudyFile, samples: Samples, workspace: Workspace, workers: int = 1) -> Self:
        """Create the study, or join it if it exists with the same settings and data."""
        if (queue := workspace.database.open(file.name)) is None:
            proposed = draft(file, samples, workspace, workers).model_dump(mode="json")
            queue = workspace.database.create(file.name, proposed, file.search.trials, OBJECTIVES)
        definition = Definition.of(queue)
        definition.admit(file, summarise(samples))
        queue.raise_budget(file.search.trials)
        return cls(workspace, queue, definition, file.model_copy(update={"train": definition.file.train}))

    @property
    def name(self) -> str:
        return self.queue.name

    @property
    def optuna(self) -> optuna.Study:
        return self.queue.study

    def front(self) -> Front:
        stored = self.queue.shared(GUARANTEE) if self.file.limits else None
        guarantee = Guarantee.model_validate_json(stored) if stored else None
        return Front.of(self.queue.trials(), self.definition, guarantee)

    @cached_property
    def meter(self) -> Meter:
        return Meter(self.queue.record_cpu)

    @property
    def shared(self) -> Shared:
        return Shared(self.queue, self.workspace, self.meter)

    def context(self, samples: Samples, progress: Progress = silent) -> Context:
        reader = self.definition.reader or fit_reader(samples, self.file)
        cache, seed = self.workspace.cache, self.file.search.seed
        return Context(samples, self.file, reader, cache, progress, self.shared, seed, self.name)

    def trainers(self, context: Context) -> Trainers:
        return Trainers(self.definition, context, self.backbone)

    def backbone(self, trial: int) -> Fitted:
        record = Record.of(self.queue.trials()[trial], self.definition)
        if record.checkpoint is None:
            raise InputError(
                f"`hpo clean` has removed the backbone of trial {trial}, which this model reads."
            )
        return Fitted(record.recipe, self.workspace.artifacts.get(record.checkpoint))


def draft(file: StudyFile, samples: Samples, workspace: Workspace, workers: int = 1) -> Definition:
    """A new study's definition. What would fail every trial is refused here; for a table, without torch."""
    definition = Definition.new(file, samples, workers)
    assert definition.reader
    require_room(expected_bytes(samples, definition))
    context = Context(samples, definition.file, definition.reader, workspace.cache)
    for name in file.train.method:
        method = method_named(name)
        try:
            method.check(for_heads(context) if definition.methods[name].on_backbone else context)
        except InputError as error:
            # A default search goes on with its first method, unless the study is there to repair a score.
            usual = usual_methods(file, file.task)
            wanted = "train.method" in file.source or file.train.method != usual or file.data.score
            if wanted or name == file.train.method[0]:
                raise
            definition = _without(definition, name, error)
    context.task.check()
    if file.data.has_images:
        # The backbone or recogniser is loaded, and perhaps downloaded, to tell its width.
        assert context.vectors.width
    return definition


def _without(definition: Definition, method: str, cause: InputError) -> Definition:
    """`train.method` still names it, so that other workers' settings agree with the study's."""
    methods = {name: space for name, space in definition.methods.items() if name != method}
    notes = *definition.data.notes, f"The search goes on without {method!r}. {cause}"
    data = definition.data.model_copy(update={"notes": notes})
    return definition.model_copy(update={"methods": methods, "data": data})
