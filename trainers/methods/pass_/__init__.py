"""PASS (Dhar et al., 2021): a head on a frozen face recogniser learns what to leave out of its embedding."""

from trainers.context import Context
from trainers.methods.base import EPOCH_SETTINGS, RATE, WEIGHT, EpochMethod
from trainers.protocols import Trainer
from trainers.ranges import Choice, Domain
from trainers.recipe import Bottleneck
from trainers.settings import Setup


class Pass(EpochMethod):
    tasks = default_for = ("verification",)
    settings = (*EPOCH_SETTINGS, "verification")

    def parameters(self, setup: Setup) -> dict[str, Domain]:
        return {
            "alpha": WEIGHT,
            "beta": WEIGHT,
            "lr": RATE,
            "adversary_lr": RATE,
            "adversary_steps": Choice(1),
            "bottleneck": Choice("none", "narrow 96", "narrow 64", "narrow 48", "narrow 32"),
        }

    def releases(self, bottleneck: Bottleneck) -> bool:
        return not bottleneck.discrete

    def prepare(self, context: Context) -> Trainer:
        from trainers.methods.pass_.trainer import PassTrainer

        return PassTrainer(context)
