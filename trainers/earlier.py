"""Which claims of a study or an export of format 1 or 2 no longer stand, and why.

The rules for reading and splitting rows stay with a study, so scoring it again does not repair everything.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from trainers.plugins import is_plugin

HELD_OUT = "validation", "test", "calibration"
GUESSED = "people were guessed from a column, and the attackers could not learn from what it gives away"


class EarlierRelease(UserWarning):
    """An earlier release exported the model, and its card claims something that no longer stands."""


@dataclass(frozen=True)
class Origin:
    """What an earlier release stored of a study's rows."""

    data: Mapping[str, Any]
    """The `[data]` table."""
    splits: Mapping[str, tuple[int, int]]
    """The rows and the people of each split."""
    guessed_people: bool

    @property
    def seen(self) -> list[str]:
        """The splits that were cut from rows on which the model behind `data.score` may have been trained.

        Which splits the column named was not stored. Those that it lacked have their shares of the
        training rows, give or take one person, so each split that could be such a share counts.
        """
        if not (self.data.get("score") and self.data.get("split")):
            return []
        rows = {name: count for name, (count, _) in self.splits.items()}
        largest_person = 1 + sum(count - people for count, people in self.splits.values())
        drawn = [name for name in HELD_OUT if name in rows and self.data.get(name)]
        found: set[str] = set()
        for cut in (cut for size in (1, 2, 3) for cut in combinations(drawn, size)):
            pool = sum(rows.get(name, 0) for name in ("train", "spare", *cut))
            if all(abs(rows[name] - self.data[name] * pool) <= largest_person for name in cut):
                found.update(cut)
        return [name for name in drawn if name in found or self.data.get("skew")]

    def withdrawal(self, *, gap: bool, attacker: bool, tested_earlier: bool) -> str | None:
        """A clause that says why limits on the gap, the attacker or both are not guaranteed, if so."""
        if "calibration" in self.seen:
            return "the calibration rows were cut from the training rows of the model behind data.score"
        if not tested_earlier:
            return None
        if attacker and self.guessed_people:
            return f"when an earlier release tested them, {GUESSED}"
        rows, people = self.splits.get("calibration", (0, 0))
        named = self.guessed_people or self.data.get("group")
        if gap and (self.data.get("weight") or (named and rows > people)):
            return (
                "an earlier release tested them, and its limit on the gap errs too often when rows are "
                "weighted or some people have many rows"
            )
        return None

    def certifies(self, *, measured_earlier: bool) -> bool:
        """Whether a certified bound on the attackers stands."""
        return "test" not in self.seen and not (measured_earlier and self.guessed_people)

    def marks(self, *, measured_earlier: bool) -> Iterator[str]:
        """What is wrong with the figures of all the study's models."""
        if seen := [name for name in self.seen if name != "calibration"]:
            yield (
                f"The {' and '.join(seen)} rows were cut from the training rows of the model behind "
                "data.score, so figures on them flatter it. Only a new study repairs that."
            )
        if measured_earlier and self.guessed_people:
            yield f"The attackers' figures may be far too low, and certify nothing: {GUESSED}."


def model_marks(method: str) -> Iterator[str]:
    """What is wrong with a model that an earlier release trained, however it is measured."""
    if method == "postprocess":
        yield (
            "An earlier release fitted this model. Its ONNX files can hold a classifier of the groups, and "
            "tree cuts that give away single people's amounts: guard them as you do the training rows."
        )
    if is_plugin(method):
        yield (
            "An earlier release did not check this model's ONNX graph against what your method returned. "
            "The figures are the graph's, and an SVC without probabilities was turned upside down."
        )


def export_marks(folder: Path, format: int, *, attacked: bool, discrete: bool) -> list[str]:
    """From the card and the figures in `folder`, as formats 1 and 2 wrote them. Either may be gone."""
    if format >= 3:
        return []
    card, figures = "", {}
    with suppress(OSError, ValueError):
        card = (folder / "model_card.md").read_text(encoding="utf-8")
    with suppress(OSError, ValueError):
        figures = json.loads((folder / "figures.json").read_bytes())
    study, guarantee = figures.get("study", {}), figures.get("guarantee")
    table = re.findall(r"^\| (\w+) \| ([\d,]+) \| ([\d,]+) \|$", card, re.MULTILINE)
    splits = {
        name: (int(rows.replace(",", "")), int(people.replace(",", ""))) for name, rows, people in table
    }
    origin = Origin(study.get("data", {}), splits, "count as one person" in card)

    marks = list(origin.marks(measured_earlier=attacked))
    if guarantee:
        gap, attacker = (guarantee["limits"][name] is not None for name in ("gap", "attacker"))
        if reason := origin.withdrawal(gap=gap, attacker=attacker, tested_earlier=True):
            marks.insert(0, f"The guarantee of the study's limits in its card is withdrawn: {reason}.")
    if re.search(r"^- .* is unknown", card, re.MULTILINE) and (guarantee or (attacked and discrete)):
        marks.append(
            "What its card guarantees of everyone covers only people whose labels are known and, where its "
            "study lists classes, among those."
        )
    if attacked and (format == 1 or not discrete):
        marks.append("An earlier release measured the attackers' figures in its card, which may be too low.")
    rows, people = splits.get("test", (0, 0))
    if origin.data.get("weight") or ((origin.guessed_people or origin.data.get("group")) and rows > people):
        marks.append("The gap's interval in its card is too narrow if weights or rows a person are skewed.")
    return [*marks, *model_marks(figures.get("params", {}).get("method", ""))]
