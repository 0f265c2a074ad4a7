"""A table model at work: its cells are parsed here, and its graph does the rest."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from trainers.data.encode.encoder import Categories, Numbers, Parsed, TableEncoder
from trainers.data.read.tables.cells import fold, spell
from trainers.inputs.readers import Block, TableReader
from trainers.inputs.text import exported_embedder
from trainers.models.graph import GRAPH, Run, runner
from trainers.protocols import concatenated
from trainers.serving.manifest import PIPELINE, UNSEEN, Manifest
from trainers.serving.runtimes import RUNTIMES, Runtime
from trainers.values import Outputs, Progress, silent

FEW = 32
"""Rows, up to which it is quicker to parse plain cells one by one than with pandas."""
FAR = 2.0
"""In widths of the range that training saw."""
NAMED = 10
_DECIMAL = re.compile(r"-?\d{1,15}(\.\d+)?", re.ASCII)


class TableRunner:
    def __init__(self, manifest: Manifest, folder: Path, runtime: Runtime) -> None:
        assert isinstance(manifest.reader, TableReader)
        self.encoder = encoder = manifest.reader.encoder
        self._graph = _graph(manifest, encoder, folder, runtime)
        self._embed = exported_embedder(folder) if encoder.texts else None
        self._keys = [_c_strings([*column.known, UNSEEN]) for column in encoder.categories]
        # Cells are parsed kind by kind, whereas the graph's inputs are in the order of the columns.
        grouped = [*encoder.numbers, *encoder.categories, *(column for column, _ in encoder.texts)]
        place = {column.name: at for at, column in enumerate(grouped)}
        self._order = [place[column.name] for column in encoder.columns]

    def run(self, cells: Parsed, table: pd.DataFrame, progress: Progress = silent) -> Outputs:
        """The graph is given numbers, each category's key, and the features of the `table`'s free text."""
        texts = [column.values(table) for column, _ in self.encoder.texts]
        parts, done = [], 0
        for block in cells.blocks():
            progress("Running the model", done, len(table))
            rows = slice(done, done := done + block.numbers.shape[1])
            inputs = [*block.numbers, *map(np.take, self._keys, block.positions)]
            inputs += [self._embed(column[rows]) for column in texts if self._embed]
            parts.append(self._graph(*[inputs[at] for at in self._order]))
        progress("Running the model", done, done)
        # In the graph, an output that shares its name with a column has a trailing "_".
        return {name.rstrip("_"): values for name, values in concatenated(parts).items()}


def _graph(manifest: Manifest, encoder: TableEncoder, folder: Path, runtime: Runtime) -> Run:
    """pipeline.onnx. Where that cannot serve, its first half is built from the encoder in model.json.

    It cannot serve torch, and an export may have none. Before format 3 it matched every spelling, slowly.
    """
    if runtime == "onnx" and PIPELINE in manifest.files and manifest.format >= 3:
        manifest.require(folder / GRAPH)  # Damage to it would mean that the copy cannot be trusted.
        return runner(manifest.require(folder / PIPELINE))
    from trainers.serving.pipeline import encoder_graph

    model = RUNTIMES[runtime](manifest, folder)
    encode = runner(encoder_graph(encoder).SerializeToString())

    def run(*columns: Block) -> Outputs:
        return model(*encode(*columns).values())

    return run


def _c_strings(texts: list[str]) -> Block:
    """onnxruntime copies these faster than Python's strings. It reads each up to a zero byte."""
    return np.array([text.encode() + b"\0" for text in texts])


class _Doubtful(Exception):
    pass


def parse_plain(encoder: TableEncoder, frame: pd.DataFrame) -> Parsed | None:
    """For the row or two that a server is asked about: what `encoder.parse` would give, without pandas.

    It is None unless the rows are few, and each cell can mean only one thing.
    """
    if encoder.texts or not (0 < len(frame) <= FEW and frame.columns.is_unique):
        return None
    cells = dict(zip(frame.columns.tolist(), frame.to_numpy(object).T.tolist(), strict=True))
    try:
        numbers = [_number(column, cell) for column in encoder.numbers for cell in cells[column.name]]
        positions = [_position(column, cell) for column in encoder.categories for cell in cells[column.name]]
    except (KeyError, _Doubtful):
        return None
    parsed = Parsed(np.reshape(numbers, (-1, len(frame))), np.array(positions, int).reshape(-1, len(frame)))
    return None if np.isinf(parsed.numbers).any() else parsed


def _number(column: Numbers, cell: object) -> float:
    if isinstance(cell, float) and not column.missing:
        number = cell
    elif _is_missing(cell) or (isinstance(cell, str) and cell.lower() in column.missing_words):
        number = math.nan
    elif isinstance(cell, int | float) or (isinstance(cell, str) and _DECIMAL.fullmatch(cell)):
        number = math.nan if float(cell) in column.missing_numbers else float(cell)
    else:
        raise _Doubtful
    if column.is_score and not 0 <= number <= 1:
        raise _Doubtful
    return number


def _position(column: Categories, cell: object) -> int:
    if _is_missing(cell):
        key = ""
    elif isinstance(cell, str | int) or (isinstance(cell, float) and cell.is_integer()):
        key = fold(spell(cell))
    else:
        raise _Doubtful
    return column.known.index(key) if key in column.known else _looked_up(column, key)


@lru_cache(4096)
def _looked_up(column: Categories, text: str) -> int:
    return int(column.parse(pd.Series([text], dtype="str"))[0])


def _is_missing(cell: object) -> bool:
    return cell is None or cell is pd.NA or (isinstance(cell, float) and math.isnan(cell))


class Surprises:
    """The cells that training did not prepare a model for.

    It counts them over all the parts of a table, and gives a sentence on each column that has any.
    """

    def __init__(self, encoder: TableEncoder) -> None:
        self.encoder, self._rows = encoder, 0
        self._unseen = np.zeros(len(encoder.categories), int)
        self._missing, self._outside, self._far = np.zeros((3, len(encoder.numbers)), int)

    def count(self, cells: Parsed) -> "Surprises":
        low, high = np.array(self.encoder.ranges)[..., None]
        for numbers, positions in cells.blocks():
            beyond = np.maximum(low - numbers, numbers - high) / (high - low)
            self._rows += beyond.shape[1]
            self._unseen += (positions < 0).sum(1)
            self._missing += np.isnan(beyond).sum(1)
            self._outside += (beyond > FAR / 10).sum(1)
            self._far += (beyond > FAR).sum(1)
        return self

    def __iter__(self) -> Iterator[str]:
        numbers, categories = self.encoder.numbers, self.encoder.categories
        for at in np.flatnonzero(self._unseen):
            yield (
                f"{self._where(self._unseen[at], categories[at].name)} has a category that training saw "
                "seldom or never. The model cannot tell those apart."
            )
        for at in np.flatnonzero(self._missing):
            if not numbers[at].marks_missing:
                yield (
                    f"{self._where(self._missing[at], numbers[at].name)} is missing, as it never was in "
                    "training. A typical value stands in."
                )
        # A smaller unit takes no row far below the range, but it takes nearly all of them out of it.
        far = np.where((self._rows > 1) & (2 * self._outside > self._rows), self._outside, self._far)
        columns = np.flatnonzero(far)
        for at in columns[:NAMED]:
            yield (
                f"{self._where(far[at], numbers[at].name)} lies far outside the range that training saw, "
                "so the prediction cannot be trusted. Check its unit."
            )
        if more := len(columns[NAMED:]):
            yield f"{more:,} more columns have numbers far outside the range that training saw."

    def _where(self, count: int, name: str) -> str:
        return f"In {count:,} of {self._rows:,} rows, {name!r}"
