"""LightGBM's trees as an ONNX graph.

onnxmltools tests a set of categories one at a time. It takes as long to write such trees as they took to fit,
and they run three times slower than in LightGBM. Here each set is looked up in a table.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.helper import make_node

_HEADER = '<ir_version: 9, opset_import: ["": 18, "ai.onnx.ml": 1]>'


def trees(forest: Sequence[dict[str, Any]], width: int, classes: int) -> onnx.ModelProto:
    """From `inputs` to `probabilities`, given the `tree_info` of a classifier's dump."""
    # The classes take turns. Of two, the first has no trees, and onnxruntime is quicker with one target.
    branches, leaves, targets = [], [], 1 if classes == 2 else classes
    nodes = [_breadth_first(tree["tree_structure"]) for tree in forest]
    splits = [node for tree in nodes for node in tree if "leaf_value" not in node]
    sets = sorted(
        {(node["split_feature"], node["threshold"]) for node in splits if node["decision_type"] == "=="}
    )
    added = {key: width + at for at, key in enumerate(sets)}
    for number, tree in enumerate(nodes):
        child = 1
        for place, node in enumerate(tree):
            if "leaf_value" in node:
                branches.append((number, place, "LEAF", 0, 0.0, 0, 0, 0))
                leaves.append((number, place, number % targets, float(node["leaf_value"])))
                continue
            test = node["split_feature"], node["threshold"]
            feature, cut = (added[test], 0.5) if test in added else test
            # Where training saw no missing number, LightGBM takes one for 0.
            missing_left = node["default_left"] if node["missing_type"] == "NaN" else cut >= 0
            branches.append(
                (number, place, "BRANCH_LEQ", feature, float(cut), child, child + 1, int(missing_left))
            )
            child += 2
    names = [f"nodes_{name}" for name in ("treeids", "nodeids", "modes", "featureids", "values")]
    names += ["nodes_truenodeids", "nodes_falsenodeids", "nodes_missing_value_tracks_true"]
    names += [f"target_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    columns: dict[str, Any] = dict(
        zip(names, [*zip(*branches, strict=True), *zip(*leaves, strict=True)], strict=True)
    )
    if all(node["missing_type"] == "None" for node in splits):
        del columns["nodes_missing_value_tracks_true"]  # onnxruntime is quicker without.
    lookups, tables = _lookups(sets)
    model = parse(
        f"""trees (float[rows, {width}] inputs) => (float[rows, {classes}] probabilities) {{
            logits = Pad(sums, pads)
            probabilities = Softmax(logits)
        }}""",
        pads=np.array([0, classes - targets, 0, 0]),
        **tables,
    )
    features = "extended" if sets else "inputs"
    ensemble = make_node(
        "TreeEnsembleRegressor", [features], ["sums"], domain="ai.onnx.ml", n_targets=targets, **columns
    )
    return after([*lookups, ensemble], model)


def _breadth_first(root: dict[str, Any]) -> list[dict[str, Any]]:
    nodes = [root]
    for node in nodes:
        nodes += () if "leaf_value" in node else (node["left_child"], node["right_child"])
    return nodes


def _lookups(sets: Sequence[tuple[int, str]]) -> tuple[list[onnx.NodeProto], dict[str, NDArray[Any]]]:
    """The nodes and constants that give `extended`: the inputs, and for each set whether a row is outside it.

    The `sets` are sorted. Each is a column's number, and some of its categories, as in "1||4".
    """
    constants: dict[str, Any] = {}
    nodes, parts = [], ["inputs"]
    for column in dict.fromkeys(column for column, _ in sets):
        members = [list(map(int, text.split("||"))) for feature, text in sets if feature == column]
        beyond = max(map(max, members)) + 1
        outside = np.ones((beyond + 1, len(members)), np.uint8)
        for at, categories in enumerate(members):
            outside[categories, at] = 0
        given = {"column": np.array(column), "beyond": np.array(beyond, np.float32), "outside": outside}
        constants |= {f"{name}_{column}": value for name, value in given.items()}
        # NaN fails the comparison, so a missing category lies beyond every set too.
        text = f"""lookup () => () {{
            code_# = Gather<axis = 1>(inputs, column_#)
            within_# = Less(code_#, beyond_#)
            clipped_# = Where(within_#, code_#, beyond_#)
            row_# = Cast<to = {onnx.TensorProto.INT64}>(clipped_#)
            table_# = Cast<to = {onnx.TensorProto.FLOAT}>(outside_#)
            features_# = Gather(table_#, row_#)
        }}"""
        nodes += onnx.parser.parse_graph(text.replace("#", str(column))).node
        parts.append(f"features_{column}")
    return [*nodes, *[make_node("Concat", parts, ["extended"], axis=1)] * bool(sets)], constants


def parse(text: str, **constants: NDArray[Any]) -> onnx.ModelProto:
    model = onnx.parser.parse_model(_HEADER + text)
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in constants.items()
    )
    return model


def after(nodes: Sequence[onnx.NodeProto], model: onnx.ModelProto) -> onnx.ModelProto:
    for node in reversed(nodes):
        model.graph.node.insert(0, node)
    return model
