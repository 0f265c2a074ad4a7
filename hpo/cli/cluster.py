"""`hpo launch --on kubernetes`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hpo.cli.options import err
from hpo.run.progress import Display

if TYPE_CHECKING:
    from hpo.run.cluster import Submitted
    from hpo.run.kubernetes.job import Job

_option = partial(typer.Option, rich_help_panel="On Kubernetes")

OnOption = Annotated[Literal["local", "kubernetes"], typer.Option("--on", help="Where the workers run.")]
ImageOption = Annotated[str | None, _option("--image", help="The image built from k8s/Dockerfile.")]
NamespaceOption = Annotated[str | None, _option("--namespace", help="Default: the current one.")]
GpusOption = Annotated[int | None, _option("--gpus", min=0, help="For each worker. Default: 1.")]
TemplateOption = Annotated[
    Path | None, _option("--template", metavar="FILE", help="Your own copy of k8s/worker.yaml.")
]
DryRunOption = Annotated[bool, _option("--dry-run", help="Print the Job, and submit nothing.")]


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
