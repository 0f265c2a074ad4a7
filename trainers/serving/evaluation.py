"""The three objectives of an exported model, measured from what it gives out."""

from collections.abc import Sequence
from functools import partial

from trainers.data.samples import Samples, Split
from trainers.inputs.readers import TableReader
from trainers.inputs.sparse import encoded
from trainers.metrics.attributes import CrossFits
from trainers.metrics.figures import figures
from trainers.notebook import as_html, in_brief, tables_of
from trainers.protocols import Outputs
from trainers.results import Figures
from trainers.serving.manifest import Manifest
from trainers.tasks import task_class
from trainers.tasks.base import BaseTask, rows_of

OWN_DATA = (
    "This is the data of the model's own study. Rows that it was trained or picked on would flatter it, "
    "so only the {:,} test rows are scored. For a bound, see the model card."
)
MAYBE_SEEN = (
    "These rows are not known to be unseen, so nothing is certified. If the model's study had any of them, "
    "or the same people, the figures flatter the model. If it had none, say so with --unseen (unseen=True)."
)
UNSEEN = "These figures rest on your word that the model's study had none of these rows or people."


class Evaluation(Figures):
    rows: int
    attacker_bound: float | None
    """For a discrete release and unseen rows: what they prove of every attacker, however much it learns."""
    notes: tuple[str, ...]
    """What a reader of the figures must know. The first says whether the rows are unseen."""
    utility_name: str
    gap_name: str
    confidence: float

    @property
    def caption(self) -> str:
        return (
            f"On {self.rows:,} rows, with {self.confidence:.0%} intervals. "
            f"utility: {self.utility_name}. gap: in {self.gap_name}."
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.rows:,} rows: {in_brief(self)})"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return as_html(self.caption, *tables_of(self, self.attacker_bound), *self.notes)


def task_of(manifest: Manifest, samples: Samples) -> BaseTask:
    reader = manifest.reader
    vectors = partial(encoded, reader.encoder, samples.table) if isinstance(reader, TableReader) else None
    return task_class(manifest.task)(samples, manifest.protocol.metrics, vectors)


def evaluate(
    manifest: Manifest, samples: Samples, outputs: Outputs, notes: Sequence[str], *, unseen: bool
) -> Evaluation:
    """On the test split; `outputs` has a row for every sample. `unseen` is the user's word."""
    protocol, rows, discrete = manifest.protocol, samples.rows(Split.TEST), manifest.discrete
    # The study's own test rows have certified other models too, which only the card's bound allows for.
    own_data = len(rows) < len(samples)
    certifies = discrete and unseen and not own_data
    provenance = OWN_DATA.format(len(rows)) if own_data else UNSEEN if unseen else MAYBE_SEEN
    confidence = protocol.metrics.confidence
    task, scored = task_of(manifest, samples), rows_of(outputs, rows)
    measured, extra = task.measure(Split.TEST, scored, manifest.threshold)
    extra |= {} if discrete else task.retention(Split.TEST, scored["z"])
    attack = CrossFits(samples, protocol.metrics)
    leak = attack.leak(outputs["z"], discrete=discrete)
    if attack.learning_rows < 0.8 * protocol.attackers_rows:
        weaker = (
            f"The attackers learnt from {attack.learning_rows:,} rows here, and from "
            f"{protocol.attackers_rows:,} in the study, where they reached {protocol.attacker_accuracy:.3f}. "
            "With fewer rows they are weaker, so a lower figure here is no sign of better privacy."
        )
        notes = [weaker, *notes]
    if manifest.task == "perturbation":
        notes = [
            f"No CNN is retrained here, as it was for the study's {protocol.attacker_accuracy:.3f}.",
            *notes,
        ]
    return Evaluation(
        **dict(figures(measured, leak, extra=extra)),
        rows=len(rows),
        attacker_bound=attack.bound(outputs["z"], 1 - confidence) if certifies else None,
        utility_name=protocol.utility_name,
        gap_name=protocol.gap_name,
        confidence=confidence,
        notes=(provenance, *samples.notes, *notes),
    )
