"""Several findings at once: utility is the mean of theirs, and the gap is the worst one's."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from trainers.data.samples import UNKNOWN, Samples
from trainers.metrics import paired
from trainers.metrics.results import FindingFigures, Paired
from trainers.metrics.settings import MetricSettings
from trainers.metrics.utility import Fairness
from trainers.metrics.utility.classification import ClassificationEvaluator, auc, utility_error
from trainers.values import Floats, Ints


class FindingsEvaluator:
    """Decisions and scores are [rows, findings]. Each finding is scored on the rows where it is known."""

    def __init__(self, samples: Samples, rows: Ints, metrics: MetricSettings) -> None:
        self.rows, self.metrics, self.names = rows, metrics, list(samples.labels.findings)
        self.known = [np.flatnonzero(finding.codes[rows] != UNKNOWN) for finding in samples.findings]
        self.each = [
            ClassificationEvaluator(replace(samples, target=finding), rows[known], metrics)
            for finding, known in zip(samples.findings, self.known, strict=True)
        ]

    def objectives(self, predicted: Ints, scores: Floats | None = None) -> tuple[float, float]:
        parts = self._parts(predicted, scores)
        found = np.array([each.objectives(decided, scored) for each, decided, scored in parts])
        return float(found[:, 0].mean()), float(found[:, 1].max())

    def measure(self, predicted: Ints, scores: Floats | None = None) -> Fairness:
        parts = list(self._parts(predicted, scores))
        alone = [each.measure(decided, scored) for each, decided, scored in parts]
        if self.each[0].custom_utility:
            # The mean of the limits holds however closely the findings' errors go together.
            low, high = np.mean([one.utility_interval for one in alone], axis=0).tolist()
            utility_limits, influence = (low, high), None
        else:
            useful = [each.useful(decided, scored) for each, decided, scored in parts]
            utility_limits, influence = utility_error(useful, self.metrics)

        # The greatest of many gaps is too high by chance, so their intervals must hold all at once (Šidák).
        together = self.metrics.confidence ** (1 / len(parts))
        gaps = [each.gap_interval(each.compared(decided), together) for each, decided, _ in parts]
        low, high = np.max(gaps, axis=0).tolist()

        compared = tuple(kind for one in alone for kind in one.paired.compared)
        few = sum(len(kind.values) for kind in compared) <= paired.MOST_COMPARED
        for_pairing = Paired(
            utility=influence,
            compared=compared if few and all(one.paired.compared for one in alone) else (),
            reference=self.each[0].reference,
            merited_by_finding=tuple(one.paired.merited for one in alone),
            decisions=tuple(packed for one in alone for packed in one.paired.decisions),
        )
        groups = tuple(
            group.model_copy(update={"finding": name})
            for name, one in zip(self.names, alone, strict=True)
            for group in one.groups
        )
        findings = tuple(
            self._figures(name, one, *part) for name, one, part in zip(self.names, alone, parts, strict=True)
        )
        utility, gap = float(np.mean([one.utility for one in alone])), max(one.gap for one in alone)
        return Fairness(utility, gap, utility_limits, (low, high), groups, for_pairing, findings)

    def overall(self, predicted: Ints) -> dict[str, float]:
        """The mean of each rate that all the findings have."""
        rates = [each.overall(decided) for each, decided, _ in self._parts(predicted)]
        shared = (name for name in rates[0] if all(name in one for one in rates))
        return {f"mean {name}": float(np.mean([one[name] for one in rates])) for name in shared}

    def gap_bound(self, predicted: Ints) -> float:
        """It is too low only if that of the truly worst finding is, so the risk is not divided."""
        return max(each.gap_bound(decided) for each, decided, _ in self._parts(predicted))

    def check(self) -> None:
        for each in self.each:
            each.check()

    def guess_utility(self) -> float:
        return float(np.mean([each.guess_utility() for each in self.each]))

    def thresholds(self, scores: Floats) -> list[float]:
        """Each finding's own, at the operating point."""
        return [each.threshold(scores[self.known[at], at]) for at, each in enumerate(self.each)]

    def _parts(
        self, predicted: Ints, scores: Floats | None = None
    ) -> Iterator[tuple[ClassificationEvaluator, Ints, Floats | None]]:
        for at, (each, known) in enumerate(zip(self.each, self.known, strict=True)):
            yield each, predicted[known, at], None if scores is None else scores[known, at]

    def _figures(
        self, name: str, found: Fairness, each: ClassificationEvaluator, decided: Ints, scores: Floats | None
    ) -> FindingFigures:
        extra, has_gap = each.overall(decided), len(each.names) > 1
        if each.classes == 2 and scores is not None:
            extra["AUC"] = auc(each.target, scores, each.weight)
        return FindingFigures(
            name=name,
            rows=len(each.rows),
            unknown=len(self.rows) - len(each.rows),
            utility=found.utility,
            guess_utility=each.guess_utility(),
            fairness_gap=found.gap if has_gap else None,
            intervals={"utility": found.utility_interval}
            | ({"fairness_gap": found.gap_interval} if has_gap else {}),
            extra=extra,
        )
