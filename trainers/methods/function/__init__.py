"""The user's own method in its simplest form: one function from training rows and parameters to a model."""

import inspect
from dataclasses import dataclass
from typing import Any

from trainers.context import Context
from trainers.errors import InputError
from trainers.methods.base import RATE, THRESHOLD, WEIGHT, Method
from trainers.methods.function.rows import Rows as Rows
from trainers.plugins import resolve
from trainers.protocols import Trainer
from trainers.ranges import Choice, Domain, Range, Scalar
from trainers.recipe import Bottleneck
from trainers.settings import Setup

KNOWN: dict[str, Domain] = {"alpha": WEIGHT, "beta": WEIGHT, "lr": RATE}
"""Parameters that need no range of their own."""
TAKEN = "method", "own", "bottleneck", "threshold"


@dataclass(frozen=True)
class Function(Method):
    name: str
    tasks = ("classification", "multilabel", "regression", "verification")
    settings = ("search.parameters",)

    def parameters(self, setup: Setup) -> dict[str, Domain]:
        """The function's own, after the rows. What it releases, and its threshold, are added here."""
        found: dict[str, Domain] = {}
        for name, given in list(inspect.signature(resolve(self.name, "method")).parameters.items())[1:]:
            if name in TAKEN:
                raise InputError(f"{self.name} has a parameter {name!r}, a name that is taken. Rename it.")
            values = given.default.values if isinstance(given.default, Choice) else ()
            if odd := [value for value in values if not isinstance(value, Scalar)]:
                raise InputError(
                    f"{self.name} offers {odd[0]!r} for {name!r}, and a study can store only plain numbers, "
                    "text, True and False. Choose among such names for your values, and look them up."
                )
            if isinstance(given.default, Range | Choice):
                found[name] = given.default
            elif given.default is given.empty and name in KNOWN:
                found[name] = KNOWN[name]
            elif given.default is given.empty and name != "seed" and given.kind != given.VAR_KEYWORD:
                raise InputError(
                    f"{self.name} has a parameter {name!r} with no range. Give it a default such as "
                    "hpo.Range(0, 1) or hpo.Choice(2, 4, 8)."
                )
        if not setup.classifies:
            return found
        found["bottleneck"] = Choice("none", "decision")
        return found if setup.metrics.sets_threshold else found | {"threshold": THRESHOLD}

    def tunable(self, setup: Setup) -> dict[str, Any]:
        """Those with a plain default."""
        _, *parameters = inspect.signature(resolve(self.name, "method")).parameters.values()
        plain = (each for each in parameters if each.default is not each.empty and each.name != "seed")
        return {each.name: each.default for each in plain if not isinstance(each.default, Range | Choice)}

    def releases(self, bottleneck: Bottleneck) -> bool:
        return bottleneck.kind in ("none", "decision")

    def check(self, context: Context) -> None:
        for finding in (finding for finding in context.samples.findings if len(finding.classes) > 2):
            raise InputError(
                f"For {self.name}, each finding must have two classes, and {finding.name!r} has "
                f"{len(finding.classes)}. Cut it with at_least or one_of, or train with 'alternating'."
            )

    def prepare(self, context: Context) -> Trainer:
        from trainers.methods.function.trainer import FunctionTrainer

        return FunctionTrainer(self.name, self, context)
