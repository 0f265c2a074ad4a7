"""Is the exported model the one that was measured? It is run from its folder on the raw test rows."""

from functools import partial
from pathlib import Path

import numpy as np

from trainers.data.samples import Samples, Split
from trainers.errors import InputError
from trainers.metrics.results import Figures
from trainers.serving.evaluation import task_of
from trainers.serving.manifest import Manifest
from trainers.serving.model import load
from trainers.serving.runtimes import RUNTIMES, Runtime
from trainers.values import Progress, Value

SLACK = 0.25
"""Rounding on another machine moves a few rows across the threshold. A figure may move by this share
of its interval's width."""


class Reproduced(Value):
    runtime: Runtime
    utility: float
    fairness_gap: float


def reproduce(folder: Path, samples: Samples, recorded: Figures, progress: Progress) -> list[Reproduced]:
    """The test figures in each runtime. A model that does not give the recorded ones is refused."""
    rows, found, released = samples.rows(Split.TEST), [], []
    for runtime in RUNTIMES if Manifest.read(folder).architecture else list(RUNTIMES)[:1]:
        model = load(folder, runtime)
        doing = f"Checking the export in {runtime}"
        outputs = model.scored_outputs(samples, rows, partial(_as, progress, doing))
        measured, _ = task_of(model.manifest, samples).measure(Split.TEST, outputs, model.manifest.threshold)
        for name, now, then, interval in (
            ("utility", measured.utility, recorded.utility, recorded.intervals.utility),
            ("gap", measured.gap, recorded.fairness_gap, recorded.intervals.fairness_gap),
        ):
            if not abs(now - then) <= SLACK * np.ptp(interval) + 1e-6:
                raise _differs(
                    f"its test {name} in {runtime} is {now:.4f}, and the study recorded {then:.4f}"
                )
        found.append(Reproduced(runtime=runtime, utility=measured.utility, fairness_gap=measured.gap))
        released.append(outputs["z"])

    first, second = released[0], released[-1]
    apart = np.linalg.norm(first - second, axis=1) > 0.02 * np.linalg.norm(first, axis=1).mean() + 1e-6
    if apart.sum() > 1 + len(rows) / 100:
        raise _differs(
            f"torch and ONNX release other features for {apart.sum():,} of {len(rows):,} test rows"
        )
    return found


def _as(progress: Progress, doing: str, _: str, done: int, total: int) -> None:
    progress(doing, done, total)


def _differs(how: str) -> InputError:
    return InputError(
        f"Nothing was written, since the export is not the model that was measured: {how}. "
        "Export with the backbone, and the versions of the libraries, that the study ran with."
    )
