"""`hpo launch --on kubernetes` and `--on slurm`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hpo.cli.options import err
from hpo.run.progress import Display
from trainers.errors import InputError

if TYPE_CHECKING:
    from hpo.run.cluster import Submitted
    from hpo.run.kubernetes.job import Job
    from hpo.run.slurm.script import ArrayJob

_either = partial(typer.Option, rich_help_panel="On a cluster")
_kubernetes = partial(typer.Option, rich_help_panel="On Kubernetes")
_slurm = partial(typer.Option, rich_help_panel="On Slurm")

OnOption = Annotated[
    Literal["local", "kubernetes", "slurm"], typer.Option("--on", help="Where the workers run.")
]
GpusOption = Annotated[
    int | None, _either("--gpus", min=0, help="For each worker. Default: 1; on Slurm, only for images.")
]
TemplateOption = Annotated[
    Path | None, _either("--template", metavar="FILE", help="Your own k8s/worker.yaml, or Slurm script.")
]
DryRunOption = Annotated[bool, _either("--dry-run", help="Print the Job or the script, and submit nothing.")]
ImageOption = Annotated[str | None, _kubernetes("--image", help="The image built from k8s/Dockerfile.")]
NamespaceOption = Annotated[str | None, _kubernetes("--namespace", help="Default: the current one.")]
PartitionOption = Annotated[str | None, _slurm("--partition", help="Default: the cluster's.")]
TimeOption = Annotated[
    str | None, _slurm("--time", help="Such as 4:00:00. After this long, a worker is requeued.")
]
CoresOption = Annotated[int | None, _slurm("--cores", min=1, help="For each worker. Default: 1, or 4 a GPU.")]
MemoryOption = Annotated[str | None, _slurm("--memory", help="For each worker, such as 16G.")]
AccountOption = Annotated[str | None, _slurm("--account", help="The account to charge.")]
QosOption = Annotated[str | None, _slurm("--qos", help="The quality of service.")]


def refuse_options(needs: str, **options: object) -> None:
    """They only mean something with `--on needs`."""
    if any(value is not None and value is not False for value in options.values()):
        *names, last = (f"--{name.replace('_', '-')}" for name in options)
        raise InputError(f"{', '.join(names)} and {last} need --on {needs}.")


def _follow(job: "Submitted") -> None:
    from hpo.run.cluster import follow

    err.print(
        f"{job.title} runs {job.study} on {job.workers} worker{'s' * (job.workers > 1)}, and goes on if you "
        f"leave. To stop it: {job.stop_command}",
        soft_wrap=True,
    )
    try:
        with Display(err) as display:
            follow(job, display)
    except KeyboardInterrupt:
        err.print(f"{job.title} goes on. The same command follows it again.")
        raise
    err.print(f"{job.study} has all of its trials.")


def on_kubernetes(job: "Job", namespace: str | None) -> None:
    from hpo.run.kubernetes.follow import SubmittedJob
    from hpo.run.kubernetes.kubectl import SHELL, Kubectl, KubectlError
    from hpo.run.kubernetes.submit import submit

    kubectl = Kubectl(namespace)
    submitted = SubmittedJob(submit(job, kubectl), job.study, kubectl)
    if job.code.files:
        err.print(f"The workers have your {', '.join(job.code.files)}.", soft_wrap=True)
    if not kubectl.get(*SHELL.split("/")):
        err.print(f"Without {SHELL} (k8s/shell.yaml), trials cannot be counted from here.", soft_wrap=True)
    _follow(submitted)
    try:
        print(kubectl.in_shell("hpo", "front", f"--study={job.study}"), end="")
    except KubectlError as error:
        err.print(f"Its front cannot be read from here. {error}", soft_wrap=True)
    else:
        err.print(
            f"Next: {kubectl} exec {SHELL} -- hpo report --study {job.study} --out report.html",
            soft_wrap=True,
        )


def on_slurm(job: "ArrayJob") -> None:
    from hpo.run.slurm.follow import is_finished, status_of
    from hpo.run.slurm.submit import submit

    if is_finished(job, status_of(job)):
        err.print(f"{job.study} has all of its trials. A higher --trials adds more.", soft_wrap=True)
        return
    submitted = submit(job)
    if not job.workspace.url:
        err.print("The study is in SQLite, so all its workers run on this node.")
    _follow(submitted)
