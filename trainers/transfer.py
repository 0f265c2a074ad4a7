"""Fine-tune a backbone on most of the training people, and fit cheap models on its features of the others.

A backbone memorises its own rows. On them it is too sure and has too small a gap, so probabilities,
moments and penalties that were fitted there would not hold for new people.
"""

import shutil
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from trainers.context import Context
from trainers.data.samples import Labels, Samples, Split
from trainers.inputs.vectors import Vectors
from trainers.protocols import Model
from trainers.recipe import Recipe
from trainers.settings import Setup
from trainers.values import Ints, derive_seed

S = TypeVar("S", bound=Setup)

HELD_OUT = 0.3
"""The share of the training people who are kept from a backbone."""
MOST_HELD_OUT = 20_000
"""About the most rows, since more would teach a small model little."""


def held_out_share(training_rows: int) -> float:
    return min(HELD_OUT, MOST_HELD_OUT / training_rows)


def held_out_rows(samples: Samples, seed: int) -> Ints:
    """The training rows of whole people, who are drawn evenly from each class and group."""
    rows = samples.rows(Split.TRAIN)
    share = held_out_share(len(rows))
    attributes = samples.target, samples.sensitive, samples.private
    codes = np.column_stack([each.codes[rows] for each in attributes if isinstance(each, Labels)])
    table = pd.DataFrame(codes, samples.clusters[rows])
    shuffled = table[~table.index.duplicated()].sample(frac=1, random_state=derive_seed(seed, "held out"))
    people = shuffled.index[np.lexsort(shuffled.to_numpy().T)]
    drawn = np.diff(np.round(share * np.arange(len(people) + 1))) > 0
    return rows[np.isin(samples.clusters[rows], people[drawn])]


def frozen(setup: S) -> S:
    """As a head sees it."""
    return setup.model_copy(update={"model": setup.model.model_copy(update={"finetune": False})})


def for_backbone(context: Context) -> Context:
    """Without the people who are held out."""
    samples = _withheld(context.samples, held_out_rows(context.samples, context.seed))
    return replace(context, samples=samples).having(
        task=context.task, vectors=context.vectors, inputs=context.inputs
    )


def for_heads(context: Context) -> Context:
    """With those people alone to train on, and nothing to fine-tune."""
    training, held_out = context.samples.rows(Split.TRAIN), held_out_rows(context.samples, context.seed)
    samples = _withheld(context.samples, np.setdiff1d(training, held_out))
    return replace(context, samples=samples, setup=frozen(context.setup))


def on_backbone(context: Context, recipe: Recipe, model: Model, name: str) -> Context:
    """For heads on the features of a fine-tuned `model`. What they share is kept under its `name`."""
    heads = replace(
        for_heads(context), shared=lambda part, compute: context.shared(f"{name}-{part}", compute)
    )
    return heads.having(task=context.task, vectors=taken_apart(recipe, model, heads)[0])


def taken_apart(recipe: Recipe, model: Model, context: Context) -> tuple[Vectors, Model]:
    """The cached features of a fine-tuned model's backbone, and the rest of the model, which reads them."""
    from torch import nn

    from trainers.inputs.prepare import features
    from trainers.models.torch_model import TorchModel

    assert isinstance(model, TorchModel)
    rest = deepcopy(model.network)
    backbone, rest.stem = rest.get_submodule("stem").cpu(), nn.Identity()
    given = context.samples, backbone, context.cache, context.device, context.progress
    vectors = features(*given, decoded=True, folder=_folder(context.cache, context.name, recipe))
    return vectors, TorchModel(rest, model.release)


def forget_features(cache: Path, study: str, recipe: Recipe) -> None:
    """Those of the backbone that was fine-tuned with this recipe's seed."""
    shutil.rmtree(_folder(cache, study, recipe), ignore_errors=True)


def _folder(cache: Path, study: str, recipe: Recipe) -> Path:
    return cache / "fine-tuned" / f"{derive_seed(study)}-{recipe.seed}"


def _withheld(samples: Samples, rows: Ints) -> Samples:
    """Attackers still learn from them."""
    split = samples.split.copy()
    split[rows] = Split.SPARE
    return replace(samples, split=split)
