"""Follow a job array through scontrol, its workers' logs and the study's database."""

import math
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hpo.run.cluster import ClusterError, Sighting, last_words
from hpo.run.launch import WorkersDied
from hpo.run.slurm.commands import rows, slurm
from hpo.run.slurm.script import LOG, ArrayJob
from hpo.run.slurm.task import NOTE
from hpo.run.status import Status
from hpo.signals import cause_of_death
from trainers.errors import InputError

LOG_BYTES = 2**16
_ENDS = {
    "COMPLETED": "ended without an error. Its script must not change HPO_HOME or HPO_STORAGE",
    "FAILED": "failed",
    "CANCELLED": "was cancelled",
    "TIMEOUT": "reached its time limit, and was not requeued: its script needs --requeue and --signal",
    "OUT_OF_MEMORY": "ran out of memory, and needs a higher --memory",
    "PREEMPTED": "was pre-empted, and this partition does not requeue",
    "NODE_FAIL": "lost its node",
    "BOOT_FAIL": "got a node that did not boot",
    "DEADLINE": "could not run before its deadline",
}
_WAITS = {
    "Resources": "for a node with room",
    "Priority": "behind other jobs",
    "BeginTime": "for its start, which is about two minutes after a requeue",
    "JobHeldUser": "for `scontrol release`",
}
"""Slurm has a hundred more reasons, which are passed on as they are."""
_NEVER = {
    "PartitionTimeLimit": "allows no such --time",
    "PartitionConfig": "has no node with so many --gpus and --cores, and so much --memory",
}
"""Slurm accepts such a job, and leaves it waiting for ever."""


@dataclass(frozen=True)
class Task:
    """One worker, or several that have yet to start."""

    index: str
    partition: str
    state: str
    reason: str
    status: int
    """Its exit status, or minus the signal that ended it."""
    log: Path
    time_limit: str

    @classmethod
    def of(cls, record: str, logs: Path | None) -> Self:
        """From what scontrol shows. `logs` is the folder of its log, unless the script names another."""

        def field(name: str, value: str = r"\S*") -> str:
            found = re.search(rf"\s{name}=({value})", record)
            return found[1] if found else ""

        status, signal = map(int, field("ExitCode").split(":"))
        index, reason = field("ArrayTaskId"), field("Reason").replace("_", " ")
        # scontrol garbles a path with a %.
        stated = Path(field("StdErr", ".*") or field("StdOut", ".*"))
        log = logs / LOG.format(field("ArrayJobId"), index) if logs else stated
        return cls(
            index, field("Partition"), field("JobState"), reason, -signal or status, log, field("TimeLimit")
        )

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDS

    @property
    def refused(self) -> bool:
        return self.state == "FAILED" and self.status == 2

    @property
    def is_hopeless(self) -> bool:
        """Of several partitions, the reason may hold for only one."""
        return self.reason in _NEVER and "," not in self.partition

    def obstacle(self) -> str:
        """Of a hopeless task. Slurm's two schedulers give different reasons for too long a time."""
        limits = [limit for name, limit in rows("sinfo", "--format=%R %l") if name == self.partition]
        is_too_long = any(_seconds(self.time_limit) > _seconds(limit) for limit in limits)
        return _NEVER["PartitionTimeLimit" if is_too_long else self.reason]

    def news(self) -> list[str]:
        """What it waits for, and what its log notes: a requeue, or a death with the words before it."""
        news = [
            f"Worker {self.index} {note}" + (f" {last_words(log)}" if "with status" in note else "")
            for log, note in self._runs()[:-1]
        ]
        if self.state == "PENDING" and self.reason != "None":
            wait = _WAITS.get(self.reason, "for Slurm")
            news.append(f"A worker is waiting {wait} ({self.reason}).")
        if self.state not in (*_ENDS, "PENDING", "CONFIGURING", "RUNNING", "COMPLETING"):
            news.append(f"Slurm has worker {self.index} in the state {self.state}.")
        return news

    def last_words(self) -> str:
        return last_words(self._runs()[-1][0])

    def ending(self) -> str:
        worker = f"Worker {self.index}" if self.index.isdecimal() else "The job"
        if self.state != "FAILED":
            return f"{worker} {_ENDS[self.state]}."
        if not self.log.is_file():
            return f"{worker} failed, and left no log at {self.log}. Every node must share that folder."
        return f"{worker} {cause_of_death(self.status)}; see {self.log}. It ends: {self.last_words()}"

    def _runs(self) -> list[tuple[str, str]]:
        """The end of its log, cut at the notes: each stretch, with the note that follows it."""
        try:
            with self.log.open("rb") as log:
                log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_BYTES))
                text = log.read().decode(errors="replace")
        except OSError:
            text = ""
        parts = re.split(f"{NOTE}(.*)\n", text)
        return list(zip(parts[::2], [*parts[1::2], ""], strict=True))


@dataclass(frozen=True)
class SubmittedArray:
    """A `hpo.run.cluster.Submitted`."""

    job: ArrayJob
    number: str
    workers: int

    @property
    def title(self) -> str:
        return f"Slurm's job {self.number}"

    @property
    def study(self) -> str:
        return self.job.study

    @property
    def stop_command(self) -> str:
        return f"scancel {self.number}"

    def look(self) -> Sighting:
        # In this order, a study that its last worker has just finished is not taken for a failure.
        tasks, status = self._tasks(), status_of(self.job)
        alive = [task for task in tasks if not task.has_ended]
        if is_finished(self.job, status, joined=any(task.state == "COMPLETED" for task in tasks)):
            if any(task.state == "PENDING" for task in alive):
                slurm("scancel", "--state=PENDING", self.number)
            return Sighting(done=not alive)

        refused = [task for task in tasks if task.refused]
        if refused and all(task.state == "PENDING" for task in alive):
            if alive:
                slurm("scancel", self.number)
            raise InputError(f"The workers refused to start. {refused[0].last_words()}")
        if alive and all(task.is_hopeless for task in alive):
            slurm("scancel", self.number)
            raise InputError(
                f"The partition {alive[0].partition} {alive[0].obstacle()}, so the job is cancelled. "
                "See the limits with: sinfo --format='%P %l %c %m %G'"
            )
        if not alive:
            worst = min(tasks, key=lambda task: task.state == "CANCELLED", default=None)
            cause = worst.ending() if worst else "Slurm no longer knows how; see its workers' logs."
            raise WorkersDied(
                f"{self.title} has ended before the study. Finished trials are kept, and the same command "
                f"goes on from here. {cause}"
            )
        news = [line for task in tasks for line in task.news()]
        # Unless others get on with the study, they are about to end alike, and that is said once.
        if status and status.counts.running:
            news += [task.ending() for task in tasks if task.has_ended]
        return Sighting(news=news, status=status)

    def _tasks(self) -> list[Task]:
        try:
            shown = slurm("scontrol", "--all", "show", "job", self.number)
        except ClusterError as error:
            if "Invalid job id" in str(error):  # Slurm forgets a job some minutes after its end.
                return []
            raise
        return [Task.of(record, self.job.logs) for record in re.split("^JobId=", shown, flags=re.M)[1:]]


def _seconds(time: str) -> float:
    """Of [[DAYS-]HOURS:]MINUTES:SECONDS. Anything else is a word for no limit."""
    if not re.fullmatch(r"[\d:-]+", time):
        return math.inf
    parts = reversed(re.split("[-:]", time))
    return sum(int(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))


def status_of(job: ArrayJob) -> Status | None:
    """The study does not exist until a worker has read the data."""
    database = job.workspace.database
    if not database.answers():
        raise ClusterError(f"{database.label} does not answer.")
    queue = database.open(job.study)
    return Status.of(queue) if queue else None


def is_finished(job: ArrayJob, status: Status | None, *, joined: bool = False) -> bool:
    """A higher budget is not stored until one of the job's workers has `joined` the study."""
    return status is not None and status.counts.finished >= max(status.budget, 0 if joined else job.trials)
