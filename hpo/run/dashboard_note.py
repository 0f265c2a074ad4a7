"""Each study's note in the dashboard opens with its summary. That is never stored, so it is never stale."""

from typing import Any

import bottle

from hpo.config.definition import Definition
from hpo.front.compare import Baseline, Estimate
from hpo.front.front import Front
from hpo.front.objectives import objectives_of, task_of
from hpo.front.pick import explain_empty, picks
from hpo.show.markdown import Markdown, as_markdown
from hpo.show.summary import Summary
from hpo.study.stored import StoredStudy
from hpo.workspace import Workspace
from trainers.display import Cell, Table

STUDY = "/api/studies/<study_id:int>"
DIVIDER = "*The text above is written from the trials. Your own notes go below.*"


def study_note(front: Front) -> str:
    """The recommended model, the baseline and the picks."""
    if not (front.recommended and (baseline := Baseline.of(front))):
        return as_markdown(explain_empty(front))
    model, objectives = Summary.of(front), objectives_of(front.definition).values()
    rows: list[list[Cell]] = []
    for role, record in [*(("baseline", output) for output in baseline.outputs), *picks(front).items()]:
        figures = (Estimate.of(record.result.test, each.key).cell for each in objectives)
        rows.append([role, str(record.trial), record.result.releases, *figures])
    return as_markdown(
        Markdown(f"## {model.title}"),
        f"{task_of(front.definition)} {model.pick.reason}",
        *model.blocks(),
        Markdown(f"Export it with:\n\n    {model.command}"),
        Markdown("## The baseline and the picks"),
        Table(["", "trial", "output", *(f"{each.name} {each.arrow}" for each in objectives)], rows),
        "These are test figures. The dashboard’s plots show validation figures, which flatter the best.",
    )


class Notes:
    """A Bottle plugin."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._written: set[str] = set()
        """Every line of a summary that was served."""

    def __call__(self, view: Any) -> Any:
        def answer(**arguments: Any) -> Any:
            request = bottle.request
            route = request.method, request.route.rule
            if route == ("PUT", f"{STUDY}/note") and isinstance(request.json.get("body"), str):
                request.json["body"] = self._typed_by_user(request.json["body"])
            response = view(**arguments)
            if route == ("GET", STUDY) and "note" in response and (front := self._front(response["name"])):
                self._describe(response, front)
            return response

        return answer

    def _front(self, name: str) -> Front | None:
        if not (queue := self._workspace.database.open(name)):
            return None
        definition = Definition.of(queue)
        return StoredStudy(self._workspace, queue, definition, definition.file).front()

    def _describe(self, study: dict[str, Any], front: Front) -> None:
        # The dashboard leaves no room between a table's columns.
        summary = study_note(front).replace(" | ", "&emsp; | ")
        self._written.update(summary.splitlines())
        study["note"]["body"] = "\n\n".join([summary, DIVIDER, study["note"]["body"]])
        # The page that a study opens on shows its attributes, and not its note.
        named = ({"baseline": front.baseline} if front.baseline else {}) | picks(front)
        study["user_attrs"][:0] = [{"key": role, "value": f"trial {r.trial}"} for role, r in named.items()]

    def _typed_by_user(self, note: str) -> str:
        """What was typed above the divider is kept too."""
        above, divider, below = note.partition(DIVIDER)
        if not divider:
            return note
        typed = [line for line in above.splitlines() if line not in self._written]
        return "\n".join([*typed, below.lstrip("\n")])
