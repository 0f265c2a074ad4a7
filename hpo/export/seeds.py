"""How much of a pick is luck? Its recipe is trained again with other seeds."""

from contextlib import suppress

from accelerate import Accelerator

from hpo.run.fit import fit
from hpo.study.stored import Study
from trainers.data.samples import Samples
from trainers.errors import Diverged
from trainers.recipe import Recipe
from trainers.results import Objectives
from trainers.tasks.task import prepare
from trainers.values import Progress, derive_seed

STACK = 8


def retrain(
    study: Study, samples: Samples, recipe: Recipe, seeds: int, progress: Progress
) -> list[Objectives | None]:
    """Each seed's test figures, or None if its training diverged."""
    task = prepare(samples, study.file, study.workspace.cache, Accelerator(), progress)
    recipes = [recipe.model_copy(update={"seed": derive_seed(recipe.seed, "again", n)}) for n in range(seeds)]
    found: list[Objectives | None] = [None] * seeds
    size = STACK if task.stackable else 1
    for start in range(0, seeds, size):
        progress("Training other seeds", start, seeds)
        for index, best in enumerate(fit(task, recipes[start : start + size], study.file.train), start):
            with suppress(Diverged):
                if best is not None:
                    test = task.score(recipes[index], best.weights).test
                    found[index] = Objectives(**test.model_dump(include=set(Objectives.model_fields)))
            progress("Training other seeds", index + 1, seeds)
    return found
