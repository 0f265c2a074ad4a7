"""Other labelled data as a table of samples, labelled and weighted as the model's study did it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from trainers.data.load import ExistingModel, measured_samples, scanner
from trainers.data.read.source import Source
from trainers.data.read.tables import find_column, fold
from trainers.data.samples import Images, Labels, Samples, Split
from trainers.data.settings import DataSettings
from trainers.data.split.balance import balanced
from trainers.inputs.readers import Raw, TableReader, part_of
from trainers.serving.manifest import Manifest
from trainers.serving.recognition import study_test_rows
from trainers.values import Progress


def labelled(
    given: pd.DataFrame,
    raw: Raw,
    manifest: Manifest,
    cache: Path,
    progress: Progress,
    group: str | None = None,
) -> Samples:
    """The rows to be scored are the test split: all of them, unless the study itself had this data.

    `group` names the column of people in place of the study's.
    """
    protocol, reader = manifest.protocol, manifest.reader
    source = Source(table=given.reset_index(drop=True))
    if isinstance(raw, Images):
        source = replace(source, images=raw.paths, landmarks=raw.landmarks)
    weight = protocol.weight if fold(protocol.weight or "") in map(fold, given.columns) else None
    if protocol.weight and not weight:
        note = f"The study weighted its rows by {protocol.weight!r}. Without it, all count alike."
        source = replace(source, notes=(note,))
    # The study has checked these settings, and the data's path is of no use here.
    settings = DataSettings.model_construct(
        target=protocol.target.attribute,
        sensitive=protocol.sensitive.attribute,
        private=protocol.private.attribute,
        probes=tuple(probe.attribute for probe in protocol.probes),
        regression=manifest.task == "regression",
        group=protocol.group if group is None else group,
        missing=protocol.missing,
        weight=weight,
    )
    columns = reader.encoder.columns if isinstance(reader, TableReader) else ()
    model = ExistingModel(
        compared=tuple(find_column(given, column.name) for column in columns),
        classes=[(label.attribute, label.classes) for label in protocol.labels],
    )
    samples = measured_samples(source, settings, model, scanner(settings, cache, progress))
    samples = replace(samples, inputs=part_of(raw, samples.table.index.to_numpy()))
    if (test := study_test_rows(samples, reader, protocol)) is not None:
        samples = replace(samples, split=np.where(test, Split.TEST, Split.TRAIN))
    if protocol.balanced and isinstance(samples.target, Labels):
        return balanced(samples, samples.target)
    return samples
