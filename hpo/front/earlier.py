"""All that a front does differently for a study or a trial of format 1 or 2.

`trainers.earlier` says which of their claims no longer stand.
"""

from collections.abc import Sequence

from optuna.trial import FrozenTrial

from hpo.config.definition import Definition
from hpo.front.pareto_testing import Guarantee
from hpo.front.records import BASELINE, Record
from trainers.data.read.tables import fold
from trainers.earlier import Origin, model_marks


def marked_baselines(trials: Sequence[FrozenTrial]) -> set[int]:
    """Such a study marked its baseline, and keeps it."""
    return {trial.number for trial in trials if trial.user_attrs.get(BASELINE)}


def chooses_baseline(definition: Definition) -> bool:
    """Whether the baseline is the user's model or the best unpenalised trial, and not one that was marked."""
    return definition.format >= 3


def notes(definition: Definition, records: Sequence[Record]) -> list[str]:
    """What a reader must know of all the study's figures."""
    outdated, origin = [record for record in records if record.outdated], _origin(definition)
    attacked = definition.data.private.class_count > 1
    found = list(origin.marks(measured_earlier=bool(outdated) and attacked)) if origin else []
    if any(record.checkpoint for record in outdated):
        pairs = " It matched faces at a threshold for each group." * definition.file.matches_faces
        found.append(
            f"An earlier release measured these figures, and the attackers' may be too low.{pairs} "
            f"`hpo launch --study {definition.file.name}` scores the checkpoints again, "
            "and so does an export."
        )
    elif outdated:
        found.append(
            f"Trials whose weights were cleaned keep an earlier release's figures, which may be too low, "
            f"and are left off the front: {', '.join(str(record.trial) for record in outdated)}."
        )
    return found


def withdrawal(definition: Definition, guarantee: Guarantee | None) -> str | None:
    """A clause that says why the test of the study's limits, made or still due, guarantees nothing."""
    limits, origin = definition.file.limits, _origin(definition)
    if not (limits and origin):
        return None
    return origin.withdrawal(
        gap=limits.gap is not None,
        attacker=limits.attacker is not None,
        tested_earlier=guarantee is not None and guarantee.format < 3,
    )


def certifies(definition: Definition, record: Record) -> bool:
    """Whether the record's certificate stands, if it has one."""
    origin = _origin(definition)
    return origin is None or origin.certifies(measured_earlier=record.outdated)


def record_marks(record: Record) -> list[str]:
    return list(model_marks(record.recipe.method)) if record.outdated or record.earlier else []


def estimated_attributes(definition: Definition, record: Record) -> list[str]:
    """Those that the model estimates, for a trial that stored no disclosure."""
    recipe, data = record.recipe, definition.file.data
    if recipe.method not in ("postprocess", "matching"):
        return []
    by_group = recipe.alpha > 0 and (recipe.method == "postprocess" or definition.file.task == "verification")
    used = (data.sensitive, by_group), (data.private, recipe.beta > 0)
    return list(dict.fromkeys(attribute.title for attribute, weighed in used if weighed and attribute.parts))


def exact_cuts(definition: Definition, record: Record, *, estimates: bool) -> list[str]:
    """A sentence, if the model holds trees whose cuts were not rounded."""
    data = definition.file.data
    has_trees = (
        record.recipe.method == "postprocess" and not data.has_images and (estimates or not data.score)
    )
    if not (has_trees and data.format < 3):
        return []
    return [
        "An earlier release fitted its trees, whose cuts can give away single training people’s exact "
        "amounts. A new study rounds them."
    ]


def _origin(definition: Definition) -> Origin | None:
    if definition.format >= 3:
        return None
    data, summary = definition.file.data, definition.data
    guessed = {*map(fold, summary.person_columns)} - {fold(data.group or "")}
    return Origin(
        data.model_dump(),
        {split.split: (split.rows, split.groups) for split in summary.splits},
        bool(guessed) and data.kind in ("table", "images"),
    )
