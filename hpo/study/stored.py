"""A study in a database: creating it, joining it, and reading its results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import optuna

from hpo.front.front import Front
from hpo.study.definition import Definition
from hpo.study.file import StudyFile
from hpo.study.request import Request
from hpo.workspace import Workspace
from storage import Queue
from trainers.data.samples import Labels, Samples
from trainers.data.summary import summarise
from trainers.errors import InputError, nearest

OBJECTIVES: dict[str, Literal["maximize", "minimize"]] = {
    "utility": "maximize",
    "fairness_gap": "minimize",
    "attacker_accuracy": "minimize",
}


@dataclass(frozen=True)
class Study:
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
            queue = database.open(Request(study).stored_name)
        if queue is None:
            hint = (
                nearest(str(study), names) if (names := database.names()) else "Start one with `hpo launch`."
            )
            raise InputError(f"{database.label} holds no study {str(study)!r}. {hint}")
        return cls(workspace, queue, Definition.of(queue), Request(queue.name, data).resolve(database))

    @classmethod
    def establish(cls, file: StudyFile, samples: Samples, workspace: Workspace, workers: int = 1) -> Self:
        """Create the study, or join it if it exists with the same settings and data."""
        from trainers.tasks.settle import settle

        settled, data = settle(file, samples), summarise(samples)
        binary = isinstance(samples.target, Labels) and len(samples.target.classes) == 2
        proposed = Definition.new(settled, data, binary=binary, workers=workers)
        queue = workspace.database.create(
            file.name, proposed.model_dump(mode="json"), file.search.trials, OBJECTIVES
        )
        definition = Definition.of(queue)
        definition.admit(file, data)
        queue.raise_budget(file.search.trials)
        return cls(workspace, queue, definition, file.model_copy(update={"train": definition.file.train}))

    @property
    def name(self) -> str:
        return self.queue.name

    @property
    def optuna(self) -> optuna.Study:
        return self.queue.study

    def front(self) -> Front:
        return Front.of(self.queue.trials(), self.definition)
