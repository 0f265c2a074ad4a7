"""Which trial is the baseline: the model against which the price of fairness and privacy is counted."""

from collections.abc import Sequence

from optuna.trial import FrozenTrial

from hpo.config.definition import Definition
from hpo.front.records import BASELINE, Record, beats_guessing, references_of
from trainers.results import References

REPAIRING = "postprocess"
"""The method whose unpenalised trial is the user's own model, in a study with `data.score`."""


def baseline_of(
    records: Sequence[Record], trials: Sequence[FrozenTrial], definition: Definition
) -> tuple[Record, References] | tuple[None, None]:
    """The user's own model, or else the unpenalised trial that is most useful on validation rows.

    A study of format 1 or 2 keeps the one that it marked. One that only guesses gives way to any other.
    """
    references = {trial.number: found for trial in trials if (found := references_of(trial))}
    marked = {trial.number for trial in trials if trial.user_attrs.get(BASELINE)}

    def merit(record: Record) -> tuple[bool, bool, float]:
        validation = record.result.validation
        useful = beats_guessing(validation, references[record.trial].validation)
        return useful, record.trial in marked or is_users_model(record, definition), validation.utility

    best = max((record for record in records if record.trial in references), key=merit, default=None)
    if best is None:
        return None, None
    # What the raw input gives away belongs to no one trial, so the strongest attacker on it counts.
    strongest = max(references.values(), key=lambda each: each.validation.attacker_on_input)
    floors = {"validation": strongest.validation, "test": strongest.test}
    return best, references[best.trial].model_copy(update=floors)


def is_users_model(record: Record, definition: Definition) -> bool:
    repairs = bool(definition.file.data.score) and definition.format >= 3
    return repairs and record.unpenalised and record.recipe.method == REPAIRING
