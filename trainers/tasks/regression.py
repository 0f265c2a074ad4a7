"""Regression: a model's `prediction` is in the target's own units."""

from trainers.data.samples import Split
from trainers.errors import InputError
from trainers.metrics.decisions import Fairness
from trainers.metrics.regression import RegressionEvaluator
from trainers.protocols import Outputs
from trainers.tasks.base import HELD_OUT, BaseTask
from trainers.values import Ints


class Regression(BaseTask):
    def _evaluator(self, rows: Ints) -> RegressionEvaluator:
        return RegressionEvaluator(self.samples, rows, self.metrics)

    def check(self) -> None:
        if self.metrics.utility in ("tpr", "auc") or self.metrics.gap in ("tpr", "fpr"):
            raise InputError(
                "A regression has no TPR or FPR, and so no AUC. Leave out metrics.utility, and metrics.gap "
                'unless it is "demographic_parity", or name your own.'
            )
        if self.metrics.favourable is not None or self.metrics.positive_rate:
            raise InputError("A regression has no classes. Leave out metrics.favourable and positive_rate.")
        for split in HELD_OUT:
            self.evaluators[split].check()

    def measure(
        self, split: Split, outputs: Outputs, threshold: float | None
    ) -> tuple[Fairness, dict[str, float]]:
        return self.evaluators[split].measure(outputs["prediction"]), {}

    def guess_utility(self, split: Split) -> float:
        return self.evaluators[split].guess_utility()

    def attacker_on_label(self) -> tuple[float, float]:
        validation, test = self.attack(self.samples.quantities.values[:, None])
        return validation.accuracy, test.accuracy
