"""Phrases about one model."""

from collections.abc import Iterator, Sequence

from hpo.report.evidence import OBJECTIVES, Estimate, Objective, Verdict, fooled, number
from hpo.report.picks import Picked
from hpo.report.reading import Reading

GROUPS_NAMED = 2


def many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def change(objective: Objective, verdict: Verdict) -> str:
    if verdict == "unclear":
        return "no clear change"
    return "clearly higher" if (verdict == "better") == (objective == "utility") else "clearly lower"


def with_range(volume: Estimate) -> str:
    """A hypervolume's limits are no confidence interval, and must not look like one."""
    return f"{number(volume.value)} (at worst {number(volume.low)}, at best {number(volume.high)})"


def harm_done(study: Reading, pick: Picked) -> str:
    rates = {"utility": study.names["utility"], "tpr": "TPR", "fpr": "FPR"}
    named = [
        f"{harm.group} ({rates[harm.rate]} from {number(harm.before)} to {number(harm.after)})"
        for harm in pick.harms[:GROUPS_NAMED]
    ]
    if rest := len(pick.harms) - len(named):
        named.append(many(rest, "more group"))
    return f"Beside the baseline, it scores worse for {listed(named)}"


def cautions(study: Reading, pick: Picked) -> Iterator[str]:
    """What the model's three figures do not show."""
    test = pick.record.result.test
    if pick.harms:
        yield f"{harm_done(study, pick)}."
    if fooled(pick.record) and test.adversary_accuracy is not None:
        yield (
            f"Its own adversary was fooled: it scores {number(test.adversary_accuracy)}, and a fresh "
            f"attacker {number(test.attacker_accuracy)}."
        )
    if pick.rival and pick.matched:
        figures = listed([number(getattr(pick.rival.test, objective)) for objective in OBJECTIVES])
        yield f"The baseline’s decision alone, cut at {pick.rival.threshold:.2f}, keeps up: {figures}."
