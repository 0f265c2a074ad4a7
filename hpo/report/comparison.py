"""Two studies in one report."""

from hpo.config.definition import Definition
from hpo.front.compare import Estimate, verdict
from hpo.front.volume import Scale
from hpo.report.data import ReportData
from trainers.display import figure, many
from trainers.errors import InputError


def refuse_unlike(ours: Definition, theirs: Definition) -> None:
    """Two fronts can share axes only if the same things were measured, in the same way, on the same rows."""
    name, other = ours.file.name, theirs.file.name
    if name == other:
        raise InputError(f"{name!r} cannot be compared with itself. Name another study in --compare.")
    if differences := ours.unlike(theirs):
        raise InputError(
            f"{name!r} cannot be compared with {other!r}, in which {'; '.join(differences)}. "
            "Compare studies with the same [data] and [metrics], or report on each alone."
        )


def comparison(study: ReportData, other: ReportData, scale: Scale | None) -> tuple[str, str]:
    """Which front is the better, and the figures behind that."""
    if not (scale and study.front.members and other.front.members):
        return "There is nothing to compare yet.", "One of the fronts is empty."
    ours, theirs = scale.of_front(study.front), scale.of_front(other.front)
    headlines = {
        "better": f"{study.file.name} has the better front.",
        "worse": f"{other.file.name} has the better front.",
        "unclear": "Neither front is clearly the better.",
    }
    return (
        headlines[verdict("utility", ours, theirs)],
        f"The hypervolume (the share of all trade-offs that a front beats) of {study.file.name} is "
        f"{with_range(ours)} after {many(study.counts.finished, 'trial')}, and that of {other.file.name} "
        f"{with_range(theirs)} after {other.counts.finished:,}. Each is one run.",
    )


def with_range(volume: Estimate) -> str:
    """A hypervolume's limits are no confidence interval, and must not look like one."""
    return f"{figure(volume.value)} (at worst {figure(volume.low)}, at best {figure(volume.high)})"
