"""Freeing the weights of trials that are off the front. Their figures stay."""

from collections.abc import Collection

from hpo.front.records import Record
from hpo.study.stored import StoredStudy
from trainers.errors import InputError
from trainers.transfer import forget_features


def dominated(study: StoredStudy, keep: Collection[int] = ()) -> list[Record]:
    """The trials whose weights can go: all but the front, the baseline, those shown, and `keep`.

    Later trials can only push others off the front, so none of these can return to it. The guaranteed
    model is always shown, and until there is one, the models that would be tested stay too. So does
    the backbone of a model that stays, and every backbone while there are trials left to fit on one.
    """
    front = study.front()
    if unknown := set(keep) - {record.trial for record in front.records}:
        raise InputError(f"{study.name} has no complete trial {min(unknown)} to keep. See `hpo front --all`.")
    if not (front.baseline and front.members) or front.due:
        return []  # There is no front to judge by, or it will change once its trials are scored again.
    untested = () if front.guarantee else front.testing_order
    wanted = front.baseline, *front.members, *front.shown, *untested
    kept: set[int | None] = {*keep, *(record.trial for record in wanted)}
    kept |= {record.recipe.backbone_trial for record in front.records if record.trial in kept}
    if study.queue.counts().finished < study.queue.budget:
        kept |= {record.trial for record in front.records if record.recipe.holds_out}
    return [record for record in front.records if record.checkpoint and record.trial not in kept]


def clean(study: StoredStudy, records: Collection[Record]) -> None:
    """Remove the weights and cached features of `records`, and the snapshots that dead workers left."""
    artifacts, trials = study.workspace.artifacts, study.queue.trials()
    # Heads go first, so that a clean that is cut short leaves none without its backbone.
    for record in sorted(records, key=lambda record: record.recipe.holds_out):
        if record.checkpoint:
            # With the wrong store named, the database would forget weights that nothing then frees.
            artifacts.expect(record.checkpoint)
            study.queue.detach(trials[record.trial], record.checkpoint)
            artifacts.remove(record.checkpoint)
            forget_features(study.workspace.cache, study.name, record.recipe)
    for snapshot in study.queue.spent_checkpoints():
        artifacts.remove(snapshot)
