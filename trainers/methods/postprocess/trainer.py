"""Post-processing on a study's samples."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import onnx
from scipy.special import expit, logit

from trainers.context import Context
from trainers.data.encode.encoder import WIDE
from trainers.data.read.tables.cells import holds_numbers
from trainers.data.samples import UNKNOWN, Labels, Split
from trainers.methods.postprocess import graphs
from trainers.methods.postprocess.learners import Learner, boosted_trees, logistic_regression
from trainers.methods.postprocess.probabilities import Column, CrossFitter, Probabilities, predict
from trainers.methods.postprocess.problem import EstimatedLabels, Problem
from trainers.methods.postprocess.rule import DecisionRule
from trainers.metrics.privacy.folds import FoldSplitter
from trainers.metrics.results import AttributeEstimate, Disclosure, Figures, References, Result
from trainers.metrics.utility.classification import ClassificationEvaluator
from trainers.metrics.weights import balance, combined
from trainers.models.graph import GraphModel, runner
from trainers.models.reliance import Swaps, measure_estimates
from trainers.plugins import is_plugin
from trainers.protocols import Checkpoint, Monitor, Trainer
from trainers.recipe import Recipe, Release
from trainers.values import Floats, Ints, Outputs, derive_seed


class PostprocessTrainer(Trainer):
    def __init__(self, context: Context) -> None:
        self.context, self.samples, self.metrics = context, context.samples, context.setup.metrics
        self.inputs, self.task, self.rows = context.vectors, context.task, context.samples.rows(*Split)
        self.training = self.samples.rows(Split.TRAIN)

    def fit(
        self, recipes: Sequence[Recipe], monitor: Monitor | None = None, snapshot: bytes | None = None
    ) -> list[Checkpoint]:
        return [Checkpoint(self._rule(recipe).to_bytes()) for recipe in recipes]

    def load(self, recipe: Recipe, checkpoint: bytes) -> GraphModel:
        """Without the probability models that the rule does not read."""
        rule = DecisionRule.from_bytes(checkpoint)
        used = self._parts_used(rule)
        cells = np.concatenate([self._parts[name] for name in used])
        before = graphs.only(onnx.load_from_string(self._shared.graph), used)
        graph = graphs.rule(replace(rule, coefficients=rule.coefficients[cells]), before)
        return GraphModel(graph.SerializeToString(), self._release(recipe, rule))

    def evaluate(self, recipe: Recipe, checkpoint: bytes) -> Result:
        rule, data = DecisionRule.from_bytes(checkpoint), self.context.setup.data
        outputs = self._outputs(rule)
        result = self.task.evaluate(outputs, self._release(recipe, rule), recipe.seed)
        result = result.model_copy(update={"disclosure": self._disclosure(rule)})
        # Given splits may be of different populations, and a given score may have been fitted to these rows.
        if data.split or data.skew or data.score or is_plugin(self.metrics.gap):
            return result
        return result.model_copy(update={"validation": self._pooled(result.validation, outputs)})

    def references(self, recipe: Recipe, checkpoint: bytes) -> References:
        outputs = self._outputs(DecisionRule.from_bytes(checkpoint)) | {
            "probability": self._probabilities[:, 1]
        }
        private = self._probabilities[:, self._parts[graphs.PRIVATE]]
        return self.task.references(outputs, guesses=(private / private[self.training].mean(0)).argmax(1))

    def _rule(self, recipe: Recipe) -> DecisionRule:
        settings = recipe.alpha, recipe.beta, recipe.threshold
        if recipe.bottleneck.kind == "code":
            rule = self._problem.grade(recipe.bottleneck.levels, *settings)
        else:
            rule = self._problem.decision(*settings)
        if not self.metrics.sets_threshold:
            return rule
        # The task is given the margins as scores between 0 and 1, of which 0.5 is the rule as it stands.
        margins = rule.margins(self._probabilities[self.samples.rows(Split.VALIDATION)])
        scale = np.abs(margins).max() + 1e-12
        return rule.cut_at(scale * logit(self.task.operating_threshold(expit(margins / scale), 0.5)))

    @cached_property
    def _parts(self) -> dict[str, Ints]:
        """The places of the target's, the groups' and the private attribute's cells among all."""
        samples, classes = self.samples, len(self.samples.labels.classes)
        ends = np.cumsum([classes, classes * len(samples.sensitive.classes), len(samples.private.classes)])
        places = np.split(np.arange(ends[-1]), ends[:-1])
        return dict(zip((graphs.TARGET, graphs.JOINT, graphs.PRIVATE), places, strict=True))

    def _parts_used(self, rule: DecisionRule) -> list[str]:
        parts = self._parts.items()
        return [name for name, cells in parts if name == graphs.TARGET or rule.coefficients[cells].any()]

    def _disclosure(self, rule: DecisionRule) -> Disclosure:
        _, *used = self._parts_used(rule)
        if not used:
            return Disclosure(cut=rule.cut() if len(self.samples.labels.classes) == 2 else None)
        target = self._probabilities[self._swaps.rows][:, self._parts[graphs.TARGET]]
        # P(s, y) is P(s | y) P(y), and a swapped column must not reach P(y).
        factors = np.c_[
            np.tile(target, len(self.samples.sensitive.classes)),
            np.ones((len(target), len(self.samples.private.classes))),
        ]
        return Disclosure(
            estimates=tuple(estimate for name in used for estimate in self._estimates[name]),
            columns=self._swaps.changes(
                lambda estimates: rule.decisions[rule.levels(np.c_[target, factors * estimates])]
            ),
        )

    @cached_property
    def _estimates(self) -> dict[str, list[AttributeEstimate]]:
        samples, test = self.samples, self._probabilities[self.samples.rows(Split.TEST)]
        joint = test[:, self._parts[graphs.JOINT]].reshape(len(test), len(samples.sensitive.classes), -1)
        groups = joint[..., self._compared_classes].sum(2) + 1e-12
        groups, private = groups / groups.sum(1)[:, None], test[:, self._parts[graphs.PRIVATE]]
        data = self.context.setup.data
        return {
            graphs.JOINT: measure_estimates(samples, samples.sensitive, data.sensitive, groups),
            graphs.PRIVATE: measure_estimates(samples, samples.private, data.private, private),
        }

    @cached_property
    def _swaps(self) -> Swaps:
        run = runner(graphs.estimators(onnx.load_from_string(self._shared.graph)).SerializeToString(), 1)

        def estimate(inputs: Floats) -> Floats:
            return np.hstack([part.reshape(len(inputs), -1) for part in run(inputs).values()])

        return Swaps(self.samples, self.context.reader, self.context.vectors.matrix, estimate)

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
        return ClassificationEvaluator(replace(self.samples, weight=self._weights), rows, self.metrics)

    def _release(self, recipe: Recipe, rule: DecisionRule) -> Release:
        threshold = recipe.threshold if len(self.samples.labels.classes) == 2 else None
        if threshold and recipe.bottleneck.kind == "code":
            first = int(rule.decisions.argmax())
            threshold = float(rule.scores[first - 1 : first + 1].mean())
        return Release(recipe.bottleneck.describe(1), discrete=True, threshold=threshold)

    def _outputs(self, rule: DecisionRule) -> Outputs:
        return runner(graphs.rule(rule).SerializeToString(), 1)(self._probabilities)

    @cached_property
    def _probabilities(self) -> Floats:
        """Of every sample. Out of fold, a training row is like any other, to an attacker too."""
        shared, others = self._shared, np.setdiff1d(self.rows, self.training)
        probabilities = np.empty((len(self.rows), shared.out_of_fold.shape[1]), np.float32)
        probabilities[self.training] = shared.out_of_fold
        probabilities[others] = predict(shared.graph, self.context.vectors.matrix, others)
        return probabilities

    @cached_property
    def _shared(self) -> Probabilities:
        return Probabilities.from_bytes(self.context.shared("probabilities", self._cross_fit))

    def _cross_fit(self) -> bytes:
        context, people = self.context, self.samples.person[self.training]
        seed = derive_seed(context.seed, "folds")
        matrix, blur = context.vectors.matrix, context.setup.data.format >= 3
        fitter = CrossFitter(matrix, self.training, people, self._learners, seed, blur=blur)
        return fitter.fit(*self._columns, self._compared_classes, len(context.setup.data.score)).to_bytes()

    @property
    def _compared_classes(self) -> list[int]:
        """Those of the target on which the gap depends."""
        classes = len(self.samples.labels.classes)
        within = {"tpr": [1], "fpr": [0]}.get(self.metrics.gap) if classes == 2 else None
        return within or list(range(classes))

    @property
    def _learners(self) -> list[Learner]:
        if self.context.setup.data.has_images:
            return [logistic_regression]
        if (
            self.samples.free_text
            or sum(holds_numbers(column) for _, column in self.samples.table.items()) > WIDE
        ):
            return [logistic_regression, boosted_trees]  # The table may be an embedding.
        return [boosted_trees]

    @cached_property
    def _columns(self) -> tuple[Column, Column, Column]:
        """The target, the sensitive and the private attribute, each weighted as it is when it is measured."""
        samples, rows = self.samples, self.training

        def column(labels: Labels, weights: Floats) -> Column:
            return Column(labels.codes[rows], len(labels.classes), weights[rows])

        return (
            column(samples.labels, self._weights),
            column(samples.sensitive, self._weights),
            column(samples.private, FoldSplitter(samples).weights),
        )

    @cached_property
    def _weights(self) -> Floats:
        """Of every sample. A balanced evaluation's are extended to the training rows."""
        samples, rows, weights = self.samples, self.training, self.samples.weight.copy()
        if self.context.setup.data.balanced:
            codes = np.array(
                [labels.codes[rows] for labels in (samples.labels, samples.sensitive, samples.private)]
            )
            cells = np.where((codes == UNKNOWN).any(0), UNKNOWN, combined(*codes))
            weights[rows] = balance(cells, weights[rows])
        return weights

    @cached_property
    def _problem(self) -> Problem:
        target, sensitive, private = self._columns
        joint = np.where(sensitive.codes == UNKNOWN, UNKNOWN, sensitive.codes * target.classes + target.codes)
        parts = np.split(self._shared.out_of_fold, [target.classes, -private.classes], axis=1)
        return Problem(
            EstimatedLabels(target.codes, target.weights, parts[0]),
            EstimatedLabels(joint, sensitive.weights, parts[1]),
            EstimatedLabels(private.codes, private.weights, parts[2]),
            self.metrics,
        )
