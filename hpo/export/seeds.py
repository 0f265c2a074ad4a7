"""How much of a pick is luck? It is trained again with other seeds."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from hpo.study.stored import StoredStudy
from hpo.study.trainers import Fitted, Trainers
from trainers.context import Context
from trainers.errors import Diverged
from trainers.metrics.results import Objectives
from trainers.protocols import Checkpoint, Trainer
from trainers.recipe import Recipe
from trainers.transfer import forget_features
from trainers.values import derive_seed


def retrain(study: StoredStudy, context: Context, recipe: Recipe, seeds: int) -> list[Objectives | None]:
    """Each seed's test figures, or None if its training diverged."""
    recipes = [recipe.model_copy(update={"seed": derive_seed(recipe.seed, "again", n)}) for n in range(seeds)]
    found: list[Objectives | None] = []
    context.progress("Training other seeds", 0, seeds)
    for trainer, stack in _stacks(study, context, recipes):
        for reseeded, checkpoint in zip(stack, trainer.fit(stack) if trainer else [None], strict=True):
            found.append(_measured(trainer, reseeded, checkpoint))
            forget_features(context.cache, context.name, reseeded)
            context.progress("Training other seeds", len(found), seeds)
    return found


def _stacks(
    study: StoredStudy, context: Context, recipes: Sequence[Recipe]
) -> Iterator[tuple[Trainer | None, list[Recipe]]]:
    """Much of a head's luck lies in its backbone, and all of a quick trial's in what it shares."""
    if recipes[0].backbone_trial is not None:
        yield from ((_on_new_backbone(study, context, recipe), [recipe]) for recipe in recipes)
    elif study.definition.methods[recipes[0].method].cost == "quick":
        yield from ((study.trainers(context.afresh(recipe.seed))(recipe), [recipe]) for recipe in recipes)
    else:
        trainer = study.trainers(context)(recipes[0])
        yield from ((trainer, list(alike)) for _, alike in groupby(recipes, trainer.stack_key))


def _on_new_backbone(study: StoredStudy, context: Context, head: Recipe) -> Trainer | None:
    """None if the backbone diverged."""
    assert head.backbone_trial is not None
    recipe = study.backbone(head.backbone_trial).recipe.model_copy(update={"seed": head.seed})
    afresh = context.afresh(head.seed)
    (checkpoint,) = study.trainers(afresh)(recipe).fit([recipe])
    if checkpoint is None:
        return None
    return Trainers(study.definition, afresh, lambda _: Fitted(recipe, checkpoint.content))(head)


def _measured(trainer: Trainer | None, recipe: Recipe, checkpoint: Checkpoint | None) -> Objectives | None:
    with suppress(Diverged):
        if trainer and checkpoint:
            test = trainer.evaluate(recipe, checkpoint.content).test
            return Objectives(**test.model_dump(include=set(Objectives.model_fields)))
    return None
