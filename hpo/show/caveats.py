"""What a model's figures do not show: what it estimates, who loses by it, and what else does as well."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from hpo.config.definition import Definition
from hpo.front import earlier
from hpo.front.choice import cautious, compromise
from hpo.front.compare import (
    AS_WELL,
    Baseline,
    Loss,
    Rate,
    fooled,
    harmful_rates,
    is_useful,
    losses,
    matching_threshold,
    still_rising,
)
from hpo.front.front import Front, positive_rate
from hpo.front.objectives import favourable_class, objectives_of, target_of
from hpo.front.pick import Pick
from hpo.front.records import Record
from hpo.front.verdicts import Changed, changed_decisions
from hpo.show.alternatives import departure, outcome, price_against_tuning
from hpo.show.disclosure import disclosures, estimation_in_brief
from trainers.data.checks.leakage import LEAKED_TARGET, LEAKED_TARGET_ADVICE
from trainers.display import figure, guessed_findings, missed_rate, ratio_flags

GROUPS_NAMED, GROUPS_CHANGED = 2, 4
"""The most that one sentence lists."""
UNEQUAL = 2
"""A ratio of two groups' false match rates that is worth a sentence."""


class Caveat(NamedTuple):
    text: str
    brief: str = ""
    """For a report's first screen. A warning without one stands there in full, and a caution not at all."""


def warnings(front: Front, pick: Pick) -> Iterator[Caveat]:
    """What must be read before the figures."""
    definition, record, baseline = front.definition, pick.record, Baseline.of(front)
    for note in definition.data.notes:
        if note.startswith(LEAKED_TARGET):
            inputs = note.removeprefix(LEAKED_TARGET).removesuffix(f" alone. {LEAKED_TARGET_ADVICE}")
            yield Caveat(note, f"Leaked target: input{inputs}.")
    if sentence := departure(front):
        yield Caveat(sentence, "The baseline is unlike the fitted model that you gave.")
    if front.withdrawal:
        yield Caveat(
            f"The study’s limits are not guaranteed: {front.withdrawal}.",
            "The study’s limits are not guaranteed.",
        )
    yield from map(Caveat, earlier.record_marks(record))
    if baseline and not is_useful(front, record):
        who = "This model" if is_useful(front, baseline.records[0]) else "The baseline"
        yield Caveat(f"{who} is little or no better than guessing, so a small gap or leak is no gain.")
    else:
        yield from map(Caveat, guessed_findings(record.result.test))
    if missed := front.missed_rates(record):
        finding, rate, usual = missed[0]
        yield Caveat(
            f"Its gap is not comparable: it decides {rate:.0%} of validation rows "
            f"positive{_in(finding)}, and the baseline {usual:.0%}."
        )
    elif stated := definition.file.metrics.stated_rate:
        rates = (positive_rate(record, name) for name in definition.file.data.target.findings or (None,))
        furthest = max(rates, key=lambda rate: abs(rate - stated))
        yield from map(Caveat, filter(None, [missed_rate(furthest, stated)]))
    yield from map(Caveat, ratio_flags(record.result.test))
    if front.guarantee and front.guarantee.trial is None:
        yield Caveat("No model passed the test of the study’s limits.")
    if pick.by_default and not (front.guarantee or front.testing_order):
        unmet = definition.file.limits.excess(cautious(record.result.validation)) > 0
        yield from [Caveat("No model is shown to meet the study’s limits.")] * unmet
    yield from _beyond_limits(definition, record)
    if still_rising(record) and "attacker_accuracy" in objectives_of(definition):
        yield Caveat(
            "Attacker accuracy is still rising with more rows, so it may be too low.",
            "Attacker accuracy is still rising.",
        )
    if pick.by_default and record is front.baseline and not definition.file.limits:
        yield from map(Caveat, _passed_over(front, record))
    if baseline and record not in baseline.records and "fairness_gap" in objectives_of(definition):
        yield from _harm(definition, record, baseline)
    for sentence in disclosures(definition, record)[:1]:
        yield Caveat(sentence, estimation_in_brief(definition, record))


def most_changed(front: Front, record: Record) -> str | None:
    """In a few words, the group whose decisions differ most from the baseline's."""
    if front.definition.data.sensitive.class_count < 2 or not (changes := _changed(front, record)):
        return None
    group, up, down, finding = changes[0]
    return f"Decisions change for {up + down:.1%} of “{group}”{_in(finding)}." if up + down else None


def cautions(front: Front, record: Record) -> Iterator[Caveat]:
    """What may be read after them."""
    test, baseline = record.result.test, Baseline.of(front)
    yield from map(Caveat, filter(None, [outcome(front, record)]))
    yield from map(Caveat, disclosures(front.definition, record)[1:])
    for text in price_against_tuning(front, record):
        clearly = baseline and front.tuned and baseline.compare(front.tuned, "utility")[1] == "better"
        yield Caveat(text, "Tuning alone beats your model." if clearly else "")
    if baseline and record not in baseline.records:
        if "fairness_gap" in objectives_of(front.definition):
            yield from _leniency(front.definition, record, baseline)
        yield from map(Caveat, _changes(front, record))
        yield from _baselines_leak(front, record, baseline)
        yield from _threshold(front, record)
    if baseline:
        yield from _price(front, record, baseline)
    # Verification's gap compares true matches alone.
    if (ratio := test.extra.get("highest FPR over lowest", 1)) >= UNEQUAL:
        unequal = f"One group’s false match rate is {ratio:.1f} times another’s"
        yield Caveat(f"{unequal}; the gap omits this.", f"{unequal}.")
    if fooled(record) and test.adversary_accuracy is not None:
        yield Caveat(
            f"The adversary used in training scores only {figure(test.adversary_accuracy)}. It was "
            f"fooled: an attacker trained afterwards scores {figure(test.attacker_accuracy)}."
        )


def _beyond_limits(definition: Definition, record: Record) -> Iterator[Caveat]:
    limits = definition.file.limits
    most = {"fairness_gap": limits.most_gap, "attacker_accuracy": limits.attacker}
    for key, objective in objectives_of(definition).items():
        if (limit := most.get(key)) is not None and getattr(record.result.test, key) > limit:
            yield Caveat(f"On test rows, its {objective.name} misses the study’s limit.")


def _passed_over(front: Front, baseline: Record) -> Iterator[str]:
    if front.levels_down(otherwise := compromise(front.members, baseline, front.references)):
        yield (
            f"Only the baseline qualifies: better compromises, such as trial {otherwise.trial}, give "
            "the worst-served group the favourable outcome less often."
        )


def _harm(definition: Definition, record: Record, baseline: Baseline) -> Iterator[Caveat]:
    """A gap also closes when the better-served group loses."""
    if lost := losses(baseline.groups, record.result.test.groups, partial(harmful_rates, definition)):
        who = "One group does" if len(lost) == 1 else f"{len(lost)} groups do"
        if definition.data.target.findings and len(lost) > 1:
            who = f"In {len(lost)} cases a group does"
        brief = f"{who} worse: {_losses(definition, lost[:1])}." if lost[1:] else ""
        yield Caveat(f"{who} worse: {_losses(definition, lost)}.", brief)


def _leniency(definition: Definition, record: Record, baseline: Baseline) -> Iterator[Caveat]:
    """It also closes by errors in a group's favour."""

    def lenient(finding: str | None) -> list[Rate]:
        wanted = favourable_class(definition, finding)
        if len(target_of(definition, finding).classes) != 2 or wanted is None:
            return []
        return ["fpr" if wanted else "tpr"]

    if lost := losses(baseline.groups, record.result.test.groups, lenient):
        wanted = favourable_class(definition)
        given = "the favourable outcome" if wanted is None else f"“{definition.data.target.classes[wanted]}”"
        fairer = baseline.compare(record, "fairness_gap")[1] == "better"
        yield Caveat(
            f"More people are wrongly given {given}: {_losses(definition, lost)}.",
            f"More are wrongly favoured: {_losses(definition, lost[:1])}." * fairer,
        )


def _in(finding: str | None) -> str:
    return f" in {finding}" if finding else ""


def _losses(definition: Definition, lost: Sequence[Loss]) -> str:
    rates = {"utility": objectives_of(definition)["utility"].name, "tpr": "TPR", "fpr": "FPR"}
    if definition.data.target.findings:
        rates["utility"] = rates["utility"].removeprefix("mean ")
    parts = []
    for rate, alike in groupby(lost[:GROUPS_NAMED], key=lambda loss: loss.rate):
        groups = (f"{loss.group} {figure(loss.before)}→{figure(loss.after)}" for loss in alike)
        parts.append(f"{rates[rate]} for {', '.join(groups)}")
    return ", ".join(parts)


def _changed(front: Front, record: Record) -> list[Changed]:
    if not (front.baseline and front.references):
        return []
    return changed_decisions(record.result, front.baseline.result, front.references.weights)


def _changes(front: Front, record: Record) -> Iterator[str]:
    """Whose decisions differ from the baseline's."""
    data, named = front.definition.data, []
    for group, up, down, finding in _changed(front, record)[:GROUPS_CHANGED]:
        who = f"rows with {data.sensitive.name} “{group}”" if data.sensitive.class_count > 1 else "all rows"
        ways = ""
        if len(classes := target_of(front.definition, finding).classes) == 2:
            ways = f" ({up:.1%} to “{classes[1]}”, {down:.1%} to “{classes[0]}”)"
        named.append(f"{up + down:.1%} of {who}{_in(finding)}{ways}")
    if named:
        weighted = ", and by weight" if front.references and front.references.weights else ""
        yield f"Against the baseline{weighted}, the decision changes for {'; '.join(named)}."


def _baselines_leak(front: Front, record: Record, baseline: Baseline) -> Iterator[Caveat]:
    """Features can leak less than unpenalised features, and still more than the model in use."""
    if baseline.like(record).trial is None or "attacker_accuracy" not in objectives_of(front.definition):
        return
    seeds = [seed.result for seed in baseline.records]
    leaks = {"better": "less", "worse": "more", "unclear": "neither clearly more nor less"}
    found = baseline.verdict(record, "attacker_accuracy", seeds)
    yield Caveat(
        f"The baseline itself releases {seeds[0].releases}, on which the attacker reaches "
        f"{baseline.estimate('attacker_accuracy')}. This model leaks {leaks[found]}.",
        "It leaks more than the baseline itself." * (found == "worse"),
    )


def _price(front: Front, record: Record, baseline: Baseline) -> Iterator[Caveat]:
    """A baseline that the search has clearly beaten would hide some of the price."""
    if not front.members or (most := front.members[0]) is record:
        return
    if (
        most is not front.tuned
        and most not in baseline.records
        and baseline.compare(most, "utility")[1] == "better"
    ):
        utility = objectives_of(front.definition)["utility"]
        yield Caveat(
            f"Trial {most.trial} is more useful than the baseline, so count the price from its "
            f"{utility.name} of {figure(utility.reading(most.result.test.utility))}.",
            f"Trial {most.trial} is more useful than the baseline.",
        )


def _threshold(front: Front, record: Record) -> Iterator[Caveat]:
    """A gain that a moved threshold also gives is not the method's."""
    if not (point := matching_threshold(front, record)):
        return
    objectives = objectives_of(front.definition).values()
    figures = ", ".join(
        f"{each.word} {figure(each.reading(getattr(point.test, each.key)))}" for each in objectives
    )
    alone = "" if record.result.certificate else ", if its decision is all that you need"
    yield Caveat(
        f"Moving the baseline’s threshold to a probability of {point.threshold:.2f} does as well, "
        f"within {AS_WELL}{alone} ({figures}).",
        "A moved threshold does as well.",
    )
