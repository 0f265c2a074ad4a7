"""A fitted model, as an ONNX graph that is seen to compute the same."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx

from trainers.errors import Diverged, InputError, UnusableModel
from trainers.inputs.table import TableView
from trainers.models.graph import OPSET, in_blocks, runner, to_onnx
from trainers.settings import TaskKind
from trainers.values import Floats, Ints

TOLERANCE = 0.01
"""By how much a graph may differ from its model: in probability, or else in standard deviations."""
ODD_ROWS = 0.01
"""The share of rows that may differ by more, since float32 moves a few of them across a tree's cuts."""
COMPARED_ROWS = 3000
"""The most on which a graph is compared with its model."""
FILE_ROWS = 256
"""On which a library's own file is compared with the estimator."""

Predict = Callable[[Floats], Floats]

_CLASSIFIERS = {"classification": "Softmax", "multilabel": "Sigmoid"}
"""These tasks, and what turns their logits into probabilities."""
_LINEAR = "Add", "BatchNormalization", "Flatten", "Gemm", "Identity", "MatMul", "Mul", "Reshape", "Sub"
"""Operators that are linear in one input, if their others are constant."""
_ESTIMATOR_METHODS = dict.fromkeys(_CLASSIFIERS, "predict_proba") | {
    "regression": "predict",
    "verification": "transform",
}


@dataclass(frozen=True)
class Converted:
    graph: onnx.ModelProto
    """Its last output is what the task needs."""
    outputs: Floats
    """That output, for the rows on which it was checked."""
    columns: list[str] = field(default_factory=list)
    """The raw columns that it reads, if it does not read the study's vectors."""
    files: dict[str, str] = field(default_factory=dict)
    """By name, the model in its library's own format."""
    ranks: list[int] = field(default_factory=list)
    """Each class's number in that file, if the estimator has its own order."""
    features: int = 0
    """How many it releases in its first output, if it has such an output."""

    @property
    def outdoes_features(self) -> bool:
        """Whether the last output may tell an attacker more than the features do.

        It cannot if it is a linear function of them, which attackers learn. A deeper head may decode what
        they would never find.
        """
        graph = self.graph.graph
        other, linear = {given.name for given in graph.input}, set[str]()
        for node in (node for node in graph.node if node.op_type != "Shape"):
            read = [name for name in node.input if name in linear]
            ends = node.op_type in ("Softmax", "Sigmoid") and graph.output[-1].name in node.output
            # A branch or a loop reads values without naming them among its inputs.
            hides = any(attribute.HasField("g") for attribute in node.attribute)
            if graph.output[0].name in node.output:
                linear |= set(node.output)
            elif hides or other & set(node.input) or len(read) > (ends or node.op_type in _LINEAR):
                other |= set(node.output)
            elif read:
                linear |= set(node.output)
        return graph.output[-1].name in other

    def of_classes(self, ranks: Ints) -> "Converted":
        """With its probabilities in the study's order of the classes."""
        graph, last = self.graph.graph, self.graph.graph.output[-1]
        graph.initializer.append(onnx.numpy_helper.from_array(ranks, "ranks"))
        graph.node.append(onnx.helper.make_node("Gather", [last.name, "ranks"], ["ordered"], axis=1))
        last.name = "ordered"
        return replace(self, outputs=self.outputs[:, ranks], ranks=ranks.tolist())


def from_vectors(model: Any, x: Floats, task: TaskKind, classes: int) -> Converted:
    """Of a model that reads rows such as `x`."""
    import torch

    from trainers.models.estimators import estimator_graph

    if isinstance(model, torch.nn.Module):
        return _from_torch(model.cpu().eval(), x, task, classes)
    if isinstance(model, onnx.ModelProto):
        graph, predict = model, None
    else:
        predict = _predictor(model, task)
        graph = attempt("cannot be written as ONNX", lambda: estimator_graph(model, x.shape[1]))
    return Converted(graph, _checked(graph, x, predict, task, classes))


def from_table(
    estimator: Any,
    view: TableView,
    rows: Ints,
    task: TaskKind,
    classes: int,
) -> Converted:
    """Of an estimator that was fitted on a `view` of the raw columns."""
    from trainers.models.boosters import library_files
    from trainers.models.estimators import table_graph

    on_frame = _predictor(estimator, task)
    graph = attempt("cannot be written as ONNX", lambda: table_graph(estimator, view))
    x, numbers = view.matrix(rows), [name not in view.categories for name in view.read]
    outputs = _checked(graph, x, lambda x: on_frame(view.frame(x)), task, classes, numbers)
    files = library_files(estimator, view, view.frame(x[:FILE_ROWS])) if task == "classification" else {}
    return Converted(graph, outputs, view.read, files)


def side_by_side(models: Sequence[Converted]) -> Converted:
    """From a classifier of two classes for each finding, one that gives all their probabilities."""
    if any(model.columns != models[0].columns for model in models):
        raise UnusableModel("holds models that read different columns. Fit them all on the same ones.")
    used = [(entry.domain, entry.version) for model in models for entry in model.graph.opset_import]
    opsets = dict(sorted([*used, ("", OPSET)]))
    make = onnx.helper
    given, result = (
        make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", None])
        for name in ("inputs", "given")
    )
    whole = make.make_graph(
        [], "findings", [given], [result], [onnx.numpy_helper.from_array(np.array([1]), "positive")]
    )
    for at, model in enumerate(models):
        graph = onnx.compose.add_prefix(
            onnx.version_converter.convert_version(model.graph, opsets[""]), f"{at}/"
        ).graph
        whole.node.append(make.make_node("Identity", ["inputs"], [graph.input[0].name]))
        whole.node.extend(
            [
                *graph.node,
                make.make_node("Gather", [graph.output[-1].name, "positive"], [f"finding {at}"], axis=1),
            ]
        )
        whole.initializer.extend(graph.initializer)
    whole.node.append(
        make.make_node("Concat", [f"finding {at}" for at in range(len(models))], ["given"], axis=1)
    )
    joined = make.make_model_gen_version(
        whole, opset_imports=[make.make_opsetid(*each) for each in opsets.items()]
    )
    return Converted(joined, np.column_stack([model.outputs[:, 1] for model in models]), models[0].columns)


def _checked(
    graph: onnx.ModelProto,
    x: Floats,
    predict: Predict | None,
    task: TaskKind,
    classes: int,
    numbers: list[bool] | bool = True,
) -> Floats:
    """The graph's last output. `numbers` marks the features that rounding can move."""
    given = attempt(
        "cannot be run by onnxruntime on float32 rows",
        lambda: [*in_blocks(runner(graph.SerializeToString(), 1), x).values()][-1],
    )
    _require_shape(given, len(x), task, classes)
    compared = slice(None, None, len(x) // COMPARED_ROWS + 1)
    x = x[compared]
    expected = predict(x) if predict else given
    if not np.isfinite(expected).all():
        raise Diverged("the model's output is not finite on some rows")
    if predict:
        tolerance = TOLERANCE * (1 if task in _CLASSIFIERS else expected.std())
        _require_agreement(
            given[compared], expected, lambda: predict(np.where(numbers, _nudged(x), x)), tolerance
        )
    if task in _CLASSIFIERS and not _are_probabilities(given, task):
        fault = "do not sum to 1" if task == "classification" else "above 1"
        raise UnusableModel(
            f"must give {_needed(task)}, but its outputs are negative or {fault}. "
            f"If they are logits, end it with a {_CLASSIFIERS[task]}."
        )
    return given


def _from_torch(module: Any, x: Floats, task: TaskKind, classes: int) -> Converted:
    import torch

    from trainers.models.torch_model import UsersNetwork

    @torch.no_grad()
    def run(network: torch.nn.Module, rows: Floats) -> Any:
        return attempt("cannot be run on float32 rows", lambda: network(torch.tensor(rows)))

    given = run(module, x)
    _require_tensors(given, len(x), task, classes)
    network = UsersNetwork(module, task).eval()
    names = ["features", "given"][-len(run(network, x[:2])) :]
    try:
        graph = to_onnx(network, torch.tensor(x[:2]), ["inputs"], names).model_proto
    except InputError as error:
        raise UnusableModel(f"cannot be used. {error}") from error
    outputs = _checked(graph, x, lambda rows: run(network, rows)[-1].numpy(), task, classes)
    if len(names) == 1:
        return Converted(graph, outputs)

    def features(rows: Floats) -> Floats:
        return run(network, rows)[0].numpy()

    x = x[:: len(x) // COMPARED_ROWS + 1]
    if not np.isfinite(expected := features(x)).all():
        raise Diverged("the model's features are not finite on some rows")
    released = in_blocks(runner(graph.SerializeToString(), 1), x)["features"]
    _require_agreement(released, expected, lambda: features(_nudged(x)), TOLERANCE * expected.std())
    return Converted(graph, outputs, features=expected.shape[1])


def _require_tensors(given: Any, rows: int, task: TaskKind, classes: int) -> None:
    """What a torch module gives: one matrix, or features and then that matrix."""
    import torch

    parts = list(given) if isinstance(given, tuple | list) else [given]
    last = "logits" if task in _CLASSIFIERS else "predictions" if task == "regression" else "vectors"
    width = _width(task, classes)
    shapes = [list(part.shape) if isinstance(part, torch.Tensor) else None for part in parts]
    matrices = all(shape and len(shape) == 2 and shape[0] == rows and shape[1] for shape in shapes)
    if not (len(parts) in (1, 2) and matrices and width in (None, parts[-1].shape[1])):
        found = ", ".join(
            f"a {type(part).__name__}" if shape is None else str(shape)
            for part, shape in zip(parts, shapes, strict=True)
        )
        raise UnusableModel(
            f"gives ({found}) for {rows} rows. It must give {last} of [rows, {width or 'width'}], "
            f"or the pair (features, {last if width else 'logits'}) with features of [rows, width]."
        )
    if task in _CLASSIFIERS and _are_probabilities(parts[-1].float().numpy(), task):
        raise UnusableModel(
            f"gives probabilities, where logits are expected. Leave out its {_CLASSIFIERS[task]}."
        )


def _predictor(estimator: Any, task: TaskKind) -> Callable[[Any], Floats]:
    if not hasattr(estimator, "fit"):
        raise UnusableModel(
            "is no model. Return a fitted scikit-learn estimator, a torch module or an onnx.ModelProto."
        )
    if not hasattr(estimator, method := _ESTIMATOR_METHODS[task]):
        fix = "Wrap it in CalibratedClassifierCV." if hasattr(estimator, "decision_function") else ""
        raise UnusableModel(f"has no {method}, and must give {_needed(task)} for each row. {fix}".strip())

    def predict(rows: Any) -> Floats:
        outputs = attempt(f"fails in {method}", lambda: np.asarray(getattr(estimator, method)(rows), float))
        return outputs.reshape(len(rows), -1)

    return predict


def _nudged(x: Floats) -> Floats:
    return (x + 1e-4 * np.random.default_rng(0).normal(size=x.shape)).astype(x.dtype)


def attempt(failure: str, step: Callable[[], Any]) -> Any:
    try:
        return step()
    except MemoryError:
        raise
    except Exception as error:  # Converters and runtimes each have errors of their own.
        cause = str(error).strip().partition("\n")[0][:160]
        raise UnusableModel(f"{failure} ({cause}). Use another kind of model.") from error


def _needed(task: TaskKind) -> str:
    if task in _CLASSIFIERS:
        return f"a probability of each {'class' if task == 'classification' else 'finding'}"
    return "a number" if task == "regression" else "a vector"


def _width(task: TaskKind, classes: int) -> int | None:
    """Of the output that a task needs. With several findings, `classes` counts those."""
    return classes if task in _CLASSIFIERS else 1 if task == "regression" else None


def _require_shape(given: Any, rows: int, task: TaskKind, classes: int) -> None:
    width = _width(task, classes)
    is_matrix = isinstance(given, np.ndarray) and given.ndim == 2 and given.dtype == np.float32
    if not (is_matrix and given.shape == (rows, width or given.shape[1])):
        other = " Or return a list with a classifier for each." * (task == "multilabel")
        raise UnusableModel(
            f"must give {_needed(task)} for each row, as float32 [rows, {width or 'width'}].{other}"
        )


def _require_agreement(
    given: Floats, expected: Floats, nudged: Callable[[], Floats], tolerance: float
) -> None:
    """`nudged` gives the model's outputs for inputs that differ by little more than rounding."""

    def share_apart(outputs: Floats) -> float:
        return float(1 - np.isclose(outputs, expected, rtol=1e-5, atol=tolerance).all(1).mean())

    apart = share_apart(given) if given.shape == expected.shape else np.inf
    # Where neighbours tie, the model's own answer is arbitrary, and the graph may give another.
    if apart > ODD_ROWS and apart > ODD_ROWS + 2 * share_apart(nudged()):
        raise UnusableModel(
            "gives other outputs than the ONNX graph that it converts to, which is what would be measured. "
            "Use another kind of model. A method may also return an onnx.ModelProto of its own."
        )


def _are_probabilities(outputs: Floats, task: TaskKind) -> bool:
    capped = outputs.max() <= 1 + 1e-3 if task == "multilabel" else np.allclose(outputs.sum(1), 1, atol=1e-3)
    return bool(outputs.min() >= -1e-4 and capped)
