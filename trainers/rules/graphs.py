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


def network(layers: Sequence[tuple[Floats, Floats]]) -> onnx.ModelProto:
    """A softmax of layers of weights and biases, with a SiLU between each and the next."""
    steps, last = ["values_0 = Identity(inputs)"], len(layers) - 1
    constants: dict[str, Floats] = {}
    for at, (weights, bias) in enumerate(layers):
        constants |= {f"weights_{at}": weights, f"bias_{at}": bias}
        steps.append(f"sums_{at} = Gemm(values_{at}, weights_{at}, bias_{at})")
        if at < last:
            steps += [f"gate_{at} = Sigmoid(sums_{at})", f"values_{at + 1} = Mul(sums_{at}, gate_{at})"]
    width, classes = len(layers[0][0]), layers[-1][0].shape[1]
    return parse(
        f"""network (float[rows, {width}] inputs) => (float[rows, {classes}] probabilities) {{
            {" ".join(steps)}
            probabilities = Softmax(sums_{last})
        }}""",
        **constants,
    )


def merged(merge: Floats, model: onnx.ModelProto) -> onnx.ModelProto:
    """In place: the `model` reads its inputs' product with `merge`."""
    for node in model.graph.node:
        node.input[:] = ["columns" if name == INPUTS else name for name in node.input]
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = len(merge)
    model.graph.initializer.append(onnx.numpy_helper.from_array(merge, "merge"))
    return after([make_node("MatMul", [INPUTS, "merge"], ["columns"])], model)


def blend(members: Sequence[onnx.ModelProto], shares: Sequence[float]) -> onnx.ModelProto:
    """The weighted mean of their probabilities."""
    model = deepcopy(members[0])
    for field in "node", "initializer":
        model.graph.ClearField(field)
    for name, share in zip(outputs := _embed(members, "", model), shares, strict=True):
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(np.array(share, np.float32), f"{name}/share")
        )
        model.graph.node.append(make_node("Mul", [name, f"{name}/share"], [f"{name}/part"]))
    model.graph.node.append(make_node("Sum", [f"{name}/part" for name in outputs], [PROBABILITIES]))
    return model


def cuts_of(model: onnx.ModelProto) -> tuple[Ints, Floats]:
    """The feature and the cut of each node in a graph of `trees`. A leaf's cut is 0."""
    features, cuts = _attribute(model, "nodes_featureids").ints, _attribute(model, "nodes_values").floats
    return np.array(features), np.array(cuts)


def set_cuts(model: onnx.ModelProto, cuts: Floats) -> None:
    _attribute(model, "nodes_values").floats[:] = cuts.tolist()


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
    combining = deepcopy(model.graph.node)
    model.graph.ClearField("node")
    for name, members in {TARGET: target, **dict(zip(names, groups, strict=True)), PRIVATE: private}.items():
        outputs = _embed(members, f"{name}/", model)
        model.graph.node.append(make_node("Mean", outputs, [name]))
    model.graph.node.extend(combining)
    return model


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


def _embed(members: Sequence[onnx.ModelProto], prefix: str, model: onnx.ModelProto) -> list[str]:
    """Append the `members` to a graph with the same inputs. Gives the names of their probabilities there."""
    for number, member in enumerate(members):
        graph = onnx.compose.add_prefix_graph(member.graph, f"{prefix}{number}/", rename_inputs=False)
        model.graph.node.extend(graph.node)
        model.graph.initializer.extend(graph.initializer)
    return [f"{prefix}{number}/{PROBABILITIES}" for number in range(len(members))]


def _attribute(trees: onnx.ModelProto, name: str) -> onnx.AttributeProto:
    (node,) = (node for node in trees.graph.node if node.op_type == "TreeEnsembleRegressor")
    return next(attribute for attribute in node.attribute if attribute.name == name)
