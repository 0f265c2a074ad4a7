"""Call the user's function, and turn what it returns into an ONNX graph: no pickle is ever stored."""

import inspect
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from trainers.context import Context
from trainers.data.samples import Labels, Split
from trainers.errors import InputError, UnusableModel
from trainers.inputs.table import TableView
from trainers.methods.base import Method
from trainers.methods.function.rows import Rows
from trainers.models import heads
from trainers.models.conversion import Converted, from_table, from_vectors, side_by_side
from trainers.models.heads import FittedModel
from trainers.plugins import resolve
from trainers.protocols import Checkpoint, Monitor, Trainer
from trainers.recipe import Recipe
from trainers.settings import TaskKind
from trainers.values import Ints


class FunctionTrainer(Trainer):
    def __init__(self, name: str, method: Method, context: Context) -> None:
        """The `method` imports the function to tell its parameters, so it is asked only to train."""
        self.name, self.method, self.context = name, method, context
        self.inputs, self.task, self.rows = context.vectors, context.task, context.samples.rows(*Split)

    def fit(
        self, recipes: Sequence[Recipe], monitor: Monitor | None = None, snapshot: bytes | None = None
    ) -> list[Checkpoint]:
        return [Checkpoint(self._checkpoint(recipe)) for recipe in recipes]

    def load(self, recipe: Recipe, checkpoint: bytes) -> FittedModel:
        return FittedModel(checkpoint, recipe.bottleneck, lambda: self.context.table)

    def _checkpoint(self, recipe: Recipe) -> bytes:
        task, fitted = self.context.setup.task, self._call(recipe)
        try:
            model = self._converted(fitted, task)
        except UnusableModel as error:
            raise UnusableModel(f"{self.name} returned a {type(fitted).__name__} that {error}") from error
        given, threshold = model.outputs, None
        if task == "multilabel":
            thresholds = self.task.operating_threshold(given.clip(0, 1), [recipe.threshold] * given.shape[1])
            return heads.classifier_checkpoint(model, recipe.bottleneck, thresholds)
        if task != "classification":
            releases = "the prediction alone" if task == "regression" else f"{given.shape[1]} features"
            return heads.checkpoint(model, task, releases)
        if given.shape[1] == 2:
            threshold = self.task.operating_threshold(given[:, 1].clip(0, 1), recipe.threshold)
        return heads.classifier_checkpoint(model, recipe.bottleneck, threshold)

    def _converted(self, model: Any, task: TaskKind) -> Converted:
        """An estimator that knows its features by name was fitted on `rows.table`."""
        samples = self.context.samples
        classes = samples.class_counts[0] if task == "classification" else len(samples.findings)
        if task == "multilabel" and isinstance(model, list | tuple):
            if len(model) != classes:
                raise UnusableModel(
                    f"must hold a model for each of {classes} findings, but has {len(model)}."
                )
            return side_by_side([self._converted(each, "classification") for each in model])
        validation = samples.rows(Split.VALIDATION)
        if self.context.setup.data.has_images or not (names := self.context.table.fitted_on(model)):
            return from_vectors(model, self.context.vectors.matrix[validation], task, classes)
        return from_table(
            model, TableView(self.context.table, {name: name for name in names}), validation, task, classes
        )

    def _table(self, rows: Ints) -> pd.DataFrame:
        if self.context.setup.data.has_images:
            raise InputError(f"{self.name} reads rows.table, and images have no columns. Use rows.x.")
        view = TableView(self.context.table, {name: name for name in self.context.table.columns})
        return view.frame(view.matrix(rows))

    def _call(self, recipe: Recipe) -> Any:
        function, samples = resolve(self.name, "method"), self.context.samples
        target, training = samples.target, samples.rows(Split.TRAIN)
        y = target.codes if isinstance(target, Labels) else target.values
        columns: tuple[Any, ...] = (
            self.context.vectors.matrix,
            np.column_stack([finding.codes for finding in samples.findings]) if samples.findings else y,
            *(samples.sensitive.codes, samples.private.codes, samples.person, samples.weight),
        )
        searched = self.method.parameters(self.context.setup)
        # The weight of an attribute that the study lacks is not searched, and is 0.
        given = recipe.parameters | {"alpha": recipe.alpha, "beta": recipe.beta, "seed": recipe.seed}
        taken = set(inspect.signature(function).parameters) & {*searched, "seed"}
        # So that a function which asks for no seed repeats too.
        torch.manual_seed(recipe.seed)
        np.random.seed(recipe.seed)
        rows = Rows(*(column[training] for column in columns), read_table=partial(self._table, training))
        tuned = recipe.tuned(self.method.tunable(self.context.setup))
        return function(rows, **tuned | {name: given[name] for name in taken})
