"""Reduction: any classifier learns the best rule from its labels and weights, in one ordinary fit."""

from typing import Any

from trainers import rules
from trainers.context import Context
from trainers.errors import InputError
from trainers.methods.base import Cost, Method
from trainers.protocols import Trainer
from trainers.ranges import Choice, Domain, Range
from trainers.recipe import Bottleneck
from trainers.settings import Setup


class Reduction(Method):
    tasks = default_for = ("classification",)
    settings = "model.estimator", "search.parameters", "search.optional_inputs"
    decides_by_estimates = plain = True

    def parameters(self, setup: Setup) -> dict[str, Domain]:
        """`multiplier_scale` serves an estimator that follows the rule less far than it leads."""
        # β hides the attribute in the decision, and a score would leak more.
        decision = setup.data.private.parts and setup.metrics.utility != "auc"
        release = {"bottleneck": Choice("decision" if decision else "none")}
        scale = {"multiplier_scale": Range(1, 1.3)}
        return rules.weights(setup) | scale | release | rules.threshold(setup)

    def tunable(self, setup: Setup) -> dict[str, Any]:
        from trainers.methods.reduction.estimator import given_estimator

        return given_estimator(setup).get_params()

    def suits(self, setup: Setup) -> bool:
        """A study of `data.score` is there to repair that model."""
        return not (setup.data.has_images or setup.data.text or setup.data.score)

    def cost(self, setup: Setup) -> Cost:
        return "single" if setup.model.estimator else "quick"

    def releases(self, bottleneck: Bottleneck) -> bool:
        return bottleneck.kind in ("none", "decision")

    def check(self, context: Context) -> None:
        if context.setup.data.has_images or context.setup.data.text:
            raise InputError(
                "The method 'reduction' reads a table's numbers and categories, and no images or free text. "
                "Study their features as a table, or leave out model.estimator and use another method."
            )
        rules.check_size(context.samples, "reduction")
        if context.setup.model.estimator:
            from trainers.methods.reduction.estimator import Estimator

            search = getattr(context.setup, "search", None)  # A study file has one.
            Estimator(context).rehearse(search.optional_inputs if search else ())

    def prepare(self, context: Context) -> Trainer:
        from trainers.methods.reduction.trainer import ReductionTrainer

        return ReductionTrainer(context)
