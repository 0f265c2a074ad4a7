"""All that is said of one model. The report, the terminal, the model card and the dashboard print this."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, get_args

from hpo.front.baseline import is_users_model
from hpo.front.choice import compromise, standing
from hpo.front.compare import AS_WELL, Baseline, Estimate, fooled, harms, is_useful, matching_threshold
from hpo.front.disclosure import disclosures
from hpo.front.earlier import record_marks
from hpo.front.figures import figure
from hpo.front.front import Front
from hpo.front.guarantee import assurance, population
from hpo.front.objectives import Key, Objective, objectives_of
from hpo.front.pareto_testing import Guarantee
from hpo.front.pick import Pick, pick
from hpo.front.records import Record
from hpo.front.verdicts import Verdict, changed_decisions

LEAKED_TARGET = "The target can be read off the input"
"""How that note on a study's data begins."""
GROUPS_NAMED, GROUPS_CHANGED = 2, 4
UNEQUAL = 2
"""A ratio of two groups' false match rates that is worth a sentence."""
CHANGES = {"better": "better", "worse": "worse", "unclear": "no clear change", None: ""}


class Row(NamedTuple):
    """One objective on test rows."""

    objective: Objective
    model: Estimate
    baseline: Estimate | None
    verdict: Verdict | None
    """None where a comparison would mislead."""
    comparable: bool = True

    @property
    def change(self) -> str:
        return CHANGES[self.verdict] if self.comparable else "not comparable"


@dataclass(frozen=True)
class Summary:
    front: Front
    pick: Pick

    @classmethod
    def of(cls, front: Front, trial: int | None = None) -> Self:
        """Of the recommended model, or of the one named."""
        return cls(front, pick(front, trial=trial))

    @property
    def record(self) -> Record:
        return self.pick.record

    @cached_property
    def objectives(self) -> dict[Key, Objective]:
        return objectives_of(self.front.definition)

    @cached_property
    def baseline(self) -> Baseline | None:
        return Baseline.of(self.front)

    @property
    def is_baseline(self) -> bool:
        return self.baseline is not None and self.record in self.baseline.records

    @property
    def title(self) -> str:
        recommended = self.record is self.front.recommended
        name = f"trial {self.record.trial}{', the baseline' * self.is_baseline}"
        return f"Recommended: {name}" if recommended else name.capitalize()

    @property
    def releases(self) -> str:
        """With the number of directions in which features really vary: 32 copies of one score have 1."""
        result = self.record.result
        width = result.test.extra.get("effective width")
        return result.releases if width is None else f"{result.releases}, effectively {width:.0f}"

    @property
    def baseline_releases(self) -> str:
        return self.baseline.like(self.record)[0] if self.baseline else ""

    @property
    def baseline_is(self) -> str:
        """In a word or two. A parameter of the user's own method may be a penalty, so it is named."""
        if not (record := self.front.baseline):
            return ""
        if is_users_model(record, self.front.definition):
            return "your model"
        settings = (f"{name} {value}" for name, value in record.recipe.own.items())
        return ", ".join(settings) or "utility only"

    @cached_property
    def rows(self) -> list[Row]:
        return list(map(self._row, self.objectives.values()))

    @property
    def table(self) -> list[list[str]]:
        """The rows as text, under a heading."""
        releases = ["output", self.releases, self.baseline_releases, ""]
        return [
            ["", f"trial {self.record.trial}", f"baseline ({self.baseline_is})", ""],
            releases,
            *(
                [row.objective.label, str(row.model), str(row.baseline or ""), row.change]
                for row in self.rows
            ),
        ]

    @property
    def confidence(self) -> str:
        return f"{100 * self.front.definition.file.metrics.confidence:g}%"

    @property
    def basis(self) -> str:
        """How sure the figures are."""
        rows = next(split.rows for split in self.front.definition.data.splits if split.split == "test")
        return f"On {rows:,} test rows, with {self.confidence} confidence intervals."

    @cached_property
    def bound(self) -> float | None:
        """A model that a fixed rule picked shares its risk with no other."""
        shared, certificate = certified(self.front).get(self.record.trial), self.record.result.certificate
        if shared is None or certificate is None or not self.pick.by_default or self.record.outdated:
            return shared
        return certificate.bound(1 - self.front.definition.file.metrics.confidence)

    @property
    def guarantee(self) -> Guarantee | None:
        """The test of the study's limits, if this is the model that it proved them of."""
        guarantee = None if self.front.withdrawal else self.front.guarantee
        return guarantee if guarantee and guarantee.trial == self.record.trial else None

    @property
    def awaits_test(self) -> bool:
        """Whether an export with no pick would test the study's limits, and is expected to give this one."""
        front = self.front
        due = not (front.guarantee or front.withdrawal) and bool(front.testing_order)
        return due and self.record is front.recommended

    @property
    def guaranteed(self) -> str:
        definition, proved = self.front.definition, []
        if tested := self.guarantee:
            has = {"gap": tested.limits.gap is not None, "attacker": tested.limits.attacker is not None}
            proved.append((f"{tested.limits}", population(definition, **has), tested.confidence))
        if self.bound is not None and not (tested and tested.limits.attacker is not None):
            claim = f"no attacker who sees one output exceeds {figure(self.bound)}"
            proved.append((claim, population(definition, gap=False), definition.file.metrics.confidence))
        claims = (
            f"{claim}{f', for {people}' * bool(people)} ({100 * confidence:g}% confidence)"
            for claim, people, confidence in proved
        )
        return _sentence("; ".join(claims) or "nothing; these figures are estimates")

    @property
    def not_guaranteed(self) -> str:
        limits, proved = self.front.definition.file.limits, self.guarantee
        if limits and not proved:
            return _sentence(f"the limits ({limits}){', until export tests them' * self.awaits_test}")
        unproved = []
        if proved or self.bound is not None:
            gap = "fairness_gap" in self.objectives and not (proved and limits.gap is not None)
            unproved += ["utility", *["the gap"] * gap]
        unproved.append("other populations")
        if "attacker_accuracy" in self.objectives:
            unproved.append("stronger attackers" if self.bound is None else "attackers with side information")
        return _sentence(", ".join(unproved))

    @property
    def command(self) -> str:
        by_default = self.pick.by_default and not self.front.definition.file.limits
        trial = "" if self.awaits_test or by_default else f" --trial {self.record.trial}"
        return f"hpo export --study {shlex.quote(self.front.definition.file.name)}{trial} --out model"

    @property
    def assurance(self) -> str | None:
        """What became of the study's limits, in full."""
        return None if self.front.withdrawal else assurance(self.front, self.record)

    @property
    def warnings(self) -> list[str]:
        """What must be read before the figures."""
        found = [note for note in self.front.definition.data.notes if note.startswith(LEAKED_TARGET)]
        if self.front.withdrawal:
            found.append(f"The study’s limits are not guaranteed: {self.front.withdrawal}.")
        found += record_marks(self.record)
        if self.baseline and not is_useful(self.front, self.record):
            who = "This model" if is_useful(self.front, self.baseline.records[0]) else "The baseline"
            found.append(f"{who} is little or no better than guessing, so a small gap or leak is no gain.")
        guarantee = self.front.guarantee
        if guarantee and guarantee.trial is None:
            found.append("No model passed the test of the study’s limits.")
        if still_rising(self.record) and "attacker_accuracy" in self.objectives:
            found.append("Attacker accuracy is still rising with more rows, so it may be too low.")
        return [*found, *self._only_baseline(), *self._harm(), *self._disclosures[:1]]

    @property
    def cautions(self) -> list[str]:
        """What the figures do not show."""
        comparisons = *self._changes(), *self._price(), *self._threshold()
        return [*self._disclosures[1:], *comparisons, *self._false_matches(), *self._adversary()]

    @cached_property
    def _disclosures(self) -> list[str]:
        return disclosures(self.front.definition, self.record)

    def _row(self, objective: Objective) -> Row:
        estimate = Estimate.of(self.record.result.test, objective.key)
        if self.baseline is None:
            return Row(objective, estimate, None, None)
        reference, found = self.baseline.compare(self.record, objective.key)
        if found is None:
            return Row(objective, estimate, reference, None, comparable=False)
        flatters = found == "better" and not is_useful(self.front, self.record)
        return Row(objective, estimate, reference, None if self.is_baseline or flatters else found)

    def _only_baseline(self) -> Iterator[str]:
        front = self.front
        if not (self.pick.by_default and self.record is front.baseline) or front.definition.file.limits:
            return
        if front.levels_down(otherwise := compromise(front.members, self.record, front.references)):
            yield (
                f"Only the baseline qualifies: better compromises, such as trial {otherwise.trial}, give "
                "the worst-served group the favourable outcome less often."
            )

    def _harm(self) -> Iterator[str]:
        """A gap also closes when the better-served group loses."""
        definition, test = self.front.definition, self.record.result.test
        if not self.baseline or self.is_baseline or "fairness_gap" not in self.objectives:
            return
        rates = {"utility": self.objectives["utility"].name, "tpr": "TPR", "fpr": "FPR"}
        lost = harms(self.baseline.groups, test.groups, definition.file.metrics.gap)
        named, last = [], None
        for harm in lost[:GROUPS_NAMED]:
            rate = "" if harm.rate == last else f"{rates[(last := harm.rate)]} for "
            named.append(f"{rate}“{harm.group}” {figure(harm.before)}→{figure(harm.after)}")
        if lost:
            who = "One group does" if len(lost) == 1 else f"{len(lost)} groups do"
            yield f"{who} worse: {', '.join(named)}."

    def _changes(self) -> Iterator[str]:
        """Whose decisions differ from the baseline's."""
        if not self.front.baseline or self.is_baseline:
            return
        data, named = self.front.definition.data, []
        for group, up, down in changed_decisions(self.record.result, self.front.baseline.result)[
            :GROUPS_CHANGED
        ]:
            who = f"{data.sensitive.name} “{group}”" if "fairness_gap" in self.objectives else "all rows"
            ways = ""
            if len(classes := data.target.classes) == 2:
                ways = f" ({up:.1%} to “{classes[1]}”, {down:.1%} to “{classes[0]}”)"
            named.append(f"{up + down:.1%} of {who}{ways}")
        if named:
            yield f"Against the baseline, the decision changes for {'; '.join(named)}."

    def _price(self) -> Iterator[str]:
        """A baseline that the search has clearly beaten would hide some of the price."""
        if not (self.baseline and self.front.members) or (most := self.front.members[0]) is self.record:
            return
        if most not in self.baseline.records and self.baseline.compare(most, "utility")[1] == "better":
            yield (
                f"Trial {most.trial} is more useful than the baseline, so count the price from its "
                f"{self.objectives['utility'].name} of {figure(most.result.test.utility)}."
            )

    def _false_matches(self) -> Iterator[str]:
        """Verification's gap compares true matches alone."""
        ratio = self.record.result.test.extra.get("highest FPR over lowest", 1)
        if ratio >= UNEQUAL:
            yield f"One group’s false match rate is {ratio:.1f} times another’s; the gap omits this."

    def _threshold(self) -> Iterator[str]:
        """A gain that a moved threshold also gives is not the method's."""
        if self.is_baseline or not (point := matching_threshold(self.front, self.record)):
            return
        figures = ", ".join(
            f"{o.word} {figure(getattr(point.test, o.key))}" for o in self.objectives.values()
        )
        alone = "" if self.record.result.certificate else ", if its decision is all that you need"
        yield (
            f"Moving the baseline’s threshold to {point.threshold:.2f} does as well, within {AS_WELL}"
            f"{alone} ({figures})."
        )

    def _adversary(self) -> Iterator[str]:
        test = self.record.result.test
        if fooled(self.record) and test.adversary_accuracy is not None:
            yield (
                f"The adversary used in training scores only {figure(test.adversary_accuracy)}. It was "
                f"fooled: an attacker trained afterwards scores {figure(test.attacker_accuracy)}."
            )


def listed(front: Front, records: Sequence[Record]) -> list[Record]:
    """The baseline, with each of its outputs, and then the other records."""
    baseline = Baseline.of(front)
    first = baseline.outputs if baseline else []
    return [*first, *(record for record in records if record not in first)]


def certified(front: Front, *, everything: bool = False) -> dict[int, float]:
    """By trial, the bound on any attacker. Each shares its risk with all that it was chosen among."""
    if "attacker_accuracy" not in objectives_of(front.definition):
        return {}
    return front.bounds(front.records) | ({} if everything else front.bounds(front.members))


def tags(front: Front, record: Record) -> list[str]:
    """What sets the model apart in a list, in a word each."""
    baseline = front.baseline is not None and record.trial == front.baseline.trial
    off = record not in front.members and not baseline
    words = {
        "baseline": baseline,
        "recommended": record is front.recommended,
        "useless": front.useless(record),
        "dominated": off and front.eligible(record),
        "outdated": record.outdated and not (front.baseline and front.baseline.outdated),
    }
    return [word for word, holds in words.items() if holds]


def still_rising(record: Record) -> bool:
    """Whether an attacker with more rows would probably learn more than the figure says."""
    curve = record.result.test.attacker_curve
    return curve is not None and curve.rising


def picks(front: Front) -> dict[str, Record]:
    """The recommended model, and among those shown the best in each objective, on validation rows."""
    if not front.recommended:
        return {}
    roles = {"utility": "most useful", "fairness_gap": "fairest", "attacker_accuracy": "most private"}
    return {"recommended": front.recommended} | {
        roles[key]: best(front.shown, key) for key in objectives_of(front.definition)
    }


def best(records: Sequence[Record], key: Key) -> Record:
    """On validation rows. Of equals, the more useful."""
    position = get_args(Key).index(key)
    costs = [standing(record.result.validation).costs for record in records]
    return min(zip(records, costs, strict=True), key=lambda pair: (pair[1][position], pair[1]))[0]


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
