"""From a model's outputs to its figures: the one evaluator of a study, `evaluate` and `measure`.

A task knows what is predicted. It sees outputs and labels, never a method. Importing it loads no torch.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from trainers.data.samples import Images, Samples, Split
from trainers.errors import Diverged, InputError
from trainers.metrics.certificate import Certificate
from trainers.metrics.paired import pack_weights
from trainers.metrics.privacy.evaluator import PrivacyEvaluator
from trainers.metrics.privacy.folds import held_out
from trainers.metrics.privacy.leak import ROWS_A_CODE, Leak
from trainers.metrics.results import (
    Figures,
    GroupFigures,
    Intervals,
    Objectives,
    Paired,
    Readings,
    ReferenceFigures,
    References,
    Result,
    SweepPoint,
)
from trainers.metrics.settings import MetricSettings
from trainers.metrics.utility import Fairness, reliability
from trainers.metrics.utility.classification import ClassificationEvaluator
from trainers.metrics.utility.findings import FindingsEvaluator
from trainers.metrics.utility.regression import RegressionEvaluator
from trainers.metrics.weights import combined
from trainers.recipe import Release
from trainers.settings import TaskKind
from trainers.values import Floats, Ints, Outputs

if TYPE_CHECKING:
    import torch

    from trainers.metrics.utility.embedding import EmbeddingEvaluator, Neighbours
    from trainers.metrics.utility.pairs import Faces
    from trainers.metrics.utility.verification import PairEvaluator

MERITED = "merited", "merited_by_finding"
SWEEP = np.linspace(0.03, 0.97, 48)

Evaluators = Mapping[Split, ClassificationEvaluator]
SplitFigures = tuple[Fairness, dict[str, float]]
"""Utility and the gap, and further figures by name."""


@dataclass
class Task(ABC):
    samples: Samples
    metrics: MetricSettings
    vectors: Callable[[], Floats] | None = None
    """Every sample's input, as an attacker would have it if there were no model."""
    device: Callable[[], torch.device] | None = None
    spare_core: bool = False
    reports_retention: bool = True
    """Whether a release of features also gets figures on how much of the input it keeps."""
    gives_probabilities: bool = False
    """Whether a classifier's `score` is meant as a probability. Class weights and penalties spoil that."""
    pools: ClassVar[int | None] = 1
    """In how many pools of rows neighbours are sought; None for all."""
    _on_vectors: list[float] | None = field(default=None, init=False, repr=False)
    _found_neighbours: dict[Split, Neighbours] = field(default_factory=dict, init=False, repr=False)

    def figures(
        self,
        outputs: Outputs,
        *,
        discrete: bool,
        threshold: float | None = None,
        seed: int = 0,
        views: Mapping[str, Floats] | None = None,
    ) -> dict[Split, tuple[Figures, Paired]]:
        """Of each held-out split, from every sample's outputs. Attackers get `z`, or each of its `views`."""
        parts = {split: rows_of(outputs, self.samples.rows(split)) for split in held_out(self.samples)}
        measured = {split: self.measure(split, part, threshold) for split, part in parts.items()}
        if views is None:
            leaks = self.privacy.leaks(outputs["z"], seed=seed, discrete=discrete)
        else:
            leaks = self.privacy.leaks_of_views(views, seed)
        found = {}
        for (split, (fairness, extra)), leak in zip(measured.items(), leaks, strict=True):
            if self.reports_retention and not discrete:
                extra |= self._retention(split, parts[split]["z"])
            if split == Split.TEST:
                fairness = replace(fairness, groups=self._with_calibration(fairness.groups, parts))
            found[split] = figures_of(fairness, leak, extra, self.metrics.readings), _paired(fairness, leak)
        return found

    def certificate(self, released: Floats) -> Certificate | None:
        """What the test rows prove of a discrete release, which has a row for every sample."""
        rows = self.samples.rows(Split.TEST)
        return self.privacy.certificate(rows, released[rows])

    def evaluate(
        self, outputs: Outputs, release: Release, seed: int, views: Mapping[str, Floats] | None = None
    ) -> Result:
        """What a study stores of one trial."""
        _require_finite(outputs)
        threshold = self.threshold(rows_of(outputs, self.samples.rows(Split.VALIDATION)), release)
        found = self.figures(outputs, discrete=release.discrete, threshold=threshold, seed=seed, views=views)
        (validation, paired_on_validation), (test, paired_on_test) = found.values()
        return Result(
            validation=validation,
            test=test,
            releases=release.description,
            threshold=threshold,
            certificate=self.certificate(outputs["z"]) if release.discrete else None,
            paired=paired_on_test.model_copy(
                update={name: getattr(paired_on_validation, name) for name in MERITED}
            ),
        )

    def references(
        self, baseline: Outputs, views: Mapping[str, Floats] | None = None, guesses: Ints | None = None
    ) -> References:
        """What models are judged against. Attackers get the inputs, or each of the `views` of them.

        A method that has fitted such an attacker itself gives its `guesses`, and no other is trained.
        Later methods take the figure that has been found.
        """
        on_inputs = self._attacker_on_inputs(views, guesses)
        on_labels = self._attacker_on_label()
        validation, test = (
            ReferenceFigures(
                guess_utility=self.guess_utility(split),
                chance=self.privacy.chance,
                attacker_on_input=on_input,
                attacker_on_label=on_label,
            )
            for split, on_input, on_label in zip(held_out(self.samples), on_inputs, on_labels, strict=True)
        )
        return References(validation=validation, test=test)

    @cached_property
    def evaluators(self) -> dict[Split, Any]:
        """For each held-out split, this task's evaluator of utility and the gap."""
        return {split: self._evaluator(split) for split in held_out(self.samples)}

    @cached_property
    def privacy(self) -> PrivacyEvaluator:
        return PrivacyEvaluator(self.samples, self.metrics, self.device, spare_core=self.spare_core)

    def check(self) -> None:
        """Raise an `InputError` if some figure could not be measured on these samples."""
        for evaluator in self.evaluators.values():
            evaluator.check()

    @abstractmethod
    def measure(self, split: Split, outputs: Outputs, threshold: float | None) -> SplitFigures:
        """`outputs` holds the rows of `split` alone."""

    def guess_utility(self, split: Split) -> float:
        """The best that can be had without looking at the input."""
        return float(self.evaluators[split].guess_utility())

    def operating_threshold(self, validation_scores: Floats, default: Any) -> Any:
        """A classifier's threshold, from its probabilities of the positive class on the validation rows.

        It meets the FPR of a TPR utility or the fixed positive rate, or has the least cost. Otherwise it is
        the searched `default`. Several findings have a list of each.
        """
        return default

    def threshold(self, validation: Outputs, release: Release) -> float | None:
        """The one that is stored with a trial."""
        return release.threshold

    @abstractmethod
    def _evaluator(self, split: Split) -> object: ...

    def _with_calibration(
        self, groups: tuple[GroupFigures, ...], parts: Mapping[Split, Outputs]
    ) -> tuple[GroupFigures, ...]:
        """The test rows' groups, with that of a classifier's score."""
        return groups

    def _refuse_classes(self, study: str) -> None:
        metrics = self.metrics
        if metrics.favourable is not None or metrics.positive_rate or metrics.costs or metrics.readings:
            raise InputError(
                f"{study} has no classes. Leave out metrics.favourable, positive_rate and costs, and the "
                "impact ratio."
            )

    def _attacker_on_label(self) -> Sequence[float | None]:
        return None, None

    def _attacker_on_inputs(self, views: Mapping[str, Floats] | None, guesses: Ints | None) -> list[float]:
        if views is not None:
            return [leak.accuracy for leak in self.privacy.leaks_of_views(views)]
        if guesses is not None:
            self._on_vectors = self.privacy.by_counting(guesses)
        elif self._on_vectors is None:
            assert self.vectors
            self._on_vectors = self.privacy.on_inputs(self.vectors())
        return self._on_vectors

    def _neighbours(self, split: Split) -> Neighbours:
        from trainers.metrics.utility.embedding import Neighbours

        assert self.vectors
        if split not in self._found_neighbours:
            rows = self.samples.rows(split)
            found = Neighbours(self.vectors(), self.samples.person[rows], pools=self.pools, among=rows)
            self._found_neighbours[split] = found
        return self._found_neighbours[split]

    def _retention(self, split: Split, released: Floats) -> dict[str, float]:
        if released.ndim != 2 or released.shape[1] < 2:  # One score, or an image.
            return {}
        from trainers.metrics.utility.embedding import retention

        return retention(released, self._neighbours(split) if self.vectors else None)


class Classification(Task):
    """A model's `prediction` is a class's number."""

    def _evaluator(self, split: Split) -> ClassificationEvaluator | FindingsEvaluator:
        return ClassificationEvaluator(self.samples, self.samples.rows(split), self.metrics)

    def check(self) -> None:
        for target in self.samples.findings or (self.samples.labels,):
            if self.metrics.utility == "tpr" and len(target.classes) != 2:
                raise InputError(
                    f"The TPR needs a target of two classes, and {target.name!r} has "
                    f'{len(target.classes)}. Set metrics.utility = "balanced_accuracy".'
                )
        super().check()

    def measure(self, split: Split, outputs: Outputs, threshold: float | None) -> SplitFigures:
        evaluator, predicted = self.evaluators[split], outputs["prediction"]
        extra = evaluator.overall(predicted)
        if self.metrics.utility == "tpr" and "probability" in outputs:
            at_half = (outputs["probability"] > 0.5) * 1
            extra["TPR at 0.5"], extra["gap at 0.5"] = evaluator.objectives(at_half)
        return evaluator.measure(predicted, outputs.get("score")), extra

    def operating_threshold(self, validation_scores: Floats, default: Any) -> Any:
        if not self.metrics.sets_threshold:
            return default
        return float(self.evaluators[Split.VALIDATION].threshold(validation_scores))

    def references(
        self, baseline: Outputs, views: Mapping[str, Floats] | None = None, guesses: Ints | None = None
    ) -> References:
        # This frees the baseline's features, which are not needed, before the inputs are attacked.
        decided = baseline["prediction"].astype(np.float32)
        baseline = baseline | {"z": decided.reshape(len(decided), -1), "score": decided}
        decision = self.evaluate(baseline, Release("the decision alone", discrete=True), seed=0)
        references = super().references(baseline, views, guesses)
        return references.model_copy(
            update={"decision": decision, "sweep": self._sweep(baseline), "weights": self._test_weights()}
        )

    def _with_calibration(
        self, groups: tuple[GroupFigures, ...], parts: Mapping[Split, Outputs]
    ) -> tuple[GroupFigures, ...]:
        return self._calibrated_groups(groups, self.evaluators, parts)

    def _calibrated_groups(
        self, groups: tuple[GroupFigures, ...], evaluators: Evaluators, parts: Mapping[Split, Outputs]
    ) -> tuple[GroupFigures, ...]:
        test, scores = evaluators[Split.TEST], parts[Split.TEST].get("score")
        if test.classes > 2 or scores is None or (scores == parts[Split.TEST]["prediction"]).all():
            return groups
        if self.gives_probabilities:
            names = "mean score", "calibration error"
        elif len(test.folds) > 1:
            names, scores = (
                ("mean calibrated score", "its calibration error"),
                self._calibrated(evaluators, parts),
            )
        else:
            return groups
        found = (
            reliability.of_probabilities(test.target[rows], scores[rows], test.weight[rows])
            for rows in test.members
        )
        return tuple(
            group.model_copy(update={"calibration": group.calibration | dict(zip(names, pair, strict=True))})
            for group, pair in zip(groups, found, strict=True)
        )

    def _calibrated(self, evaluators: Evaluators, parts: Mapping[Split, Outputs]) -> Floats:
        """The test rows' scores as probabilities, by one map for all groups that other rows have taught."""
        test, scores = evaluators[Split.TEST], parts[Split.TEST]["score"]
        if validation := evaluators.get(Split.VALIDATION):
            taught = parts[Split.VALIDATION]["score"]
            return reliability.calibrated(scores, taught, validation.target, validation.weight)
        found = np.empty(len(scores))
        for fold in test.folds:
            found[fold] = reliability.calibrated(scores[fold], scores, test.target, test.weight * ~fold)
        return found

    def _test_weights(self) -> tuple[str, ...]:
        test, weights = self.evaluators[Split.TEST], self.samples.row_weight
        groups = (
            one.rows[rows] for one in (test.each if self.samples.findings else [test]) for rows in one.members
        )
        return tuple(pack_weights(weights[rows]) for rows in groups) if np.ptp(weights[test.rows]) else ()

    def _attacker_on_label(self) -> list[float]:
        return self.privacy.by_counting(self.samples.labels.codes)

    def _sweep(self, baseline: Outputs) -> tuple[SweepPoint, ...]:
        """The decision alone at many thresholds; where utility is the TPR, those that meet its FPR.

        A stated positive rate leaves no other threshold to take.
        """
        if max(self.samples.class_counts) != 2 or "probability" not in baseline or self.metrics.stated_rate:
            return ()
        scores, thresholds, evaluator = baseline["probability"], SWEEP, self.evaluators[Split.VALIDATION]
        if self.metrics.utility == "tpr":
            lowest = evaluator.threshold(scores[evaluator.rows])
            thresholds = np.linspace(lowest, 1, len(SWEEP), endpoint=False)
        return tuple(self._sweep_point(scores, threshold) for threshold in thresholds.tolist())

    def _sweep_point(self, scores: Floats, threshold: float) -> SweepPoint:
        predicted, found = (scores > threshold).astype(np.int64), []
        attackers = self.privacy.by_counting(combined(*np.atleast_2d(predicted.T)))
        for evaluator, attacker in zip(self.evaluators.values(), attackers, strict=True):
            utility, gap = evaluator.objectives(predicted[evaluator.rows])
            found.append(Objectives(utility=utility, fairness_gap=gap, attacker_accuracy=attacker))
        validation, test = found
        return SweepPoint(threshold=threshold, validation=validation, test=test)


class Multilabel(Classification):
    """Several findings. A model's `prediction` and `score` have a column for each."""

    def _evaluator(self, split: Split) -> FindingsEvaluator:
        return FindingsEvaluator(self.samples, self.samples.rows(split), self.metrics)

    def evaluate(
        self, outputs: Outputs, release: Release, seed: int, views: Mapping[str, Floats] | None = None
    ) -> Result:
        result = super().evaluate(outputs, release, seed, views)
        for split in ("validation", "test") if release.thresholds else ():
            pairs = zip(getattr(result, split).findings, release.thresholds, strict=True)
            findings = tuple(finding.model_copy(update={"threshold": cut}) for finding, cut in pairs)
            result = result.amended(split, findings=findings)
        return result

    def operating_threshold(self, validation_scores: Floats, default: Any) -> Any:
        if not self.metrics.sets_threshold:
            return default
        return self.evaluators[Split.VALIDATION].thresholds(validation_scores.reshape(-1, len(default)))

    def _with_calibration(
        self, groups: tuple[GroupFigures, ...], parts: Mapping[Split, Outputs]
    ) -> tuple[GroupFigures, ...]:
        found: tuple[GroupFigures, ...] = ()
        for at, name in enumerate(self.samples.labels.findings):
            evaluators = {split: evaluator.each[at] for split, evaluator in self.evaluators.items()}
            known = {
                split: {
                    key: part[key][self.evaluators[split].known[at], at]
                    for key in part.keys() & {"prediction", "score"}
                }
                for split, part in parts.items()
            }
            found += self._calibrated_groups(tuple(g for g in groups if g.finding == name), evaluators, known)
        return found

    def _sweep(self, baseline: Outputs) -> tuple[SweepPoint, ...]:
        """The findings move together, which they cannot where each has a threshold of its own.

        A sweep's attacker only counts, and would find too little among more patterns than the rows can teach.
        """
        counted = self.privacy.learning_rows >= ROWS_A_CODE * 2 ** len(self.samples.findings)
        return super()._sweep(baseline) if counted and not self.metrics.sets_threshold else ()

    def _attacker_on_label(self) -> list[float]:
        labels = np.column_stack([finding.codes for finding in self.samples.findings]).astype(np.float32)
        return [leak.accuracy for leak in self.privacy.leaks(labels, discrete=True)]


class Regression(Task):
    """A model's `prediction` is in the target's units."""

    def _evaluator(self, split: Split) -> RegressionEvaluator:
        return RegressionEvaluator(self.samples, self.samples.rows(split), self.metrics)

    def check(self) -> None:
        if self.metrics.utility in ("tpr", "auc") or self.metrics.gap in ("tpr", "fpr"):
            raise InputError(
                "A regression has no TPR or FPR, and so no AUC. Leave out metrics.utility, and metrics.gap "
                'unless it is "demographic_parity", or name your own.'
            )
        self._refuse_classes("A regression")
        super().check()

    def measure(self, split: Split, outputs: Outputs, threshold: float | None) -> SplitFigures:
        return self.evaluators[split].measure(outputs["prediction"]), {}

    def _attacker_on_label(self) -> list[float]:
        return [leak.accuracy for leak in self.privacy.leaks(self.samples.quantities.values[:, None])]


class Verification(Task):
    """Two faces match if their unit vectors are close. Copies of a photograph are left out.

    The vectors are the release `z`. Where that is an image, they are `probes`, the recogniser's embeddings of
    it, and are matched against `references`, those of the untouched photographs.
    """

    def _evaluator(self, split: Split, embeddings: Floats | None = None) -> PairEvaluator:
        """Copies are told by the inputs' vectors. An export has none, and gives the split's `embeddings`."""
        from trainers.metrics.utility.verification import PairEvaluator, without_copies

        rows = self.samples.rows(split)
        embeddings = self.vectors()[rows] if self.vectors else embeddings
        assert embeddings is not None
        distinct = without_copies(np.arange(len(rows)), embeddings)
        return PairEvaluator(self.samples, rows[distinct], self.metrics)

    def check(self) -> None:
        """Before any photograph has been embedded, and so with the copies."""
        from trainers.metrics.utility.verification import PairEvaluator

        for split in held_out(self.samples):
            PairEvaluator(self.samples, self.samples.rows(split), self.metrics)

    def measure(self, split: Split, outputs: Outputs, threshold: float | None) -> SplitFigures:
        assert threshold is not None
        evaluator, faces = self._pairs(split, outputs)
        return evaluator.measure(faces, threshold)

    def guess_utility(self, split: Split) -> float:
        """A matcher that guesses accepts genuine pairs as often as impostors."""
        return self.metrics.fpr

    def threshold(self, validation: Outputs, release: Release) -> float:
        evaluator, faces = self._pairs(Split.VALIDATION, validation)
        return evaluator.threshold(faces)

    def _pairs(self, split: Split, outputs: Outputs) -> tuple[PairEvaluator, Faces]:
        import torch

        from trainers.metrics.utility.pairs import Faces

        probes, references = (outputs[side if side in outputs else "z"] for side in ("probes", "references"))
        evaluator = self.evaluators[split] if self.vectors else self._evaluator(split, references)
        places = np.searchsorted(self.samples.rows(split), evaluator.rows)
        device = self.device() if self.device else None
        sides = (torch.as_tensor(side[places], device=device) for side in (probes, references))
        return evaluator, Faces(*sides)


class Embedding(Task):
    """Erasing alone: embeddings in and out, with no target."""

    pools = None

    def _evaluator(self, split: Split) -> EmbeddingEvaluator:
        from trainers.metrics.utility.embedding import EmbeddingEvaluator

        return EmbeddingEvaluator(self.samples, split, self.metrics, lambda: self._neighbours(split))

    def check(self) -> None:
        self._refuse_classes("A study without a target")
        usual = MetricSettings()
        if (self.metrics.utility, self.metrics.gap) != (usual.utility, usual.gap):
            raise InputError(
                "Without a target, utility is the neighbours kept, or the accuracy of data.probes. "
                "Leave out metrics.utility and metrics.gap."
            )
        if isinstance(self.samples.inputs, Images) and not self.samples.probes:
            raise InputError(
                "A study of images without a target needs data.probes: label columns that measure utility."
            )
        super().check()

    def measure(self, split: Split, outputs: Outputs, threshold: float | None) -> SplitFigures:
        evaluator: EmbeddingEvaluator = self.evaluators[split]
        return evaluator.measure(outputs["z"])


def task_class(kind: TaskKind) -> type[Task]:
    classes: dict[TaskKind, type[Task]] = {
        "classification": Classification,
        "multilabel": Multilabel,
        "regression": Regression,
        "verification": Verification,
        "perturbation": Verification,
        "embedding": Embedding,
    }
    return classes[kind]


def rows_of(outputs: Outputs, rows: Ints) -> Outputs:
    return {name: values[rows] for name, values in outputs.items()}


def _require_finite(outputs: Outputs) -> None:
    if not all(np.isfinite(values).all() for values in outputs.values()):
        raise Diverged("the model's output is not finite on some rows")


def figures_of(
    fairness: Fairness, leak: Leak, extra: Mapping[str, float] = {}, readings: Readings | None = None
) -> Figures:
    if leak.with_cell_weights is not None:
        extra = {**extra, "attacker, cells weighted equally": leak.with_cell_weights}
    by_attribute = {f"attacker on {name}": accuracy for name, accuracy in leak.by_attribute.items()}
    return Figures(
        utility=fairness.utility,
        fairness_gap=fairness.gap,
        attacker_accuracy=leak.accuracy,
        intervals=Intervals(
            utility=fairness.utility_interval,
            fairness_gap=fairness.gap_interval,
            attacker_accuracy=leak.interval,
        ),
        groups=fairness.groups,
        findings=fairness.findings,
        attackers=leak.attackers,
        attacker_tpr=leak.tpr if leak.attackers else None,
        attacker_curve=leak.curve,
        extra={**extra, **by_attribute},
        readings=readings or {},
    )


def _paired(fairness: Fairness, leak: Leak) -> Paired:
    attacker = leak.influence and leak.influence.model_copy(update={"values": (leak.accuracy,)})
    return fairness.paired.model_copy(update={"attacker": attacker})
