"""The attacker's figures of a release. Each private attribute is attacked apart, and the worst counts.

Accuracies among two classes and among five cannot be compared as they are. So each is put on the scale of
the attribute with the fewest classes, keeping its share of the way from chance to 1. That lowers no figure.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from trainers.data.samples import Labels, Samples
from trainers.metrics.certificate import Certificate, certify_rows, code_numbers
from trainers.metrics.privacy.attack import Attack
from trainers.metrics.privacy.folds import held_out
from trainers.metrics.privacy.leak import Leak
from trainers.metrics.settings import MetricSettings
from trainers.values import Floats, Ints

if TYPE_CHECKING:
    import torch

REFERENCE_ROWS = 30_000
"""The rows of each held-out split on which the attackers of the raw inputs are scored: enough for ±0.006."""
NOTHING_TO_HIDE = Leak(1.0, (1.0, 1.0), {}, 1.0)
"""Without a private attribute there is one class, which everyone guesses. No output shows this."""


def chance_of(attributes: Sequence[Labels]) -> float:
    return 1 / min((len(labels.classes) for labels in attributes), default=1)


def scale_of(labels: Labels, attributes: Sequence[Labels]) -> float:
    """What an error rate on `labels` is multiplied by, on the scale that all `attributes` share."""
    return (1 - chance_of(attributes)) / (1 - chance_of([labels]))


def rescaled(accuracy: float, labels: Labels, attributes: Sequence[Labels]) -> float:
    scale = scale_of(labels, attributes)
    return accuracy if scale == 1 else 1 - (1 - accuracy) * scale


@dataclass
class PrivacyEvaluator:
    """A list that it returns has an item for each held-out split. The fields are those of `Attack`."""

    samples: Samples
    metrics: MetricSettings
    device: Callable[[], torch.device] | None = None
    most_scored: int | None = None
    spare_core: bool = False

    @cached_property
    def attacked(self) -> list[Samples]:
        """The samples with each private attribute in turn, under each reading of who is one person."""
        readings, attributes = self.samples.readings, self.samples.privates
        return [replace(reading, private=labels) for reading in readings for labels in attributes]

    @cached_property
    def attacks(self) -> list[Attack]:
        return [
            Attack(each, self.metrics, self.device, most_scored=self.most_scored, spare_core=self.spare_core)
            for each in self.attacked
        ]

    @property
    def chance(self) -> float:
        return chance_of(self.samples.privates)

    @property
    def learning_rows(self) -> int:
        """The fewest that an attacker has, when it has all that may teach."""
        sizes = (len(fold.known) for attack in self.attacks for fold in attack.plan.folds)
        return min(sizes, default=len(self.samples))

    def leaks(self, released: Floats, *, seed: int = 0, discrete: bool = False) -> list[Leak]:
        """`released` has a row for every sample."""
        found = [attack(released, seed=seed, discrete=discrete) for attack in self.attacks]
        return [self._worst_leak([leaks[index] for leaks in found]) for index in self._indices]

    def leaks_of_views(self, views: Mapping[str, Floats], seed: int = 0) -> list[Leak]:
        """Of several views of one release, the one that gives most away counts."""
        found = [self.leaks(features, seed=seed) for features in views.values()]
        return [_worst_view(dict(zip(views, leaks, strict=True))) for leaks in zip(*found, strict=True)]

    def by_counting(self, codes: Ints) -> list[float]:
        """The accuracies on a release of very few values, without intervals."""
        found = [attack.by_counting(codes) for attack in self.attacks]
        return [self.worst([accuracies[index] for accuracies in found]) for index in self._indices]

    def on_inputs(self, inputs: Floats) -> list[float]:
        """The accuracies on a study's raw inputs."""
        found = [attack.on_inputs(inputs) for attack in replace(self, most_scored=REFERENCE_ROWS).attacks]
        return [self.worst([accuracies[index] for accuracies in found]) for index in self._indices]

    def certificate(self, rows: Ints, released: Floats) -> Certificate | None:
        """What `rows` prove of a discrete release, of which `released` holds those rows alone.

        Several attributes need no greater risk: it fails only if that of the one which leaks most does.
        """
        if not self.attacked:
            return None
        codes = code_numbers(released)
        certificates = [certify_rows(each, rows, codes) for each in self.attacked]
        return Certificate(
            best_on_sample=self.worst([certificate.best_on_sample for certificate in certificates]),
            squared_weights=max(certificate.squared_weights for certificate in certificates),
            attackers=tuple(
                attacker.model_copy(update={"scale": scale_of(each.private, self.samples.privates)})
                for certificate, each in zip(certificates, self.attacked, strict=True)
                for attacker in certificate.attackers
            ),
        )

    def worst(self, accuracies: Sequence[float]) -> float:
        """Of an accuracy for each of `attacked`, the highest on their shared scale."""
        return max(self._rescaled(accuracies), default=NOTHING_TO_HIDE.accuracy)

    @property
    def _indices(self) -> range:
        return range(len(held_out(self.samples)))

    def _rescaled(self, accuracies: Sequence[float]) -> list[float]:
        pairs = zip(accuracies, self.attacked, strict=True)
        return [rescaled(accuracy, each.private, self.samples.privates) for accuracy, each in pairs]

    def _worst_leak(self, leaks: Sequence[Leak]) -> Leak:
        if len(leaks) < 2:
            return leaks[0] if leaks else NOTHING_TO_HIDE
        named: dict[str, Leak] = {}
        for name, leak in zip((each.private.name for each in self.attacked), leaks, strict=True):
            named[name] = max(named.get(name, leak), leak, key=lambda each: each.accuracy)
        accuracies = self._rescaled([leak.accuracy for leak in leaks])
        low, high = (self.worst([leak.interval[end] for leak in leaks]) for end in (0, 1))
        return replace(
            leaks[accuracies.index(max(accuracies))],
            accuracy=max(accuracies),
            interval=(low, high),
            attackers={
                f"{attacker}, on {name}" if len(named) > 1 else attacker: accuracy
                for name, leak in named.items()
                for attacker, accuracy in leak.attackers.items()
            },
            tpr=max(leak.tpr for leak in leaks),
            by_attribute={name: leak.accuracy for name, leak in named.items()} if len(named) > 1 else {},
        )


def _worst_view(leaks: Mapping[str, Leak]) -> Leak:
    attackers = {
        f"{name} on {view}" if view else name: accuracy
        for view, leak in leaks.items()
        for name, accuracy in leak.attackers.items()
    }
    return replace(max(leaks.values(), key=lambda leak: leak.accuracy), attackers=attackers)
