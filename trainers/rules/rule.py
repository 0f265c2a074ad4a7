"""All that one trial fits: from a row's probabilities to its level, and what each level gives out."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import safetensors.numpy
from scipy.optimize import brentq

from trainers.values import Floats, Ints


@dataclass(frozen=True)
class DecisionRule:
    coefficients: Floats
    """[cells, levels]: from the probabilities to a score for each level. The highest wins."""
    decisions: Ints
    """The class that each level stands for, in ascending order."""
    scores: Floats
    """Each level's `score`. It may tell no more than the level, which is all that attackers are given."""
    released: Floats
    """[levels, width]: each level's `z`."""

    def levels(self, probabilities: Floats) -> Ints:
        return (probabilities @ self.coefficients).argmax(1)

    def margins(self, probabilities: Floats) -> Floats:
        """With two classes, what is above 0 where the decision is positive."""
        scores, positive = probabilities @ self.coefficients, self.decisions == 1
        return scores[:, positive].max(1) - scores[:, ~positive].max(1)

    def cut(self) -> float | None:
        """Of a rule that reads only the probability of the second of two classes: where it turns positive."""
        rule = replace(self, coefficients=self.coefficients[:2])

        def margin(probability: float) -> float:
            return float(rule.margins(np.array([[1 - probability, probability]]))[0])

        return brentq(margin, 0, 1) if margin(0) <= 0 < margin(1) else None

    def cut_at(self, margin: float) -> Self:
        """The rule whose decision is positive where this one's margin is above `margin`."""
        coefficients = self.coefficients.copy()
        coefficients[:2] -= margin * self.decisions  # The first two probabilities add up to 1.
        return replace(self, coefficients=coefficients)

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save(
            {name: np.ascontiguousarray(array) for name, array in vars(self).items()}
        )

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(**safetensors.numpy.load(content))
