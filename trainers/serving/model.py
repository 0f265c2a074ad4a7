"""An exported model, opened from its folder."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from warnings import warn

import numpy as np
import pandas as pd

from trainers.data.arrays import inputs_of, table_of
from trainers.data.layout import Parsed
from trainers.data.samples import Images, Samples
from trainers.data.tables import find_column
from trainers.earlier import EarlierRelease, export_marks
from trainers.errors import InputError
from trainers.inputs.readers import RECOGNISER, Block, Raw, TableReader, part_of, size_of
from trainers.inputs.surprises import Surprises
from trainers.inputs.text import TEXT_GRAPH, TOKENIZER, exported_embedder
from trainers.protocols import Outputs, concatenated
from trainers.serving.few_rows import parse_few
from trainers.serving.input_data import IMAGE, Data, InputData
from trainers.serving.manifest import Manifest
from trainers.serving.runtimes import RUNTIMES, Runtime
from trainers.values import Ints, Progress, silent

if TYPE_CHECKING:
    from trainers.serving.evaluation import Evaluation

Note = Callable[[str], None]
"""Told what the user should know about their input, such as categories that training never saw."""


def load(folder: Path | str, runtime: Runtime = "onnx") -> "Model":
    """Open what `export` wrote. Neither the study's database nor its data is needed."""
    if runtime not in RUNTIMES:
        raise InputError(f"There is no runtime {runtime!r}. Choose 'onnx' or 'torch'.")
    folder = Path(folder).expanduser().absolute()
    manifest = Manifest.read(folder)
    if marks := _marks(folder, manifest):
        warn(f"The model in {folder} predicts as before. {' '.join(marks)}", EarlierRelease, stacklevel=3)
    if manifest.task == "perturbation":
        from trainers.serving.perturbing import Perturbing

        return Perturbing(folder, manifest, runtime)
    return Model(folder, manifest, runtime)


def _marks(folder: Path, manifest: Manifest) -> list[str]:
    attacked = bool(manifest.protocol.private.attribute.parts)
    return export_marks(folder, manifest.format, attacked=attacked, discrete=manifest.discrete)


class Model:
    """Its methods take a DataFrame or a path. Where a table names images, `image` is their column if that
    is not plain, and `root` their folder if that is not the table's."""

    def __init__(self, folder: Path, manifest: Manifest, runtime: Runtime) -> None:
        self.folder, self.manifest = folder, manifest
        self._run = RUNTIMES[runtime](self.manifest, folder)
        for name in {RECOGNISER, TEXT_GRAPH, TOKENIZER} & set(manifest.files):
            manifest.require(folder / name)
        self._embed = exported_embedder(folder) if TEXT_GRAPH in manifest.files else None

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
        if surprises and isinstance(data, pd.DataFrame) and (cells := parse_few(surprises.encoder, data)):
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
        given = self._given(data, root, notes.append)
        raw, _ = self._raw(given, image, notes.append)
        with TemporaryDirectory() as cache:
            samples = labelled(given.table, raw, self.manifest, Path(cache), progress, group)
        outputs = self.scored_outputs(samples, np.arange(len(samples)), progress)
        return evaluate(self.manifest, samples, outputs, notes, unseen=unseen)

    def scored_outputs(self, samples: Samples, rows: Ints, progress: Progress = silent) -> Outputs:
        """What the figures of `rows` are measured on."""
        return self.outputs(part_of(samples.inputs, rows), progress)

    def outputs(self, raw: Raw, progress: Progress = silent, *more: Block) -> Outputs:
        """The network's own, in which a prediction is a class's number. `more` are its further inputs."""
        parts, done = [], 0
        for block in self.manifest.reader.blocks(raw, self.folder):
            progress("Running the model", done, size_of(raw))
            parts.append(self._run(block, *(own[done : done + len(block)] for own in more)))
            done += len(block)
        progress("Running the model", done, done)
        return concatenated(parts)

    def _predict(
        self, given: InputData, image: str | Sequence[str], note: Note, progress: Progress
    ) -> pd.DataFrame:
        if self.manifest.task == "verification" and (sides := given.pair_columns(image)):
            return self._pairs(given, sides, progress)
        raw, names = self._raw(given, image, note)
        return self._frame(self.outputs(raw, progress), given.table.index, names)

    def _table_of(self, arrays: Any, folder: Path) -> pd.DataFrame:
        table, reader = table_of(inputs_of(arrays), folder), self.manifest.reader
        wanted = [own.name for own in reader.encoder.columns] if isinstance(reader, TableReader) else [IMAGE]
        if set(table.columns) != set(wanted):
            raise InputError(
                f"The model reads {len(wanted):,} columns ({', '.join(wanted[:5])}), and this array gives "
                f"{table.shape[1]:,} ({', '.join(table.columns[:5])}). Give a DataFrame with those names."
            )
        return table

    def _from_cells(self, cells: Parsed, table: pd.DataFrame, surprises: Surprises) -> pd.DataFrame:
        reader = self.manifest.reader
        assert isinstance(reader, TableReader)
        surprises.count(cells)
        blocks = reader.encoded(cells, table, self._embed)
        return self._frame(concatenated([self._run(block) for block in blocks]), table.index)

    def _frame(self, outputs: Outputs, index: pd.Index, images: pd.Series | None = None) -> pd.DataFrame:
        classes = self.manifest.protocol.target.predicted_as
        predicted: Any = outputs.get("prediction")
        if classes and predicted is not None:
            predicted = pd.Index(classes).array.take(predicted)
        columns = {IMAGE: images, "prediction": predicted, "score": outputs.get("score")}
        columns |= {f"z{at}": values for at, values in enumerate(outputs["z"].T)}
        return pd.DataFrame({name: own for name, own in columns.items() if own is not None}, index)

    def _pairs(self, given: InputData, sides: list[str], progress: Progress) -> pd.DataFrame:
        place, paths = pd.factorize(pd.Series([path for side in sides for path in given.images(side).paths]))
        first, second = self.outputs(Images(tuple(paths), digest=""), progress)["z"][place.reshape(2, -1)]
        score = (first * second).sum(1)
        names = {f"{IMAGE}_{letter}": given.table[side] for letter, side in zip("ab", sides, strict=True)}
        return pd.DataFrame(names | {"prediction": (score > self.manifest.threshold) * 1, "score": score})

    def _given(self, data: Data, root: Path | str | None, note: Note) -> InputData:
        given = InputData.of(data, root, self.manifest)
        for text in given.notes:
            note(text)
        return given

    def _raw(self, given: InputData, image: str | Sequence[str], note: Note) -> tuple[Raw, pd.Series | None]:
        """The inputs and, if they are images, their names."""
        reader, named = self.manifest.reader, [image] if isinstance(image, str) else image
        if len(named) > 1:
            raise InputError("Give --image once. Only a verification model takes it twice, to score pairs.")
        if not isinstance(reader, TableReader):
            column = given.image_column(next(iter(named), None), reader.column)
            return given.images(column), given.table[column]
        for text in reader.surprises(given.table):
            note(text)
        return given.table, None


def _with_ids(predicted: pd.DataFrame, table: pd.DataFrame, ids: Sequence[str]) -> pd.DataFrame:
    for at, name in enumerate(ids):
        if name in predicted.columns:
            raise InputError(
                f"The predictions have a column {name!r} already. Rename that id, or leave it out."
            )
        predicted.insert(at, name, table[find_column(table, name)].array)
    return predicted


class EmptyRows:
    """Puts back the empty rows of a file, which the positions in its parts' index skip."""

    def __init__(self) -> None:
        self._rows, self._count, self._first = 0, 0, 0

    def restored(self, part: pd.DataFrame) -> pd.DataFrame:
        positions = pd.RangeIndex(self._rows, part.index[-1] + 1)
        self._rows = positions.stop
        if len(positions) == len(part):
            return part
        self._first = self._first or positions[~positions.isin(part.index)][0] + 1
        self._count += len(positions) - len(part)
        # Or a class called 1 would be written as 1.0.
        return part.astype(dict.fromkeys(part.select_dtypes("integer").columns, "Int64")).reindex(positions)

    def notes(self) -> Iterator[str]:
        if self._count:
            yield (
                f"In {self._count:,} of {self._rows:,} rows there is nothing to predict from, first in row "
                f"{self._first:,}. They are left empty, so that every prediction stays in its input's row."
            )
