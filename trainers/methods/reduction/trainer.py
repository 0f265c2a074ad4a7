"""Reduction on a study's samples: the rule's gains become labels and weights."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from trainers.context import Context
from trainers.data.samples import Split
from trainers.errors import UnusableModel
from trainers.methods.reduction.estimator import Estimator, Fitted
from trainers.metrics.results import Disclosure, References, Result
from trainers.models.heads import FittedModel, classifier_checkpoint
from trainers.protocols import Checkpoint, Monitor, Trainer
from trainers.recipe import Recipe, input_key
from trainers.rules.estimates import Estimates
from trainers.rules.rule import DecisionRule
from trainers.values import Floats, Ints, Outputs

SLIGHT = 1e-3
"""The weight of a row that only keeps its class among the labels."""
MISS = 0.03
"""A second fit is worth its time if it is to move the gap or the attacker by more than this."""


def weighted_labels(gains: Floats) -> tuple[Ints, Ints, Floats]:
    """Each row with the label that gains most, weighted by its lead over the next best.

    With two classes that is Agarwal et al.'s reduction: the most accurate classifier is the one that gains
    most. With more, that holds as far as its errors are the next best label.
    """
    ranked, labels = np.sort(gains, axis=1), gains.argmax(1)
    weights = ranked[:, -1] - ranked[:, -2] + 1e-12
    absent = np.setdiff1d(np.arange(gains.shape[1]), labels)
    return (
        np.r_[np.arange(len(gains)), (gains - ranked[:, -1:]).argmax(0)[absent]],
        np.r_[labels, absent],
        np.r_[weights / weights.mean(), np.full(len(absent), SLIGHT)],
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
        estimator, training = self._estimator, self.estimates.training
        rule = self.estimates.problem.decision(recipe.alpha, recipe.beta, recipe.threshold)
        # An ordinary classifier of two classes serves any utility, by its threshold. One of several classes
        # is to weigh them as the utility does, except as it was given.
        as_given = bool(estimator.name) and not self._is_tuned(recipe)
        if relabelled := bool(recipe.alpha or recipe.beta or (estimator.classes > 2 and not as_given)):
            (rule, fitted), cut = self._following(rule, recipe), 0.5
        else:
            fitted = self._fit(recipe, training, self.samples.labels.codes[training], np.ones(len(training)))
            cut = (estimator.classes == 2 and not estimator.weighs_classes and rule.cut()) or recipe.threshold
        model = estimator.convert(fitted, self.samples.rows(Split.VALIDATION))
        threshold = None
        if estimator.classes == 2:
            threshold = self.task.operating_threshold(model.outputs[:, 1].clip(0, 1), cut)
        disclosure = self.estimates.disclosure(rule, model.columns).model_copy(update={"cut": None})
        if as_given and not (relabelled or fitted.view.left_out):
            departure = estimator.departure(model, self.samples.rows(Split.VALIDATION))
            disclosure = disclosure.model_copy(update={"departure": departure})
        return classifier_checkpoint(
            model, recipe.bottleneck, threshold, disclosure=disclosure.model_dump_json()
        )

    def _following(self, rule: DecisionRule, recipe: Recipe) -> tuple[DecisionRule, Fitted]:
        """A model that learns from the rule. If it misses the rule's rates, the rule makes up for that."""
        problem, training = self.estimates.problem, self.estimates.training
        unpenalised = problem.gains(problem.decision(0, 0, recipe.threshold))

        def learnt(rule: DecisionRule) -> Fitted:
            shift = recipe.parameters.get("multiplier_scale", 1) * (problem.gains(rule) - unpenalised)
            places, labels, weights = weighted_labels(unpenalised + shift)
            return self._fit(recipe, training[places], labels, weights, relabelled=True)

        def missed_by(fitted: Fitted) -> Floats:
            scores = fitted.scores(len(training))
            if not problem.metrics.fixes_rate:
                return problem.difference(scores.argmax(1), rule)
            # The model's cut will be set to that rate too.
            cut = np.quantile(scores[:, 1], 1 - rule.levels(problem.probabilities).mean())
            return problem.difference((scores[:, 1] > cut) * 1, rule)

        fitted, weights = learnt(rule), (recipe.alpha, recipe.beta)
        if (miss := problem.size(missed := missed_by(fitted), *weights)) <= MISS:
            return rule, fitted
        corrected = problem.allowing_for(missed).decision(*weights, recipe.threshold)
        if problem.size(problem.difference(corrected.levels(problem.probabilities), rule), *weights) <= MISS:
            return rule, fitted
        # The correction can overshoot, and open a wider gap the other way.
        again = learnt(corrected)
        return (corrected, again) if problem.size(missed_by(again), *weights) < miss else (rule, fitted)

    def _fit(
        self, recipe: Recipe, rows: Ints, labels: Ints, weights: Floats, relabelled: bool = False
    ) -> Fitted:
        columns, known = self.context.table.columns, self.estimates.weights
        return self._estimator.fit(
            rows,
            labels,
            weights * known[rows] / known[self.estimates.training].mean(),
            seed=recipe.seed,
            tuned=recipe.tuned(self._estimator.given.get_params()),
            left_out=[name for name in columns if recipe.parameters.get(input_key(name)) is False],
            relabelled=relabelled,
        )

    def _is_tuned(self, recipe: Recipe) -> bool:
        given = self._estimator.given.get_params()
        return any(given[name] != value for name, value in recipe.tuned(given).items())

    def _outputs(self, model: FittedModel) -> Outputs:
        """Of every sample. Only attackers read the training rows', which take longest."""
        rows = self.rows if self.samples.privates else self.samples.rows(Split.VALIDATION, Split.TEST)
        outputs = {}
        for name, values in model.run(self.inputs, rows).items():
            outputs[name] = np.zeros((len(self.samples), *values.shape[1:]), values.dtype)
            outputs[name][rows] = values
        return outputs
