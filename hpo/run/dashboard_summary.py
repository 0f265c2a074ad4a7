"""What the dashboard says of a study, as its attributes. Unlike a note, those cannot be edited and stored."""

from hpo.front.front import Front
from hpo.front.pick import explain_empty, picks
from hpo.show.summary import Row, Summary


def study_attributes(front: Front) -> dict[str, str]:
    """At most five, which is as many as the dashboard shows at once."""
    if not (front.recommended and front.baseline):
        return {"No model is recommended": explain_empty(front)}
    model = Summary.of(front)
    others = {"baseline": front.baseline} | picks(front)
    del others["recommended"]
    sentences = {
        model.title: [model.pick.reason, f"Export it with: {model.command}"],
        "Read first": [*front.notes, *model.warnings],
        "Its test figures": [f"Output: {model.releases}.", *map(_beside_baseline, model.rows), model.basis],
        "How far they hold": [
            f"Guaranteed: {model.guaranteed}",
            f"Not guaranteed: {model.not_guaranteed}",
            *filter(None, [model.assurance]),
            *model.cautions,
        ],
        "Other picks": ["; ".join(f"{role}: trial {record.trial}" for role, record in others.items())],
    }
    return {key: "\n".join(lines) for key, lines in sentences.items() if lines}


def _beside_baseline(row: Row) -> str:
    baseline = f", against {row.baseline} for {row.against or 'the baseline'}" * bool(row.baseline)
    return f"{row.objective.name} {row.model}{baseline}{f': {row.change}' * bool(row.change)}."
