"""What all tasks share: the attackers, and how one model's figures are put together."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

from trainers.data.samples import Samples, Split
from trainers.errors import Diverged
from trainers.metrics.settings import MetricSettings
from trainers.protocols import Outputs, Release, Task
from trainers.results import Objectives, ReferenceFigures, References, Result, SweepPoint
from trainers.values import Floats, Ints

if TYPE_CHECKING:
    import torch

    from trainers.metrics.attributes import Attacks
    from trainers.metrics.privacy import Attack, Leak
    from trainers.metrics.retention import Neighbours

import numpy as np

HELD_OUT = Split.VALIDATION, Split.TEST
REFERENCE_ROWS = 30_000
"""Of each of those, on which the attackers of the raw inputs are scored: enough for ±0.006."""


@dataclass
class BaseTask(Task):
    samples: Samples
    metrics: MetricSettings
    vectors: Callable[[], Floats] | None = None
    """Every sample's input, as an attacker would have it if there were no model."""
    device: Callable[[], torch.device] | None = None
    spare_core: bool = False
    pools: ClassVar[int | None] = 1
    """In how many pools of rows neighbours are sought; None for all."""

    @cached_property
    def evaluators(self) -> dict[Split, Any]:
        """Of utility and the gap, for each held-out split that has rows."""
        splits = {split: self.samples.rows(split) for split in HELD_OUT}
        return {split: self._evaluator(rows) for split, rows in splits.items() if len(rows)}

    def _evaluator(self, rows: Ints) -> Any:
        raise NotImplementedError

    def operating_threshold(self, validation_scores: Floats, default: float) -> float:
        """A classifier's threshold, from its probabilities of the positive class on the validation rows.

        It meets the FPR of a TPR utility, or the fixed positive rate. Otherwise it is the searched `default`.
        """
        return default

    @cached_property
    def _neighbours(self) -> dict[Split, Neighbours]:
        return {}

    @cached_property
    def attack(self) -> Attacks[Attack]:
        return self._attacks()

    def _attacks(self, scored: int | None = None) -> Attacks[Attack]:
        import torch

        from trainers.metrics.attributes import Attacks
        from trainers.metrics.privacy import Attack

        device = self.device() if self.device else torch.device("cpu")
        attack = partial(
            Attack, metrics=self.metrics, device=device, scored=scored, spare_core=self.spare_core
        )
        return Attacks(self.samples, attack)

    def neighbours(self, split: Split) -> Neighbours:
        from trainers.metrics.retention import Neighbours

        assert self.vectors
        if split not in self._neighbours:
            rows = self.samples.rows(split)
            self._neighbours[split] = Neighbours(
                self.vectors(), self.samples.person[rows], pools=self.pools, among=rows
            )
        return self._neighbours[split]

    def retention(self, split: Split, released: Floats) -> dict[str, float]:
        """How much the features of the split's rows keep. Nothing, for one score or for an image."""
        from trainers.metrics.retention import NEIGHBOURS, effective_width

        if released.ndim != 2 or released.shape[1] < 2:
            return {}
        found = {"effective width": effective_width(released)}
        if self.vectors:
            kept = np.nanmean(self.neighbours(split).kept(released))
            found[f"{NEIGHBOURS} nearest neighbours kept"] = float(kept)
        return found

    def threshold(self, validation: Outputs, release: Release) -> float | None:
        return release.threshold

    def attacker_on_label(self) -> tuple[float | None, float | None]:
        return None, None

    def sweep(self, baseline: Outputs) -> tuple[SweepPoint, ...]:
        return ()

    def evaluate(
        self, outputs: Outputs, release: Release, seed: int, views: Mapping[str, Floats] | None = None
    ) -> Result:
        from trainers.metrics.figures import figures

        _require_finite(outputs)
        parts = [rows_of(outputs, self.samples.rows(split)) for split in HELD_OUT]
        threshold = self.threshold(parts[0], release)
        leaks = self._leaks(outputs["z"], views, seed, discrete=release.discrete)
        measured = [self.measure(split, part, threshold) for split, part in zip(HELD_OUT, parts, strict=True)]
        validation, test = (
            figures(
                fairness, leak, extra=extra | ({} if release.discrete else self.retention(split, part["z"]))
            )
            for split, part, leak, (fairness, extra) in zip(HELD_OUT, parts, leaks, measured, strict=True)
        )
        on_validation, on_test = (fairness.paired for fairness, _ in measured)
        attacker = leaks[1].influence and leaks[1].influence.model_copy(
            update={"values": (test.attacker_accuracy,)}
        )
        return Result(
            validation=validation,
            test=test,
            releases=release.description,
            threshold=threshold,
            certificate=self.attack.certify(outputs["z"]) if release.discrete else None,
            paired=on_test.model_copy(update={"attacker": attacker, "merited": on_validation.merited}),
        )

    def estimate(self, outputs: Outputs, release: Release) -> Objectives:
        _require_finite(outputs)
        fairness, _ = self.measure(Split.VALIDATION, outputs, self.threshold(outputs, release))
        attacker = self.attack.estimate(outputs["z"], discrete=release.discrete)
        return Objectives(utility=fairness.utility, fairness_gap=fairness.gap, attacker_accuracy=attacker)

    def references(
        self, baseline: Outputs, views: Mapping[str, Floats] | None = None, guesses: Ints | None = None
    ) -> References:
        assert self.vectors
        on_inputs = self._attacker_on_inputs(views) if guesses is None else self.attack.by_counting(guesses)
        validation, test = (
            ReferenceFigures(
                guess_utility=self.guess_utility(split),
                chance=self.attack.chance,
                attacker_on_input=on_input,
                attacker_on_label=on_label,
            )
            for split, on_input, on_label in zip(HELD_OUT, on_inputs, self.attacker_on_label(), strict=True)
        )
        return References(validation=validation, test=test, sweep=self.sweep(baseline))

    def _attacker_on_inputs(self, views: Mapping[str, Floats] | None) -> tuple[float, float]:
        assert self.vectors
        if views is None:
            validation, test = self._attacks(scored=REFERENCE_ROWS)(self.vectors())
        else:
            validation, test = self._leaks(self.vectors(), views)
        return validation.accuracy, test.accuracy

    def _leaks(
        self, released: Floats, views: Mapping[str, Floats] | None, seed: int = 0, *, discrete: bool = False
    ) -> tuple[Leak, Leak]:
        """On validation rows and on test rows. Of several views, the one that gives most away counts."""
        if views is None:
            return self.attack(released, seed=seed, discrete=discrete)
        leaks = [self.attack(features, seed=seed) for features in views.values()]
        validation, test = (
            replace(
                max(found, key=lambda leak: leak.accuracy),
                attackers={
                    f"{name} on {view}" if view else name: accuracy
                    for view, leak in zip(views, found, strict=True)
                    for name, accuracy in leak.attackers.items()
                },
            )
            for found in zip(*leaks, strict=True)
        )
        return validation, test


def rows_of(outputs: Outputs, rows: Ints) -> Outputs:
    return {name: own[rows] for name, own in outputs.items()}


def _require_finite(outputs: Outputs) -> None:
    if not all(np.isfinite(own).all() for own in outputs.values()):
        raise Diverged("the model's output is not finite on some rows")
