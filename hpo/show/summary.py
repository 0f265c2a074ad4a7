"""All that is said of one model. The report, the terminal, the model card and the dashboard print this."""

import shlex
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from hpo.config.search import PARAMETERS
from hpo.front.compare import Baseline, Estimate, is_useful
from hpo.front.front import Front, is_users_model
from hpo.front.objectives import Key, Objective, objectives_of
from hpo.front.pareto_testing import Guarantee
from hpo.front.pick import Pick, pick
from hpo.front.records import Record
from hpo.front.verdicts import Verdict
from hpo.show import caveats
from hpo.show.guarantee import assurance, population
from trainers.display import ADVERSARY, Block, Cell, Items, Strong, Table, figure, finding_table
from trainers.plugins import is_plugin

FEW_HEADLINES = 1
CHANGES = {"better": "better", "worse": "worse", "unclear": "no clear change", None: ""}


class Row(NamedTuple):
    """One objective on test rows."""

    objective: Objective
    model: Estimate
    baseline: Estimate | None
    verdict: Verdict | None
    """None where a comparison would mislead."""
    comparable: bool = True
    against: str = ""
    """The release that `baseline` was measured on, if the baseline releases something else."""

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
        if self.awaits_test:
            return f"Provisional: {name}"
        return f"Recommended: {name}" if recommended else name.capitalize()

    @property
    def releases(self) -> str:
        """With the number of directions in which features really vary: 32 copies of one score have 1."""
        result = self.record.result
        width = result.test.extra.get("effective width")
        return result.releases if width is None else f"{result.releases}, effectively {width:.0f}"

    @property
    def baseline_releases(self) -> str:
        return self.baseline.records[0].result.releases if self.baseline else ""

    @property
    def baseline_is(self) -> str:
        """In a word or two. A parameter of the user's own method may be a penalty, so it is named."""
        if not (record := self.front.baseline):
            return ""
        if is_users_model(record, self.front.definition):
            if self.front.definition.file.model.estimator:
                return "your model, fitted again"
            cut = record.result.disclosure and record.result.disclosure.cut
            return "your model" if cut is None else f"your model, cut at {cut:.3g}"
        parameters = record.recipe.parameters.items() if is_plugin(record.recipe.method) else ()
        settings = (f"{name} {value}" for name, value in parameters if name not in PARAMETERS)
        return ", ".join(settings) or "utility only"

    @cached_property
    def rows(self) -> list[Row]:
        return list(map(self._row, self.objectives.values()))

    @property
    def confidence(self) -> str:
        return f"{100 * self.front.definition.file.metrics.confidence:g}%"

    @property
    def basis(self) -> str:
        """How sure the figures are."""
        rows = next(split.rows for split in self.front.definition.data.splits if split.split == "test")
        return f"{rows:,} test rows; {self.confidence} confidence intervals."

    @cached_property
    def bound(self) -> float | None:
        """A model that a fixed rule picked shares its risk with no other."""
        shared, certificate = self.front.certified().get(self.record.trial), self.record.result.certificate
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
        """Whether the test of the study's limits is still to come, and is expected to give this model."""
        return self.front.awaits_test and self.record is self.front.recommended

    @property
    def guaranteed(self) -> str:
        definition, proved = self.front.definition, []
        privacy = self.objectives.get("attacker_accuracy")
        secret = f" {privacy.scope}" if privacy else ""
        if tested := self.guarantee:
            gap, attacker = tested.limits.most_gap is not None, tested.limits.attacker is not None
            people = population(definition, gap=gap, attacker=attacker)
            claim = f"{tested.limits}{secret * attacker}"
            if gap and (reference := definition.file.metrics.reference) is not None:
                claim += f", each group being set against “{reference}”"
            proved.append((claim, people, tested.confidence))
        if self.bound is not None and not (tested and tested.limits.attacker is not None):
            claim = f"no attacker who sees one output exceeds {figure(self.bound)}{secret}"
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
            test = ". Exporting without --trial tests them, and may pick another trial" * self.awaits_test
            return _sentence(f"the limits ({limits}){test}")
        unproved = []
        if proved or self.bound is not None:
            gap = "fairness_gap" in self.objectives and not (proved and limits.most_gap is not None)
            unproved += [self.objectives["utility"].word]
            unproved += [f"the {self.objectives['fairness_gap'].word}"] if gap else []
        unproved.append("other populations")
        if "attacker_accuracy" in self.objectives:
            unproved.append("stronger attackers" if self.bound is None else "better-informed attackers")
        return _sentence(", ".join(unproved))

    @property
    def command(self) -> str:
        """It exports this very model, which the test of a study's limits might not."""
        by_default = self.pick.by_default and not self.front.definition.file.limits
        trial = "" if by_default else f" --trial {self.record.trial}"
        return f"hpo export --study {shlex.quote(self.front.definition.file.name)}{trial} --out model"

    @property
    def assurance(self) -> str | None:
        """What became of the study's limits, in full."""
        return None if self.front.withdrawal else assurance(self.front, self.record)

    @cached_property
    def _warnings(self) -> list[caveats.Caveat]:
        return list(caveats.warnings(self.front, self.pick))

    @property
    def warnings(self) -> list[str]:
        """What must be read before the figures."""
        return [warning.text for warning in self._warnings]

    @property
    def headlines(self) -> list[str]:
        """In brief, whatever undermines the figures; and whose decisions change, if there is room."""
        lines = [warning.brief or warning.text for warning in self._warnings]
        lines += self._no_gain
        lines += [caution.brief for caution in self._cautions if caution.brief]
        change = caveats.most_changed(self.front, self.record)
        return [*lines, change] if change and len(lines) <= FEW_HEADLINES else lines

    @property
    def details(self) -> list[str]:
        """What the headlines leave unsaid."""
        return [*(warning.text for warning in self._warnings if warning.brief), *self.cautions]

    @property
    def cautions(self) -> list[str]:
        return [caution.text for caution in self._cautions]

    @cached_property
    def _cautions(self) -> list[caveats.Caveat]:
        return list(caveats.cautions(self.front, self.record))

    @property
    def _no_gain(self) -> list[str]:
        if not is_useful(self.front, self.record) or any(row.verdict == "better" for row in self.rows):
            return []
        if not self.is_baseline:
            return ["No objective clearly improves."]
        # Under limits, a baseline that meets them is the answer that was hoped for.
        searched = self.pick.by_default and self.front.records[1:] and not self.front.definition.file.limits
        return ["No trial is preferred to the baseline."] if searched else []

    @property
    def other_attackers(self) -> dict[str, float]:
        """The balanced accuracies on test rows that put the attacker's in scale."""
        found = {ADVERSARY: self.record.result.test.adversary_accuracy}
        if references := self.front.references:
            found["an attacker with the raw input"] = references.test.attacker_on_input
            found["an attacker with the true target alone"] = references.test.attacker_on_label
            found["chance"] = references.test.chance
        return {name: accuracy for name, accuracy in found.items() if accuracy is not None}

    def blocks(self, *, short_names: bool = False) -> list[Block]:
        rows: list[list[Cell]] = [["output", self.releases, self.baseline_releases, ""]]
        for row in self.rows:
            name = row.objective.name if short_names else row.objective.label
            rows.append([name, row.model.cell, row.baseline.cell if row.baseline else "", row.change])
            if row.against:
                rows.append(["compared with", "", row.against, ""])
        heading = ["", f"trial {self.record.trial}", f"baseline ({self.baseline_is})", ""]
        return [
            *map(Strong, (*self.front.notes, *self.warnings)),
            Table(heading, rows, words=range(4)),
            finding_table(self.record.result.test),
            self.basis,
            Strong("Guaranteed:", self.guaranteed),
            Strong("Not guaranteed:", self.not_guaranteed),
            self.assurance or "",
            Items("", self.cautions),
        ]

    def _row(self, objective: Objective) -> Row:
        estimate = Estimate.of(self.record.result.test, objective.key)
        if self.baseline is None:
            return Row(objective, estimate, None, None)
        reference, found = self.baseline.compare(self.record, objective.key)
        if found is None:
            return Row(objective, estimate, reference, None, comparable=False)
        against = self.baseline.like(self.record).name if objective.key == "attacker_accuracy" else ""
        flatters = found == "better" and not is_useful(self.front, self.record)
        return Row(
            objective, estimate, reference, None if self.is_baseline or flatters else found, against=against
        )


class DecisionAlone(Summary):
    """The baseline, if its decision were all that it released."""

    @classmethod
    def of_baseline(cls, front: Front) -> Self | None:
        baseline = Baseline.of(front)
        if not (baseline and (alone := baseline.outputs[1:])):
            return None
        return cls(front, Pick(alone[0], "It is the baseline."))

    @property
    def is_baseline(self) -> bool:
        return True

    @property
    def title(self) -> str:
        return f"Trial {self.record.trial}, the baseline’s decision alone"

    @cached_property
    def _cautions(self) -> list[caveats.Caveat]:
        more = f"Its export also releases {self.baseline_releases}."
        return [
            caveats.Caveat(f"{more} These figures hold only if you pass on nothing but the decision.", more)
        ]


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
