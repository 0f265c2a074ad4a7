"""What the benchmarks of the search share: two data sets, their fixed scales, and timed studies."""

import json
import os
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean

import psutil

from benchmarks import script
from hpo.config.file import StudyFile
from hpo.front.front import Front
from hpo.front.volume import Scale
from hpo.study.stored import StoredStudy
from hpo.workspace import Workspace
from trainers.context import Context
from trainers.data.load import load_samples
from trainers.data.samples import Samples
from trainers.defaults import resolve_defaults
from trainers.inputs.readers import fit_reader
from trainers.methods import method_named
from trainers.metrics.results import Objectives
from trainers.protocols import Trainer

SEEDS = range(3)


def scale(utility: tuple[float, float], gap: float, attacker: float) -> Scale:
    return Scale(
        best=Objectives(utility=utility[1], fairness_gap=0, attacker_accuracy=0.5),
        worst=Objectives(utility=utility[0], fairness_gap=gap, attacker_accuracy=attacker),
    )


@dataclass(frozen=True)
class Subject:
    name: str
    study: str
    scale: Scale | None = None
    settings: dict[str, object] = field(default_factory=dict)
    data: Path | None = None
    private: str = ""
    """The column of the private attribute."""

    def run(self, variant: str, seed: int, settings: dict[str, object]) -> StoredStudy:
        """With one worker on one core. A study that HPO_HOME already holds is only opened."""
        name = f"{self.name}_{variant}_{seed}"
        if name not in Workspace().database.names():
            settings = self.settings | settings | {"search.seed": seed}
            options = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
            options += [f"--data={self.data}"] if self.data else []
            command = [sys.executable, "-m", "hpo", "worker", "--study", self.study, "--name", name, *options]
            clock = timed(command)
            StoredStudy.open(name).optuna.set_user_attr("clock", clock)
        study = StoredStudy.open(name)
        if "clock" not in study.optuna.user_attrs:
            sys.exit(f"{name} was cut short, and cannot be timed. Delete it, or use another HPO_HOME.")
        return study


def timed(command: list[str], **options) -> list[tuple[float, float]]:
    """Run it on one core. Gives pairs of the time of day and the CPU-seconds that it had used by then."""
    with tempfile.TemporaryFile("w+") as log:
        environment = os.environ | {"OMP_NUM_THREADS": "1"} | options.pop("env", {})
        process, clock = psutil.Popen(command, env=environment, stdout=log, stderr=log, **options), []
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
            clock.append((time.time(), sum(process.cpu_times()[:4])))
        if process.wait():
            log.seek(0)
            sys.exit(log.read())
    return clock


ADULT = Subject("adult", "adult", scale((0.764, 0.86), gap=0.15, attacker=0.73))
CELEBA = Subject(
    "celeba",
    str(Path(__file__).with_name("celeba_smiling.toml")),
    scale((0.5, 0.78), gap=0.15, attacker=0.88),
    {"search.bottleneck": ["none", "narrow", "code", "decision"]},
)


def context_of(study: StoredStudy) -> Context:
    return study.context(load_samples(study.file.data, study.workspace.cache))


def seconds(study: StoredStudy) -> float:
    """The CPU-seconds of its worker's process."""
    return study.optuna.user_attrs["clock"][-1][1]


def picked(costs, scale: Scale) -> list[int]:
    """The places of at most 20 validation `costs`, by the script's own choice."""
    return script.picked(costs, scale.best.costs, scale.worst.costs)


def volume(front: Front, scale: Scale) -> float:
    """On test rows, of the members that are `picked`."""
    results = [record.result for record in front.members]
    return scale.volume(
        [results[place].test for place in picked([r.validation.costs for r in results], scale)]
    )


def spread(values: list[float], digits: int = 3) -> str:
    if len(values) == 1:
        return f"{values[0]:.{digits}f}"
    return f"{mean(values):.{digits}f} ({min(values):.{digits}f}–{max(values):.{digits}f})"


def prepared(file: StudyFile, cache: Path, samples: Samples) -> Trainer:
    """The trainer of a study file's first method, with no database."""
    context = Context(samples, resolve_defaults(file, samples), fit_reader(samples, file), cache)
    return method_named(file.train.method[0]).prepare(context)
