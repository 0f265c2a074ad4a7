"""Reduction on a study's samples: the rule's gains become labels and weights."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from trainers.context import Context
from trainers.data.samples import Split
from trainers.errors import UnusableModel
from trainers.methods.reduction.estimator import Estimator
from trainers.metrics.results import Disclosure, References, Result
from trainers.models.heads import FittedModel, classifier_checkpoint
from trainers.protocols import Checkpoint, Monitor, Trainer
from trainers.recipe import Recipe, input_key
from trainers.rules.estimates import Estimates
from trainers.values import Floats, Ints, Outputs

SLIGHT = 1e-3
"""The weight of a row that only keeps its class among the labels."""


def weighted_labels(gains: Floats, seed: int) -> tuple[Ints, Ints, Floats]:
    """Rows, labels and weights on which the most accurate classifier is the one that gains most.

    A row's label weighs what it gains over the row's worst. With two classes that is Agarwal et al.'s
    reduction. With more, a row comes twice: with its best label, and with one drawn for all the others.
    """
    worth, rows = gains - gains.min(1, keepdims=True), np.arange(len(gains))
    best = worth.argmax(1)
    others = np.where(best[:, None] == np.arange(worth.shape[1]), 0, worth).cumsum(1)
    drawn = (others > np.random.default_rng(seed).random((len(rows), 1)) * others[:, -1:]).argmax(1)
    twice = np.flatnonzero(others[:, -1] > 0)
    rows, labels = np.r_[rows, twice], np.r_[best, drawn[twice]]
    weights = np.r_[worth.max(1), others[twice, -1]] + 1e-12
    absent = np.setdiff1d(np.arange(worth.shape[1]), labels)
    return (
        np.r_[rows, worth.argmax(0)[absent]],
        np.r_[labels, absent],
        np.r_[weights * len(gains) / weights.sum(), np.full(len(absent), SLIGHT)],
    )


class ReductionTrainer(Trainer):
    def __init__(self, context: Context) -> None:
        self.context, self.samples, self.estimates = context, context.samples, Estimates.of(context)
        self.inputs, self.task, self.rows = context.vectors, context.task, context.samples.rows(*Split)

    def fit(
        self, recipes: Sequence[Recipe], monitor: Monitor | None = None, snapshot: bytes | None = None
    ) -> list[Checkpoint]:
        try:
            return [Checkpoint(self._checkpoint(recipe)) for recipe in recipes]
        except UnusableModel as error:
            raise UnusableModel(f"{type(self._estimator.given).__name__} {error}") from error

    def load(self, recipe: Recipe, checkpoint: bytes) -> FittedModel:
        return FittedModel(checkpoint, recipe.bottleneck, lambda: self.context.table)

    def evaluate(self, recipe: Recipe, checkpoint: bytes) -> Result:
        model = self.load(recipe, checkpoint)
        result = self.task.evaluate(self._outputs(model), model.release, recipe.seed)
        return result.model_copy(
            update={"disclosure": Disclosure.model_validate_json(model.noted["disclosure"])}
        )

    def references(self, recipe: Recipe, checkpoint: bytes) -> References:
        return self.task.references(
            self._outputs(self.load(recipe, checkpoint)), guesses=self.estimates.guesses
        )

    @cached_property
    def _estimator(self) -> Estimator:
        """Only training imports the user's code."""
        return Estimator(self.context)

    def _checkpoint(self, recipe: Recipe) -> bytes:
        estimator, problem, training = self._estimator, self.estimates.problem, self.estimates.training
        left_out = [
            name for name in self.context.table.columns if recipe.parameters.get(input_key(name)) is False
        ]
        rule = unpenalised = problem.decision(0, 0, recipe.threshold)
        # An ordinary classifier of two classes serves any utility, by its threshold.
        if relabelled := bool(recipe.alpha or recipe.beta or self._moves_classes(recipe)):
            rule = problem.decision(recipe.alpha, recipe.beta, recipe.threshold)
            gains = problem.gains(unpenalised)
            gains += recipe.parameters.get("multiplier_scale", 1) * (problem.gains(rule) - gains)
            places, labels, weights = weighted_labels(gains, recipe.seed)
            rows, cut = training[places], 0.5
        else:
            rows, labels, weights = training, self.samples.labels.codes[training], np.ones(len(training))
            cut = (estimator.classes == 2 and not estimator.weighs_classes and rule.cut()) or recipe.threshold
        model = estimator.fit(
            rows,
            labels,
            weights * self.estimates.weights[rows] / self.estimates.weights[training].mean(),
            checked_on=self.samples.rows(Split.VALIDATION),
            seed=recipe.seed,
            tuned=recipe.tuned(estimator.given.get_params()),
            left_out=left_out,
            relabelled=relabelled,
        )
        threshold = None
        if estimator.classes == 2:
            threshold = self.task.operating_threshold(model.outputs[:, 1].clip(0, 1), cut)
        disclosure = self.estimates.disclosure(rule, model.columns).model_copy(update={"cut": None})
        if estimator.name and not (relabelled or left_out):
            departure = estimator.departure(model, self.samples.rows(Split.VALIDATION))
            disclosure = disclosure.model_copy(update={"departure": departure})
        return classifier_checkpoint(
            model, recipe.bottleneck, threshold, disclosure=disclosure.model_dump_json()
        )

    def _moves_classes(self, recipe: Recipe) -> bool:
        """Whether a model of several classes is to weigh them as the utility does. As given, it does not."""
        estimator = self._estimator
        given = estimator.given.get_params()
        changed = any(given[name] != value for name, value in recipe.tuned(given).items())
        return estimator.classes > 2 and (changed or not estimator.name)

    def _outputs(self, model: FittedModel) -> Outputs:
        """Of every sample. Only attackers read the training rows', which take longest."""
        rows = self.rows if self.samples.privates else self.samples.rows(Split.VALIDATION, Split.TEST)
        outputs = {}
        for name, values in model.run(self.inputs, rows).items():
            outputs[name] = np.zeros((len(self.samples), *values.shape[1:]), values.dtype)
            outputs[name][rows] = values
        return outputs
