"""Hand a job array to Slurm, or join the one that is there."""

import socket
import time
from pathlib import Path

from hpo.run.cluster import REQUIRE_GPU, ClusterError
from hpo.run.slurm.commands import rows, slurm
from hpo.run.slurm.follow import SubmittedArray
from hpo.run.slurm.script import LOG, ArrayJob
from trainers.errors import InputError, nearest

COMPLETING_SECONDS = 60
_GET_POSTGRES = (
    "Set HPO_STORAGE to a Postgres that the nodes can reach: ask your administrators for a database, or "
    "start your own from conda-forge, which needs no root (docs/how-to/slurm.md). Or run the whole study on "
    "one node, with no server: sbatch --cpus-per-task=8 --wrap 'hpo launch --study …'"
)


def submit(job: ArrayJob) -> SubmittedArray:
    """One that runs is never stopped."""
    number = _running(job) or _submitted(job)
    tasks = rows("squeue", f"--jobs={number}", "--array", "--states=all", "--format=%i")
    return SubmittedArray(job, number, len(tasks))


def _running(job: ArrayJob) -> str | None:
    # A job that is completing has either been cancelled or is being requeued. That shows within seconds.
    for _ in range(COMPLETING_SECONDS):
        listed = rows("squeue", "--me", "--format=%F %T %j")
        ours = [row for row in listed if row[-1].rpartition("-")[0] == job.name.rpartition("-")[0]]
        if not ours:
            break
        for number, state, *_words, name in ours:
            if state == "COMPLETING":
                continue
            if name != job.name:
                raise InputError(
                    f"{job.study} is already running with other options, as Slurm's job {number}. Stop it "
                    f"with `scancel {number}`, which loses no finished trial, and launch again."
                )
            return number
        time.sleep(1)
    return None


def _submitted(job: ArrayJob) -> str:
    workspace = job.workspace
    # Variables such as SBATCH_PARTITION would overrule the script, but not the command line.
    options = [f"--{name}={value}" for name, value in job.directives.items() if value]
    node = None if workspace.url else _this_node()
    if node:
        options += [f"--nodelist={node}", "--nodes=1"]
    if job.logs:
        options.append(f"--output={_log_pattern(job.logs)}")
    try:
        answer = slurm(
            "sbatch",
            "--parsable",
            "--export=ALL",
            *options,
            stdin=job.script(),
            # A node that names no GPU to such a job must not train on its CPU instead.
            variables=workspace.variables() | ({REQUIRE_GPU: "1"} if job.asks_for_gpus else {}),
        )
    except ClusterError as error:
        raise ClusterError(f"{error} {_advice(job, str(error).lower(), node)}") from None
    return answer.split()[-1].partition(";")[0]


def _log_pattern(folder: Path) -> str:
    """Slurm makes no folder for a log, and fails the job without a word."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make {folder}: {error.strerror}. Set HPO_HOME to another folder.") from None
    return str(Path(str(folder).replace("%", "%%"), LOG.format("%A", "%a")))


def _this_node() -> str:
    """Slurm's name for this machine, which is the only one that may open its SQLite."""
    here = socket.gethostname().partition(".")[0]
    for node, host in rows("sinfo", "--Node", "--format=%N %n"):
        if host.partition(".")[0] in (here, "localhost"):
            return node
    raise InputError(
        f"The workers would run on other nodes than this one, {here}, and nodes cannot share SQLite. "
        f"{_GET_POSTGRES}"
    )


def _advice(job: ArrayJob, refusal: str, node: str | None) -> str:
    if "invalid partition" in refusal:
        partitions = [name for (name,) in rows("sinfo", "--format=%R")]
        return nearest(job.directives.get("partition", ""), partitions)
    if "--time" in refusal:
        return "Give minutes, HOURS:MINUTES:SECONDS or DAYS-HOURS."
    own = "--job-name", "--requeue", "--signal", "--open-mode"
    asked = f"The job asked for {' '.join(word for word in job.header() if not word.startswith(own))}"
    if node and "node" in refusal:
        return f"{asked}, all on this node, {node}, since nodes cannot share SQLite. {_GET_POSTGRES}"
    return f"{asked}."
