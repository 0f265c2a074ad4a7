"""Freeing the weights of trials that are off the front. Their figures stay."""

import logging
from collections.abc import Collection

from hpo.front.front import Front
from hpo.front.records import Record
from hpo.study.stored import StoredStudy
from storage import ArtifactError, Unreachable
from trainers.errors import InputError
from trainers.transfer import forget_features

log = logging.getLogger(__name__)


def dominated(study: StoredStudy, keep: Collection[int] = ()) -> list[Record]:
    """The trials whose weights can go: all but the front, the baseline, those shown, and `keep`.

    Later trials can only push others off the front, so none of these can return to it. The guaranteed
    model is always shown, and until there is one, the models that would be tested stay too. So does
    the backbone of a model that stays, and every backbone while there are trials left to fit on one.
    """
    front = study.front()
    if unknown := set(keep) - {record.trial for record in front.records}:
        raise InputError(f"{study.name} has no complete trial {min(unknown)} to keep. See `hpo front --all`.")
    held = _held(study, front)
    if not (front.baseline and front.members) or any(record.outdated for record in held):
        return []  # There is no front to judge by, or it will change once its trials are scored again.
    untested = () if front.guarantee else front.testing_order
    # A model that cannot be exported is no reason to remove those that it beats.
    exportable = Front.among(held, front.definition, front.baseline, front.references).members
    wanted = front.baseline, *front.members, *exportable, *front.shown, *untested
    kept: set[int | None] = {*keep, *(record.trial for record in wanted)}
    kept |= {record.recipe.backbone_trial for record in front.records if record.trial in kept}
    if study.queue.counts().finished < study.queue.budget:
        kept |= {record.trial for record in front.records if record.recipe.holds_out}
    return [record for record in held if record.trial not in kept]


def _held(study: StoredStudy, front: Front) -> tuple[Record, ...]:
    """The trials whose weights are in the store. The others keep their claim on theirs, which may turn up."""
    artifacts, held, lost = study.workspace.artifacts, [], {}
    for record in front.records:
        if record.checkpoint:
            try:
                # Damaged weights can never be scored again, and only reading them whole tells.
                (artifacts.get if record.outdated else artifacts.expect)(record.checkpoint)
                held.append(record)
            except Unreachable:
                raise
            except ArtifactError as error:
                lost[record.trial] = error
    for trial, cause in lost.items():
        if not held:
            raise cause  # The wrong store is named.
        log.warning("Trial %d is left as it is. %s", trial, cause)
    return tuple(held)


def clean(study: StoredStudy, records: Collection[Record]) -> None:
    """Remove the weights and cached features of `records`, and the snapshots that dead workers left."""
    artifacts, trials = study.workspace.artifacts, study.queue.trials()
    # Heads go first, so that a clean that is cut short leaves none without its backbone.
    for record in sorted(records, key=lambda record: record.recipe.holds_out):
        if record.checkpoint:
            study.queue.detach(trials[record.trial], record.checkpoint)
            artifacts.remove(record.checkpoint)
            forget_features(study.workspace.cache, study.name, record.recipe)
    for snapshot in study.queue.spent_checkpoints():
        artifacts.remove(snapshot)
