"""A study's private attributes, each attacked apart. The worst counts.

Accuracies among two classes and among five cannot be compared as they are. So each is put on the scale of
the attribute with the fewest classes, keeping its share of the way from chance to 1. That lowers no figure.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Generic, TypeVar

from trainers.certificate import Certificate
from trainers.data.samples import Labels, Samples
from trainers.metrics.crossfit import CrossFit
from trainers.metrics.leak import Leak
from trainers.metrics.privacy import Attack
from trainers.metrics.settings import MetricSettings
from trainers.values import Floats, Ints

A = TypeVar("A", bound=Attack)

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


def to_attack(samples: Samples) -> list[Samples]:
    """The samples with each private attribute in turn, under each reading of who is one person."""
    return [replace(reading, private=labels) for reading in samples.readings for labels in samples.privates]


def worst_certificate(certificates: Sequence[Certificate], attributes: Sequence[Labels]) -> Certificate:
    """It needs no greater risk: it fails only if that of the attribute which really leaks most does."""
    pairs = list(zip(certificates, attributes, strict=True))
    return Certificate(
        best_on_sample=max(rescaled(each.best_on_sample, labels, attributes) for each, labels in pairs),
        squared_weights=max(each.squared_weights for each in certificates),
        attackers=tuple(
            attacker.model_copy(update={"scale": scale_of(labels, attributes)})
            for each, labels in pairs
            for attacker in each.attackers
        ),
    )


class Attacks(Generic[A]):
    """It answers as one `Attack` does."""

    def __init__(self, samples: Samples, attack: Callable[[Samples], A]) -> None:
        attacked = to_attack(samples)
        self.attributes, self.chance = [each.private for each in attacked], chance_of(samples.privates)
        self.each = list(map(attack, attacked))

    def __call__(self, released: Floats, *, seed: int = 0, discrete: bool = False) -> tuple[Leak, Leak]:
        leaks = [attack(released, seed=seed, discrete=discrete) for attack in self.each]
        return self._worst([own[0] for own in leaks]), self._worst([own[1] for own in leaks])

    def by_counting(self, codes: Ints) -> tuple[float, float]:
        found = [attack.by_counting(codes) for attack in self.each]
        return self._most([own[0] for own in found]), self._most([own[1] for own in found])

    def estimate(self, released: Floats, *, discrete: bool) -> float:
        return self._most([attack.estimate(released, discrete=discrete) for attack in self.each])

    def certify(self, released: Floats) -> Certificate | None:
        certificates = [attack.certify(released) for attack in self.each]
        return worst_certificate(certificates, self.attributes) if certificates else None

    def _rescaled(self, accuracies: Sequence[float]) -> list[float]:
        pairs = zip(accuracies, self.attributes, strict=True)
        return [rescaled(accuracy, labels, self.attributes) for accuracy, labels in pairs]

    def _most(self, accuracies: Sequence[float]) -> float:
        return max(self._rescaled(accuracies), default=NOTHING_TO_HIDE.accuracy)

    def _worst(self, leaks: Sequence[Leak]) -> Leak:
        if len(leaks) < 2:
            return leaks[0] if leaks else NOTHING_TO_HIDE
        named: dict[str, Leak] = {}
        for labels, leak in zip(self.attributes, leaks, strict=True):
            named[labels.name] = max(named.get(labels.name, leak), leak, key=lambda each: each.accuracy)
        accuracies = self._rescaled([leak.accuracy for leak in leaks])
        low, high = (self._most([leak.interval[end] for leak in leaks]) for end in (0, 1))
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


class CrossFits(Attacks[CrossFit]):
    """For data that has no validation rows."""

    def __init__(self, samples: Samples, metrics: MetricSettings) -> None:
        super().__init__(samples, lambda own: CrossFit(own, metrics))
        self.learning_rows = min((attack.learning_rows for attack in self.each), default=len(samples))

    def leak(self, released: Floats, *, discrete: bool) -> Leak:
        return self._worst([attack.leak(released, discrete=discrete) for attack in self.each])

    def bound(self, released: Floats, risk: float) -> float | None:
        certificate = self.certify(released)
        return certificate.bound(risk) if certificate else None
