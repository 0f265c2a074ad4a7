"""Test a study's `[limits]` on its calibration rows. That is done once: a second try would add its risk."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from hpo.config.definition import FORMAT, UNREADABLE, Definition
from hpo.front.front import Front
from hpo.front.pareto_testing import Guarantee, Tested, until_one_fails
from hpo.front.records import Record
from hpo.study.stored import GUARANTEE, StoredStudy
from storage import Queue
from trainers.data.samples import Samples
from trainers.metrics.calibration import Calibration
from trainers.metrics.settings import MetricSettings
from trainers.values import Outputs, Progress

log = logging.getLogger(__name__)


def calibrate(study: StoredStudy, samples: Samples, progress: Progress) -> None:
    """Store the outcome with the study. If another process was first, its outcome stands."""
    context, calibration = study.context(samples, progress), Calibration(samples, study.file.metrics)
    trainer_of = study.trainers(context)

    def run(record: Record) -> Outputs:
        assert record.checkpoint
        trainer = trainer_of(record.recipe)
        model = trainer.load(record.recipe, study.workspace.artifacts.get(record.checkpoint))
        return model.run(trainer.inputs, calibration.rows)

    guarantee = guarantee_of(study.front(), calibration, run, earlier_risks(study))
    study.queue.share(GUARANTEE, guarantee.model_dump_json())


def earlier_risks(study: StoredStudy) -> list[float]:
    """Of the tests that other studies made of the same table, whatever their limits, seeds and outcomes."""
    database, risks = study.workspace.database, []
    for name in (name for name in database.names() if name != study.name):
        queue = None
        try:
            if (queue := database.open(name)) and queue.shared(GUARANTEE):
                other = Definition.of(queue)
                risks += [1 - other.file.metrics.confidence] * share_rows(study.definition, other)
        except UNREADABLE as error:
            risks.append(_unreadable_risk(queue, study))
            log.warning("%s It counts as a test of this table, at a risk of %g.", error, risks[-1])
    return risks


def _unreadable_risk(queue: Queue | None, study: StoredStudy) -> float:
    """The greatest of the default risk, this study's, and its own if that can be made out."""
    confidences = [MetricSettings().confidence, study.file.metrics.confidence]
    with suppress(LookupError, TypeError, ValueError):
        confidences += [float(queue.definition["file"]["metrics"]["confidence"])] if queue else []
    return 1 - min(confidences)


def share_rows(first: Definition, second: Definition) -> bool:
    """Whether two studies read one file, even if it was edited, or have their inputs or a label in common."""

    def marks(definition: Definition) -> set[Path | str | None]:
        data = definition.data
        labels = {"target": data.target, "sensitive": data.sensitive, "private": data.private}
        # An attribute that a study lacks has one class, and so the same fingerprint in any table.
        parts = ["inputs", "score", *(role for role, label in labels.items() if label.class_count != 1)]
        return {definition.file.data.path, *map(data.fingerprint.get, parts)} - {None}

    return bool(marks(first) & marks(second))


def guarantee_of(
    front: Front, calibration: Calibration, run: Callable[[Record], Outputs], earlier: Sequence[float] = ()
) -> Guarantee:
    """`run` gives a model's outputs for the calibration rows. Whoever tries again until a model passes runs
    the risk of every try, so the `earlier` risks are taken off the confidence."""
    limits, confidence = front.definition.file.limits, front.definition.file.metrics.confidence

    def test(record: Record) -> Tested:
        """Each limit takes the whole risk, since a model that breaks either has to pass that one's test."""
        outputs = run(record)
        gap = limits.most_gap and calibration.gap_bound(outputs["prediction"])
        attacker = limits.attacker and calibration.attacker_bound(outputs["z"])
        passed = all(bound <= limit for _, limit, bound in limits.beside(gap or 0, attacker or 0))
        return Tested(trial=record.trial, gap=gap, attacker=attacker, passed=passed)

    tested = until_one_fails(front.testing_order, test)
    return Guarantee(
        format=FORMAT,
        limits=limits,
        confidence=max(0.0, round(confidence - sum(earlier), 9)),
        earlier_tests=len(earlier),
        rows=len(calibration.rows),
        tested=tested,
    )
