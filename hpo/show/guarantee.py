"""What a study's `[limits]` guarantee of a model, in words. Nothing here touches the calibration rows."""

from hpo.config.definition import Definition
from hpo.front.front import Front
from hpo.front.objectives import favourable_note
from hpo.front.pareto_testing import Guarantee
from hpo.front.records import Record
from trainers.data.checks.population import covered


def population(definition: Definition, *, gap: bool = True, attacker: bool = True) -> str:
    """Whom a claim about the gap, the attacker or both covers; "" if that is everyone, as drawn."""
    data, stated = definition.data, definition.file.data
    claims = (
        ("the gap", gap, data.sensitive, stated.sensitive),
        ("the attacker", attacker, data.private, stated.private),
    )
    incomplete = {
        figure: attribute if found.unknown else None
        for figure, claimed, found, attribute in claims
        if claimed and found.class_count > 1
    }
    whom = covered(stated.target, data.notes, incomplete)
    if "the gap" in incomplete and definition.file.data.balanced:
        return f"{whom or 'people'} (in the gap, all target × sensitive × private cells count equally)"
    if "the gap" in incomplete and any(finding.unknown for finding in data.target.findings):
        return f"{whom or 'people'} (in a finding’s gap, those of whom it is known)"
    return whom


def assurance(front: Front, record: Record) -> str | None:
    """What is guaranteed of this model, or why nothing is. None for a study without limits."""
    limits, guarantee = front.definition.file.limits, front.guarantee
    if not limits:
        return None
    if reason := front.definition.unprovable:
        return f"The study's limits ({limits}) are not guaranteed: {reason}."
    if guarantee is None:
        return (
            f"The study's limits ({limits}) are not guaranteed yet: `hpo export` without a pick tests them "
            "on the calibration rows, once."
        )
    if guarantee.trial is None:
        return failure(guarantee)
    if guarantee.trial != record.trial:
        return (
            f"It carries no guarantee: the study's limits ({limits}) were proved of trial {guarantee.trial}."
        )
    private, attacker = front.definition.file.data.private.title, ""
    if limits.attacker is not None:
        attacker = f" That holds for any attacker who tries to infer {private} from one release of a person."
    whom = population(front.definition, gap=limits.most_gap is not None, attacker=limits.attacker is not None)
    people = f"{whom}," if whom else "people"
    return (
        f"Guaranteed with {100 * guarantee.confidence:g}% confidence, by {guarantee.rows:,} calibration rows "
        f"that the search never saw: {limits}, for {people} drawn as those rows were."
        f"{_compared(front.definition)}{attacker}{_earlier_tests(guarantee)}"
    )


def _compared(definition: Definition) -> str:
    reference, groups = definition.file.metrics.reference, definition.file.data.sensitive.title
    if definition.file.limits.impact_ratio is None:
        return ""
    among = f"between every two groups of {groups}, in both directions"
    if reference is not None:
        among = f"for each group of {groups} against “{reference}”, and not the other way round"
    return f" The ratio holds {among}. {favourable_note(definition) or ''}".rstrip()


def _earlier_tests(guarantee: Guarantee) -> str:
    if not (count := guarantee.earlier_tests):
        return ""
    studies = "1 earlier study" if count == 1 else f"{count} earlier studies"
    return f" {studies} had tested limits on the same table; the confidence allows for every try."


def failure(guarantee: Guarantee) -> str:
    (first,) = guarantee.tested
    proved = guarantee.limits.proved(first.gap or 0, first.attacker or 0)
    return (
        f"No model is guaranteed to meet the study's limits ({guarantee.limits}): for trial {first.trial}, "
        f"the likeliest to pass, the {guarantee.rows:,} calibration rows prove only {proved}."
    )
