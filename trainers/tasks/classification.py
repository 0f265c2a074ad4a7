"""Classification: a model's `prediction` is a class's number."""

from collections.abc import Mapping

import numpy as np

from trainers.data.samples import Split
from trainers.errors import InputError
from trainers.metrics.decisions import Evaluator, Fairness, counted_classes
from trainers.protocols import Outputs, Release
from trainers.results import Objectives, References, SweepPoint
from trainers.tasks.base import BaseTask
from trainers.values import Floats, Ints

SWEEP = np.linspace(0.03, 0.97, 48)


class Classification(BaseTask):
    def _evaluator(self, rows: Ints) -> Evaluator:
        return Evaluator(self.samples, rows, self.metrics)

    def operating_threshold(self, validation_scores: Floats, default: float) -> float:
        if not self.metrics.sets_threshold:
            return default
        return float(self.evaluators[Split.VALIDATION].threshold(validation_scores))

    def check(self) -> None:
        target = self.samples.labels
        if self.metrics.utility == "tpr" and len(target.classes) != 2:
            raise InputError(
                f"The TPR needs a target of two classes, and {target.name!r} has "
                f'{len(target.classes)}. Set metrics.utility = "balanced_accuracy".'
            )
        for evaluator in self.evaluators.values():
            evaluator.check()

    def measure(
        self, split: Split, outputs: Outputs, threshold: float | None
    ) -> tuple[Fairness, dict[str, float]]:
        evaluator, predicted = self.evaluators[split], outputs["prediction"]
        overall, _ = evaluator.counts(predicted)
        extra = {
            "accuracy": overall.accuracy,
            "balanced accuracy": overall.utility("balanced_accuracy"),
            "TPR": counted_classes(overall.tpr).mean(),
            "FPR": counted_classes(overall.fpr).mean(),
        }
        if self.metrics.utility == "tpr" and "probability" in outputs:
            extra["TPR at 0.5"], extra["gap at 0.5"] = evaluator.objectives(
                (outputs["probability"] > 0.5) * 1
            )
        return evaluator.measure(predicted, outputs.get("score")), {
            name: float(value) for name, value in extra.items()
        }

    def references(
        self, baseline: Outputs, views: Mapping[str, Floats] | None = None, guesses: Ints | None = None
    ) -> References:
        # This frees the baseline's features, which are not needed, before the inputs are attacked.
        decided = baseline["prediction"].astype(np.float32)
        baseline = baseline | {"z": decided[:, None], "score": decided}
        decision = self.evaluate(baseline, Release("the decision alone", discrete=True), seed=0)
        return super().references(baseline, views, guesses).model_copy(update={"decision": decision})

    def guess_utility(self, split: Split) -> float:
        return self.evaluators[split].guess_utility()

    def attacker_on_label(self) -> tuple[float, float]:
        return self.attack.by_counting(self.samples.labels.codes)

    def sweep(self, baseline: Outputs) -> tuple[SweepPoint, ...]:
        """The decision alone at many thresholds; where utility is the TPR, those that meet its FPR."""
        if len(self.samples.labels.classes) != 2 or "probability" not in baseline:
            return ()
        scores, thresholds, evaluator = baseline["probability"], SWEEP, self.evaluators[Split.VALIDATION]
        if self.metrics.utility == "tpr":
            thresholds = np.linspace(
                evaluator.threshold(scores[evaluator.rows]), 1, len(SWEEP), endpoint=False
            )
        return tuple(self.decision_alone(scores, threshold) for threshold in thresholds.tolist())

    def decision_alone(self, scores: Floats, threshold: float) -> SweepPoint:
        predicted = (scores > threshold).astype(np.int64)
        validation, test = (
            Objectives(utility=utility, fairness_gap=gap, attacker_accuracy=attacker)
            for evaluator, attacker in zip(
                self.evaluators.values(), self.attack.by_counting(predicted), strict=True
            )
            for utility, gap in [evaluator.objectives(predicted[evaluator.rows])]
        )
        return SweepPoint(threshold=threshold, validation=validation, test=test)
