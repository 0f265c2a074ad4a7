"""What a study file leaves open: first what follows from its settings, then what needs the data too."""

from collections.abc import Collection
from typing import TypeVar

from trainers.data.samples import Samples, Split
from trainers.errors import InputError
from trainers.methods import BUILT_IN, method_named
from trainers.methods.base import BATCH_SIZE, usual_epochs
from trainers.metrics.settings import MetricSettings
from trainers.recipe import Bottleneck
from trainers.settings import Setup, TaskKind

S = TypeVar("S", bound=Setup)

FINE_TUNING_EPOCHS = 8
MATCHING_FPR: dict[TaskKind, float] = {"verification": 1e-3, "perturbation": 1e-2}
"""The tasks that are judged on pairs of faces, and the false positive rate that is usual for each."""
NEEDS = {
    "classification": "a single target of a few classes, which is no identity and no quantity",
    "multilabel": "several findings, as target = { each = [...] }",
    "regression": "data.regression = true",
    "verification": "images of people, with who is shown as both data.target and data.group",
}


def with_methods(setup: S, releases: Collection[Bottleneck] | None, *, grid: bool) -> S:
    """With its methods, its task and the task's metrics. `releases` are those that the study allows."""
    data = setup.data
    possible: list[TaskKind] = ["regression" if data.regression else "classification"]
    if data.target.each:
        possible = ["multilabel"]
    if data.identities:
        possible = ["verification", "perturbation"]
    if not data.has_target:
        possible = ["embedding"]
    names = setup.train.method
    if not names:
        first, *others = usual_methods(setup, possible[0])
        able = (name for name in others if releases is None or any(map(BUILT_IN[name].releases, releases)))
        names = (first,) if grid else (first, *able)
    if grid and len(names) > 1:
        raise InputError("A grid varies α and β of one method. Name that one in train.method.")

    for name in names:
        tasks = method_named(name).tasks
        if not (shared := [task for task in possible if task in tasks]):
            able = (repr(other) for other, method in BUILT_IN.items() if possible[0] in method.tasks)
            kind = "several findings" if data.target.each else possible[0]
            raise InputError(
                f"train.method = {name!r} needs {NEEDS.get(tasks[0], NEEDS['verification'])}, and this study "
                f"is one of {kind}. Its methods are {', '.join(able)}."
            )
        possible = shared
    setup = setup.model_copy(
        update={"train": setup.train.model_copy(update={"method": names, "task": possible[0]})}
    )
    if setup.matches_faces:
        return setup.model_copy(update={"metrics": _pair_metrics(setup, grid=grid)})
    if setup.model.arcface:
        raise InputError("model: only studies of identities use a face recogniser; leave model.arcface out.")
    if setup.model.finetune and not data.has_images:
        raise InputError("model: a table has no backbone to fine-tune; leave model.finetune out.")
    return setup


def usual_methods(setup: Setup, task: TaskKind) -> tuple[str, ...]:
    """Those that read the user's estimator if there is one, and else those that are a default of the task."""
    if setup.model.estimator:
        return tuple(name for name, method in BUILT_IN.items() if "model.estimator" in method.settings)
    return tuple(
        name for name, method in BUILT_IN.items() if task in method.default_for and method.suits(setup)
    )


def resolve_defaults(setup: S, samples: Samples) -> S:
    """With what is left to the data and to this machine: the batch size, the epochs and the precision."""
    _check_attackers(setup.metrics.attackers)
    precision = setup.train.precision
    if precision == "auto":
        precision = "bf16" if setup.finetunes and _has_bf16() else "fp32"
    rows = len(samples.rows(Split.TRAIN))
    batch_size = setup.train.batch_size or _batch_size(setup, rows)
    epochs = setup.train.epochs or (FINE_TUNING_EPOCHS if setup.finetunes else usual_epochs(rows, batch_size))
    decided = {"precision": precision, "batch_size": batch_size, "epochs": epochs}
    return setup.model_copy(update={"train": setup.train.model_copy(update=decided)})


def _check_attackers(names: Collection[str]) -> None:
    """A wrong one must fail before any training."""
    for name in names:
        from trainers.metrics.privacy.attackers import CustomAttacker  # it loads torch

        CustomAttacker(name)


def _pair_metrics(setup: Setup, *, grid: bool) -> MetricSettings:
    usual = {"utility": "tpr", "gap": "tpr", "fpr": MATCHING_FPR[setup.task]}
    paper = {"thresholds": "per_group"} if grid else {}
    metrics = MetricSettings.model_validate(usual | setup.metrics.model_dump(exclude_unset=True) | paper)
    if (metrics.utility, metrics.gap) != ("tpr", "tpr"):
        raise InputError("metrics: pairs of faces are judged by the TPR; leave utility and gap out.")
    if metrics.fpr > 0.1:
        raise InputError("metrics: pairs of faces are judged at an fpr of 0.1 or less.")
    if setup.model.finetune:
        raise InputError("model: a face recogniser stays frozen; leave model.finetune out.")
    return metrics


def _batch_size(setup: Setup, rows: int) -> int:
    """A fine-tune has few epochs, so each needs 64 steps or more."""
    if not setup.finetunes:
        return BATCH_SIZE
    return next((size for size in (256, 128, 64) if rows >= 64 * size), 32)


def _has_bf16() -> bool:
    """In the hardware: emulated, it is slower than fp32."""
    import torch

    if torch.cuda.is_available():
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
