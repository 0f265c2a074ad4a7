"""Adversarial debiasing (Zhang, Lemoine and Mitchell, 2018): one adversary reads the prediction."""

from trainers.context import Context
from trainers.methods.base import CLASSIFIER_SETTINGS, EpochMethod, classifier_parameters
from trainers.protocols import Trainer
from trainers.ranges import Choice, Domain
from trainers.settings import Setup


class Debias(EpochMethod):
    tasks = ("classification", "regression")
    default_for = ("regression",)
    settings = CLASSIFIER_SETTINGS
    fine_tunes = True
    aims = {"alpha": "fairness"}

    def parameters(self, setup: Setup) -> dict[str, Domain]:
        shared = {name: domain for name, domain in classifier_parameters(setup).items() if name != "beta"}
        return shared | {"adversary_steps": Choice(1), "bottleneck": Choice("decision")}

    def prepare(self, context: Context) -> Trainer:
        from trainers.methods.debias.trainer import DebiasClassifier, DebiasRegressor

        return (DebiasRegressor if context.setup.data.regression else DebiasClassifier)(context)
