"""A study's estimates of the target and of both attributes, and the problem that its rules solve on them."""

from collections.abc import Collection
from functools import cached_property
from typing import Self

import numpy as np
import onnx

from trainers.context import Context
from trainers.data.encode.encoder import WIDE
from trainers.data.read.tables.cells import holds_numbers
from trainers.data.samples import UNKNOWN, Labels, Split
from trainers.inputs.readers import TableReader
from trainers.metrics.privacy.folds import FoldSplitter
from trainers.metrics.results import AttributeEstimate, Disclosure
from trainers.metrics.utility.classification import favourable_index, reference_index
from trainers.metrics.weights import balance, combined
from trainers.models.graph import runner
from trainers.models.reliance import Swaps, measure_estimates
from trainers.rules import graphs
from trainers.rules.examples import Columns, Learner
from trainers.rules.probabilities import Column, CrossFitter, Probabilities, predict
from trainers.rules.problem import EstimatedLabels, Problem
from trainers.rules.rule import DecisionRule
from trainers.values import Floats, Ints, derive_seed

MOST_MERGED = 4 * WIDE
"""Columns. The cost of merging their features grows as the square."""


class Estimates:
    """They are fitted once for a study, when they are first asked for, whichever method asks."""

    def __init__(self, context: Context) -> None:
        self.context, self.samples, self.metrics = context, context.samples, context.setup.metrics
        self.rows, self.training = self.samples.rows(*Split), self.samples.rows(Split.TRAIN)

    @classmethod
    def of(cls, context: Context) -> Self:
        """The same for all the methods that are given this context."""
        return vars(context).setdefault("_estimates", cls(context))

    @cached_property
    def guesses(self) -> Ints:
        """Of every sample's private class, by an attacker who has its inputs."""
        private = self.probabilities[:, self.parts[graphs.PRIVATE]]
        return (private / private[self.training].mean(0)).argmax(1)

    def disclosure(self, rule: DecisionRule, among: Collection[str] | None = None) -> Disclosure:
        """It names only columns `among` these, if a model that learns from the rule reads no others."""
        _, *used = self.parts_used(rule)
        if not used:
            return Disclosure(cut=rule.cut() if len(self.samples.labels.classes) == 2 else None)
        target = self.probabilities[self._swaps.rows][:, self.parts[graphs.TARGET]]
        # P(s, y) is P(s | y) P(y), and a swapped column must not reach P(y).
        factors = np.c_[
            np.tile(target, len(self.samples.sensitive.classes)),
            np.ones((len(target), len(self.samples.private.classes))),
        ]
        return Disclosure(
            estimates=tuple(estimate for name in used for estimate in self.accuracies[name]),
            columns=self._swaps.changes(
                lambda estimates: rule.decisions[rule.levels(np.c_[target, factors * estimates])], among
            ),
        )

    @cached_property
    def _swaps(self) -> Swaps:
        run = runner(graphs.estimators(onnx.load_from_string(self.shared.graph)).SerializeToString(), 1)

        def estimate(inputs: Floats) -> Floats:
            return np.hstack([part.reshape(len(inputs), -1) for part in run(inputs).values()])

        return Swaps(self.samples, self.context.reader, self.context.vectors.matrix, estimate)

    @cached_property
    def parts(self) -> dict[str, Ints]:
        """The places of the target's, the groups' and the private attribute's cells among all."""
        samples, classes = self.samples, len(self.samples.labels.classes)
        ends = np.cumsum([classes, classes * len(samples.sensitive.classes), len(samples.private.classes)])
        places = np.split(np.arange(ends[-1]), ends[:-1])
        return dict(zip((graphs.TARGET, graphs.JOINT, graphs.PRIVATE), places, strict=True))

    def parts_used(self, rule: DecisionRule) -> list[str]:
        parts = self.parts.items()
        return [name for name, cells in parts if name == graphs.TARGET or rule.coefficients[cells].any()]

    @cached_property
    def accuracies(self) -> dict[str, list[AttributeEstimate]]:
        samples, test = self.samples, self.probabilities[self.samples.rows(Split.TEST)]
        joint = test[:, self.parts[graphs.JOINT]].reshape(len(test), len(samples.sensitive.classes), -1)
        groups = joint[..., self._compared_classes].sum(2) + 1e-12
        groups, private = groups / groups.sum(1)[:, None], test[:, self.parts[graphs.PRIVATE]]
        data = self.context.setup.data
        return {
            graphs.JOINT: measure_estimates(samples, samples.sensitive, data.sensitive, groups),
            graphs.PRIVATE: measure_estimates(samples, samples.private, data.private, private),
        }

    @cached_property
    def probabilities(self) -> Floats:
        """Of every sample. Out of fold, a training row is like any other, to an attacker too."""
        shared, others = self.shared, np.setdiff1d(self.rows, self.training)
        probabilities = np.empty((len(self.rows), shared.out_of_fold.shape[1]), np.float32)
        probabilities[self.training] = shared.out_of_fold
        probabilities[others] = predict(shared.graph, self.context.vectors.matrix, others)
        return probabilities

    @cached_property
    def shared(self) -> Probabilities:
        return Probabilities.from_bytes(self.context.shared("probabilities", self._cross_fit))

    def _cross_fit(self) -> bytes:
        context, people = self.context, self.samples.person[self.training]
        seed = derive_seed(context.seed, "folds")
        learners, columns = self._learners
        fitter = CrossFitter(
            context.vectors.matrix, self.training, people, learners, seed, columns, self._earlier
        )
        return fitter.fit(*self._columns, self._compared_classes, len(context.setup.data.score)).to_bytes()

    @property
    def _compared_classes(self) -> list[int]:
        """Those of the target on which the gap depends."""
        classes = len(self.samples.labels.classes)
        within = {"tpr": [1], "fpr": [0]}.get(self.metrics.gap) if classes == 2 else None
        return within or list(range(classes))

    @property
    def _earlier(self) -> bool:
        return self.context.setup.data.format < 3

    @property
    def _learners(self) -> tuple[list[Learner], Columns | None]:
        """Only the worker that fits the probabilities imports their libraries."""
        from trainers.rules.learners import boosted_trees, earlier_trees, logistic_regression
        from trainers.rules.network import network

        if self.context.setup.data.has_images:
            return [logistic_regression], None
        table, reader = self.samples.table, self.context.reader
        trees = earlier_trees if self._earlier else boosted_trees
        if self.samples.free_text or sum(holds_numbers(column) for _, column in table.items()) > WIDE:
            return [logistic_regression, trees], None  # The table may be an embedding.
        if self._earlier or table.shape[1] > MOST_MERGED:
            return [trees], None
        return [trees, network], Columns.of(reader.encoder) if isinstance(reader, TableReader) else None

    @cached_property
    def _columns(self) -> tuple[Column, Column, Column]:
        """The target, the sensitive and the private attribute, each weighted as it is when it is measured."""
        samples, rows = self.samples, self.training

        def column(labels: Labels, weights: Floats) -> Column:
            return Column(labels.codes[rows], len(labels.classes), weights[rows])

        return (
            column(samples.labels, self.weights),
            column(samples.sensitive, self.weights),
            column(samples.private, FoldSplitter(samples).weights),
        )

    @cached_property
    def weights(self) -> Floats:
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
    def problem(self) -> Problem:
        target, sensitive, private = self._columns
        joint = np.where(sensitive.codes == UNKNOWN, UNKNOWN, sensitive.codes * target.classes + target.codes)
        parts = np.split(self.shared.out_of_fold, [target.classes, -private.classes], axis=1)
        return Problem(
            EstimatedLabels(target.codes, target.weights, parts[0]),
            EstimatedLabels(joint, sensitive.weights, parts[1]),
            EstimatedLabels(private.codes, private.weights, parts[2]),
            self.metrics,
            favourable_index(self.samples.labels, self.metrics.favourable),
            reference_index(self.samples.sensitive, self.metrics.reference),
            self._cheapest(),
        )

    def _cheapest(self) -> float | None:
        """Every rule is solved at this cut. To cut it again by cost alone would undo its penalties."""
        if not (costs := self.metrics.costs):
            return None
        risks = self.probabilities[self.samples.rows(Split.VALIDATION), 1]
        return self.context.task.operating_threshold(risks, costs.threshold)
