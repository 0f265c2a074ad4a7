"""The rules' ONNX graphs. Every figure is measured by running these, so the export decides alike."""

from collections.abc import Collection, Sequence
from copy import deepcopy

import numpy as np
import onnx
from onnx.helper import make_node, make_tensor_value_info
from onnx.utils import Extractor

from trainers.models.trees import after, parse
from trainers.rules.rule import DecisionRule
from trainers.values import Floats, Ints

INPUTS, PROBABILITIES = "inputs", "probabilities"
TARGET, JOINT, PRIVATE = "target", "flat", "private"
"""The values in a graph of `cells` that are its probabilities, side by side: P(y), P(s, y) and P(p)."""
BY_GROUP = "by_group"
"""There too: P(s | y), as [rows, groups, classes]."""


def linear(mean: Floats, coefficients: Floats, intercepts: Floats) -> onnx.ModelProto:
    """A softmax of linear functions. `coefficients` is [classes, width]."""
    return parse(
        f"""linear (float[rows, {len(mean)}] inputs) => (float[rows, {len(intercepts)}] probabilities) {{
            centred = Sub(inputs, mean)
            logits = Gemm<transB = 1>(centred, coefficients, intercepts)
            probabilities = Softmax(logits)
        }}""",
        mean=mean.astype(np.float32),
        coefficients=coefficients.astype(np.float32),
        intercepts=intercepts.astype(np.float32),
    )


def given(columns: int, width: int) -> onnx.ModelProto:
    """Probabilities that are the last `columns` of the inputs. A single one is the positive class's."""
    classes, places = max(columns, 2), np.arange(width - columns, width)
    return parse(
        f"""given (float[rows, {width}] inputs) => (float[rows, {classes}] probabilities) {{
            stated = Gather<axis = 1>(inputs, score_places)
            signed = Mul(stated, signs)
            probabilities = Add(signed, offsets)
        }}""",
        score_places=places,
        signs=np.array([-1, 1] if columns == 1 else [1], np.float32),
        offsets=np.array([1, 0] if columns == 1 else [0], np.float32),
    )


def cuts_of(model: onnx.ModelProto) -> tuple[Ints, Floats]:
    """The feature and the cut of each node in a graph of `trees`. A leaf's cut is 0."""
    features, cuts = _attribute(model, "nodes_featureids").ints, _attribute(model, "nodes_values").floats
    return np.array(features), np.array(cuts)


def set_cuts(models: Sequence[onnx.ModelProto], cuts: Floats) -> None:
    """Those of one graph of `trees` after another."""
    for model in models:
        stored = _attribute(model, "nodes_values").floats
        stored[:], cuts = cuts[: len(stored)].tolist(), cuts[len(stored) :]


def cells(
    target: Sequence[onnx.ModelProto],
    groups: Sequence[Sequence[onnx.ModelProto]],
    private: Sequence[onnx.ModelProto],
    width: int,
    count: int,
) -> onnx.ModelProto:
    """The probabilities of `count` cells, from P(y | x), P(s | y, x) for each y, and P(p | x).

    Each of those is the mean of the models given for it.
    """
    names = [f"groups_{label}" for label in range(len(groups))]
    model = parse(
        f"""cells (float[rows, {width}] inputs) => (float[rows, {count}] probabilities) {{
            side_by_side = Concat<axis = 1>({", ".join(names)})
            by_class = Reshape(side_by_side, by_class_shape)
            by_group = Transpose<perm = [0, 2, 1]>(by_class)
            of_every_group = Unsqueeze(target, second)
            joint = Mul(by_group, of_every_group)
            flat = Flatten(joint)
            probabilities = Concat<axis = 1>(target, flat, private)
        }}""",
        by_class_shape=np.array([0, len(groups), -1]),
        second=np.array([1]),
    )
    nodes = []
    for name, members in {
        "target": target,
        **dict(zip(names, groups, strict=True)),
        "private": private,
    }.items():
        prefixes = [f"{name}/{number}/" for number in range(len(members))]
        for prefix, member in zip(prefixes, members, strict=True):
            graph = onnx.compose.add_prefix_graph(member.graph, prefix, rename_inputs=False)
            nodes += graph.node
            model.graph.initializer.extend(graph.initializer)
        nodes.append(make_node("Mean", [prefix + PROBABILITIES for prefix in prefixes], [name]))
    return after(nodes, model)


def only(cells: onnx.ModelProto, parts: Collection[str]) -> onnx.ModelProto:
    """A graph of `cells` that gives only some `parts` of its probabilities, and holds no other model."""
    model = deepcopy(cells)
    (concat,) = (node for node in model.graph.node if PROBABILITIES in node.output)
    concat.input[:] = parts
    return Extractor(model).extract_model([INPUTS], [PROBABILITIES])


def estimators(cells: onnx.ModelProto) -> onnx.ModelProto:
    """From the inputs of a graph of `cells` to its `BY_GROUP` and `PRIVATE`."""
    model, names = deepcopy(cells), [BY_GROUP, PRIVATE]
    model.graph.output.extend(make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names)
    return Extractor(model).extract_model([INPUTS], names)


def rule(rule: DecisionRule, before: onnx.ModelProto | None = None) -> onnx.ModelProto:
    """From the probabilities, or from the inputs of the graph `before` that gives them, to the outputs."""
    model = parse(
        f"""rule (float[rows, {len(rule.coefficients)}] probabilities)
        => (int64[rows] prediction, float[rows] score, float[rows, {rule.released.shape[1]}] z) {{
            precise = Cast<to = {onnx.TensorProto.DOUBLE}>(probabilities)
            merits = MatMul(precise, coefficients)
            level = ArgMax<axis = 1, keepdims = 0>(merits)
            prediction = Gather(decisions, level)
            score = Gather(scores, level)
            z = Gather(released, level)
        }}""",
        coefficients=rule.coefficients,
        decisions=rule.decisions,
        scores=rule.scores.astype(np.float32),
        released=rule.released.astype(np.float32),
    )
    if before is None:
        return model
    model.graph.input[0].CopyFrom(before.graph.input[0])
    model.graph.initializer.extend(before.graph.initializer)
    return after(before.graph.node, model)


def _attribute(trees: onnx.ModelProto, name: str) -> onnx.AttributeProto:
    return next(attribute for attribute in trees.graph.node[0].attribute if attribute.name == name)
