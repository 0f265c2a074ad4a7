"""What Kubernetes and Slurm share: a worker's command, and following a job that goes on by itself."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from trainers.errors import InputError

if TYPE_CHECKING:
    from hpo.config.request import Request
    from hpo.run.progress import Display
    from hpo.run.status import Status

POLL_SECONDS = 10
REQUIRE_GPU = "HPO_REQUIRE_GPU"


class ClusterError(InputError):
    """In the words of the cluster's own command: it is out of reach, or refused."""


@dataclass(frozen=True)
class Sighting:
    """A job at one moment."""

    done: bool = False
    news: Sequence[str] = ()
    """Why workers are waiting, or have died."""
    status: Status | None = None
    """Of the study, if it can be read."""


class Submitted(Protocol):
    """A job that a cluster has accepted."""

    @property
    def title(self) -> str:
        """To begin a sentence, as in "The Job hpo-adult"."""

    @property
    def study(self) -> str: ...

    @property
    def workers(self) -> int: ...

    @property
    def stop_command(self) -> str: ...

    def look(self) -> Sighting:
        """If the job has failed, this raises its cause. A `ClusterError` may pass."""


def follow(job: Submitted, display: Display) -> None:
    """Return when the job has succeeded. Whatever holds it up is said once. Leaving early stops nothing."""
    said: set[str] = set()
    while True:
        try:
            seen = job.look()
        except ClusterError as error:
            seen = Sighting(news=[f"{error} {job.title} goes on; trying again."])
        for line in seen.news:
            if line not in said:
                said.add(line)
                display.say(line)
        if seen.done:
            return
        if seen.status:
            display.trials(seen.status.counts, seen.status.budget)
        time.sleep(POLL_SECONDS)


def last_words(log: str) -> str:
    """The error that ends a worker's log, or else its last line."""
    log = log.strip()
    return log.rpartition("\nError: " if "\nError: " in log else "\n")[2].removeprefix("Error: ")


def worker_arguments(request: Request) -> list[str]:
    """Of `hpo worker`. Only what the user stated, so that a stored study keeps its other settings."""
    options = {name: getattr(request, name) for name in ("study", "name", "data", "trials", "mode")}
    return [
        *(f"--{option}={value}" for option, value in options.items() if value is not None),
        *(["--frozen"] if request.frozen else []),
        *(f"--set={key}={_toml(value)}" for key, value in request.settings.items()),
    ]


def accelerate_arguments(gpus: int) -> list[str]:
    """Of `accelerate`, before the command of a worker that has several GPUs."""
    return ["launch", "--multi_gpu", f"--num_processes={gpus}", "--no_python"]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def _toml(value: object) -> str:
    """On one line, as --set reads it."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)
