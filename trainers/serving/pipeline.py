"""pipeline.onnx: a table's encoder and its model in one graph, which needs nothing but onnxruntime.

    numbers ──────────────────────────▶ bins ──────┐
    categories ─▶ key, or else spelling ─▶ one-hot ─┴─▶ features ─▶ model.onnx

Within the encoder each line of a matrix is a column or a feature, since whole lines are quick to copy.
"""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pandas as pd
from onnx import TensorProto, helper, numpy_helper

from trainers.data.encode.encoder import Categories, Numbers, TableEncoder
from trainers.data.read.tables.cells import as_text
from trainers.data.read.tables.numbers import TRUTH
from trainers.data.roles.weights_and_scores import OVERSHOOT
from trainers.models.graph import GRAPH, runner
from trainers.serving.manifest import PIPELINE, UNSEEN
from trainers.serving.spellings import TooLong, patterns

log = logging.getLogger(__name__)

OPSETS = {"": 20, "ai.onnx.ml": 1}
"""The first with regular expressions, and with maps of text."""
CHECKED = 4096
"""Rows of the study on which the graph must give the encoder's features, besides one for each spelling."""
NO_KEY = -2
"""The position of a cell that is not written as its category's key, until its spelling has been matched."""

Spellings = Mapping[str, Mapping[int, str]]
"""For each column of categories, a regular expression for each position."""


class _Unreadable(Exception):
    """Says why ONNX cannot read a column as the encoder does."""


def write_pipeline(folder: Path, encoder: TableEncoder, table: pd.DataFrame, classes: Sequence[Any]) -> None:
    """Beside the folder's model.onnx. `table` holds the study's inputs, and `classes` names the predictions.

    If the graph would read the raw table otherwise than the encoder does, a warning takes its place. That is
    so where a study of format 1 keeps a category as a digest.
    """
    try:
        pipeline = encoder_graph(encoder, spellings_in(table, encoder))
        _require_agreement(pipeline, encoder, table)
    except _Unreadable as reason:
        log.warning("%s is left out of the export, since %s. `hpo predict` needs none.", PIPELINE, reason)
        return
    pipeline = _followed_by(pipeline, onnx.load(folder / GRAPH))
    missing = {column.name: sorted(column.missing_words) for column in encoder.numbers}
    about = {"classes": list(classes), "missing": missing, "truth": TRUTH}
    helper.set_model_props(pipeline, {key: json.dumps(value) for key, value in about.items()})
    onnx.save(pipeline, folder / PIPELINE)


def spellings_in(table: pd.DataFrame, encoder: TableEncoder) -> Spellings:
    spellings = {}
    for column in encoder.categories:
        try:
            spellings[column.name] = patterns(column, table[column.name])
        except TooLong:
            cause = f"a category of the column {column.name!r} is too long for ONNX to match"
            raise _Unreadable(cause) from None
    return spellings


def encoder_graph(encoder: TableEncoder, spellings: Spellings | None = None) -> onnx.ModelProto:
    """From an input for each column to the matrix that `encoder.transform` gives.

    Numbers are float64 and categories text. Without `spellings`, a category has to be given as its key.
    Free text is given as its features.
    """
    prefix = _free_prefix([column.name for column in encoder.columns])
    graph = _Graph(f"{prefix}encoder/{number}" for number in count())
    parts, owners = [], []
    if numbers := encoder.numbers:
        values = graph.stack([_checked(graph, column) for column in numbers])
        missing = graph.op("IsNaN", values)
        kept = [encoder.raw and column.marks_missing for column in numbers]
        centres = np.where(kept, np.nan, [column.centre for column in numbers])
        values = graph.op("Where", missing, centres[:, None], values)
    if numbers and encoder.raw:
        parts.append(values)
        owners += [column.name for column in numbers]
    elif numbers:
        lines = [at for at, column in enumerate(numbers) for _ in column.pieces]
        values = graph.take(values, lines)
        pieces = np.concatenate([column.pieces for column in numbers]).T[..., None]
        for step, constants in zip(("Sub", "Div", "Max", "Min"), pieces, strict=True):
            values = graph.op(step, values, constants)
        marked = [at for at, column in enumerate(numbers) if column.marks_missing]
        parts += [values, graph.take(missing, marked)]
        owners += [numbers[at].name for at in (*lines, *marked)]
    if (categories := encoder.categories) and encoder.raw:
        # One table holds each column's values in turn, from the position -1 on.
        tables = [column.raw(np.arange(-1, len(column.known))) for column in categories]
        starts = np.cumsum([1, *map(len, tables[:-1])])[:, None]
        places = graph.op("Add", _positions(graph, categories, spellings), starts)
        parts.append(graph.op("Gather", np.concatenate(tables), places))
        owners += [column.name for column in categories]
    elif categories:
        lines = [at for at, column in enumerate(categories) for _ in column.indicated]
        indicated = np.array([at for column in categories for at in column.indicated], np.int32)
        positions = graph.op("Cast", _positions(graph, categories, spellings), to=TensorProto.INT32)
        parts.append(graph.op("Equal", graph.take(positions, lines), indicated[:, None]))
        owners += [categories[at].name for at in lines]
    for text, _ in encoder.texts:
        parts.append(graph.op("Transpose", text.name))
        owners += [text.name] * text.width

    place = {column.name: at for at, column in enumerate(encoder.columns)}
    matrix = graph.op("Concat", *(graph.op("Cast", part, to=TensorProto.FLOAT) for part in parts), axis=0)
    ordered = graph.take(matrix, np.argsort([place[name] for name in owners], stable=True))
    # Flatten changes nothing here. It keeps onnxruntime from fusing the transpose into a model's first
    # product, which gives wrong results if that is with a vector.
    features = graph.op("Flatten", graph.op("Transpose", ordered))

    kinds = {"numbers": TensorProto.DOUBLE, "categories": TensorProto.STRING, "text": TensorProto.FLOAT}
    inputs = [
        helper.make_tensor_value_info(
            column.name, kinds[column.kind], ["rows", column.width] if column.kind == "text" else ["rows"]
        )
        for column in encoder.columns
    ]
    output = helper.make_tensor_value_info(features, TensorProto.FLOAT, ["rows", encoder.width])
    opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
    return helper.make_model_gen_version(graph.proto(inputs, output), opset_imports=opsets)


class _Graph:
    def __init__(self, names: Iterator[str]) -> None:
        self.names = names
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """An input is the name of a value, or else a constant."""
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(self, kind: str, outputs: int, *inputs: Any, **attributes: Any) -> list[str]:
        given = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        names = [next(self.names) for _ in range(outputs)]
        self._nodes.append(helper.make_node(kind, given, names, **attributes))
        return names

    def stack(self, vectors: Sequence[str]) -> str:
        return self.op("Reshape", self.op("Concat", *vectors, axis=0), [len(vectors), -1])

    def take(self, matrix: str, lines: Sequence[int] | np.ndarray) -> str:
        return self.op("Gather", matrix, np.array(lines, np.int64))

    def proto(self, inputs: list[onnx.ValueInfoProto], output: onnx.ValueInfoProto) -> onnx.GraphProto:
        return helper.make_graph(self._nodes, "encoder", inputs, [output], self._constants)

    def branch(self, positions: str) -> onnx.GraphProto:
        return self.proto([], helper.make_tensor_value_info(positions, TensorProto.INT64, None))

    def _constant(self, value: Any) -> str:
        self._constants.append(numpy_helper.from_array(np.array(value), next(self.names)))
        return self._constants[-1].name


def _checked(graph: _Graph, column: Numbers) -> str:
    """A column's numbers, with NaN for codes such as -999. A score that is no probability stops the graph."""
    values = column.name
    for code in sorted(column.missing_numbers):
        values = graph.op("Where", graph.op("Equal", values, code), np.nan, values)
    if not column.is_score:
        return values
    ends = graph.op("GreaterOrEqual", values, -OVERSHOOT), graph.op("LessOrEqual", values, 1 + OVERSHOOT)
    wrong = graph.op("Cast", graph.op("Not", graph.op("And", *ends)), to=TensorProto.INT64)
    # ONNX has no assertion, but a runtime stops at an index that is out of range, and names the node.
    zeros = graph.op("Gather", [0.0], wrong, name=f"{column.name} must be a probability from 0 to 1")
    return graph.op("Add", graph.op("Min", graph.op("Max", values, 0.0), 1.0), zeros)


def _positions(graph: _Graph, columns: Sequence[Categories], spellings: Spellings | None) -> str:
    """Keys are looked up. Spellings, which are slow, are matched only if some cell is no key."""
    by_key = graph.stack([_by_key(graph, column, NO_KEY if spellings else -1) for column in columns])
    if not spellings:
        return by_key
    slow, quick = _Graph(graph.names), _Graph(graph.names)
    by_spelling = slow.stack([_by_spelling(slow, column.name, spellings[column.name]) for column in columns])
    return graph.op(
        "If",
        graph.op("Equal", graph.op("ReduceMin", by_key, keepdims=0), NO_KEY),
        then_branch=slow.branch(by_spelling),
        else_branch=quick.branch(quick.op("Identity", by_key)),
    )


def _by_key(graph: _Graph, column: Categories, default: int) -> str:
    return graph.op(
        "CategoryMapper",
        column.name,
        domain="ai.onnx.ml",
        cats_strings=[UNSEEN, *column.known],
        cats_int64s=list(range(-1, len(column.known))),
        default_int64=default,
    )


def _by_spelling(graph: _Graph, cells: str, expressions: Mapping[int, str]) -> str:
    """Each distinct cell is matched against every known category, and last against anything."""
    distinct, _, places = graph.ops("Unique", 3, cells)
    matches = [
        graph.op("RegexFullMatch", distinct, pattern=each) for each in (*expressions.values(), "(?s).*")
    ]
    first = graph.op("ArgMax", graph.op("Cast", graph.stack(matches), to=TensorProto.FLOAT), keepdims=0)
    return graph.op("Gather", graph.op("Gather", [*expressions, -1], first), places)


def _followed_by(encoder: onnx.ModelProto, model: onnx.ModelProto) -> onnx.ModelProto:
    """With the encoder's inputs and the model's outputs. An output that has a column's name gets a `_`."""
    columns, outputs = ([end.name for end in ends] for ends in (encoder.graph.input, model.graph.output))
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    model = onnx.version_converter.convert_version(model, max(OPSETS[""], opsets.get("", 0)))
    model = onnx.compose.add_prefix(model, f"{_free_prefix(columns)}model/")
    model.ir_version = max(model.ir_version, encoder.ir_version)
    model.opset_import.extend(opset for opset in encoder.opset_import if opset.domain not in opsets)

    graph = model.graph
    link = helper.make_node("Identity", [encoder.graph.output[0].name], [graph.input.pop(0).name])
    for node in reversed([*encoder.graph.node, link]):
        graph.node.insert(0, node)
    graph.input.extend(encoder.graph.input)
    graph.initializer.extend(encoder.graph.initializer)
    for name, output in zip(outputs, graph.output, strict=True):
        while name in columns:
            name += "_"
        graph.node.append(helper.make_node("Identity", [output.name], [name]))
        output.name = name
    return model


def _free_prefix(columns: Sequence[str]) -> str:
    """With which no column's name starts, since all of a graph's values need different names."""
    return "_" * (1 + max(len(name) - len(name.lstrip("_")) for name in columns))


def _require_agreement(graph: onnx.ModelProto, encoder: TableEncoder, table: pd.DataFrame) -> None:
    run, rows = runner(graph.SerializeToString(), 1), np.arange(len(table)) < CHECKED
    for categories in encoder.categories:
        rows |= ~table[categories.name].duplicated().to_numpy()
    names = [column.name for column in encoder.columns for _ in range(1 if encoder.raw else column.width)]
    for start in range(0, rows.sum(), CHECKED):
        part = table.iloc[np.flatnonzero(rows)[start : start + CHECKED]]
        (features,) = run(*(_as_written(column, part[column.name]) for column in encoder.columns)).values()
        if (
            differs := ~np.isclose(features, encoder.transform(part), atol=1e-6, equal_nan=True).all(0)
        ).any():
            name = names[differs.argmax()]
            raise _Unreadable(f"ONNX would read the column {name!r} otherwise than the study did")


def _as_written(column: object, cells: pd.Series) -> np.ndarray:
    if isinstance(column, Numbers):
        return cells.to_numpy(float)
    return as_text(cells).fillna("").to_numpy(object)
