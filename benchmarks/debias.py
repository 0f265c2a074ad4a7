"""Adversarial debiasing on Adult, beside a threshold sweep and fairlearn: python -m benchmarks.debias

The studies are kept in HPO_HOME, so a second run trains only fairlearn's models.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from fairlearn.adversarial import AdversarialFairnessClassifier

from benchmarks.studies import SEEDS, context_of
from hpo.config.request import Request
from hpo.run.worker import work
from hpo.study.stored import StoredStudy
from trainers.data.samples import Split
from trainers.metrics.results import Result, SweepPoint
from trainers.settings import Setup

ACCURACY, GAP = 0.84, 0.04
PEER_ALPHAS = 0.1, 0.3, 1, 3
PEER_THRESHOLDS = np.linspace(0.2, 0.85, 6)
"""With the four weights, as many candidates as a study has trials, over the same range of thresholds."""


class Point(NamedTuple):
    validation: tuple[float, float]
    test: tuple[float, float]
    """Each is accuracy and the gap."""


def point(found: Result | SweepPoint) -> Point:
    return Point(*((own.utility, own.fairness_gap) for own in (found.validation, found.test)))


def fairlearn_adversarial(setup: Setup, inputs, target, groups) -> Iterator[AdversarialFairnessClassifier]:
    """With the same hidden layer, batches and epochs.

    It takes no seed, since its torch backend gives the same model for every `random_state`.
    """
    for alpha in PEER_ALPHAS:
        peer = AdversarialFairnessClassifier(
            backend="torch",
            predictor_model=[setup.model.hidden, "leaky_relu"],
            adversary_model=[3, "leaky_relu"],
            constraints="equalized_odds",
            alpha=alpha,
            learning_rate=1e-3,
            epochs=setup.train.epochs,
            batch_size=setup.train.batch_size,
            shuffle=True,
        )
        try:
            peer.fit(inputs, target, sensitive_features=groups)
        except RuntimeError:  # its loss refuses a prediction that is not a number
            print(f"fairlearn diverged at α = {alpha}")
        else:
            yield peer


def fairlearns(study: StoredStudy) -> list[Point]:
    """On the same rows and encoded inputs."""
    context = context_of(study)
    samples, inputs, evaluators = context.samples, context.vectors.matrix, context.task.evaluators.values()
    rows = samples.rows(Split.TRAIN)
    labels = samples.target.codes[rows], samples.sensitive.codes[rows]
    points = []
    for peer in fairlearn_adversarial(study.file, inputs[rows], *labels):
        for peer.threshold_value in PEER_THRESHOLDS:
            points.append(
                Point(
                    *(evaluator.objectives(peer.predict(inputs[evaluator.rows])) for evaluator in evaluators)
                )
            )
    return points


def summary(points: list[Point]) -> str:
    """Two picks on validation rows, shown on test rows; then how many candidates meet both aims there."""
    accurate = [own for own in points if own.validation[0] >= ACCURACY]
    fair = [own for own in points if own.validation[1] <= GAP]
    picks = (
        min(accurate, key=lambda own: own.validation[1], default=None),
        max(fair, key=lambda own: own.validation[0], default=None),
    )
    met = sum(own.test[0] >= ACCURACY and own.test[1] <= GAP for own in points)
    cells = ["{:.3f}, {:.3f}".format(*pick.test) if pick else "none" for pick in picks]
    return " | ".join([*cells, f"{met} of {len(points)}"])


def classification() -> None:
    print(f"| seed | method | fairest at accuracy ≥ {ACCURACY} | most accurate at gap ≤ {GAP} | meet both |")
    for seed in SEEDS:
        study = work(Request("adult_debias", name=f"adult_debias_{seed}", settings={"search.seed": seed}))
        front = study.front()
        for name, points in (
            ("the front", [point(record.result) for record in front.members]),
            ("the baseline's sweep", [point(own) for own in front.references.sweep]),
        ):
            print(f"| {seed} | {name} | {summary(points)} |", flush=True)
        print("the baseline: {:.3f}, {:.3f}".format(*point(front.baseline.result).test))
    print(f"| any | fairlearn | {summary(fairlearns(study))} |")


def regression() -> None:
    settings = {"data.target": "hours-per-week", "data.regression": True, "metrics.gap": "demographic_parity"}
    front = work(Request("adult_debias", name="adult_hours", trials=8, settings=settings)).front()
    for record in front.members:
        test = record.result.test
        means = ", ".join(f"{group.name} {group.extra['mean prediction']:.1f}" for group in test.groups)
        print(f"α {record.recipe.alpha:.2g}: R² {test.utility:.3f}, gap {test.fairness_gap:.3f}; {means}")


if __name__ == "__main__":
    classification()
    regression()
