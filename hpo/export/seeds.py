"""How much of a pick is luck? It is trained again with other seeds."""

from contextlib import suppress
from itertools import groupby

from hpo.study.stored import StoredStudy
from trainers.context import Context
from trainers.errors import Diverged
from trainers.metrics.results import Objectives
from trainers.recipe import Recipe
from trainers.values import derive_seed


def retrain(study: StoredStudy, context: Context, recipe: Recipe, seeds: int) -> list[Objectives | None]:
    """Each seed's test figures, or None if its training diverged."""
    recipes = [recipe.model_copy(update={"seed": derive_seed(recipe.seed, "again", n)}) for n in range(seeds)]
    found: list[Objectives | None] = []
    trainer, progress = study.trainer(recipe.method, context), context.progress
    for stack in (list(alike) for _, alike in groupby(recipes, trainer.stack_key)):
        progress("Training other seeds", len(found), seeds)
        if study.definition.methods[recipe.method].cost == "quick":
            # All of such a trial's luck lies in what it shares with the others.
            trainer = study.trainer(recipe.method, context.afresh(stack[0].seed))
        for reseeded, checkpoint in zip(stack, trainer.fit(stack), strict=True):
            found.append(None)
            with suppress(Diverged):
                if checkpoint:
                    test = trainer.evaluate(reseeded, checkpoint.content).test
                    found[-1] = Objectives(**test.model_dump(include=set(Objectives.model_fields)))
            progress("Training other seeds", len(found), seeds)
    return found
