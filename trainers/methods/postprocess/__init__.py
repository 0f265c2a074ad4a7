"""Post-processing: probability models are fitted once, and each trial is the best rule on top of them."""

from trainers.context import Context
from trainers.errors import InputError
from trainers.methods.base import Cost, Method
from trainers.protocols import Trainer
from trainers.ranges import Choice, Domain, Range
from trainers.recipe import Bottleneck
from trainers.settings import Setup

MOST_CLASSES, MOST_CELLS = 100, 500
"""Of the target, and of its classes within groups. A rule's table, and its cost, grow as their product."""


class Postprocess(Method):
    tasks = default_for = ("classification",)
    repairs_score = decides_by_estimates = True

    def parameters(self, setup: Setup) -> dict[str, Domain]:
        """A weight is the utility that a unit of its objective is worth. Past the weight that closes the
        gap, or the leak, nothing changes: the ranges end about there."""
        # A grade leaks more than its decision, and only the AUC gains from it.
        release = {"bottleneck": Choice("decision", *["code 1x16"] * (setup.metrics.utility == "auc"))}
        if setup.metrics.utility == "tpr":
            return {"alpha": Range(0.03, 3, log=True), "beta": Range(0.3, 10, log=True), **release}
        weights = {"alpha": Range(0.01, 1, log=True), "beta": Range(0.1, 2, log=True)}
        threshold = {} if setup.metrics.sets_threshold else {"threshold": Range(0.3, 0.8)}
        return {**weights, **release, **threshold}

    def cost(self, setup: Setup) -> Cost:
        return "quick"

    def releases(self, bottleneck: Bottleneck) -> bool:
        return bottleneck.kind == "decision" or (bottleneck.kind, bottleneck.width) == ("code", 1)

    def check(self, context: Context) -> None:
        if context.setup.data.score and context.setup.data.has_images:
            raise InputError(
                "data.score needs a table: a model of images could not read the scores. To repair the "
                "existing model, study its scores and features as a table."
            )
        classes, groups = len(context.samples.labels.classes), len(context.samples.sensitive.classes)
        if classes > MOST_CLASSES or classes * groups > MOST_CELLS:
            raise InputError(
                f"The method 'postprocess' takes at most {MOST_CLASSES} classes, and {MOST_CELLS} pairs of a "
                f"class and a group; here there are {classes:,} and {classes * groups:,}. Merge some, or "
                "use the method 'alternating'."
            )

    def prepare(self, context: Context) -> Trainer:
        from trainers.methods.postprocess.trainer import PostprocessTrainer

        return PostprocessTrainer(context)
