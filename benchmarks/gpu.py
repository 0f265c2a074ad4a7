"""The CUDA tests and the GPU's targets, on bundled or generated data, as one table: make gpu-check

Times are those of the clock, so leave the machine alone meanwhile.

python -m benchmarks.gpu [--seeds N] [adult | default | checks | images | compiled ...]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import mean

import numpy as np
import pandas as pd
import torch
from PIL import Image
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from benchmarks.plain import Script
from benchmarks.studies import ADULT, context_of, spread, volume
from hpo.config.request import Request
from hpo.machine import limit_threads
from hpo.run.worker import join, work
from hpo.study.stored import StoredStudy
from hpo.workspace import Workspace
from trainers.data.samples import Samples, Split
from trainers.protocols import Epoch
from trainers.recipe import Recipe
from trainers.values import silent

Row = tuple[str, str, str]
"""What, its figure, and the target on an H100."""

TESTS = {
    "CUDA tests": [
        *("tests/trainers/test_devices.py", "tests/trainers/inputs/test_recogniser.py"),
        *("tests/hpo/run/test_scoring.py", "-m", "cuda"),
    ],
    "tests that use a GPU if there is one": [
        *("tests/trainers/methods/test_san.py", "tests/hpo/export", "-k"),
        "moves_the_autoencoder or mean_training_faces or stated_gender_wins or frozen_timm_backbone",
    ],
}
IMAGES = """
model = { finetune = true, pretrained = false, image_size = SIZE }
search = { bottleneck = ["none", "narrow", "code"] }

[data]
kind = "images"
path = "images.csv"
image = "file"
target = "y"
sensitive = "s"
private = "p"
split = "split"
"""
SPLITS = ["train"] * 8 + ["validation", "test"]
"""CelebA's shares. The epochs and the batch too are those of `celeba_age`."""


def checks(settings: dict[str, object], tests: list[str]) -> Iterator[Row]:
    """None is timed, so they run side by side."""

    def outcome(name: str) -> str:
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *TESTS[name]]
        ran = subprocess.run(command, capture_output=True, text=True)
        if ran.returncode:
            print(ran.stdout, ran.stderr, file=sys.stderr)
        return ran.stdout.strip().rpartition("\n")[2].partition(" in ")[0]

    with ThreadPoolExecutor() as pool:
        outcomes = pool.map(outcome, tests)
        study, _ = launched("cpu", settings, CUDA_VISIBLE_DEVICES="-1")
        yield "hypervolume without the GPU", f"{volume(study.front(), ADULT.scale):.3f}", ""
        for name, own in zip(tests, outcomes, strict=True):
            yield name, own, "all pass"


def launched(name: str, settings: dict[str, object], **environment: str) -> tuple[StoredStudy, float]:
    """By the command, with its default workers. The seconds are from its start to its end."""
    options = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
    command = [sys.executable, "-m", "hpo", "launch", "--study=adult", f"--name={name}", *options]
    started = time.perf_counter()
    ran = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if ran.returncode:
        sys.exit(ran.stderr)
    return StoredStudy.open(name), time.perf_counter() - started


def adult(settings: dict[str, object], repeated: int, seeds: int) -> Iterator[Row]:
    runs = [launched(f"gpu{seed}", settings | {"search.seed": seed}) for seed in range(seeds)]
    (studies, ours), trials = zip(*runs, strict=True), settings["search.trials"]
    yield f"{trials} trials on Adult, start included", f"{spread(ours, 0)} s", "under 60 s"
    plain = plain_seconds(studies[0], repeated) * trials / repeated
    yield f"the plain script, from {repeated} trials", f"{plain:,.0f} s", ""
    yield "times as quick as the script", spread([plain / own for own in ours], 1), "30"
    yield "hypervolume", spread([volume(study.front(), ADULT.scale) for study in studies]), "as without it"


def default(settings: dict[str, object]) -> Iterator[Row]:
    """The default methods together. Only the networks and their attackers use the card."""
    for name, where, environment in (
        ("on", "on the card", {}),
        ("off", "without it", {"CUDA_VISIBLE_DEVICES": "-1"}),
    ):
        study, seconds = launched(f"default_{name}", settings, **environment)
        front, failed = study.front(), study.queue.counts().failed
        trials = Counter(record.recipe.method for record in front.records) + Counter(failed=failed)
        listed = ", ".join(f"{count} {method}" for method, count in trials.items())
        yield f"the default study {where}", f"{seconds:.0f} s; {listed}", "no trial fails"
        yield f"its hypervolume {where}", f"{volume(front, ADULT.scale):.3f}", "the same both ways"


def plain_seconds(study: StoredStudy, repeated: int) -> float:
    """For some of the study's trials, from all through it. On one core, where the script is quickest."""
    records, script = study.front().records, Script(context_of(study))
    torch.set_num_threads(1)
    with threadpool_limits(1):
        started = time.perf_counter()
        for part in np.array_split(np.arange(len(records)), repeated):
            script.objective(records[part[len(part) // 2]].recipe)
        return time.perf_counter() - started


def images(folder: Path, count: int, size: int, settings: dict[str, object]) -> Iterator[Row]:
    request = Request(write_images(folder, count, size), settings=settings)
    ends: list[float] = []

    def progress(doing: str, done: int, total: int) -> None:
        if doing.startswith("Epochs") and done:
            ends.append(time.time())

    with utilisation() as busy:
        begun, study, ended = time.time(), work(request, progress=progress), time.time()

    # The baseline: its last trial again, with nothing to score.
    context, records, train = context_of(study), study.front().records, study.file.train
    trainer = study.trainers(context).of("alternating")
    with limit_threads(context.samples, beside_gpu=True):
        alone = [time.time()]
        trainer.fit([records[-1].recipe], lambda _: alone.append(time.time()))
    epoch, trial = np.median(np.diff(alone[1:])), time.time() - alone[0]
    rows = rows_an_epoch(study, context.samples)
    first = ends[0] - (alone[1] - alone[0])

    trials = f"{len(records)} {study.file.model.backbone} trials of {train.epochs} epochs"
    yield trials, f"{ended - begun:.0f} s; {first - begun:.0f} s to start", ""
    yield "an epoch, validation included", f"{rows / epoch:,.0f} images/s", "3,500"
    yield "a whole trial, set-up included", f"{rows * train.epochs / trial:,.0f} images/s", ""
    yield "scoring and references add", f"{(ended - first) / (len(records) * trial) - 1:.0%}", "at most 25%"
    for name, since in ("from the first trial", first), ("start included", begun):
        shares = [share for when, share in busy if when >= since]
        yield f"the card is busy, {name}", f"{mean(shares):.0f}%" if shares else "not measured", "85%"


def compiled(folder: Path, count: int, size: int, settings: dict[str, object]) -> Iterator[Row]:
    """The first epochs of a trial that is long enough to be compiled, with three adversary steps."""
    request = Request(
        write_images(folder, count, size), name="long", settings=settings | {"train.epochs": 40}
    )
    workspace, ends = Workspace(), []
    study, samples = join(request.resolve(workspace.database), workspace, silent)
    trainer = study.trainers(study.context(samples)).of("alternating")
    trainer.inputs.load()

    def monitor(epoch: Epoch) -> None:
        ends.append(time.time())
        if epoch.number == 8:
            raise StopIteration

    started = time.time()
    with limit_threads(samples, beside_gpu=True), suppress(StopIteration):
        trainer.fit(
            [
                Recipe(
                    method="alternating",
                    seed=0,
                    alpha=1,
                    beta=1,
                    lr=1e-4,
                    adversary_lr=1e-3,
                    adversary_steps=3,
                )
            ],
            monitor,
        )
    epoch, rows = np.median(np.diff(ends)), rows_an_epoch(study, samples)
    yield "compiling, once a worker", f"{ends[0] - started - epoch:.0f} s", ""
    yield "a compiled epoch, validation included", f"{rows / epoch:,.0f} images/s", "5,000"


def rows_an_epoch(study: StoredStudy, samples: Samples) -> int:
    batch = study.file.train.batch_size
    return len(samples.rows(Split.TRAIN)) // batch * batch


def write_images(folder: Path, count: int, size: int) -> Path:
    random = np.random.default_rng(0)
    labels = pd.DataFrame(random.integers(2, size=(count, 3)), columns=["y", "s", "p"])
    pixels = 20 * labels.to_numpy()[:, None, None] + random.integers(230, size=(count, 16, 16, 3))
    for row, own in enumerate(pixels.astype(np.uint8)):
        Image.fromarray(own).resize((size, size), Image.Resampling.BILINEAR).save(folder / f"{row}.jpg")
    files = [f"{row}.jpg" for row in labels.index]
    labels.assign(file=files, split=np.resize(SPLITS, count)).to_csv(folder / "images.csv", index=False)
    (folder / "images.toml").write_text(IMAGES.replace("SIZE", str(size)))
    return folder / "images.toml"


@contextmanager
def utilisation() -> Iterator[list[tuple[float, int]]]:
    """Filled at the end, with the time and the percentage twice a second."""
    samples: list[tuple[float, int]] = []
    if not torch.cuda.is_available():
        yield samples
        return
    card, started = f"--id=GPU-{torch.cuda.get_device_properties(0).uuid}", time.time()
    query = "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=500"
    with subprocess.Popen(["nvidia-smi", card, *query], stdout=subprocess.PIPE, text=True) as watcher:
        try:
            yield samples
        finally:
            watcher.terminate()
        shares = [int(word) for word in watcher.stdout.read().split() if word.isdecimal()]
    samples += zip(np.linspace(started, time.time(), len(shares)), shares, strict=True)


def rows(part: str, folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    table = {"train.method": "alternating", "search.trials": 256}
    resnet = {"model.backbone": "resnet50", "train.batch_size": 128, "train.epochs": 10, "search.trials": 8}
    repeated, count, size, tests = 8, 5000, 224, list(TESTS)
    if options.tiny:
        small = {"train.epochs": 2, "search.bottleneck": "decision", "search.trials": 2}
        table |= small | {"train.batch_size": 8192}
        resnet |= small | {"model.backbone": "test_resnet", "train.batch_size": 32}
        repeated, count, size, tests = 1, 600, 32, tests[:1]
    parts = {
        "adult": adult(table, repeated, options.seeds),
        "default": default({"train.epochs": 1, "search.trials": 4} if options.tiny else {}),
        "checks": checks(table, tests),
        "images": images(folder, count, size, resnet),
        "compiled": compiled(folder, count, size, resnet),
    }
    return parts[part]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["adult", "default", "checks", "images"])
    parser.add_argument("--tiny", action="store_true", help="only try this script; it needs no GPU then")
    parser.add_argument("--seeds", type=int, default=1, help="of the study on Adult")
    options = parser.parse_args()
    if not (options.tiny or torch.cuda.is_available()):
        sys.exit("torch finds no CUDA device.")
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
    table = Table("", "figure", "target on an H100", title=f"{device}, torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"HPO_HOME": home, "HPO_STORAGE": "", "HPO_ARTIFACTS": f"{home}/artifacts"}
        try:
            for part in options.parts:
                for row in rows(part, Path(home), options):
                    print(f"{row[0]}: {row[1]}", file=sys.stderr, flush=True)
                    table.add_row(*row)
        finally:
            Console().print(table)
    sys.exit(any("failed" in figure or "error" in figure for figure in table.columns[1].cells))
