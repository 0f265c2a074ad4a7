"""The three objectives of a model that exists already, measured from what it gives out."""

from collections.abc import Sequence
from functools import partial

from trainers.data.checks.population import attacked
from trainers.data.samples import Samples, Split
from trainers.data.settings import Attribute
from trainers.display import as_html, guessed_findings, in_brief, ratio_flags, tables_of
from trainers.inputs.readers import TableReader
from trainers.inputs.sparse import encoded
from trainers.metrics.results import Figures
from trainers.serving.manifest import Manifest
from trainers.tasks import Task, task_class
from trainers.values import Outputs

STUDY_DATA = (
    "This is the data of the model's own study. Rows that it was trained or picked on would flatter it, "
    "so only the {:,} test rows are scored. For a bound, see the model card."
)
MAYBE_SEEN = (
    "These rows are not known to be unseen, so nothing is certified. If the model was trained or picked on "
    "any of them, or on the same people, the figures flatter it. If not, say so with --unseen (unseen=True)."
)
UNSEEN = "These figures rest on your word that the model was neither trained nor picked on these people."


class Evaluation(Figures):
    rows: int
    attacker_bound: float | None
    """For a discrete release and unseen rows: what they prove of every attacker, however much it learns."""
    attacker_population: str = ""
    """Whom the attackers' figures and the bound cover, unless that is everyone."""
    learning_rows: int
    """How many rows each attacker learnt from."""
    guess_utility: float
    chance: float
    notes: tuple[str, ...]
    """What a reader of the figures must know. The first says whether the rows are unseen."""
    target: str
    sensitive: str
    private: str
    """Each with its rule, such as "age ≥ 45"."""
    utility_name: str
    gap_name: str
    confidence: float

    @property
    def caption(self) -> str:
        among = f", among {self.attacker_population}" if self.attacker_population else ""
        utility = self.reading("utility").word
        gap = "gap: in" if self.impact_ratio is None else "ratio: the least of"
        return (
            f"On {self.rows:,} rows, with {self.confidence:.0%} intervals. "
            f"{utility}: {self.utility_name}{f' for {self.target}' if self.target else ''}. "
            f"{gap} {self.gap_name}{f', across {self.sensitive}' if self.sensitive else ''}."
            + (f" attacker: on {self.private}{among}." if self.private else "")
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.rows:,} rows: {in_brief(self)})"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return as_html(self.caption, *tables_of(self, self.attacker_bound), *self.notes)


def task_of(manifest: Manifest, samples: Samples) -> Task:
    reader = manifest.reader
    vectors = partial(encoded, reader.encoder, samples.table) if isinstance(reader, TableReader) else None
    return task_class(manifest.task)(samples, manifest.protocol.metrics, vectors)


def evaluation(
    task: Task,
    outputs: Outputs,
    attributes: Sequence[Attribute],
    names: tuple[str, str],
    *,
    discrete: bool,
    unseen: bool,
    threshold: float | None = None,
) -> Evaluation:
    """On the task's test split; `outputs` has a row for every sample. `unseen` is the user's word.

    `attributes` are the target, the sensitive and the private one. `names` are those of utility and the gap.
    """
    samples, metrics, rows = task.samples, task.metrics, task.samples.rows(Split.TEST)
    # A study's own test rows have certified other models too, which only the card's bound allows for.
    from_study = len(rows) < len(samples)
    certifies = discrete and unseen and not from_study
    provenance = STUDY_DATA.format(len(rows)) if from_study else UNSEEN if unseen else MAYBE_SEEN
    figures, _ = task.figures(outputs, discrete=discrete, threshold=threshold)[Split.TEST]
    certificate = task.certificate(outputs["z"]) if certifies else None
    target, sensitive, private = attributes
    return Evaluation(
        **dict(figures),
        rows=len(rows),
        attacker_bound=certificate.bound(1 - metrics.confidence) if certificate else None,
        attacker_population=attacked(samples),
        learning_rows=task.privacy.learning_rows,
        guess_utility=task.guess_utility(Split.TEST),
        chance=task.privacy.chance,
        notes=(provenance, *guessed_findings(figures), *ratio_flags(figures), *samples.notes),
        target=target.target_title,
        sensitive=sensitive.title,
        private=private.title,
        utility_name=names[0],
        gap_name=names[1],
        confidence=metrics.confidence,
    )


def evaluate(
    manifest: Manifest, samples: Samples, outputs: Outputs, notes: Sequence[str], *, unseen: bool
) -> Evaluation:
    """Of an exported model, with notes on how that differs from its study's measurement."""
    protocol, task = manifest.protocol, task_of(manifest, samples)
    found = evaluation(
        task,
        outputs,
        [label.attribute for label in (protocol.target, protocol.sensitive, protocol.private)],
        (protocol.utility_name, protocol.gap_name),
        discrete=manifest.discrete,
        unseen=unseen,
        threshold=manifest.threshold,
    )
    if found.learning_rows < 0.8 * protocol.attackers_rows:
        weaker = (
            f"The attackers learnt from {found.learning_rows:,} rows here, and from "
            f"{protocol.attackers_rows:,} in the study, where they reached {protocol.attacker_accuracy:.3f}. "
            "With fewer rows they are weaker, so a lower figure here is no sign of better privacy."
        )
        notes = [weaker, *notes]
    if manifest.task == "perturbation":
        notes = [
            f"No CNN is retrained here, as it was for the study's {protocol.attacker_accuracy:.3f}.",
            *notes,
        ]
    return found.model_copy(update={"notes": (*found.notes, *notes)})
