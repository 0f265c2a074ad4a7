"""worker.sh, or the user's copy of it, filled in for one study."""

import os
import re
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from hpo.config.definition import LOCATIONS
from hpo.config.request import Request
from hpo.machine import BESIDE_GPU
from hpo.run.cluster import digest, worker_arguments
from hpo.workspace import Workspace
from trainers.errors import InputError

WORKER = Path(__file__).with_name("worker.sh")
LOG = "slurm-{}_{}.log"
"""With the numbers of the job and of the worker."""
_ARGUMENTS = re.compile(r"^arguments=\(.*\)[ \t]*$", re.MULTILINE)
_GPU = re.compile(r"^#SBATCH[^#\n]*\s(--gres[= ]\S*gpu|--gpus|-G)", re.MULTILINE)
_HEADER = re.compile(r"#!.*\n(?:(?:[ \t]*(?:#.*)?\n)*#SBATCH.*\n)?")
"""Up to the last directive that sbatch reads, which is before the first command."""


@dataclass(frozen=True)
class Resources:
    """What each worker asks of Slurm. What is None stays as the template or the cluster has it."""

    partition: str | None = None
    gpus: int | None = None
    time: str | int | None = None
    cores: int | None = None
    memory: str | None = None
    account: str | None = None
    qos: str | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            # A space or a new line would begin another directive, or a command.
            if value is not None and not re.fullmatch(r"\w[\w.,:@/+-]*", str(value)):
                raise InputError(
                    f"--{name} {value!r} is no value for Slurm. Give one word, as sbatch takes it."
                )

    def directives(self) -> dict[str, str]:
        """By sbatch's names. An empty value takes the directive out."""
        named = {
            "partition": self.partition,
            "account": self.account,
            "qos": self.qos,
            "time": self.time,
            "cpus-per-task": self.cores,
            "mem": self.memory,
            "gres": "" if self.gpus == 0 else self.gpus and f"gpu:{self.gpus}",
        }
        return {name: str(value) for name, value in named.items() if value is not None}


@dataclass(frozen=True)
class ArrayJob:
    study: str
    trials: int
    workspace: Workspace
    directives: Mapping[str, str]
    """Those that were filled in."""
    text: str

    @property
    def name(self) -> str:
        """It ends in a digest of the script. What comes before is the same for all jobs of this study."""
        return self.directives["job-name"]

    @property
    def logs(self) -> Path | None:
        """The folder of the workers' logs, unless the script has its own."""
        is_stated = any(word.startswith(("--output", "-o", "--error", "-e")) for word in self.header())
        return None if is_stated else self.workspace.logs

    @property
    def asks_for_gpus(self) -> bool:
        return bool(_GPU.search(_header(self.text)))

    def script(self) -> str:
        return self.text

    def header(self) -> list[str]:
        """The options that the script gives sbatch."""
        return [
            word
            for line in re.findall("^#SBATCH([^#\n]*)", _header(self.text), re.M)
            for word in line.split()
        ]


def job_for(
    request: Request,
    workspace: Workspace,
    resources: Resources,
    workers: int | None = None,
    template: str | Path | None = None,
) -> ArrayJob:
    """The study file is checked, but no data is read and Slurm is not asked."""
    if workers is not None and workers < 1:
        raise InputError(f"{workers} workers cannot run a study. Ask for 1 or more.")
    file = request.resolve(workspace.database)
    if template:
        script = _read(Path(template))
        if file.data.has_images and resources.gpus is None and not _GPU.search(_header(script)):
            raise InputError(
                f"{template} asks for no GPU, and this study has images. Give --gpus 1, or --gpus 0."
            )
    else:
        script = WORKER.read_text().replace("exec python", f"exec {_quoted(sys.executable)}")
        gpus = int(file.data.has_images) if resources.gpus is None else resources.gpus
        resources = replace(resources, gpus=gpus, cores=resources.cores or BESIDE_GPU * gpus or None)

    words = " ".join(map(_quoted, [file.name, *worker_arguments(_absolute(request))]))
    script = _ARGUMENTS.sub(lambda _: f"arguments=({words})", script)
    directives = ({"array": f"0-{workers - 1}"} if workers else {}) | resources.directives()
    script = _directed(script, directives | {"job-name": "hpo"})
    place = digest([file.name, workspace.database.label if workspace.url else workspace.home.resolve()])
    name = f"hpo-{file.name[:40]}-{place[:6]}-{digest(script)[:6]}"
    directives["job-name"] = name
    return ArrayJob(file.name, file.search.trials, workspace, directives, _directed(script, directives))


def _read(path: Path) -> str:
    try:
        script = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Correct --template.") from None
    if not (_HEADER.match(script) and _ARGUMENTS.search(script)):
        raise InputError(
            f"{path} is no script with a line `arguments=(…)`. Start from what --on slurm --dry-run prints."
        )
    return script


def _absolute(request: Request) -> Request:
    """The script may change its folder."""
    places = {
        key: Path(place).expanduser().absolute()
        for key, place in request.settings.items()
        if key in LOCATIONS and isinstance(place, str | Path)
    }
    return replace(
        request,
        study=Path(request.study).absolute() if request.is_file else request.study,
        data=request.data and request.data.absolute(),
        settings={**request.settings, **places},
    )


def _header(script: str) -> str:
    found = _HEADER.match(script)
    assert found
    return found[0]


def _directed(script: str, directives: Mapping[str, str]) -> str:
    header = _header(script)
    body = script.removeprefix(header)
    for name, value in directives.items():
        line = f"#SBATCH --{name}={value}\n" if value else ""
        header, found = re.subn(rf"^#SBATCH\s+--{name}[= ]\S+[ \t]*(#.*)?\n", line, header, flags=re.M)
        header += "" if found else line
    return header + body


def _quoted(word: str) -> str:
    """For bash, and on one line."""
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(word)) + "'"
