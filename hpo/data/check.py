"""`hpo check`: all that a launch would refuse, and what it would not, without training."""

import pandas as pd

from hpo.config.definition import Definition
from hpo.config.request import Request
from hpo.data.findings import Finding, findings
from hpo.data.reach import Provable, provable
from hpo.data.timing import expected_seconds
from hpo.run.machine import Machine
from hpo.study.memory import expected_bytes, require_room
from hpo.study.stored import draft
from hpo.workspace import Workspace
from trainers.data.load import load_samples
from trainers.data.summary import DataSummary, summarise
from trainers.notebook import as_html
from trainers.values import Progress, Value, silent


class Check(Value):
    name: str
    data: DataSummary
    findings: tuple[Finding, ...]
    limits: tuple[Provable, ...]
    unprovable: str | None
    """Why the study's limits cannot be guaranteed at all, if it has such limits."""
    trials: int
    workers: int
    expected_seconds: int
    expected_bytes: int
    """Of one worker."""

    def __repr__(self) -> str:
        return f"Check({self.name!r}: {self.data.rows:,} rows, {len(self.findings)} findings)"

    def _repr_html_(self) -> str:
        return as_html(
            f"{self.name}: {self.trials} trials will take about {self.expected_seconds:,} seconds.",
            pd.DataFrame(map(dict, self.data.splits)),
            *self.data.notes,
            *(finding.message for finding in self.findings),
            *filter(None, [self.unprovable]),
        )


def check(request: Request, workspace: Workspace | None = None, progress: Progress = silent) -> Check:
    """Raises the `InputError` that a launch would. No study is created."""
    workspace = workspace or Workspace()
    file = request.resolve(workspace.database)
    samples = load_samples(file.data, workspace.cache, progress, gap=file.metrics.gap)
    if queue := workspace.database.open(file.name):
        definition, data = Definition.of(queue), summarise(samples)
        definition.admit(file, data)
    else:
        definition = draft(file, samples, workspace)
        data = definition.data
    settled = file.model_copy(update={"train": definition.file.train})
    machine, needed = Machine.this(), expected_bytes(samples, definition.reader)
    require_room(needed)
    workers = machine.workers(finetunes=file.finetunes, stacks=file.mostly_stacks, each=needed)
    # Beside a GPU, one worker's scorers use all the cores.
    at_once = machine.cores if machine.gpus and file.mostly_stacks else workers
    return Check(
        name=file.name,
        data=data,
        findings=tuple(findings(samples, identities=file.data.identities)),
        limits=tuple(provable(definition, samples)),
        unprovable=definition.unprovable if file.limits else None,
        trials=file.search.trials,
        workers=workers,
        expected_seconds=round(expected_seconds(settled, samples, definition.methods, at_once)),
        expected_bytes=needed,
    )
