"""pipeline.onnx: a table's encoder and its model in one graph, which needs nothing but onnxruntime."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pandas as pd
from onnx import TensorProto, helper, numpy_helper

from trainers.data.encoding import Categories, Numbers, TableEncoder
from trainers.data.roles import OVERSHOOT
from trainers.data.tables.cells import as_text, fold, moment_of
from trainers.data.tables.numbers import NO_NUMBER, TRUTH, parse_either
from trainers.models.graph import GRAPH, chained, runner
from trainers.serving.manifest import PIPELINE
from trainers.serving.spellings import TooLong, pattern

log = logging.getLogger(__name__)

OPSET = 20
"""The first with regular expressions."""
CHECKED = 4096
"""Rows of the study on which the graph must give the encoder's features, besides one for each spelling."""


class _Unreadable(Exception):
    """Says why ONNX cannot read a column as the encoder does."""


def write_pipeline(folder: Path, encoder: TableEncoder, table: pd.DataFrame, classes: Sequence[Any]) -> None:
    """Beside the folder's model.onnx. `table` holds the study's inputs, and `classes` names the predictions.

    If the graph would read the table otherwise than the encoder does, a warning takes its place. That is so
    where a study of format 1 keeps a category as a digest.
    """
    try:
        first = encoder_graph(encoder, table)
        _require_agreement(first, encoder, table)
    except _Unreadable as reason:
        log.warning("%s is left out of the export, since %s. `hpo predict` needs none.", PIPELINE, reason)
        return
    model = onnx.load(folder / GRAPH)
    graph = _named(
        chained(first, onnx.compose.add_prefix(model, "model/")),
        [column.name for column in encoder.columns],
        [output.name for output in model.graph.output],
    )
    missing = {column.name: sorted(column.missing_words) for column in encoder.numbers}
    about = {"classes": list(classes), "missing": missing, "truth": TRUTH}
    helper.set_model_props(graph, {key: json.dumps(value) for key, value in about.items()})
    onnx.save(graph, folder / PIPELINE)


def _named(model: onnx.ModelProto, inputs: Sequence[str], outputs: Sequence[str]) -> onnx.ModelProto:
    """With these names at its ends. All of a graph's values need different names, whatever a column's is."""
    underscores = max(len(name) - len(name.lstrip("_")) for name in inputs)
    model = onnx.compose.add_prefix(model, "_" * (underscores + 1), rename_nodes=False)
    for name, given in zip(inputs, model.graph.input, strict=True):
        model.graph.node.insert(0, helper.make_node("Identity", [name], [given.name]))
        given.name = name
    for name, output in zip(outputs, model.graph.output, strict=True):
        while name in inputs:
            name += "_"
        model.graph.node.append(helper.make_node("Identity", [output.name], [name]))
        output.name = name
    return model


def encoder_graph(encoder: TableEncoder, table: pd.DataFrame) -> onnx.ModelProto:
    """From a vector for each column, of float64 or of text, to the matrix that `encoder.transform` gives."""
    graph, layout = _Graph(), encoder.layout
    given = {column.name: f"column/{number}" for number, column in enumerate(encoder.columns)}
    parts, features = [], []
    if encoder.numbers:
        linear = layout.linear
        numbers = graph.stack([_numbers(graph, column, given[column.name]) for column in encoder.numbers])
        missing = graph.op("IsNaN", numbers)
        values = graph.take(graph.op("Where", missing, layout.stand_ins, numbers), linear["column"])
        for name, field in ("Sub", "start"), ("Div", "span"), ("Max", "least"), ("Min", "most"):
            values = graph.op(name, values, linear[field])
        parts += [values, graph.take(missing, layout.gaps["column"])]
        features += [linear["feature"], layout.gaps["feature"]]
    if encoder.categories:
        indicators = layout.categories
        positions = graph.stack(
            [
                _positions(graph, column, given[column.name], table[column.name], encoder.format)
                for column in encoder.categories
            ]
        )
        parts.append(graph.op("Equal", graph.take(positions, indicators["column"]), indicators["position"]))
        features.append(indicators["feature"])
    matrix = graph.op("Concat", *(graph.op("Cast", part, to=TensorProto.FLOAT) for part in parts), axis=1)
    ordered = graph.take(matrix, np.argsort(np.concatenate(features)))

    kinds = {"numbers": TensorProto.DOUBLE, "categories": TensorProto.STRING}
    inputs = [
        helper.make_tensor_value_info(given[column.name], kinds[column.kind], ["rows"])
        for column in encoder.columns
    ]
    output = helper.make_tensor_value_info(ordered, TensorProto.FLOAT, ["rows", encoder.width])
    return helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "encoder", inputs, [output], graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
    )


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names = (f"encoder/{number}" for number in count())

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """An input is the name of a value, or else a constant."""
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(self, kind: str, outputs: int, *inputs: Any, **attributes: Any) -> list[str]:
        given = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        names = [next(self._names) for _ in range(outputs)]
        self.nodes.append(helper.make_node(kind, given, names, **attributes))
        return names

    def stack(self, vectors: list[str]) -> str:
        axes = self._constant([1])
        return self.op("Concat", *(self.op("Unsqueeze", vector, axes) for vector in vectors), axis=1)

    def take(self, matrix: str, columns: np.ndarray) -> str:
        return self.op("Gather", matrix, columns, axis=1)

    def refuse(self, values: str, wrong: str, message: str) -> str:
        """`values`, unless any is `wrong`. ONNX has no assertion, but a runtime stops at an index that is out
        of range, and its error names the node."""
        zeros = self.op("Gather", [0.0], self.op("Cast", wrong, to=TensorProto.INT64), name=message)
        return self.op("Add", values, zeros)

    def _constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.array(value), next(self._names)))
        return self.constants[-1].name


def _numbers(graph: _Graph, column: Numbers, values: str) -> str:
    for code in sorted(column.missing_numbers):
        values = graph.op("Where", graph.op("Equal", values, code), np.nan, values)
    if not column.is_score:
        return values
    ends = graph.op("GreaterOrEqual", values, -OVERSHOOT), graph.op("LessOrEqual", values, 1 + OVERSHOOT)
    wrong = graph.op("Not", graph.op("And", *ends))
    clipped = graph.op("Min", graph.op("Max", values, 0.0), 1.0)
    return graph.refuse(clipped, wrong, f"{column.name} must be a probability from 0 to 1")


def _positions(graph: _Graph, column: Categories, values: str, cells: pd.Series, format: int) -> str:
    """Each distinct cell is matched against every known category."""
    distinct, _, places = graph.ops("Unique", 3, values)
    spellings = _spellings(column, cells, format)
    try:
        patterns = [*map(pattern, spellings.values()), "(?s).*"]
    except TooLong:
        raise _Unreadable(f"a category of the column {column.name!r} is too long for ONNX to match") from None
    matches = [graph.op("RegexFullMatch", distinct, pattern=expression) for expression in patterns]
    first = graph.op(
        "ArgMax", graph.op("Cast", graph.stack(matches), to=TensorProto.FLOAT), axis=1, keepdims=0
    )
    return graph.op("Gather", graph.op("Gather", [*spellings, -1], first), places)


def _spellings(column: Categories, cells: pd.Series, format: int) -> dict[int, list[str]]:
    """By position, the folded text that stands for a category. The encoder itself says which that is."""
    written = pd.Series([*as_text(cells).dropna().unique(), *column.missing], dtype="str").map(fold)
    numbers = written[parse_either(written).notna() & (format > 1)]
    whole = [f"{key}.0" for key in (*column.known, *column.missing) if key.lstrip("-").isdigit()]
    words = map(fold, (*column.known, *column.missing, *NO_NUMBER, *TRUTH))
    days = [day for day in map(moment_of, column.known) if re.fullmatch(r"\d{4}-\d\d-\d\d", day)]
    moments = [text for text in written if moment_of(text) != text]
    moments += [*map(moment_of, column.known), *(f"{day}{mark}00:00:00" for day in days for mark in " t")]
    texts = sorted({*words, *numbers, *whole, *moments})
    spellings = defaultdict(list)
    for text, position in zip(texts, column.positions(pd.Series(texts, dtype="str"), format), strict=True):
        if position >= 0:
            spellings[int(position)].append(text)
    return spellings


def _require_agreement(graph: onnx.ModelProto, encoder: TableEncoder, table: pd.DataFrame) -> None:
    run, rows = runner(graph.SerializeToString(), 1), np.arange(len(table)) < CHECKED
    for categories in encoder.categories:
        rows |= ~table[categories.name].duplicated().to_numpy()
    names = np.repeat(
        [column.name for column in encoder.columns], [column.width for column in encoder.columns]
    )
    for start in range(0, rows.sum(), CHECKED):
        part = table.iloc[np.flatnonzero(rows)[start : start + CHECKED]]
        (features,) = run(*(_fed(column, part[column.name]) for column in encoder.columns)).values()
        if (differs := ~np.isclose(features, encoder.transform(part), atol=1e-6).all(0)).any():
            raise _Unreadable(
                f"ONNX would read the column {str(names[differs][0])!r} otherwise than the study did"
            )


def _fed(column: object, cells: pd.Series) -> np.ndarray:
    return (
        cells.to_numpy(float) if isinstance(column, Numbers) else as_text(cells).fillna("").to_numpy(object)
    )
