"""An exported model, opened from its folder."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from warnings import warn

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from trainers.data.encode.encoder import Parsed
from trainers.data.read.arrays import inputs_of, table_of
from trainers.data.read.tables import find_column, fold
from trainers.data.roles.labels import labels_from
from trainers.data.samples import UNKNOWN, Images, Samples
from trainers.earlier import EarlierRelease, export_marks
from trainers.errors import InputError
from trainers.inputs.readers import (
    RECOGNISER,
    Block,
    FaceReader,
    GreyFaceReader,
    Raw,
    TableReader,
    part_of,
    size_of,
)
from trainers.inputs.text import TEXT_GRAPH, TOKENIZER
from trainers.protocols import concatenated
from trainers.serving.input_data import IMAGE, Data, EmptyRows, InputData
from trainers.serving.manifest import Manifest
from trainers.serving.runtimes import RUNTIMES, Runtime
from trainers.serving.tables import Surprises, TableRunner, parse_plain
from trainers.values import Ints, Outputs, Progress, silent

if TYPE_CHECKING:
    from trainers.serving.evaluation import Evaluation

Note = Callable[[str], None]
"""Told what the user should know about their input, such as categories that training never saw."""

PERTURBED = "perturbed"
THUMBNAIL = 16
"""The side at which attackers get the pixels of other data, which has too few rows to train a CNN on."""


def load(folder: Path | str, runtime: Runtime = "onnx") -> "ExportedModel":
    """Open what `export` wrote. Neither the study's database nor its data is needed."""
    if runtime not in RUNTIMES:
        raise InputError(f"There is no runtime {runtime!r}. Choose 'onnx' or 'torch'.")
    folder = Path(folder).expanduser().absolute()
    manifest = Manifest.read(folder)
    if marks := _marks(folder, manifest):
        warn(f"The model in {folder} predicts as before. {' '.join(marks)}", EarlierRelease, stacklevel=3)
    kind = ExportedPerturber if manifest.task == "perturbation" else ExportedModel
    return kind(folder, manifest, runtime)


def _marks(folder: Path, manifest: Manifest) -> list[str]:
    attacked = bool(manifest.protocol.private.attribute.parts)
    return export_marks(folder, manifest.format, attacked=attacked, discrete=manifest.discrete)


class ExportedModel:
    """Its methods take a DataFrame or a path. Where a table names images, `image` is their column if that
    is not plain, and `root` their folder if that is not the table's."""

    def __init__(self, folder: Path, manifest: Manifest, runtime: Runtime) -> None:
        self.folder, self.manifest = folder, manifest
        target = manifest.protocol.target
        self._classes = [pd.Index(label.predicted_as).array for label in target.each or (target,)]
        self._suffixes = [f"_{name}" for name in target.attribute.findings] or [""]
        for name in {RECOGNISER, TEXT_GRAPH, TOKENIZER} & set(manifest.files):
            manifest.require(folder / name)
        if isinstance(manifest.reader, TableReader):
            self._table = TableRunner(manifest, folder, runtime)
        else:
            self._run = RUNTIMES[runtime](manifest, folder)

    def __repr__(self) -> str:
        return f"Model({str(self.folder)!r}: releases {self.manifest.releases})"

    def predict(
        self,
        data: Data | Any,
        *,
        id: str | Sequence[str] = (),
        image: str | Sequence[str] = (),
        root: Path | str | None = None,
        note: Note = warn,
        progress: Progress = silent,
    ) -> pd.DataFrame:
        """A row for each row of `data`, in order: `prediction`, `score` and the released `z0`, `z1`, ….

        Several findings get `prediction_NAME` and `score_NAME` each.
        Images get their name in `image`. A regression has no score, and a face has only its features.
        To a verification model, two columns of images are pairs: `score` is their cosine, and
        `prediction` is 1 for one person. A semi-adversarial network gives the `perturbed` face.

        The columns named in `id` are copied in front. An empty row of a file gets an empty row, so that
        the rows after it keep their positions. An array or a Dataset is read as `hpo.from_arrays` reads it.
        """
        if not isinstance(data, Data):
            with TemporaryDirectory() as images:
                table = self._table_of(data, Path(images))
                return self.predict(table, root=images, note=note, progress=progress).drop(
                    columns=table.columns, errors="ignore"
                )
        parts = list(self.stream(data, id=id, image=image, root=root, note=note, progress=progress))
        return parts[0] if len(parts) == 1 else pd.concat(parts)

    def stream(
        self,
        data: Data,
        *,
        id: str | Sequence[str] = (),
        image: str | Sequence[str] = (),
        root: Path | str | None = None,
        note: Note = warn,
        progress: Progress = silent,
    ) -> Iterator[pd.DataFrame]:
        """The rows of `predict`, a part at a time, for a table that is larger than memory.

        What is counted over all rows is noted after the last part.
        """
        ids, reader = [id] if isinstance(id, str) else id, self.manifest.reader
        surprises = Surprises(reader.encoder) if isinstance(reader, TableReader) else None
        empty = EmptyRows()
        if surprises and isinstance(data, pd.DataFrame) and (cells := parse_plain(surprises.encoder, data)):
            yield _with_ids(self._from_cells(cells, data, surprises), data, ids)
        else:
            for given in InputData.parts(data, root, self.manifest, ids):
                for text in given.notes:
                    note(text)
                if surprises:
                    table = self._from_cells(surprises.encoder.parse(given.table), given.table, surprises)
                else:
                    table = self._predict(given, image, note, progress)
                if isinstance(data, pd.DataFrame):
                    yield _with_ids(table, data if set(ids) <= set(data.columns) else given.table, ids)
                else:
                    yield empty.restored(_with_ids(table, given.table, ids))
        for text in (*(surprises or ()), *empty.notes()):
            note(text)

    def evaluate(
        self,
        data: Data,
        *,
        image: str | Sequence[str] = (),
        root: Path | str | None = None,
        group: str | None = None,
        unseen: bool = False,
        progress: Progress = silent,
    ) -> "Evaluation":
        """Utility, the gap and the attacker's accuracy on a table that has the study's three labels.

        `group` is the column that names the person behind a row, or "" for none; by default the study's.
        `unseen` is your word that the study had none of these rows or people. Only then is there a bound.
        """
        from trainers.serving.evaluation import evaluate
        from trainers.serving.labelled import labelled

        notes = _marks(self.folder, self.manifest)
        given, reader = InputData.of(data, root, self.manifest), self.manifest.reader
        notes += given.notes
        raw: Raw = given.table
        if isinstance(reader, TableReader):
            notes += Surprises(reader.encoder).count(reader.encoder.parse(given.table))
        else:
            raw, _ = self._images(given, image)
        with TemporaryDirectory() as cache:
            samples = labelled(given.table, raw, self.manifest, Path(cache), progress, group)
        outputs = self.scored_outputs(samples, np.arange(len(samples)), progress)
        return evaluate(self.manifest, samples, outputs, notes, unseen=unseen)

    def scored_outputs(self, samples: Samples, rows: Ints, progress: Progress = silent) -> Outputs:
        """What the figures of `rows` are measured on."""
        return self.outputs(part_of(samples.inputs, rows), progress)

    def outputs(self, raw: Raw, progress: Progress = silent, *more: Block) -> Outputs:
        """As the model gives them: a prediction is a class's number. `more` are its further inputs."""
        reader, parts, done = self.manifest.reader, [], 0
        if isinstance(reader, TableReader):
            assert isinstance(raw, pd.DataFrame)
            return self._table.run(reader.encoder.parse(raw), raw, progress)
        for block in reader.blocks(raw, self.folder):
            progress("Running the model", done, size_of(raw))
            parts.append(self._run(block, *(further[done : done + len(block)] for further in more)))
            done += len(block)
        progress("Running the model", done, done)
        return concatenated(parts)

    def _predict(
        self, given: InputData, image: str | Sequence[str], note: Note, progress: Progress
    ) -> pd.DataFrame:
        if self.manifest.task == "verification" and (sides := given.pair_columns(image)):
            return self._pairs(given, sides, progress)
        raw, names = self._images(given, image)
        frame = self._frame(self.outputs(raw, progress), given.table.index)
        frame.insert(0, IMAGE, names)
        return frame

    def _table_of(self, arrays: Any, folder: Path) -> pd.DataFrame:
        table, reader = table_of(inputs_of(arrays), folder), self.manifest.reader
        wanted = [IMAGE]
        if isinstance(reader, TableReader):
            wanted = [column.name for column in reader.encoder.columns]
        if set(table.columns) != set(wanted):
            raise InputError(
                f"The model reads {len(wanted):,} columns ({', '.join(wanted[:5])}), and this array gives "
                f"{table.shape[1]:,} ({', '.join(table.columns[:5])}). Give a DataFrame with those names."
            )
        return table

    def _from_cells(self, cells: Parsed, table: pd.DataFrame, surprises: Surprises) -> pd.DataFrame:
        surprises.count(cells)
        return self._frame(self._table.run(cells, table), table.index)

    def _frame(self, outputs: Outputs, index: pd.Index) -> pd.DataFrame:
        kinds = [name for name in ("prediction", "score") if name in outputs]
        named = tuple(kind + suffix for kind in kinds for suffix in self._suffixes)
        columns: list[Any] = [column[None] for kind in kinds for column in np.atleast_2d(outputs[kind].T)]
        for at, names in enumerate(self._classes if "prediction" in kinds else ()):
            if len(names):
                classes = names.take(columns[at][0])
                columns[at] = classes.to_numpy()[None] if classes.dtype.kind == "i" else classes
        # From whole blocks, since for one row pandas' own constructor takes longer than the model.
        z = outputs["z"].T
        places = [*np.arange(len(named))[:, None], len(named) + np.arange(len(z))]
        blocks = list(zip([*columns, z], places, strict=True))
        return create_dataframe_from_blocks(blocks, index, _headings(named, len(z)).copy())

    def _pairs(self, given: InputData, sides: list[str], progress: Progress) -> pd.DataFrame:
        place, paths = pd.factorize(pd.Series([path for side in sides for path in given.images(side).paths]))
        first, second = self.outputs(Images(tuple(paths), digest=""), progress)["z"][place.reshape(2, -1)]
        score = (first * second).sum(1)
        names = {f"{IMAGE}_{letter}": given.table[side] for letter, side in zip("ab", sides, strict=True)}
        return pd.DataFrame(names | {"prediction": (score > self.manifest.threshold) * 1, "score": score})

    def _images(self, given: InputData, image: str | Sequence[str]) -> tuple[Images, pd.Series]:
        """With their names."""
        reader, named = self.manifest.reader, [image] if isinstance(image, str) else image
        assert not isinstance(reader, TableReader)
        if len(named) > 1:
            raise InputError("Give --image once. Only a verification model takes it twice, to score pairs.")
        column = given.image_column(next(iter(named), None), reader.column)
        return given.images(column), given.table[column]


class ExportedPerturber(ExportedModel):
    """A semi-adversarial network, whose release is an image."""

    def _predict(
        self, given: InputData, image: str | Sequence[str], note: Note, progress: Progress
    ) -> pd.DataFrame:
        """For each `image`, the `perturbed` face as a grey uint8 array.

        Gender is read from the study's column for it. Where that says nothing, it is guessed.
        """
        private = self.manifest.protocol.private
        raw, names = self._images(given, image)
        gender: Ints = np.full(len(given.table), UNKNOWN)
        if set(map(fold, private.attribute.columns)) <= set(map(fold, given.table.columns)):
            gender = labels_from(given.table, private.attribute, private.classes).codes
        if guessed := (gender == UNKNOWN).sum():
            note(
                f"For {guessed:,} of {len(gender):,} faces no gender is given, so the model's own classifier "
                "guessed it. The model card's figures are for faces whose gender is given."
            )
        faces = self.outputs(raw, progress, gender.astype(np.int64))["z"]
        return pd.DataFrame({IMAGE: names, PERTURBED: pd.Series(list(faces), given.table.index)})

    def scored_outputs(self, samples: Samples, rows: Ints, progress: Progress = silent) -> Outputs:
        """Perturbed faces are matched against untouched ones. Attackers get their pixels and embeddings."""
        from trainers.inputs.recogniser import Recogniser, embed_grey, grey, in_colour

        images, reader = part_of(samples.inputs, rows), self.manifest.reader
        assert isinstance(images, Images)
        assert isinstance(reader, GreyFaceReader)
        untouched = FaceReader(column=None, scale=reader.scale)
        faces = self.outputs(images, progress, samples.private.codes[rows].astype(np.int64))["z"]
        probes = embed_grey(Recogniser(self.folder / RECOGNISER), faces)
        thumbnails = np.stack([grey(in_colour(face[None]), THUMBNAIL).ravel() for face in faces])
        return {
            "probes": probes,
            "references": np.concatenate(list(untouched.blocks(images, self.folder))),
            "z": np.c_[probes, thumbnails / np.float32(255)],
        }


@cache
def _headings(named: tuple[str, ...], features: int) -> pd.Index:
    return pd.Index([*named, *(f"z{at}" for at in range(features))])


def _with_ids(predicted: pd.DataFrame, table: pd.DataFrame, ids: Sequence[str]) -> pd.DataFrame:
    for at, name in enumerate(ids):
        if name in predicted.columns:
            raise InputError(
                f"The predictions have a column {name!r} already. Rename that id, or leave it out."
            )
        predicted.insert(at, name, table[find_column(table, name)].array)
    return predicted
