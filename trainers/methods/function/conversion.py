"""What a user's function returned, as an ONNX graph that is seen to compute the same."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch

from trainers.errors import Diverged, InputError, UnusableModel
from trainers.models.graph import runner, to_onnx
from trainers.settings import TaskKind
from trainers.values import Floats

TOLERANCE = 0.01
"""By how much a graph may differ from its model: in probability, or else in standard deviations."""
ODD_ROWS = 0.01
"""The share of rows that may differ by more, since float32 moves a few of them across a tree's cuts."""

Predict = Callable[[Floats], Floats]

_ESTIMATOR_METHODS = {"classification": "predict_proba", "regression": "predict", "verification": "transform"}


def checked_graph(model: Any, x: Floats, task: TaskKind, classes: int) -> tuple[onnx.ModelProto, Floats]:
    """The graph, whose last output is what the task needs, and that output for the rows `x`."""
    if isinstance(model, onnx.ModelProto):
        graph, predict = model, None
    elif isinstance(model, torch.nn.Module):
        graph, predict = _from_torch(model.cpu().eval(), x, task)
    else:
        graph, predict = _from_estimator(model, x, task)
    given = _attempt(
        "cannot be run by onnxruntime on float32 rows",
        lambda: [*runner(graph.SerializeToString(), 1)(x).values()][-1],
    )
    _require_shape(given, len(x), task, classes)
    expected = predict(x) if predict else given
    if not np.isfinite(expected).all():
        raise Diverged("the model's output is not finite on some rows")
    if predict:
        _require_agreement(given, expected, lambda: predict(_nudged(x)), task)
    if task == "classification" and not _are_probabilities(given):
        raise UnusableModel(
            "must give a probability of each class, but its outputs are negative or do not sum to 1. "
            "If they are logits, end it with a Softmax."
        )
    return graph, given


def _from_torch(module: torch.nn.Module, x: Floats, task: TaskKind) -> tuple[onnx.ModelProto, Predict]:
    @torch.no_grad()
    def predict(network: torch.nn.Module, rows: Floats) -> Floats:
        return _attempt("cannot be run on float32 rows", lambda: network(torch.tensor(rows)).numpy())

    if (outputs := predict(module, x)).ndim == 2 and task == "classification":
        if _are_probabilities(outputs):
            raise UnusableModel("gives probabilities, where logits are expected. Leave out its Softmax.")
        module = torch.nn.Sequential(module, torch.nn.Softmax(1)).eval()
    try:
        program = to_onnx(module, torch.tensor(x[:2]), ["inputs"], ["given"])
    except InputError as error:
        raise UnusableModel(f"cannot be used. {error}") from error
    return program.model_proto, partial(predict, module)


def _from_estimator(estimator: Any, x: Floats, task: TaskKind) -> tuple[onnx.ModelProto, Predict]:
    from trainers.models.estimators import estimator_graph

    if not hasattr(estimator, "fit"):
        raise UnusableModel(
            "is no model. Return a fitted scikit-learn estimator, a torch module or an onnx.ModelProto."
        )
    if not hasattr(estimator, method := _ESTIMATOR_METHODS[task]):
        fix = "Wrap it in CalibratedClassifierCV." if hasattr(estimator, "decision_function") else ""
        raise UnusableModel(f"has no {method}, and must give {_needed(task)} for each row. {fix}".strip())

    def predict(rows: Floats) -> Floats:
        outputs = _attempt(f"fails in {method}", lambda: np.asarray(getattr(estimator, method)(rows), float))
        return outputs.reshape(len(rows), -1)

    return _attempt("cannot be written as ONNX", lambda: estimator_graph(estimator, x.shape[1])), predict


def _nudged(x: Floats) -> Floats:
    return (x + 1e-4 * np.random.default_rng(0).normal(size=x.shape)).astype(x.dtype)


def _attempt(failure: str, step: Callable[[], Any]) -> Any:
    try:
        return step()
    except MemoryError:
        raise
    except Exception as error:  # Converters and runtimes each have errors of their own.
        cause = str(error).strip().partition("\n")[0][:160]
        raise UnusableModel(f"{failure} ({cause}). Return another kind of model.") from error


def _needed(task: TaskKind) -> str:
    return {"classification": "a probability of each class", "regression": "a number"}.get(task, "a vector")


def _require_shape(given: Any, rows: int, task: TaskKind, classes: int) -> None:
    width = {"classification": classes, "regression": 1}.get(task)
    is_matrix = isinstance(given, np.ndarray) and given.ndim == 2 and given.dtype == np.float32
    if not (is_matrix and given.shape == (rows, width or given.shape[1])):
        raise UnusableModel(f"must give {_needed(task)} for each row, as float32 [rows, {width or 'width'}].")


def _require_agreement(given: Floats, expected: Floats, nudged: Callable[[], Floats], task: TaskKind) -> None:
    """`nudged` gives the model's outputs for inputs that differ by little more than rounding."""
    tolerance = TOLERANCE * (1 if task == "classification" else expected.std())

    def share_apart(outputs: Floats) -> float:
        return float(1 - np.isclose(outputs, expected, rtol=1e-5, atol=tolerance).all(1).mean())

    apart = share_apart(given) if given.shape == expected.shape else np.inf
    # Where neighbours tie, the model's own answer is arbitrary, and the graph may give another.
    if apart > ODD_ROWS and apart > ODD_ROWS + 2 * share_apart(nudged()):
        raise UnusableModel(
            "gives other outputs than the ONNX graph that it converts to, which is what would be measured. "
            "Return another kind of model, or an onnx.ModelProto of your own."
        )


def _are_probabilities(outputs: Floats) -> bool:
    return bool(outputs.min() >= -1e-4 and np.allclose(outputs.sum(1), 1, atol=1e-3))
