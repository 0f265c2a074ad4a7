"""A convolutional network from an ONNX file, run by torch.

onnxruntime's wheel has no CUDA, and its GPU build cannot be installed beside it. Face recognisers use few
operators, and these are they.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional as F


def _conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    strides: Sequence[int] = (1, 1),
    pads: Sequence[int] = (0, 0, 0, 0),
    dilations: Sequence[int] = (1, 1),
    group: int = 1,
    **_: object,
) -> Tensor:
    top, left, bottom, right = pads
    if (top, left) != (bottom, right):
        x, top, left = F.pad(x, (left, right, top, bottom)), 0, 0
    return F.conv2d(x, weight, bias, strides, (top, left), dilations, group)


def _gemm(
    a: Tensor, b: Tensor, c: Tensor | float = 0, *, alpha: float = 1, beta: float = 1, **transposed: int
) -> Tensor:
    a, b = (a.T if transposed.get("transA") else a), (b.T if transposed.get("transB") else b)
    return alpha * a @ b + beta * c


def _unsqueeze(x: Tensor, given: Tensor | None = None, *, axes: Sequence[int] = ()) -> Tensor:
    for axis in sorted(axes if given is None else given.tolist()):
        x = x.unsqueeze(axis)
    return x


OPERATORS: Mapping[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "BatchNormalization": lambda x, scale, shift, mean, variance, epsilon=1e-5, **_: F.batch_norm(
        x, mean, variance, scale, shift, eps=epsilon
    ),
    "Clip": torch.clamp,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Constant": lambda value: value,
    "Conv": _conv,
    "Div": torch.div,
    "Flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), -1),
    "Gather": lambda x, indices, axis=0: x[(slice(None),) * axis + (indices,)],
    "Gemm": _gemm,
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "Identity": lambda x: x,
    "MatMul": torch.matmul,
    "Mul": torch.mul,
    "PRelu": lambda x, slope: torch.where(x > 0, x, x * slope),
    "Relu": torch.relu,
    "Reshape": lambda x, shape, **_: x.reshape(
        [size or x.shape[at] for at, size in enumerate(shape.tolist())]
    ),
    "Shape": lambda x, start=0, end=None: torch.tensor(x.shape[start:end]),
    "Sigmoid": torch.sigmoid,
    "Sub": torch.sub,
    "Unsqueeze": _unsqueeze,
}


class OnnxNetwork:
    """It answers `run` as an onnxruntime session does. Not every attribute is heeded, so compare the two."""

    def __init__(self, path: Path, device: torch.device) -> None:
        graph, self.device = onnx.load(path).graph, device
        if unknown := sorted({node.op_type for node in graph.node} - OPERATORS.keys()):
            raise NotImplementedError(f"it uses {', '.join(unknown)}")
        self.weights = {tensor.name: self._value(tensor) for tensor in graph.initializer}
        self.nodes = [
            (
                OPERATORS[node.op_type],
                list(node.input),
                {option.name: self._value(helper.get_attribute_value(option)) for option in node.attribute},
                node.output[0],
            )
            for node in graph.node
        ]
        self.last_reader = {name: place for place, node in enumerate(graph.node) for name in node.input}

    def run(self, outputs: Sequence[str], inputs: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        values = self.weights | {
            name: torch.tensor(array, device=self.device) for name, array in inputs.items()
        }
        for place, (operator, names, attributes, result) in enumerate(self.nodes):
            values[result] = operator(*(values[name] if name else None for name in names), **attributes)
            for name in {*names} - {*outputs, ""}:
                if self.last_reader[name] == place:
                    del values[name]
        return [values[name].cpu().numpy() for name in outputs]

    def _value(self, stored: Any) -> Any:
        """Integers are shapes, which stay with the host."""
        if not isinstance(stored, onnx.TensorProto):
            return stored
        tensor = torch.tensor(numpy_helper.to_array(stored))
        return tensor.to(self.device) if tensor.is_floating_point() else tensor
