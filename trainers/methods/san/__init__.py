"""Semi-adversarial networks: perturb a face so that gender classifiers fail and matchers do not."""

from trainers.context import Context
from trainers.errors import InputError
from trainers.methods.base import EPOCH_SETTINGS, RATE, WEIGHT, EpochMethod
from trainers.protocols import Trainer
from trainers.ranges import Domain
from trainers.settings import Setup


class San(EpochMethod):
    tasks = ("perturbation",)
    settings = (*EPOCH_SETTINGS, "san")
    aims = {"alpha": "matching", "beta": "privacy"}

    def parameters(self, setup: Setup) -> dict[str, Domain]:
        return {"alpha": WEIGHT, "beta": WEIGHT, "lr": RATE}

    def check(self, context: Context) -> None:
        if len((private := context.samples.private).classes) != 2:
            raise InputError(
                f"A semi-adversarial network swaps two classes, and {private.name!r} has "
                f"{len(private.classes)}. Name two of them in data.private's classes."
            )

    def prepare(self, context: Context) -> Trainer:
        from trainers.methods.san.trainer import SanTrainer

        return SanTrainer(context)
