"""`hpo check`: all that a launch would refuse, and what it would not, without training."""

from collections import defaultdict
from collections.abc import Sequence

from pydantic import Field

from hpo.config.definition import Definition
from hpo.config.request import Request
from hpo.data.findings import Finding, findings
from hpo.data.reach import Provable, provable
from hpo.data.timing import expected_seconds
from hpo.front.objectives import favourable_note
from hpo.machine import Machine
from hpo.run.progress import duration
from hpo.run.schedule import Schedule
from hpo.study.memory import expected_bytes, require_room
from hpo.study.stored import draft
from hpo.workspace import Workspace
from trainers.data.load import load_samples
from trainers.data.summary import AttributeSummary, DataSummary, summarise
from trainers.display import Block, Items, Table, as_html, many
from trainers.values import Progress, Value, silent

MOST_CELLS, MOST_NAMES = 40, 30


class Check(Value):
    name: str
    data: DataSummary
    findings: tuple[Finding, ...]
    limits: tuple[Provable, ...]
    unprovable: str | None
    """Why the study's limits cannot be guaranteed at all, if it has such limits."""
    favourable: str | None = Field(default=None, exclude=True)
    """A sentence that names the class which is taken as the favourable outcome."""
    trials: int
    workers: int
    expected_seconds: int
    expected_bytes: int
    """Of one worker."""

    def __repr__(self) -> str:
        return f"Check({self.name!r}: {self.data.rows:,} rows, {len(self.findings)} findings)"

    def _repr_html_(self) -> str:
        return as_html(*self.blocks)

    @property
    def blocks(self) -> list[Block]:
        data = self.data
        inputs = f"{len(data.columns):,} columns ({_listed(data.columns)})" if data.columns else "images"
        roles = [
            f"inputs     {inputs}",
            *(
                f"{'finding' if data.target.findings else 'target':11}{_described(each)}"
                + (f"; {each.classes[1]!r} is positive" if len(each.classes) == 2 else "")
                for each in data.target.findings or (data.target,)
            ),
            f"sensitive  {_described(data.sensitive)}",
            f"private    {_described(data.private)}",
        ]
        limits = list(map(str, self.limits))
        if self.unprovable:
            limits.insert(0, f"They steer the search, but cannot be guaranteed: {self.unprovable}.")
        return [
            Items(f"{self.name}: {data.rows:,} rows", roles, bullet=""),
            _cells(data),
            Items("Notes:", [*data.notes, *filter(None, [self.favourable])]),
            Items("Limits:", limits),
            Items("Look at these:", [finding.message for finding in self.findings]),
            ("" if self.findings else "Nothing doubtful was found. ") + _independence(data),
            f"Expected time: roughly {duration(self.expected_seconds)} for {self.trials:,} trials on "
            f"{many(self.workers, 'worker')} here, with about {self.expected_bytes / 1e9:.1f} GB of memory "
            "a worker.",
        ]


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
    machine, needed = Machine.this(), expected_bytes(samples, definition)
    require_room(needed)
    schedule = Schedule(file, definition.methods)
    workers = schedule.workers(machine, needed)
    # Beside a GPU, one worker's scorers use all the cores.
    at_once = machine.cores if schedule.fills_gpus(machine) else workers
    return Check(
        name=file.name,
        data=data,
        findings=tuple(findings(samples, identities=file.data.identities)),
        limits=tuple(provable(definition, samples)),
        unprovable=definition.unprovable if file.limits else None,
        favourable=favourable_note(definition),
        trials=file.search.trials,
        workers=workers,
        expected_seconds=round(expected_seconds(settled, samples, definition, at_once)),
        expected_bytes=needed,
    )


def _independence(data: DataSummary) -> str:
    """Only what was checked: a person whom no column names cannot be kept in one split."""
    if data.person_columns:
        return f"No value of {' or '.join(map(repr, data.person_columns))} lies in two splits."
    return (
        "No column is taken to name a person, so each row counts as one. If a person can have several rows, "
        "name their column in data.group, or the figures will flatter the model."
    )


def _cells(data: DataSummary) -> Table:
    splits = [each.split for each in data.splits]
    counts: dict[tuple[str | None, ...], dict[str, int]] = defaultdict(dict)
    for cell in data.cells:
        counts[cell.target, cell.sensitive, cell.private][cell.split] = cell.rows
    rows = [
        [
            target or "any",
            sensitive or "unknown",
            private or "unknown",
            *(f"{count.get(split, 0):,}" for split in splits),
        ]
        for (target, sensitive, private), count in list(counts.items())[:MOST_CELLS]
    ]
    if len(counts) > MOST_CELLS:
        rows.append([f"{len(counts) - MOST_CELLS:,} more", "in --format", "json", *[""] * len(splits)])
    rows.append(["all rows", "", "", *(f"{each.rows:,}" for each in data.splits)])
    rows.append(["people", "", "", *(f"{each.groups:,}" for each in data.splits)])
    return Table(["target", "sensitive", "private", *splits], rows, words=range(3))


def _described(attribute: AttributeSummary) -> str:
    if attribute.class_count == 1:
        return "none"
    if not attribute.class_count:
        return f"{attribute.name}: a quantity"
    return f"{attribute.name}: {_listed(attribute.classes) or f'{attribute.class_count:,} classes'}"


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:MOST_NAMES]) + (", …" if len(names) > MOST_NAMES else "")
