"""The paper's method: a fairness adversary and a privacy adversary read the released features."""

from trainers.context import Context
from trainers.methods.base import CLASSIFIER_SETTINGS, EpochMethod, classifier_parameters
from trainers.protocols import Trainer
from trainers.ranges import Domain
from trainers.settings import Setup


class Alternating(EpochMethod):
    tasks = default_for = ("classification",)
    settings = CLASSIFIER_SETTINGS

    def parameters(self, setup: Setup) -> dict[str, Domain]:
        return classifier_parameters(setup)

    def prepare(self, context: Context) -> Trainer:
        from trainers.methods.alternating.trainer import AlternatingTrainer

        return AlternatingTrainer(context)
