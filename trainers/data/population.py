"""Whom a figure speaks of. A label is seldom missing at random, so nothing is claimed of those without it."""

from collections.abc import Sequence

from trainers.data.samples import UNKNOWN, Samples


def covered(target: str, notes: Sequence[str], incomplete: dict[str, str]) -> str:
    """Such as "people whose age is known", or "" if the figures leave nobody out.

    `incomplete` maps each figure to the attribute that it needs and some rows lack, or to "".
    Rows without a target are dropped as the table is read, and only the `notes` tell of them.
    """
    dropped = any(f"left out because their {target!r} is unknown" in note for note in notes)

    def people(attribute: str) -> str:
        names = [*[target] * dropped, *filter(None, [attribute])]
        verb = "are" if len(names) > 1 else "is"
        return f"people whose {' and '.join(names)} {verb} known" if names else ""

    each = {figure: people(attribute) for figure, attribute in incomplete.items()}
    if len(set(each.values())) < 2:
        return next(iter(each.values()), "")
    return " and ".join(f"{whom or 'everyone'} ({figure})" for figure, whom in each.items())


def attacked(samples: Samples) -> str:
    """Those whom the attackers' figures and the certificate cover."""
    name = samples.private.name if (samples.private.codes == UNKNOWN).any() else ""
    return covered(samples.target.name, samples.notes, {"the attacker": name})
