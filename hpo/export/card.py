"""The model card: what the model gives out, how it was picked, its figures, and what they do not cover."""

import json
from dataclasses import dataclass
from statistics import median
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hpo.config.definition import LOCATIONS
from hpo.front.compare import Estimate
from hpo.front.front import Front
from hpo.front.objectives import task_of
from hpo.front.pareto_testing import Guarantee
from hpo.front.pick import Pick
from hpo.show.guarantee import population
from hpo.show.markdown import as_markdown, escaped
from hpo.show.summary import Summary
from trainers.display import (
    ATTACKER_TPR,
    Block,
    Strong,
    Table,
    calibration_blocks,
    figure,
    finding_table,
    group_table,
    in_brief,
    named_figures,
)
from trainers.inputs.readers import TableReader
from trainers.metrics.results import Figures, Objectives
from trainers.serving.manifest import FORMAT, Manifest
from trainers.settings import public_name
from trainers.transfer import held_out_share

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
        columns = {name: [seed[name] for seed in trained] for name in Objectives.model_fields if trained}
        return {name: (min(values), median(values), max(values)) for name, values in columns.items()}

    @property
    def blocks(self) -> list[Block]:
        """The card in brief, for the terminal."""
        summary, test = self.summary, self.pick.record.result.test
        blocks: list[Block] = [task_of(self.front.definition), Strong(f"{summary.title}.", self.pick.reason)]
        blocks += summary.blocks(short_names=True)
        if test.attacker_tpr is not None and "attacker_accuracy" in summary.objectives:
            blocks.append(f"The {ATTACKER_TPR} is {figure(test.attacker_tpr)}.")
        if "fairness_gap" in summary.objectives:
            blocks.append(group_table(test.groups))
        blocks.append(self._tables["seeds"])
        if diverged := self.other_seeds.count(None):
            blocks.append(f"Of the {len(self.other_seeds)} other seeds, {diverged} diverged.")
        return blocks

    @property
    def _tables(self) -> dict[str, Table]:
        result, objectives, definition = (
            self.pick.record.result,
            self.summary.objectives,
            self.front.definition,
        )
        test, private, curve = result.test, definition.file.data.private, result.test.attacker_curve
        classes = "" if private.each or private.is_cut else f" ({', '.join(definition.data.private.classes)})"
        attackers = {f"attacker: {name}": accuracy for name, accuracy in test.attackers.items()}
        reproduced = [key for key in objectives if key != "attacker_accuracy"]
        runs: dict[str, Figures | Reproduced] = {"recorded in the study": test}
        runs |= {"onnxruntime" if run.runtime == "onnx" else run.runtime: run for run in self.reproduced}
        return {
            "figures": Table(
                ["", "test", "validation", "what is measured"],
                [
                    [
                        each.word,
                        Estimate.of(test, key).cell,
                        Estimate.of(result.validation, key).cell,
                        each.definition,
                    ]
                    for key, each in objectives.items()
                ],
            ),
            "extra": named_figures(["also on test rows", ""], test.extra),
            "findings": finding_table(test, ("AUC", "TPR", "FPR", "threshold")),
            "groups": group_table(test.groups),
            "seeds": Table(
                ["other seeds", "least", "median", "greatest"],
                [
                    [each.name, *map(figure, sorted(each.reading(value) for value in self.spread[key]))]
                    for key, each in objectives.items()
                    if self.spread
                ],
            ),
            "attackers": named_figures(
                [f"who infers {private.title}{classes}", "balanced accuracy, test"],
                attackers | self.summary.other_attackers,
            ),
            "curve": named_figures(
                ["rows that the attacker learns from", "balanced accuracy, test"],
                dict(zip(map("{:,}".format, curve.rows), curve.accuracies, strict=True)) if curve else {},
            ),
            "splits": Table(
                ["split", "rows", "independent people"],
                [[split.split, f"{split.rows:,}", f"{split.groups:,}"] for split in definition.data.splits],
            ),
            "reproduced": Table(
                ["", *(objectives[key].word for key in reproduced)],
                [
                    [name, *(f"{objectives[key].reading(getattr(run, key)):.4f}" for key in reproduced)]
                    for name, run in runs.items()
                ],
            ),
        }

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
            "reproduced": [run.model_dump() for run in self.reproduced],
            "other_seeds": [seed and seed.model_dump() for seed in self.other_seeds],
            "study": settings,
            "versions": definition.versions,
        }
        return json.dumps({"format": FORMAT} | self.row | more, indent=1) + "\n"

    def markdown(self) -> str:
        pages = Environment(
            loader=PackageLoader("hpo.export", "."),
            undefined=StrictUndefined,
            finalize=escaped,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        pages.filters |= {"figure": figure}
        definition, record = self.front.definition, self.pick.record
        method, reader = definition.methods[record.recipe.method], self.manifest.reader
        return pages.get_template(f"{CARD}.jinja").render(
            card=self,
            file=definition.file,
            data=definition.data,
            record=record,
            test=record.result.test,
            private=definition.file.data.private.title,
            covered=population(definition, gap=False),
            task=task_of(definition),
            summary=as_markdown(*self.summary.blocks()),
            reference=self.front.references and self.front.references.test,
            tables={name: as_markdown(table) for name, table in self._tables.items()},
            calibration=as_markdown(*calibration_blocks(record.result.test.groups)),
            attacker_tpr=ATTACKER_TPR,
            cuts_score=record.recipe.bottleneck.kind != "decision"
            and (method.plain or not method.decides_by_estimates),
            method=method,
            held_out=held_out_share(definition.data.splits[0].rows),
            columns=[column.name for column in reader.encoder.columns]
            if isinstance(reader, TableReader) and reader.encoder.raw
            else definition.data.columns,
            manifest=self.manifest,
            kind=self.manifest.task,
        )
