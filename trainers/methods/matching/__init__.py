"""Distribution matching: wide features in which the private attribute's classes look alike."""

from trainers.context import Context
from trainers.methods.base import WEIGHT, Method, require_frozen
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
    tasks = default_for = "classification", "verification", "embedding"
    erases = True

    def parameters(self, setup: Setup) -> dict[str, Domain]:
        return {"alpha": WEIGHT, "beta": Range(2, 200, log=True), "bottleneck": WIDTHS[setup.task]}

    def suits(self, setup: Setup) -> bool:
        """For a classifier, it stands in for fine-tunes that would cost twenty times as much."""
        return setup.finetunes or setup.data.identities or not setup.data.has_target

    def releases(self, bottleneck: Bottleneck) -> bool:
        return not bottleneck.discrete

    def check(self, context: Context) -> None:
        require_frozen(context.setup, "matching")

    def prepare(self, context: Context) -> Trainer:
        from trainers.methods.matching.trainer import TRAINERS

        return TRAINERS[context.setup.task](context)
