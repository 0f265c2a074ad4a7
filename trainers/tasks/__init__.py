"""What is predicted, and how a model's outputs are measured: one evaluator a task, whatever the method."""

from trainers.settings import TaskKind
from trainers.tasks.base import BaseTask
from trainers.tasks.classification import Classification
from trainers.tasks.regression import Regression

Task = BaseTask


def task_class(kind: TaskKind) -> type[BaseTask]:
    if kind in ("verification", "perturbation"):
        from trainers.tasks.verification import Verification  # which imports torch

        return Verification
    if kind == "embedding":
        from trainers.tasks.embedding import Embedding

        return Embedding
    return Regression if kind == "regression" else Classification
