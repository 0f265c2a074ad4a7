"""Post-processing: probability models are fitted once, and each trial is the best rule on top of them."""

from trainers import rules
from trainers.context import Context
from trainers.errors import InputError
from trainers.methods.base import Cost, Method
from trainers.protocols import Trainer
from trainers.ranges import Choice, Domain
from trainers.recipe import Bottleneck
from trainers.settings import Setup


class Postprocess(Method):
    tasks = default_for = ("classification",)
    repairs_score = decides_by_estimates = True

    def parameters(self, setup: Setup) -> dict[str, Domain]:
        # A grade leaks more than its decision, and only the AUC gains from it.
        release = {"bottleneck": Choice("decision", *["code 1x16"] * (setup.metrics.utility == "auc"))}
        return rules.weights(setup) | release | rules.threshold(setup)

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
        rules.check_size(context.samples, "postprocess")

    def prepare(self, context: Context) -> Trainer:
        from trainers.methods.postprocess.trainer import PostprocessTrainer

        return PostprocessTrainer(context)
