"""The model card: what the model gives out, how it was picked, its figures, and what they do not cover."""

import json
from dataclasses import dataclass
from statistics import median
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hpo.config.definition import LOCATIONS
from hpo.front import markdown
from hpo.front.compare import Estimate
from hpo.front.figures import ADVERSARY, ATTACKER_TPR, group_rows, number
from hpo.front.front import Front
from hpo.front.guarantee import population
from hpo.front.objectives import private_name, task_of
from hpo.front.pareto_testing import Guarantee
from hpo.front.pick import Pick
from hpo.front.summary import Summary
from trainers.notebook import in_brief
from trainers.results import Objectives
from trainers.serving.manifest import FORMAT, Manifest
from trainers.settings import public_name

if TYPE_CHECKING:
    from hpo.export.check import Reproduced

CARD, FIGURES = "model_card.md", "figures.json"


@dataclass(frozen=True)
class Card:
    front: Front
    pick: Pick
    manifest: Manifest
    reproduced: "tuple[Reproduced, ...]"
    other_seeds: tuple[Objectives | None, ...]
    """Test figures of the same recipe trained again; None where it diverged."""

    def __repr__(self) -> str:
        record = self.pick.record
        return (
            f"Card({self.front.definition.file.name!r}, trial {record.trial}: {in_brief(record.result.test)})"
        )

    def _repr_markdown_(self) -> str:
        return self.markdown()

    @property
    def row(self) -> dict[str, Any]:
        """The trial as `hpo front --all` gives it, with the bound that its pick allows."""
        row = next(row for row in self.front.rows(everything=True) if row["trial"] == self.pick.record.trial)
        return row | {"test": row["test"] | {"attacker_bound": self.bound}}

    @property
    def summary(self) -> Summary:
        return Summary(self.front, self.pick)

    @property
    def bound(self) -> float | None:
        return self.summary.bound

    @property
    def guarantee(self) -> Guarantee | None:
        """Only if this very model has it."""
        return self.summary.guarantee

    @property
    def spread(self) -> dict[str, tuple[float, float, float]]:
        """Each objective's least, median and greatest value over the other seeds."""
        trained = [figures.model_dump() for figures in self.other_seeds if figures]
        columns = {name: [own[name] for own in trained] for name in Objectives.model_fields if trained}
        return {name: (min(own), median(own), max(own)) for name, own in columns.items()}

    def json(self) -> str:
        definition = self.front.definition
        settings = definition.file.tables()
        for table, key in (location.split(".") for location in LOCATIONS):
            del settings[table][key]
        settings["model"]["backbone"] = definition.file.backbone_name
        settings["model"]["text_encoder"] = public_name(definition.file.model.text_encoder)
        more = {
            "picked": self.pick.reason,
            "guarantee": self.guarantee and self.guarantee.model_dump(),
            "marks": [*self.front.notes, *self.summary.warnings],
            "seed": self.pick.record.recipe.seed,
            "reproduced": [own.model_dump() for own in self.reproduced],
            "other_seeds": [own and own.model_dump() for own in self.other_seeds],
            "study": settings,
            "versions": definition.versions,
        }
        return json.dumps({"format": FORMAT} | self.row | more, indent=1) + "\n"

    def markdown(self) -> str:
        pages = Environment(
            loader=PackageLoader("hpo.export", "."),
            undefined=StrictUndefined,
            finalize=markdown.escaped,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        pages.filters |= {"figure": "{:.3f}".format, "number": number}
        definition, record = self.front.definition, self.pick.record
        return pages.get_template(f"{CARD}.jinja").render(
            card=self,
            file=definition.file,
            data=definition.data,
            record=record,
            test=record.result.test,
            private=private_name(definition),
            covered=population(definition, gap=False),
            task=task_of(definition),
            summary=markdown.summary(self.summary),
            reference=self.front.references and self.front.references.test,
            groups=markdown.table(group_rows(record.result.test)),
            estimate=Estimate.of,
            adversary=ADVERSARY,
            attacker_tpr=ATTACKER_TPR,
            manifest=self.manifest,
            kind=self.manifest.task,
        )
