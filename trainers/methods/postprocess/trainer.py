"""Post-processing on a study's samples."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import onnx
from scipy.special import expit, logit

from trainers.context import Context
from trainers.data.samples import Split
from trainers.metrics.results import Figures, References, Result
from trainers.metrics.utility.classification import ClassificationEvaluator
from trainers.models.graph import GraphModel, runner
from trainers.plugins import is_plugin
from trainers.protocols import Checkpoint, Monitor, Trainer
from trainers.recipe import Recipe, Release
from trainers.rules import graphs
from trainers.rules.estimates import Estimates
from trainers.rules.rule import DecisionRule
from trainers.values import Outputs


class PostprocessTrainer(Trainer):
    def __init__(self, context: Context) -> None:
        self.context, self.samples, self.metrics = context, context.samples, context.setup.metrics
        self.inputs, self.task, self.rows = context.vectors, context.task, context.samples.rows(*Split)
        self.estimates = Estimates.of(context)

    def fit(
        self, recipes: Sequence[Recipe], monitor: Monitor | None = None, snapshot: bytes | None = None
    ) -> list[Checkpoint]:
        return [Checkpoint(self._rule(recipe).to_bytes()) for recipe in recipes]

    def load(self, recipe: Recipe, checkpoint: bytes) -> GraphModel:
        """Without the probability models that the rule does not read."""
        rule = DecisionRule.from_bytes(checkpoint)
        used = self.estimates.parts_used(rule)
        cells = np.concatenate([self.estimates.parts[name] for name in used])
        before = graphs.only(onnx.load_from_string(self.estimates.shared.graph), used)
        graph = graphs.rule(replace(rule, coefficients=rule.coefficients[cells]), before)
        return GraphModel(graph.SerializeToString(), self._release(recipe, rule))

    def evaluate(self, recipe: Recipe, checkpoint: bytes) -> Result:
        rule, data = DecisionRule.from_bytes(checkpoint), self.context.setup.data
        outputs = self._outputs(rule)
        result = self.task.evaluate(outputs, self._release(recipe, rule), recipe.seed)
        result = result.model_copy(update={"disclosure": self.estimates.disclosure(rule)})
        # Given splits may be of different populations, and a given score may have been fitted to these rows.
        if data.split or data.skew or data.score or is_plugin(self.metrics.gap):
            return result
        return result.model_copy(update={"validation": self._pooled(result.validation, outputs)})

    def references(self, recipe: Recipe, checkpoint: bytes) -> References:
        outputs = self._outputs(DecisionRule.from_bytes(checkpoint)) | {
            "probability": self.estimates.probabilities[:, 1]
        }
        return self.task.references(outputs, guesses=self.estimates.guesses)

    def _rule(self, recipe: Recipe) -> DecisionRule:
        settings = recipe.alpha, recipe.beta, recipe.threshold
        if recipe.bottleneck.kind == "code":
            rule = self.estimates.problem.grade(recipe.bottleneck.levels, *settings)
        else:
            rule = self.estimates.problem.decision(*settings)
        if not self.metrics.fixes_rate:
            return rule
        # The task is given the margins as scores between 0 and 1, of which 0.5 is the rule as it stands.
        margins = rule.margins(self.estimates.probabilities[self.samples.rows(Split.VALIDATION)])
        scale = np.abs(margins).max() + 1e-12
        return rule.cut_at(scale * logit(self.task.operating_threshold(expit(margins / scale), 0.5)))

    def _pooled(self, validation: Figures, outputs: Outputs) -> Figures:
        """With a gap from the out-of-fold rows too: it rests on the smallest cell, and needs them most."""
        evaluator = self._pooled_evaluator
        pooled = evaluator.measure(
            outputs["prediction"][evaluator.rows], outputs["score"][evaluator.rows], tuned=True
        )
        intervals = validation.intervals.model_copy(update={"fairness_gap": pooled.gap_interval})
        return validation.model_copy(
            update={"fairness_gap": pooled.gap, "groups": pooled.groups, "intervals": intervals}
        )

    @cached_property
    def _pooled_evaluator(self) -> ClassificationEvaluator:
        rows = self.samples.rows(Split.TRAIN, Split.VALIDATION)
        return ClassificationEvaluator(
            replace(self.samples, weight=self.estimates.weights), rows, self.metrics
        )

    def _release(self, recipe: Recipe, rule: DecisionRule) -> Release:
        threshold = recipe.threshold if len(self.samples.labels.classes) == 2 else None
        if threshold and recipe.bottleneck.kind == "code":
            first = int(rule.decisions.argmax())
            threshold = float(rule.scores[first - 1 : first + 1].mean())
        return Release(recipe.bottleneck.describe(1), discrete=True, threshold=threshold)

    def _outputs(self, rule: DecisionRule) -> Outputs:
        return runner(graphs.rule(rule).SerializeToString(), 1)(self.estimates.probabilities)
