"""What is marked or withdrawn in a study that an earlier release began, by `trainers.earlier`."""

from hpo.config.definition import Definition
from hpo.front.pareto_testing import Guarantee
from hpo.front.records import Record
from trainers.data.tables import fold
from trainers.earlier import Origin, model_marks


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


def study_marks(definition: Definition, *, outdated: bool) -> list[str]:
    """`outdated` says whether any trial still has the figures that an earlier release measured."""
    origin, attacked = _origin(definition), definition.data.private.class_count > 1
    return list(origin.marks(measured_earlier=outdated and attacked)) if origin else []


def record_marks(record: Record) -> list[str]:
    return list(model_marks(record.recipe.method)) if record.outdated or record.earlier else []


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
