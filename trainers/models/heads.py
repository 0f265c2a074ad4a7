"""From a fitted model's ONNX graph to a checkpoint: its outputs are added, and no pickle is ever stored."""

import json
import re
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from numpy.typing import NDArray

from trainers.data.samples import Split
from trainers.errors import InputError
from trainers.inputs.readers import TableReader
from trainers.inputs.table import RawTable
from trainers.models.boosters import ABOUT_ESTIMATOR, file_decisions
from trainers.models.conversion import COMPARED_ROWS, ODD_ROWS, Converted
from trainers.models.graph import OPSET, GraphModel, chained, in_blocks
from trainers.protocols import Inputs
from trainers.recipe import Bottleneck, Release
from trainers.values import Ints, Outputs

if TYPE_CHECKING:
    from torch import nn

Threshold = float | list[float] | None
"""There is one for two classes, and a list for several findings."""

# What follows the user's model, in ONNX's own text. `given` is that model's output, [rows, width].
_CLASSIFIER = "(int64[rows] prediction, float[rows] score, float[rows, ?] z, float[rows] probability)"
# A forest's float32 votes can add up to a little more than 1.
_SHARES = """
    least = Constant<value_float = 0.0>()
    most = Constant<value_float = 1.0>()
    shares = Clip(given, least, most)
"""
_BINARY = f"""{_SHARES}
    probability = Gather<axis = 1>(shares, one)
    positive = Greater(probability, threshold)
    prediction = Cast<to = 7>(positive)
"""
_EACH = f"""(int64[rows, ?] prediction, float[rows, ?] score, float[rows, ?] z, float[rows, ?] probability) {{
    {_SHARES}
    probability = Identity(shares)
    positive = Greater(probability, thresholds)
    prediction = Cast<to = 7>(positive)
"""
_Z = re.compile(r"\bz\b")
_HEADS = {
    "two classes, none": f"""{_CLASSIFIER} {{ {_BINARY}
        score = Identity(probability)
        z = Unsqueeze(score, last)
    }}""",
    "two classes, decision": f"""{_CLASSIFIER} {{ {_BINARY}
        score = Cast<to = 1>(positive)
        z = Unsqueeze(score, last)
    }}""",
    "more classes, none": f"""{_CLASSIFIER} {{ {_SHARES}
        probability = ReduceMax<keepdims = 0>(shares, last)
        prediction = ArgMax<axis = 1, keepdims = 0>(given)
        z = Identity(shares)
        score = Identity(probability)
    }}""",
    "more classes, decision": f"""{_CLASSIFIER} {{ {_SHARES}
        probability = ReduceMax<keepdims = 0>(shares, last)
        prediction = ArgMax<axis = 1, keepdims = 0>(given)
        z = Hardmax(given)
        score = ReduceMax<keepdims = 0>(z, last)
    }}""",
    "findings, none": f"{_EACH} score = Identity(probability) z = Identity(score) }}",
    "findings, decision": f"{_EACH} score = Cast<to = 1>(positive) z = Identity(score) }}",
    "regression": """(float[rows] prediction, float[rows, 1] z) {
        z = Identity(given)
        prediction = Squeeze(z, last)
    }""",
    "verification": "(float[rows, ?] z) { z = LpNormalization(given) }",
}


def classifier_checkpoint(
    model: Converted, bottleneck: Bottleneck, threshold: Threshold, **noted: str
) -> bytes:
    releases = "the score"
    if bottleneck.kind == "decision":
        releases, model = "the decision alone", replace(model, features=0)
    kind = (
        "findings" if isinstance(threshold, list) else "more classes" if threshold is None else "two classes"
    )
    return checkpoint(model, f"{kind}, {bottleneck.kind}", releases, threshold, **noted)


def checkpoint(
    model: Converted, head: str, releases: str, threshold: Threshold = None, **noted: str
) -> bytes:
    outputs, _, nodes = _HEADS[head].partition("{")
    graph, source = model.graph, "given"
    if model.features:
        graph, source = _joined(graph), "joined"
        outputs, nodes = outputs.replace("[rows, 1] z", "[rows, ?] z"), _releasing_features(nodes, model)
        also = f" and {releases.removesuffix(' alone')}" * model.outdoes_features
        releases = Bottleneck().describe(model.features) + also
    cuts = ", ".join(f"{cut:.9e}" for cut in np.atleast_1d(threshold or 0))
    constants = {
        "one": "int = 1",
        "last": "ints = [1]",
        "threshold": f"float = {cuts}",
        "thresholds": f"floats = [{cuts}]",
    }
    # onnxruntime warns of one that is not used.
    used = (
        f"{name} = Constant<value_{value}>()" for name, value in constants.items() if f" {name})" in nodes
    )
    text = f"""
        <ir_version: 9, opset_import: ["": {OPSET}]>
        head (float[rows, ?] {source}) => {outputs} {{
            {" ".join(used)}
            {nodes}
    """
    whole = chained(graph, onnx.parser.parse_model(text))
    noted |= {"releases": releases} | ({} if threshold is None else {"threshold": str(threshold)})
    noted |= {"columns": json.dumps(model.columns)} if model.columns else {}
    noted |= {"files": json.dumps(model.files), "ranks": json.dumps(model.ranks)} if model.files else {}
    onnx.helper.set_model_props(whole, noted)
    return whole.SerializeToString()


def _joined(model: onnx.ModelProto) -> onnx.ModelProto:
    """With its outputs side by side in a last one, which is all that a head reads."""
    model = deepcopy(model)
    names = [output.name for output in model.graph.output]
    model.graph.node.append(onnx.helper.make_node("Concat", names, ["joined"], axis=1))
    model.graph.output.append(
        onnx.helper.make_tensor_value_info("joined", onnx.TensorProto.FLOAT, ["rows", None])
    )
    return model


def _releasing_features(nodes: str, model: Converted) -> str:
    """An export gives out the score too. Unless that is linear in the features, attackers must see both."""
    released = "features, scores" if model.outdoes_features else "features"
    return f"""
        widths = Constant<value_ints = [{model.features}, {model.outputs.shape[1]}]>()
        features, given = Split<axis = 1>(joined, widths)
        {_Z.sub("scores", nodes).rpartition("}")[0]}
        z = Concat<axis = 1>({released})
    }}"""


class FittedModel(GraphModel):
    """Of such a checkpoint. It reads the study's vectors, or else the raw `columns` that it notes."""

    def __init__(self, content: bytes, bottleneck: Bottleneck, table: Callable[[], RawTable]) -> None:
        graph = onnx.load_from_string(content)
        self.noted = {entry.key: entry.value for entry in graph.metadata_props}
        graph.ClearField("metadata_props")
        noted = json.loads(self.noted.get("threshold", "null"))
        threshold, thresholds = (None, tuple(noted)) if isinstance(noted, list) else (noted, ())
        release = Release(self.noted["releases"], bottleneck.discrete, threshold, thresholds)
        super().__init__(graph.SerializeToString(), release)
        self.columns: list[str] = json.loads(self.noted.get("columns", "[]"))
        if self.columns:
            self._table = table()
            self.reader = TableReader(encoder=self._table.encoder(self.columns))

    def run(self, inputs: Inputs, rows: Ints) -> Outputs:
        return (
            in_blocks(self._run, self._table.matrix(rows, self.columns))
            if self.columns
            else super().run(inputs, rows)
        )

    def save(self, folder: Path, frozen: "nn.Module | None", example: NDArray[Any]) -> None:
        super().save(folder, frozen, example)
        if not (files := json.loads(self.noted.get("files", "{}"))):
            return
        classes, threshold = self._table.samples.labels.classes, self.release.threshold
        codes = np.argsort(json.loads(self.noted["ranks"]) or range(len(classes)))
        about = json.loads(files[ABOUT_ESTIMATOR]) | {
            "classes": [classes[code] for code in codes],
            "threshold": 1 - threshold if threshold is not None and codes[0] else threshold,
        }
        files[ABOUT_ESTIMATOR] = json.dumps(about, indent=1) + "\n"
        raw = self._table.samples.table.iloc[self._table.samples.rows(Split.TEST)[:COMPARED_ROWS]]
        decided = in_blocks(self._run, self.reader.encoder.transform(raw))["prediction"]
        if (differ := (codes[file_decisions(files, raw)] != decided).sum()) > 1 + ODD_ROWS * len(raw):
            raise InputError(
                f"Nothing was written, since the library's own file decides {differ:,} of {len(raw):,} test "
                "rows otherwise than the model that was measured. Export with the version of the library "
                "that the study ran with."
            )
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8", newline="")
