"""From a table with a model's outputs and the three labels, to the figures that a trial has."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from hpo.config.file import StudyFile
from hpo.front.objectives import gap_name, utility_name
from hpo.measuring.outputs import Names, OutputColumns, feature_columns, is_discrete, read_outputs
from hpo.measuring.page import write_page
from trainers.data.load import ExistingModel, measured_samples
from trainers.data.read.source import Source
from trainers.data.read.tables import fold, read_table, skipped_in, table_from
from trainers.data.roles.weights_and_scores import are_probabilities
from trainers.errors import InputError
from trainers.serving.evaluation import Evaluation, evaluation
from trainers.tasks import task_class


class Measurement(Evaluation):
    released: tuple[str, ...]
    """The columns that the attackers were given."""

    def report(self, out: str | Path, *, force: bool = False) -> Path:
        """Write one page that works offline. `force` replaces a file that is no earlier page of this kind."""
        return write_page(self, Path(out).expanduser(), force=force)


def measure(
    given: pd.DataFrame | Path,
    data: Mapping[str, Any],
    metrics: Mapping[str, Any],
    *,
    prediction: Names,
    score: Names,
    features: str | None,
    threshold: float | None,
    unseen: bool,
) -> Measurement:
    """`data` and `metrics` are those tables of a study file."""
    setup = StudyFile.checked({"name": "measure", "data": {**data, "path": "table"}, "metrics": metrics})
    settings = setup.data
    each = OutputColumns.each(prediction, score, threshold, settings.target.findings)
    names = [name for columns in each for name in columns.names]
    text = [
        *settings.text_columns,
        *(one.prediction for one in each if one.prediction and not settings.regression),
    ]
    whole = read_table(given, text=text) if isinstance(given, Path) else table_from(given, text=text)
    others = [*settings.role_columns, settings.group or "", *names]
    released, passed_over = feature_columns(whole, features, others)
    each[-1], names = replace(each[-1], features=released), [*names, *released]
    if same := set(map(fold, settings.target.columns)) & set(map(fold, names)):
        raise InputError(f"{min(same)!r} is the target itself. Name the column that the model wrote.")
    if setup.metrics.utility == "tpr":
        raise InputError("Decisions have one FPR, so no TPR can be read at another. Both are given anyway.")

    model = ExistingModel(compared=released, outputs=tuple(names))
    samples = measured_samples(Source(table=whole, notes=skipped_in(whole)), settings, model)
    setup.require_evident_outcome(samples.target)
    outputs, how_read = read_outputs(each, samples, settings.target, setup.metrics)
    discrete = is_discrete(outputs["z"])
    kind = task_class(
        "regression" if settings.regression else "multilabel" if samples.findings else "classification"
    )
    probabilities = "score" in outputs and bool(are_probabilities(pd.Series(outputs["score"].ravel())).all())
    # `z` holds the decision and the score too, so it has no figures of retention.
    task = kind(samples, setup.metrics, reports_retention=False, gives_probabilities=probabilities)
    task.check()
    found = evaluation(
        task,
        outputs,
        (settings.target, settings.sensitive, settings.private),
        (utility_name(setup), gap_name(setup)),
        discrete=discrete,
        unseen=unseen,
    )
    on_attackers = {
        f"The attackers were given {_listed(names)}, and learnt from {found.learning_rows:,} rows. "
        "Whatever else the model releases, or more rows, may give more away.": True,
        f"They were not given {_listed(passed_over)}, where {features!r} only begins a word.": passed_over,
        "There is no certificate, since that release has too many values.": unseen and not discrete,
    }
    provenance, *on_rows = found.notes
    notes = provenance, *how_read, *on_rows
    notes += tuple(note for note, applies in on_attackers.items() if applies and samples.privates)
    return Measurement(**dict(found.model_copy(update={"notes": notes})), released=tuple(names))


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:4])) + (f" and {len(names) - 4:,} more" if names[4:] else "")
