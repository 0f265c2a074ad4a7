"""Whom a figure speaks of: nobody who lacks a label, or whose class the study does not list."""

from collections.abc import Mapping, Sequence

from trainers.data.samples import JOINT, NO_FINDING, UNKNOWN, Labels, Quantities, Samples
from trainers.data.settings import Attribute

_SOME = "of whom some finding is known"


def covered(target: Attribute, notes: Sequence[str], incomplete: Mapping[str, Attribute | None]) -> str:
    """Such as "people whose race is Black or White", or "" if the figures leave nobody out.

    `incomplete` maps each figure to the attribute that it needs, if some rows have no class of that.
    Rows without a class of the target are dropped as the table is read, and only the `notes` tell of them.
    """
    names = *target.columns, JOINT.join(target.columns)
    reasons = [f"left out because their {name!r} is ".casefold() for name in names]
    dropped = target.parts if any(why in note.casefold() for why in reasons for note in notes) else ()
    dropped = () if target.each else dropped
    people: dict[str, str] = {}
    for figure, attribute in incomplete.items():
        if attribute and attribute.each:
            people |= {f"{figure} on {one.title}": _whose(*dropped, *one.parts) for one in attribute.each}
        else:
            people[figure] = _whose(*dropped, *(attribute.parts if attribute else ()))
    if any(f"left out because their {NO_FINDING}" in note for note in notes):
        people = {figure: f"{whom}{' and' if whom else 'people'} {_SOME}" for figure, whom in people.items()}
    if len(set(people.values())) < 2:
        return next(iter(people.values()), "")
    return " and ".join(f"{whom or 'everyone'} ({figure})" for figure, whom in people.items())


def attacked(samples: Samples) -> str:
    """Those whom the attackers' figures and the certificate cover."""
    private = _attribute_of(samples.private) if (samples.private.codes == UNKNOWN).any() else None
    return covered(_attribute_of(samples.target), samples.notes, {"the attacker": private})


def _whose(*parts: Attribute) -> str:
    known = list(dict.fromkeys(part.column or "skin tone" for part in parts if not part.classes))
    conditions = [f"{' and '.join(known)} {'are' if len(known) > 1 else 'is'} known"] if known else []
    conditions += dict.fromkeys(f"{part.column} is {part.listed}" for part in parts if part.classes)
    return f"people whose {' and whose '.join(conditions)}" if conditions else ""


def _attribute_of(labels: Labels | Quantities) -> Attribute:
    return (isinstance(labels, Labels) and labels.attribute) or Attribute(column=labels.name)
