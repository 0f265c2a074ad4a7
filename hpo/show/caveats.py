"""What a model's figures do not show: what it estimates, who loses by it, and what else does as well."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from hpo.config.definition import Definition
from hpo.front import earlier
from hpo.front.choice import compromise
from hpo.front.compare import (
    AS_WELL,
    Baseline,
    Loss,
    fooled,
    harmful_rates,
    is_useful,
    losses,
    matching_threshold,
    still_rising,
)
from hpo.front.front import Front, positive_rate
from hpo.front.objectives import favourable_class, objectives_of
from hpo.front.pick import Pick
from hpo.front.records import Record
from hpo.front.verdicts import changed_decisions
from trainers.data.leakage import LEAKED_TARGET
from trainers.disclosure import AttributeEstimate, Disclosure
from trainers.display import figure

COLUMNS_NAMED, GROUPS_NAMED, GROUPS_CHANGED = 3, 2, 4
"""The most that one sentence lists."""
MINOR = 0.2
"""A column that changes less than this share of what the first one changes is not named."""
UNEQUAL = 2
"""A ratio of two groups' false match rates that is worth a sentence."""


def warnings(front: Front, pick: Pick) -> Iterator[str]:
    """What must be read before the figures."""
    definition, record, baseline = front.definition, pick.record, Baseline.of(front)
    yield from (note for note in definition.data.notes if note.startswith(LEAKED_TARGET))
    if front.withdrawal:
        yield f"The study’s limits are not guaranteed: {front.withdrawal}."
    yield from earlier.record_marks(record)
    if baseline and not is_useful(front, record):
        who = "This model" if is_useful(front, baseline.records[0]) else "The baseline"
        yield f"{who} is little or no better than guessing, so a small gap or leak is no gain."
    if front.baseline and front.misses_rate(record):
        yield (
            f"Its gap is not comparable: it decides {positive_rate(record):.0%} of validation rows "
            f"positive, and the baseline {positive_rate(front.baseline):.0%}."
        )
    if front.guarantee and front.guarantee.trial is None:
        yield "No model passed the test of the study’s limits."
    if still_rising(record) and "attacker_accuracy" in objectives_of(definition):
        yield "Attacker accuracy is still rising with more rows, so it may be too low."
    if pick.by_default and record is front.baseline and not definition.file.limits:
        yield from _passed_over(front, record)
    if baseline and record not in baseline.records and "fairness_gap" in objectives_of(definition):
        yield from _harm(definition, record, baseline)
    yield from disclosures(definition, record)[:1]


def cautions(front: Front, record: Record) -> Iterator[str]:
    """What may be read after them."""
    test, baseline = record.result.test, Baseline.of(front)
    yield from disclosures(front.definition, record)[1:]
    if baseline and record not in baseline.records:
        if "fairness_gap" in objectives_of(front.definition):
            yield from _leniency(front.definition, record, baseline)
        yield from _changes(front, record)
        yield from _baselines_leak(front, record, baseline)
        yield from _threshold(front, record)
    if baseline:
        yield from _price(front, record, baseline)
    # Verification's gap compares true matches alone.
    if (ratio := test.extra.get("highest FPR over lowest", 1)) >= UNEQUAL:
        yield f"One group’s false match rate is {ratio:.1f} times another’s; the gap omits this."
    if fooled(record) and test.adversary_accuracy is not None:
        yield (
            f"The adversary used in training scores only {figure(test.adversary_accuracy)}. It was "
            f"fooled: an attacker trained afterwards scores {figure(test.attacker_accuracy)}."
        )


def _passed_over(front: Front, baseline: Record) -> Iterator[str]:
    if front.levels_down(otherwise := compromise(front.members, baseline, front.references)):
        yield (
            f"Only the baseline qualifies: better compromises, such as trial {otherwise.trial}, give "
            "the worst-served group the favourable outcome less often."
        )


def _harm(definition: Definition, record: Record, baseline: Baseline) -> Iterator[str]:
    """A gap also closes when the better-served group loses."""
    if lost := losses(baseline.groups, record.result.test.groups, harmful_rates(definition)):
        who = "One group does" if len(lost) == 1 else f"{len(lost)} groups do"
        yield f"{who} worse: {_losses(definition, lost)}."


def _leniency(definition: Definition, record: Record, baseline: Baseline) -> Iterator[str]:
    """It also closes by errors in a group's favour."""
    classes, wanted = definition.data.target.classes, favourable_class(definition)
    if len(classes) != 2 or wanted is None:
        return
    if lost := losses(baseline.groups, record.result.test.groups, ["fpr" if wanted else "tpr"]):
        yield f"More people are wrongly given “{classes[wanted]}”: {_losses(definition, lost)}."


def _losses(definition: Definition, lost: Sequence[Loss]) -> str:
    rates = {"utility": objectives_of(definition)["utility"].name, "tpr": "TPR", "fpr": "FPR"}
    parts = []
    for rate, alike in groupby(lost[:GROUPS_NAMED], key=lambda loss: loss.rate):
        groups = (f"“{loss.group}” {figure(loss.before)}→{figure(loss.after)}" for loss in alike)
        parts.append(f"{rates[rate]} for {', '.join(groups)}")
    return ", ".join(parts)


def _changes(front: Front, record: Record) -> Iterator[str]:
    """Whose decisions differ from the baseline's."""
    assert front.baseline
    data, named = front.definition.data, []
    weights = front.references.weights if front.references else ()
    for group, up, down in changed_decisions(record.result, front.baseline.result, weights)[:GROUPS_CHANGED]:
        who = f"rows with {data.sensitive.name} “{group}”" if data.sensitive.class_count > 1 else "all rows"
        ways = ""
        if len(classes := data.target.classes) == 2:
            ways = f" ({up:.1%} to “{classes[1]}”, {down:.1%} to “{classes[0]}”)"
        named.append(f"{up + down:.1%} of {who}{ways}")
    if named:
        weighted = ", and by weight" if weights else ""
        yield f"Against the baseline{weighted}, the decision changes for {'; '.join(named)}."


def _baselines_leak(front: Front, record: Record, baseline: Baseline) -> Iterator[str]:
    """Features can leak less than unpenalised features, and still more than the model in use."""
    if baseline.like(record).trial is None or "attacker_accuracy" not in objectives_of(front.definition):
        return
    seeds = [seed.result for seed in baseline.records]
    leaks = {"better": "less", "worse": "more", "unclear": "neither clearly more nor less"}
    yield (
        f"The baseline itself releases {seeds[0].releases}, on which the attacker reaches "
        f"{baseline.estimate('attacker_accuracy')}. This model leaks "
        f"{leaks[baseline.verdict(record, 'attacker_accuracy', seeds)]}."
    )


def _price(front: Front, record: Record, baseline: Baseline) -> Iterator[str]:
    """A baseline that the search has clearly beaten would hide some of the price."""
    if not front.members or (most := front.members[0]) is record:
        return
    if most not in baseline.records and baseline.compare(most, "utility")[1] == "better":
        yield (
            f"Trial {most.trial} is more useful than the baseline, so count the price from its "
            f"{objectives_of(front.definition)['utility'].name} of {figure(most.result.test.utility)}."
        )


def _threshold(front: Front, record: Record) -> Iterator[str]:
    """A gain that a moved threshold also gives is not the method's."""
    if not (point := matching_threshold(front, record)):
        return
    objectives = objectives_of(front.definition).values()
    figures = ", ".join(f"{each.word} {figure(getattr(point.test, each.key))}" for each in objectives)
    alone = "" if record.result.certificate else ", if its decision is all that you need"
    yield (
        f"Moving the baseline’s threshold to a probability of {point.threshold:.2f} does as well, "
        f"within {AS_WELL}{alone} ({figures})."
    )


def disclosures(definition: Definition, record: Record) -> list[str]:
    """Of a model that estimates an attribute, or was fitted to erase one. The most important comes first."""
    sentences, file, recipe = [], definition.file, record.recipe
    disclosure, method = record.result.disclosure, definition.methods[recipe.method]
    names = (
        list(_best(disclosure.estimates)) if disclosure else earlier.estimated_attributes(definition, record)
    )
    if names:
        sentences.append(_estimation(names, disclosure or Disclosure(), decides=method.decides_by_estimates))
    erases = method.erases or file.task in ("verification", "perturbation", "embedding")
    if erases and recipe.beta > 0:
        sentences.append(
            f"The erasure holds only for people like those it was fitted to: for others, the release can "
            f"give {file.data.private.title} away."
        )
    if method.decides_by_estimates and disclosure and disclosure.columns:
        column, share = next(iter(disclosure.columns.items()))
        percent = f"{share:.0%}" if share >= 0.01 else "under 1%"
        estimates = "estimates rest" if len(names) > 1 else "estimate rests"
        sentences.append(
            f"Its {estimates} most on {column}. Shuffling that column there, and nowhere else, changes "
            f"{percent} of the decisions."
        )
    if names:
        sentences.append(
            f"Whoever holds the exported files can extract the classifier{'s' * (len(names) > 1)} of "
            f"{_listed(names)}, and apply {'them' if len(names) > 1 else 'it'} to anyone’s inputs."
        )
    return [*sentences, *earlier.exact_cuts(definition, record, estimates=bool(names))]


def _estimation(names: list[str], disclosure: Disclosure, *, decides: bool) -> str:
    verb = "It decides partly" if decides else "It adjusts each release"
    sentence = f"{verb} by its {'estimates' if len(names) > 1 else 'estimate'} of {_listed(names)}"
    if estimates := _best(disclosure.estimates).values():
        sentence += f" (balanced accuracy {_listed(f'{estimate.accuracy:.2f}' for estimate in estimates)})"
    least = MINOR * max(disclosure.columns.values(), default=0)
    if columns := [name for name, share in disclosure.columns.items() if share >= least][:COLUMNS_NAMED]:
        return f"{sentence}, drawn mostly from {_listed(columns)}."
    return f"{sentence}, drawn from its inputs."


def _best(estimates: Iterable[AttributeEstimate]) -> dict[str, AttributeEstimate]:
    """An attribute that is both sensitive and private is estimated twice. The better estimate counts."""
    best: dict[str, AttributeEstimate] = {}
    for estimate in estimates:
        best[estimate.name] = max(best.get(estimate.name, estimate), estimate, key=lambda one: one.accuracy)
    return best


def _listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last
