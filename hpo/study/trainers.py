"""The trainer of each trial: its method, at work on the rows and the inputs that its recipe names."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import NamedTuple

from hpo.config.definition import Definition
from trainers import transfer
from trainers.context import Context
from trainers.methods import method_named
from trainers.methods.function import Function
from trainers.protocols import Trainer
from trainers.recipe import Recipe

KEPT_BACKBONES = 4
"""In memory, with their features. Any other is read again from its checkpoint and the cache."""


class Fitted(NamedTuple):
    recipe: Recipe
    checkpoint: bytes


def _absent(trial: int) -> Fitted:
    raise LookupError(f"This process was not given the backbone of trial {trial}.")


class Trainers:
    def __init__(
        self, definition: Definition, context: Context, backbone: Callable[[int], Fitted] = _absent
    ) -> None:
        """`backbone` gives a fine-tuned trial by its number."""
        self.definition, self.context, self.backbone = definition, context, backbone
        self._plain: dict[tuple[str, bool], Trainer] = {}
        self._heads = lru_cache(KEPT_BACKBONES)(self._on_backbone)

    def __call__(self, recipe: Recipe) -> Trainer:
        if recipe.backbone_trial is not None:
            return self._heads(recipe.backbone_trial)(recipe.method)
        return self.of(recipe.method, holds_out=recipe.holds_out)

    def of(self, method: str, *, holds_out: bool = False) -> Trainer:
        """On the study's own inputs."""
        if (method, holds_out) not in self._plain:
            context = self._for_backbone if holds_out else self.context
            self._plain[method, holds_out] = self._prepared(method, context)
        return self._plain[method, holds_out]

    @cached_property
    def _for_backbone(self) -> Context:
        return transfer.for_backbone(self.context)

    def _on_backbone(self, trial: int) -> Callable[[str], Trainer]:
        recipe, checkpoint = self.backbone(trial)
        context = transfer.on_backbone(
            self.context, recipe, self(recipe).load(recipe, checkpoint), f"trial-{trial}"
        )
        return lru_cache(lambda method: self._prepared(method, context))

    def _prepared(self, name: str, context: Context) -> Trainer:
        """A user's function is not imported here, since only training needs it."""
        method = Function(name) if self.definition.methods[name].function else method_named(name)
        return method.prepare(context)
