"""`hpo launch`, `worker`, `status`, `dashboard` and `clean`."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

import hpo
from hpo.cli import cluster
from hpo.cli.options import (
    DataOption,
    FormatOption,
    FrozenOption,
    ModeOption,
    NameOption,
    SetOption,
    StorageOption,
    StudyOption,
    TrialsOption,
    err,
    options,
    out,
    show,
)
from hpo.process import briefly
from hpo.run.progress import Display
from hpo.signals import exit_on_signals
from trainers.errors import InputError

commands = typer.Typer()


@commands.command()
def launch(
    study: StudyOption,
    workers: Annotated[
        int | None,
        typer.Option(min=1, max=1024, help="Default: one a GPU, else one a core, up to 8. On a cluster: 8."),
    ] = None,
    trials: TrialsOption = None,
    data: DataOption = None,
    mode: ModeOption = None,
    frozen: FrozenOption = False,
    name: NameOption = None,
    overrides: SetOption = None,
    storage: StorageOption = None,
    on: cluster.OnOption = "local",
    gpus: cluster.GpusOption = None,
    template: cluster.TemplateOption = None,
    dry_run: cluster.DryRunOption = False,
    image: cluster.ImageOption = None,
    namespace: cluster.NamespaceOption = None,
    partition: cluster.PartitionOption = None,
    time: cluster.TimeOption = None,
    cores: cluster.CoresOption = None,
    memory: cluster.MemoryOption = None,
    account: cluster.AccountOption = None,
    qos: cluster.QosOption = None,
) -> None:
    """Create or resume a study, run workers on it, and show the front."""
    from hpo.show.overview import advice, overview

    stated = options(data, trials, mode, frozen, name, overrides)
    resources: dict[str, Any] = {"partition": partition, "time": time, "cores": cores, "memory": memory}
    resources |= {"account": account, "qos": qos}
    if on != "slurm":
        cluster.refuse_options("slurm", **resources)
    if on != "kubernetes":
        cluster.refuse_options("kubernetes", image=image, namespace=namespace)

    if on == "kubernetes":
        if storage:
            raise InputError("On Kubernetes the Secret hpo-database names the database. Leave out --storage.")
        job = hpo.kubernetes_job(study, workers=workers, image=image, gpus=gpus, template=template, **stated)
        if dry_run:
            print(job.yaml(), end="")
        else:
            cluster.on_kubernetes(job, namespace)
        return
    if on == "slurm":
        array = hpo.slurm_job(
            study, workers=workers, gpus=gpus, template=template, storage=storage, **resources, **stated
        )
        if dry_run:
            print(array.script(), end="")
            return
        cluster.on_slurm(array)
        front = hpo.Study(array.study, storage=storage).results()
    else:
        cluster.refuse_options("kubernetes or --on slurm", dry_run=dry_run, gpus=gpus, template=template)
        with running():
            front = hpo.launch(study, workers=workers, storage=storage, **stated).results()
    show(*overview(front, width=out.width))
    again = "hpo launch --on slurm" if on == "slurm" else "hpo launch"
    err.print("", *advice(front, again), sep="\n", soft_wrap=True)


@commands.command()
def worker(
    study: StudyOption,
    trials: TrialsOption = None,
    data: DataOption = None,
    mode: ModeOption = None,
    frozen: FrozenOption = False,
    name: NameOption = None,
    overrides: SetOption = None,
    storage: StorageOption = None,
    wait: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="Wait this long for a database that is not up.")
    ] = 0,
    workers: Annotated[int, typer.Option(min=1, help="How many share the study, this one included.")] = 1,
) -> None:
    """Run one worker until the study is at its budget. The study is created if it is absent."""
    stated = options(data, trials, mode, frozen, name, overrides)
    with running(), Display(err) as display, _logged(display):
        done = hpo.work(study, storage=storage, workers=workers, wait=wait, progress=display, **stated)
    err.print(f"{done.name} has all of its {done.status().budget} trials. See: hpo front --study {done.name}")


@commands.command()
@briefly()
def status(
    study: Annotated[str | None, typer.Option(help="Default: every stored study.")] = None,
    form: FormatOption = "table",
    storage: StorageOption = None,
) -> None:
    """Count a study's trials by their state, and say why any failed."""
    from hpo.run.status import status_blocks
    from hpo.workspace import Workspace

    found = [hpo.Study(study, storage=storage).status()] if study else hpo.studies(storage)
    if form == "json":
        print(json.dumps(found[0].row() if study else [one.row() for one in found], indent=2))
    elif found:
        show(*status_blocks(found), wrap=False)
    if not found:
        err.print(
            f"{Workspace(storage).database.label} holds no study. Start one with `hpo launch`.",
            soft_wrap=True,
        )


@commands.command()
def dashboard(
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8080, storage: StorageOption = None
) -> None:
    """Serve optuna-dashboard on 127.0.0.1. From another machine, forward the port with ssh -L."""
    from hpo.run.dashboard import HOST, dashboard
    from hpo.workspace import Workspace

    workspace = Workspace(storage)
    with exit_on_signals(), dashboard(workspace, port) as server:
        address = f"http://{HOST}:{server.server_port}/"
        err.print(f"The dashboard of {workspace.database.label} is at {address}", soft_wrap=True)
        server.serve_forever()


@commands.command()
def clean(
    study: StudyOption,
    keep: Annotated[list[int] | None, typer.Option(metavar="TRIAL", help="Keep this one too.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")] = False,
    storage: StorageOption = None,
) -> None:
    """Remove the weights of the trials that are off the front. Their figures, and the baseline, stay."""
    numbers = ", ".join(map(str, hpo.Study(study, storage=storage).clean(keep=keep or (), dry_run=dry_run)))
    verb = "Would remove" if dry_run else "Removed"
    out.print(f"{verb} the weights of these trials: {numbers}." if numbers else "No weights to remove.")


@contextmanager
def running() -> Iterator[None]:
    """End cleanly on a signal."""
    try:
        with exit_on_signals():
            yield
    except SystemExit as stop:
        if stop.code:
            err.print("Stopped. Finished trials are kept, and the same command goes on from here.")
        raise


@contextmanager
def _logged(display: Display) -> Iterator[None]:
    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            display.say(self.format(record))

    handler, loggers = Handler(), [logging.getLogger(package) for package in ("hpo", "storage", "trainers")]
    for logger in loggers:
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
