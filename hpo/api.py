"""What the commands do, for a script or a notebook. Heavy libraries load only when they are needed."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack
from warnings import warn

import optuna
import pandas as pd

from hpo.config.request import Request
from hpo.config.search import Mode
from hpo.front.front import Front
from hpo.run import clean as cleaning
from hpo.run.status import Status
from hpo.show.overview import overview
from hpo.study import stored
from hpo.workspace import Workspace
from trainers.display import as_html
from trainers.errors import InputError
from trainers.plugins import INSTANCE, estimator_named, importable_name, refuse_namesakes, register
from trainers.plugins.digest import digest
from trainers.values import Progress, derive_seed, silent

if TYPE_CHECKING:
    from hpo.comparing.comparison import Comparison
    from hpo.data.check import Check
    from hpo.export.card import Card
    from hpo.measuring.measurement import Measurement
    from hpo.run.kubernetes.job import Job
    from hpo.run.slurm.script import ArrayJob
    from hpo.run.worker import Callback
    from trainers.serving.evaluation import Evaluation as Evaluation
    from trainers.serving.model import ExportedModel

Attribute = str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]]
"""As in a study file: a column, a rule such as `{"column": "age", "at_least": 40}`, or a list of these."""


class Options(TypedDict, total=False):
    """The options of `hpo launch`; `settings` is `--set`, as in `{"train.epochs": 4}`."""

    data: str | Path | None
    trials: int | None
    mode: Mode | None
    frozen: bool
    name: str | None
    settings: Mapping[str, Any]
    """An estimator, method, metric, attacker or backbone may be the object itself, in place of its name."""


class Study:
    """A stored study. `storage` is a Postgres URL, and `data` is where the data lies if it has moved."""

    def __init__(
        self, study: str | Path, *, storage: str | None = None, data: str | Path | None = None
    ) -> None:
        self._stored = stored.StoredStudy.open(study, Workspace(storage), Path(data) if data else None)
        self.name = self._stored.name

    def __repr__(self) -> str:
        return f"Study({self.name!r})"

    def _repr_html_(self) -> str:
        status = self.status()
        done = f"{status.counts.complete} of {status.budget} trials are complete."
        return as_html(done, *overview(self.results()))

    @property
    def optuna(self) -> optuna.Study:
        """For reading and `enqueue_trial`. Its `best_trials` include useless models, unlike `front`."""
        return self._stored.queue.study

    def enqueue(self, **parameters: Any) -> None:
        """Have the next worker try this configuration, even if the study is at its budget.

        Parameters have the names that `front` gives them. One that is left out is as in the baseline.
        """
        from hpo.search.propose import Proposer

        recipe = Proposer(self._stored.definition).enqueued_recipe(parameters)
        stated = {name: value for name, value in recipe.parameters.items() if name in parameters}
        self.optuna.enqueue_trial({"method": recipe.method} | stated)

    def results(self) -> Front:
        """Every complete trial and the front among them, as objects."""
        return self._stored.front()

    def status(self) -> Status:
        return Status.of(self._stored.queue)

    def front(self, *, everything: bool = False) -> pd.DataFrame:
        """A row for each model on the front, or with `everything` for each complete trial."""
        return self.results().frame(everything=everything)

    def report(
        self,
        out: str | Path,
        *,
        trial: int | None = None,
        compare: "Study | None" = None,
        force: bool = False,
    ) -> Path:
        """Write the page `out` and its tables, about `trial` or else the recommended model.

        `force` replaces files that no report wrote in that form.
        """
        from hpo.report.page import report

        return report(self._stored, out, compare._stored if compare else None, trial=trial, force=force)

    def export(
        self,
        out: str | Path,
        *,
        trial: int | None = None,
        max_gap: float | None = None,
        max_attacker: float | None = None,
        min_impact_ratio: float | None = None,
        prefer: Sequence[float] | None = None,
        seeds: int = 0,
        force: bool = False,
        progress: Progress = silent,
    ) -> "Card":
        """Write one model to the folder `out`: by number, by limits, or by weights for the objectives.

        `force` replaces files that no export wrote in that form, and the last copy of another model.
        """
        from hpo.export.export import export

        return export(
            self._stored,
            out,
            trial=trial,
            max_gap=max_gap,
            max_attacker=max_attacker,
            min_impact_ratio=min_impact_ratio,
            prefer=prefer,
            seeds=seeds,
            force=force,
            progress=progress,
        )

    def clean(self, *, keep: Sequence[int] = (), dry_run: bool = False) -> list[int]:
        """Remove the weights of the trials that are off the front, and return their numbers."""
        records = cleaning.dominated(self._stored, keep)
        if not dry_run:
            cleaning.clean(self._stored, records)
        return [record.trial for record in records]


def studies(storage: str | None = None) -> list[Status]:
    """How far each stored study has come. One that cannot be read is left out, with a warning."""
    return Status.of_all(Workspace(storage).database)


def init(
    table: str | Path,
    out: str | Path | None = None,
    *,
    target: str | Sequence[str] | None = None,
    sensitive: str | None = None,
    private: str | None = None,
    group: str | None = None,
    weight: str | None = None,
    score: str | None = None,
    image: str | None = None,
    root: str | Path | None = None,
    force: bool = False,
    note: Callable[[str], None] = warn,
) -> Path:
    """Write a commented study file for a table. Columns that are not named are guessed.

    Several names in `target` are findings: columns, or words of a column that lists them.
    `note` is told of lines that were not read as data, of images that were not found, and of a draft that
    cannot run yet.
    """
    from hpo.data.draft import write_study

    file = Path(out) if out else None
    return write_study(
        Path(table),
        file,
        target=target,
        sensitive=sensitive,
        private=private,
        group=group,
        weight=weight,
        score=score,
        image=image,
        root=Path(root) if root else None,
        overwrite=force,
        note=note,
    )


def from_frame(
    frame: pd.DataFrame,
    *,
    name: str,
    target: Attribute,
    sensitive: Attribute = (),
    private: Attribute = (),
    **data: Any,
) -> Path:
    """A study file for a DataFrame, which is saved in HPO_HOME. `data` holds further keys of [data]."""
    from hpo.config.frames import save_study

    keys = {"target": target, "sensitive": sensitive, "private": private, **data}
    return save_study(frame, name, keys, Workspace().home / "tables")


def from_arrays(inputs: Any, *, name: str, target: Any, **data: Any) -> Path:
    """A study file for an array or tensor of vectors or images, with an array for each label.

    `sensitive`, `private`, `group`, `split`, `weight` and `score` are arrays too.
    Other keywords are keys of [data].
    """
    from hpo.config.frames import save_arrays
    from trainers.data.read.arrays import inputs_of

    keys = "sensitive", "private", "group", "split", "weight", "score"
    columns = {"target": target} | {key: data.pop(key) for key in keys if key in data}
    return save_arrays(inputs_of(inputs), columns, name, data, Workspace().home / "tables")


def from_dataset(
    dataset: Any,
    *,
    name: str,
    fields: Sequence[str] = ("inputs", "target", "sensitive", "private"),
    **data: Any,
) -> Path:
    """The same for a torch Dataset, which is read once. Its items are dicts, or tuples of these `fields`."""
    from hpo.config.frames import save_dataset

    return save_dataset(dataset, fields, name, data, Workspace().home / "tables")


def measure(
    table: pd.DataFrame | str | Path,
    *,
    target: Attribute,
    sensitive: Attribute = (),
    private: Attribute = (),
    prediction: str | Sequence[str] | None = None,
    score: str | Sequence[str] | None = None,
    features: str | None = None,
    threshold: float | None = None,
    weight: str | None = None,
    group: str | None = None,
    missing: Sequence[str] = (),
    regression: bool = False,
    metrics: Mapping[str, Any] = {},
    unseen: bool = False,
) -> "Measurement":
    """The three objectives of any model, from a table of its outputs. No study is made.

    The attackers get all that is named: `prediction`, `score`, and the columns that `features` begins,
    as "z" does z0 and z_a, but not zip. For several findings, list a column for each, in their order.
    `metrics` holds keys of [metrics]. `unseen` is your word that the model was neither trained nor picked on
    these people; only then is there a bound.
    """
    from hpo.measuring.measurement import measure

    refuse_namesakes(metrics.values())
    labels = {"target": target, "sensitive": sensitive, "private": private}
    return measure(
        table if isinstance(table, pd.DataFrame) else Path(table).expanduser(),
        labels | {"weight": weight, "group": group, "missing": missing, "regression": regression},
        {key: _named(value) for key, value in metrics.items()},
        prediction=prediction,
        score=score,
        features=features,
        threshold=threshold,
        unseen=unseen,
    )


def check(
    study: str | Path, *, storage: str | None = None, progress: Progress = silent, **options: Unpack[Options]
) -> "Check":
    """The rows of each split and cell, and what is doubtful, without training."""
    from hpo.data.check import check

    return check(_request(study, options), Workspace(storage), progress)


def launch(
    study: str | Path, *, workers: int | None = None, storage: str | None = None, **options: Unpack[Options]
) -> Study:
    """Create or resume a study, and run workers in other processes until it is at its budget."""
    from hpo.run.launch import launch

    request = _request(study, options, for_others=True)
    return Study(launch(request, Workspace(storage), workers).name, storage=storage, data=request.data)


def work(
    study: str | Path,
    *,
    storage: str | None = None,
    callback: "Callback | None" = None,
    workers: int = 1,
    wait: float = 0,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> Study:
    """The same with one worker, in this process. `callback` is given each trial that it completes.

    `workers` is how many share the study, and `wait` the seconds to wait for a database that is not up.
    """
    from hpo.machine import take_share
    from hpo.run import worker

    request = _request(study, options)
    with take_share():
        done = worker.work(request, Workspace(storage, wait=wait), progress, workers, callback)
    return Study(done.name, storage=storage, data=request.data)


def tune(
    estimator: Any,
    frame: pd.DataFrame,
    *,
    target: Attribute,
    sensitive: Attribute = (),
    private: Attribute = (),
    parameters: Mapping[str, Any] = {},
    settings: Mapping[str, Any] = {},
    trials: int | None = None,
    name: str | None = None,
    storage: str | None = None,
    callback: "Callback | None" = None,
    progress: Progress = silent,
    **data: Any,
) -> Study:
    """`from_frame` and `work` in one call, for a classifier, its class, or a function that returns one.

    `parameters` is [search.parameters], with `hpo.Range`, `hpo.Choice` or lists. Without a `name`, the same
    call resumes its study, and any other begins a new one.
    """
    coded = [str(column) for column, kind in frame.dtypes.items() if isinstance(kind, pd.CategoricalDtype)]
    data["categorical"] = list(dict.fromkeys([*data.get("categorical", ()), *coded]))
    settings = {"model.estimator": estimator, "search.parameters": dict(parameters), **settings}
    file = from_frame(frame, name="tuned", target=target, sensitive=sensitive, private=private, **data)
    if name is None:
        request = _request(file, {"settings": settings})
        named = str(request.settings["model.estimator"])
        content = file.name, digest(named, "estimator"), repr(sorted(request.settings.items()))
        name = f"{type(estimator_named(named)).__name__}-{derive_seed(*content):08x}"
    options: Options = {"name": name, "trials": trials, "settings": settings}
    return work(file, storage=storage, callback=callback, progress=progress, **options)


def compare(
    studies: Sequence[Study | str | Path] | str | Path,
    out: str | Path | None = None,
    *,
    methods: Sequence[Any] = (),
    seeds: int | None = None,
    max_gap: float | None = None,
    max_attacker: float | None = None,
    min_impact_ratio: float | None = None,
    workers: int = 1,
    force: bool = False,
    storage: str | None = None,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> "Comparison":
    """Methods side by side, from finished studies. The tables and the figure go to the folder `out`.

    With `methods`, each of `studies` is a data set's study file or preset, and a study is first run or
    resumed for each method and seed: in this process, or by so many `workers`.
    """
    from hpo.comparing import plan
    from hpo.comparing.comparison import Comparison, require_writable
    from hpo.comparing.studies import Run, read
    from hpo.config.limits import Limits

    named = [studies] if isinstance(studies, str | Path) else list(studies)
    workspace = Workspace(storage)
    limits = Limits.model_construct(gap=max_gap, attacker=max_attacker, impact_ratio=min_impact_ratio)
    if out is not None:
        require_writable(out, force=force)
    if methods:
        refuse_namesakes(methods := [methods] if isinstance(methods, str) else list(methods))
        names = [str(_named(method, workers != 1)) for method in methods]
        given = (each.name if isinstance(each, Study) else each for each in named)
        sources = [_request(each, options, for_others=workers != 1) for each in given]
        requests = plan.plan(sources, names, seeds, limits, workspace.database)
        finished = plan.run(requests, workspace, workers, progress)
    elif seeds is not None or workers != 1 or any(options.values()):
        raise InputError("Options such as --seeds, --trials and --set are for running studies. Add --method.")
    else:
        finished = [
            one
            for each in named
            for one in ([each._stored] if isinstance(each, Study) else read(each, workspace))
        ]
    comparison = Comparison(list(map(Run.of, finished)), limits)
    if out is not None:
        comparison.write(out, force=force)
    return comparison


def kubernetes_job(
    study: str | Path,
    *,
    workers: int | None = None,
    image: str | None = None,
    gpus: int | None = None,
    template: Path | None = None,
    **options: Unpack[Options],
) -> "Job":
    """The Job that `hpo launch --on kubernetes` submits. Its `yaml()` is what `--dry-run` prints."""
    from hpo.run.kubernetes.job import job_for

    request = _request(study, options, for_others=True)
    return job_for(request, workers=workers, image=image, gpus=gpus, template=template)


def slurm_job(
    study: str | Path,
    *,
    workers: int | None = None,
    partition: str | None = None,
    gpus: int | None = None,
    time: str | int | None = None,
    cores: int | None = None,
    memory: str | None = None,
    account: str | None = None,
    qos: str | None = None,
    template: str | Path | None = None,
    storage: str | None = None,
    **options: Unpack[Options],
) -> "ArrayJob":
    """The job array that `hpo launch --on slurm` submits. Its `script()` is what `--dry-run` prints.

    `gpus`, `cores` and `memory` are each worker's. `time` and `memory` are written as for sbatch.
    """
    from hpo.run.slurm.script import Resources, job_for

    resources = Resources(partition, gpus, time, cores, memory, account, qos)
    return job_for(
        _request(study, options, for_others=True), Workspace(storage), resources, workers, template
    )


def load(folder: str | Path, runtime: Literal["onnx", "torch"] = "onnx") -> "ExportedModel":
    """An exported model, with `predict` and `evaluate`."""
    from trainers.serving.model import load

    return load(Path(folder), runtime)


def _request(study: str | Path, options: Options, *, for_others: bool = False) -> Request:
    """`for_others` says that other processes have to find the objects among the settings."""
    data, settings = options.get("data"), options.get("settings", {})
    refuse_namesakes(settings.values())
    keys: dict[str, Any] = {**options, "data": Path(data) if data else None}
    estimator = settings.get("model.estimator")
    if hasattr(estimator, "fit") and not (isinstance(estimator, type) or for_others):
        name = f"{INSTANCE}{type(estimator).__name__}"
        checksum = digest(register(estimator, name), "estimator")
        settings = {**settings, "model.estimator": register(estimator, f"{name}-{checksum[:8]}")}
    keys["settings"] = {key: _named(value, for_others) for key, value in settings.items()}
    return Request(study, **keys)


def _named(value: object, for_others: bool = False) -> object:
    if isinstance(value, list | tuple):
        return [_named(each, for_others) for each in value]
    if not (callable(value) or hasattr(value, "prepare") or hasattr(value, "fit")):
        return value
    return importable_name(value) if for_others else register(value)
