"""Score again the checkpoints whose figures an earlier release measured, with weaker attackers."""

import logging

from hpo.front.records import EARLIER_RESULT, REFERENCES, RESULT, SCORING, measured
from hpo.study.stored import StoredStudy
from storage import ArtifactError, Unreachable
from trainers.data.samples import Samples
from trainers.values import Progress

log = logging.getLogger(__name__)

SUPERSEDED = "superseded"
"""For each time that a trial was scored again, the attributes that were replaced, besides its result."""


def rescore(study: StoredStudy, samples: Samples, progress: Progress) -> None:
    """The earlier figures stay beside the new ones. A trial whose weights are gone keeps its own."""
    if not study.front().due:
        return
    with study.shared.alone("rescoring"):
        front, trials = study.front(), study.queue.trials()
        trainer_of = study.trainers(study.context(samples, progress))
        for done, record in enumerate(due := front.due):
            progress("Scoring earlier trials again", done, len(due))
            assert record.checkpoint
            try:
                checkpoint = study.workspace.artifacts.get(record.checkpoint)
            except ArtifactError as error:
                # No new figure can be compared with a baseline that keeps its old ones.
                if isinstance(error, Unreachable) or record is front.baseline:
                    raise
                log.warning("Trial %d keeps its earlier figures. %s", record.trial, error)
                continue
            before = trials[record.trial].user_attrs
            trainer = trainer_of(record.recipe)
            values, attrs = measured(trainer, record.recipe, checkpoint, baseline=REFERENCES in before)
            replaced = {key: before[key] for key in (SCORING, REFERENCES, EARLIER_RESULT) if key in before}
            attrs |= {EARLIER_RESULT: before[RESULT], SUPERSEDED: [*before.get(SUPERSEDED, ()), replaced]}
            study.queue.revise(trials[record.trial], values, attrs)
        progress("Scoring earlier trials again", len(due), len(due))
