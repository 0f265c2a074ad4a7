"""Distribution matching: wide features in which the private attribute's classes look alike."""

from trainers.context import Context
from trainers.errors import InputError
from trainers.methods.base import WEIGHT, Method
from trainers.protocols import Trainer
from trainers.ranges import Choice, Domain, Range
from trainers.recipe import Bottleneck
from trainers.settings import Setup

WIDTHS = {
    "verification": Choice("narrow 128", "narrow 96", "narrow 72", "narrow 64", "narrow 48", "narrow 32"),
    "classification": Choice("narrow 128", "narrow 64", "narrow 32", "narrow 16", "narrow 8"),
    "embedding": Choice("none", "narrow 128", "narrow 64", "narrow 32", "narrow 16"),
}


class Matching(Method):
    tasks = "classification", "verification", "embedding"
    default_for = "verification", "embedding"
    erases = True

    def parameters(self, setup: Setup) -> dict[str, Domain]:
        return {"alpha": WEIGHT, "beta": Range(2, 200, log=True), "bottleneck": WIDTHS[setup.task]}

    def releases(self, bottleneck: Bottleneck) -> bool:
        return not bottleneck.discrete

    def check(self, context: Context) -> None:
        if context.setup.finetunes:
            raise InputError("The method 'matching' works on frozen features. Leave model.finetune out.")

    def prepare(self, context: Context) -> Trainer:
        from trainers.methods.matching.trainer import TRAINERS

        return TRAINERS[context.setup.task](context)
