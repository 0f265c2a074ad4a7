"""What the same rows say of two models: better, worse, or no clear change."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from hpo.front.objectives import Key
from trainers.metrics import paired
from trainers.metrics.results import Interval, Result

Verdict = Literal["better", "worse", "unclear"]

HARM = 0.01
"""By how much a group's rate must worsen to count, where there is no test for it."""


def by_intervals(key: Key, interval: Interval, reference: Interval) -> Verdict:
    """For figures that cannot be paired. A difference then counts only where the intervals do not meet."""
    return _verdict(key, above=interval[0] > reference[1], below=interval[1] < reference[0])


def on_same_rows(
    key: Key, model: Result, reference: Result, confidence: float, chance: float = 0.5
) -> Verdict:
    """By a two-sided paired test on the test rows. `chance` is the accuracy of an attacker who guesses."""
    ours, theirs, tail = model.paired, reference.paired, (1 - confidence) / 2
    if key == "fairness_gap" and ours.compared and theirs.compared:
        above = paired.wider(ours.compared, theirs.compared, tail, ours.reference)
        below = paired.wider(theirs.compared, ours.compared, tail, ours.reference)
        return _verdict(key, above=above, below=below)
    first, second = (each.utility if key == "utility" else each.attacker for each in (ours, theirs))
    if key != "fairness_gap" and first and second:
        above, below = paired.exceeds(first, second, tail), paired.exceeds(second, first, tail)
        if key == "attacker_accuracy":
            # An attacker on a faint leak may have learnt it backwards, and then more leak scores lower.
            above &= model.test.intervals.attacker_accuracy[0] > chance
            below &= reference.test.intervals.attacker_accuracy[0] > chance
        return _verdict(key, above=above, below=below)
    return by_intervals(key, getattr(model.test.intervals, key), getattr(reference.test.intervals, key))


def levels_down(model: Result, baseline: Result, confidence: float) -> bool:
    """Whether, on validation rows, those of some group who merit the favourable outcome get it less often
    than before, and less often than the worst-served group does under the baseline."""
    merited = (each.paired.merited_by_finding or [each.paired.merited] for each in (baseline, model))
    if pairs := [(before, after) for before, after in zip(*merited, strict=True) if before and after]:
        return any(paired.falls_below_least(*pair, (1 - confidence) / len(pairs)) for pair in pairs)
    after, before = (
        min((group.tpr for group in each.validation.groups if group.tpr is not None), default=0)
        for each in (model, baseline)
    )
    return before - after >= HARM


class Changed(NamedTuple):
    """The shares of one group's test rows that two models decide differently."""

    group: str
    up: float
    """To a later class: of two, to the positive one."""
    down: float
    finding: str | None = None


def changed_decisions(model: Result, baseline: Result, weights: Sequence[str] = ()) -> list[Changed]:
    """The group with the most changes first. `weights` are those of `References`."""
    decisions = zip(model.test.groups, model.paired.decisions, baseline.paired.decisions, strict=False)
    changes = [
        Changed(
            group.name,
            *paired.changed_shares(after, before, weights[index] if weights else None),
            group.finding,
        )
        for index, (group, after, before) in enumerate(decisions)
    ]
    return sorted(changes, key=lambda each: -each.up - each.down)


def _verdict(key: Key, *, above: bool, below: bool) -> Verdict:
    if not (above or below):
        return "unclear"
    return "better" if above == (key == "utility") else "worse"
