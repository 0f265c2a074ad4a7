"""The paper's method: a fairness adversary and a privacy adversary read the released features."""

from dataclasses import replace

from trainers.context import Context
from trainers.data.samples import Split
from trainers.methods.base import (
    BATCH_SIZE,
    CLASSIFIER_SETTINGS,
    EpochMethod,
    classifier_parameters,
    require_frozen,
    usual_epochs,
)
from trainers.protocols import Trainer
from trainers.ranges import Domain
from trainers.settings import Setup


class Alternating(EpochMethod):
    tasks = default_for = ("classification", "multilabel")
    settings = CLASSIFIER_SETTINGS
    fine_tunes = True

    def parameters(self, setup: Setup) -> dict[str, Domain]:
        return classifier_parameters(setup)

    def prepare(self, context: Context) -> Trainer:
        from trainers.methods.alternating.trainer import AlternatingTrainer

        return AlternatingTrainer(context)


class FrozenAlternating(Alternating):
    """The same training of a small network, on the features of a fine-tuned trial."""

    fine_tunes = False

    def suits(self, setup: Setup) -> bool:
        return setup.finetunes

    def check(self, context: Context) -> None:
        require_frozen(context.setup, "frozen_alternating")

    def prepare(self, context: Context) -> Trainer:
        """The study's epochs and batches are the backbone's, and would give a head too few steps."""
        epochs = usual_epochs(len(context.samples.rows(Split.TRAIN)), BATCH_SIZE)
        train = context.setup.train.model_copy(update={"epochs": epochs, "batch_size": BATCH_SIZE})
        head = replace(context, setup=context.setup.model_copy(update={"train": train}))
        return super().prepare(head.having(task=context.task, vectors=context.vectors))
