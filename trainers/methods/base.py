"""What the search knows of a method before any data is read. Importing a method loads no torch."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Protocol

from trainers.errors import InputError
from trainers.protocols import Trainer
from trainers.ranges import Choice, Domain, Range
from trainers.recipe import Bottleneck
from trainers.settings import Setup, TaskKind

if TYPE_CHECKING:
    from trainers.context import Context
    from trainers.data.samples import Samples

WEIGHT = Range(0.01, 10, log=True)
"""Of α or β. The search tries exactly 0 too."""
RATE = Range(1e-3, 1e-2, log=True)
RATE_SPREAD = 2
"""A fine-tune's rate is searched within this factor of the one that is found for its backbone."""
THRESHOLD = Range(0.2, 0.85)
STEPS, BATCH_SIZE = 600, 256
"""About how many steps a model on fixed inputs needs, however few its rows, and the rows of each."""

Cost = Literal["quick", "single", "stacked", "slow"]
"""What a trial takes, from which a study's schedule follows.

quick    milliseconds, once what the trials share is fitted. A search begins with many such trials.
single   seconds, one trial at a time.
stacked  seconds for all the trials of one `Trainer.stack_key`. Each is measured from its checkpoint alone.
slow     up to hours. A worker holds one at a time, and stores its snapshots.
"""


class Method(Protocol):
    tasks: tuple[TaskKind, ...]
    default_for: tuple[TaskKind, ...] = ()
    """The tasks whose search holds this method unless `train.method` says otherwise."""
    settings: tuple[str, ...] = ()
    """The keys and tables of a study file that it reads, besides [data], [metrics] and its parameters."""
    aims: Mapping[str, str] = {"alpha": "fairness", "beta": "privacy"}
    """What each weight pushes a model towards."""
    fine_tunes: bool = False
    """Whether it trains the backbone under `model.finetune`. Methods that do not can read its features."""
    repairs_score: bool = False
    """Whether it adjusts the model in `data.score`. Its unpenalised trial is then that model."""
    decides_by_estimates: bool = False
    """Whether its decisions may rest on its estimates of the attributes, which the user must be told."""
    plain: bool = False
    """Whether its models only learn from such estimates, and hold no classifier of an attribute."""
    erases: bool = False
    """Whether it is fitted to erase the private attribute, which holds only for similar people."""

    def parameters(self, setup: Setup) -> dict[str, Domain]:
        """What is searched, and where by default. A key of [search] replaces the domain of its name."""

    def found_rates(self, setup: Setup, samples: Samples) -> Range | None:
        """Where `lr` is searched, if that depends on the samples. The baseline has the middle one.

        It is asked once, when a study that states no `search.lr` is created.
        """
        return None

    def tunable(self, setup: Setup) -> dict[str, Any]:
        """What else [search.parameters] may name, each with the value that the baseline keeps."""
        return {}

    def suits(self, setup: Setup) -> bool:
        """Whether a default search of one of its `default_for` tasks holds it."""
        return True

    def cost(self, setup: Setup) -> Cost:
        return "single"

    def releases(self, bottleneck: Bottleneck) -> bool:
        """Whether it can train a model with this release."""
        return True

    def check(self, context: Context) -> None:
        """Raise an `InputError` for samples on which every trial would fail."""
        return

    def prepare(self, context: Context) -> Trainer:
        """It should be quick, since an export calls it too: what only `fit` needs can wait until then."""


def require_frozen(setup: Setup, method: str) -> None:
    if setup.finetunes:
        raise InputError(
            f"The method {method!r} works on fixed features. Leave model.finetune out, or give it those of "
            f'fine-tuned trials: train.method = ["alternating", "{method}"].'
        )


def usual_epochs(rows: int, batch_size: int) -> int:
    """Of a model on fixed inputs."""
    return min(200, max(6, math.ceil(STEPS / max(1, rows // batch_size))))


class EpochMethod(Method):
    """One whose trainer is an `EpochTrainer`."""

    def cost(self, setup: Setup) -> Cost:
        return "slow" if setup.reads_pixels else "stacked"

    def found_rates(self, setup: Setup, samples: Samples) -> Range | None:
        if not (setup.finetunes and self.fine_tunes):
            return None
        from trainers.training.rate import backbone_rate

        rate = backbone_rate(setup.model, samples)
        return Range(rate / RATE_SPREAD, rate * RATE_SPREAD, log=True)


def classifier_parameters(setup: Setup) -> dict[str, Domain]:
    """Of a network that is trained against an adversary, and ends in a classifier."""
    parameters: dict[str, Domain] = {
        "alpha": WEIGHT,
        "beta": WEIGHT,
        "lr": RATE,
        "adversary_lr": Range(3e-4, 3e-3, log=True) if setup.finetunes else RATE,
        "adversary_steps": Choice(1, 3),
    }
    if setup.metrics.sets_threshold:
        # The threshold is set by a rate, which a code of very few values cannot come close to.
        codes = "code 1x16", "code 2x4", "code 4x3"
        return parameters | {"bottleneck": Choice("none", "narrow 2", "narrow 4", *codes, "decision")}
    codes = "code 1x4", "code 2x3", "code 4x3"
    bottleneck = Choice("none", "narrow 2", "narrow 4", *codes, "decision")
    return parameters | {"bottleneck": bottleneck, "threshold": THRESHOLD}


EPOCH_SETTINGS = "train.epochs", "train.batch_size"
CLASSIFIER_SETTINGS = (
    *EPOCH_SETTINGS,
    *("model.hidden", "model.features", "model.finetune"),
    *("train.augment", "train.precision"),
)
