"""Sorting finished studies by data set, method and seed. What cannot be compared is refused here."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import filter as matching
from functools import cached_property
from itertools import combinations, takewhile
from pathlib import Path
from statistics import mean
from typing import Self

from hpo.config.definition import FREE, Definition, dotted
from hpo.config.file import StudyFile
from hpo.front.front import Front
from hpo.front.pick import explain_empty
from hpo.front.records import DEVICE
from hpo.study.stored import StoredStudy
from hpo.workspace import Workspace
from trainers.display import many
from trainers.errors import InputError
from trainers.settings import public_name

DATA_KEYS = "split", "validation", "test", "calibration", "skew", "balanced", "categorical", "text", "missing"
"""They say how a seed's split is drawn and how inputs are read, which the data's fingerprint may not show."""


@dataclass(frozen=True)
class Run:
    """A finished study: one method, on one split of one data set."""

    front: Front
    trials: int
    failed: int = 0
    cpu_seconds: float | None = None
    """None where it would flatter the method: on a GPU, or in a study that began without keeping it."""

    @classmethod
    def of(cls, study: StoredStudy) -> Self:
        counts, budget, front = study.queue.counts(), study.queue.budget, study.front()
        resume = f"hpo launch --study {study.name}"
        if counts.finished < budget:
            raise InputError(
                f"{study.name!r} is unfinished, with {counts.finished} of its {budget} trials. Run: {resume}"
            )
        if any(record.outdated for record in front.records):
            advice = f"Score it again with: {resume}" if front.due else "Run it again under another --name."
            raise InputError(f"An earlier release measured {study.name!r}, with weaker attackers. {advice}")
        if not front.references:
            raise InputError(f"{study.name!r} cannot be compared. {explain_empty(front)}")
        on_cpu = all(trial.user_attrs.get(DEVICE, "CPU") == "CPU" for trial in study.queue.trials())
        whole = on_cpu and study.definition.format >= 3
        return cls(front, counts.finished, counts.failed, study.queue.cpu_seconds() if whole else None)

    @property
    def definition(self) -> Definition:
        return self.front.definition

    @property
    def file(self) -> StudyFile:
        return self.definition.file

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def seed(self) -> int:
        return self.file.data.seed

    @cached_property
    def settings(self) -> list[str]:
        """Those of its method that are not at their defaults."""
        tables = self.file.model_dump(
            mode="json", exclude_defaults=True, exclude={"data", "metrics", "limits"}
        )
        others = *FREE, *self.definition.decided, "train.method", "train.task", "search.seed"
        return [
            f"{key}={public_name(value) if isinstance(value, str) else value}"
            for key, value in dotted(tables).items()
            if key not in others
        ]

    def unlike(self, other: "Run") -> list[str]:
        """Why `other` is of another data set, or measures it in another way."""
        ours, theirs = (
            {f"data.{key}": getattr(file.data, key) for key in DATA_KEYS} | {"[limits]": str(file.limits)}
            for file in (self.file, other.file)
        )
        stated = [
            f"{key} is {theirs[key]!r} instead of {ours[key]!r}" for key in ours if ours[key] != theirs[key]
        ]
        return stated + self.definition.unlike(other.definition, any_split=True)


@dataclass(frozen=True)
class DataSet:
    """Its methods all have the same budget and the same seeds, and under each seed the same split."""

    name: str
    methods: dict[str, list[Run]]
    """In the order of their seeds."""

    @property
    def runs(self) -> list[Run]:
        return [run for runs in self.methods.values() for run in runs]

    @property
    def seeds(self) -> list[Run]:
        """A study of each."""
        return next(iter(self.methods.values()))

    @property
    def test_share(self) -> float:
        summaries = [run.definition.data for run in self.seeds]
        return mean(
            each.rows / data.rows for data in summaries for each in data.splits if each.split == "test"
        )

    @property
    def untestable(self) -> str | None:
        """Why its seeds do not show the noise, if they do not."""
        if len(self.seeds) == 1:
            return "one seed shows no noise"
        cells = {
            tuple(cell for cell in run.definition.data.cells if cell.split == "test") for run in self.seeds
        }
        if len(cells) == 1:
            return "all seeds have the same test rows, whose luck they cannot show"
        if self.seeds[0].file.data.split:
            # Beside data.score, say, they all come from the stated test rows.
            return "all seeds draw their test rows from one part of the split column, and so share more luck"
        if any(len({run.file.search.seed for run in runs}) < len(runs) for runs in self.methods.values()):
            return "some seeds share their search.seed, and so the luck of their search"
        return None


def read(study: str | Path, workspace: Workspace) -> list[StoredStudy]:
    """A stored study, or all that match a pattern such as `adult-*`."""
    names = matching(sorted(workspace.database.names()), str(study)) or [str(study)]
    return [StoredStudy.open(name, workspace) for name in names]


def data_sets(runs: Sequence[Run]) -> list[DataSet]:
    """In the order in which they, and their methods, were named."""
    if len(runs) < 2:
        raise InputError(
            "A comparison needs at least two studies. Name more, or have them run with --method."
        )
    groups: list[list[Run]] = []
    for run in runs:
        if group := next((group for group in groups if not group[0].unlike(run)), None):
            group.append(run)
        else:
            groups.append([run])
    found = [DataSet(_name(group), _by_method(group)) for group in groups]
    for data in sorted(found, key=lambda data: len(data.runs)):
        others = [other for other in found if other is not data]
        namesakes = [other for other in others if other.name == data.name]
        # Studies of other data are another data set's, unless they were plainly meant for this one.
        if namesakes or (others and len(data.methods) == 1):
            _refuse_stray(data, namesakes or others)
        if fault := _fault(data):
            raise InputError(fault)
    return found


def _name(runs: Sequence[Run]) -> str:
    """What the studies' names have in common before a hyphen, or else the name of their data."""
    words = zip(*(run.name.split("-")[:-1] for run in runs), strict=False)
    shared = "-".join(each[0] for each in takewhile(lambda each: len(set(each)) == 1, words))
    data = runs[0].file.data
    return shared or (data.kind if data.is_named_set or not data.path else data.path.stem)


def _by_method(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """A method is called by its name, and by those of its settings that not all the studies have."""
    common = set.intersection(*(set(run.settings) for run in runs))
    methods: dict[str, list[Run]] = {}
    for run in runs:
        name = " + ".join(run.definition.methods).replace("__main__:", "")
        special = ", ".join(setting for setting in run.settings if setting not in common)
        methods.setdefault(f"{name} ({special})" if special else name, []).append(run)
    return {name: sorted(runs, key=lambda run: run.seed) for name, runs in methods.items()}


def _refuse_stray(data: DataSet, others: Sequence[DataSet]) -> None:
    ours = data.runs[0]
    theirs = min((other.runs[0] for other in others), key=lambda run: len(run.unlike(ours)))
    raise InputError(
        f"{theirs.name!r} cannot be compared with {ours.name!r}, in which {'; '.join(theirs.unlike(ours))}. "
        "If that is another data set, it needs a name of its own, and two methods with the same seeds."
    )


def _fault(data: DataSet) -> str | None:
    first = data.runs[0]
    for run in data.runs:
        if run.trials != first.trials:
            return (
                f"The budgets differ: {first.name!r} has {many(first.trials, 'trial')}, and {run.name!r} has "
                f"{run.trials}. Launch the smaller again with a higher --trials."
            )
    for method, runs in data.methods.items():
        for one, other in combinations(runs, 2):
            if one.name == other.name:
                return f"{one.name!r} is named twice. Name each study once."
            if one.definition.code != other.definition.code:
                return (
                    f"The code of {method} was edited between {one.name!r} and {other.name!r}. Keep to one."
                )
            if one.seed == other.seed:
                return (
                    f"{one.name!r} and {other.name!r} are both {method} on the split of data.seed = "
                    f"{one.seed}. Keep one, or give each its own data.seed."
                )
    if len(data.methods) == 1:
        return f"All studies of {data.name} are of {next(iter(data.methods))}. Add those of another method."
    splits = {run.seed: run for run in data.runs}
    for method, runs in data.methods.items():
        for seed in sorted(splits.keys() - {run.seed for run in runs}):
            return (
                f"On {data.name}, {method} has no study with data.seed = {seed}, as {splits[seed].name!r} "
                "has. Methods are compared seed by seed, so add that study, or leave the seed out."
            )
    for run in data.runs:
        if differences := (other := splits[run.seed]).definition.unlike(run.definition):
            return (
                f"{other.name!r} and {run.name!r} both have data.seed = {run.seed}, but "
                f"{'; '.join(differences)}. Give them the same [data]."
            )
    return None
