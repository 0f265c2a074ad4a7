"""An ONNX graph as a model. What is measured is run by onnxruntime, just as the export will be."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from trainers.errors import InputError
from trainers.protocols import Model, concatenated
from trainers.recipe import Release
from trainers.values import Outputs

if TYPE_CHECKING:
    import onnx
    from torch import Tensor, nn
    from torch.onnx import ONNXProgram

GRAPH, WEIGHTS = "model.onnx", "model.safetensors"
OPSET = 18
BLOCK = 512
EXPORTED = "prediction", "score", "z"
"""The outputs that may leave in an export, in their order there."""

Run = Callable[..., Outputs]
"""From a block of each of a network's inputs."""


def runner(graph: bytes | Path, threads: int = 0) -> Run:
    """With as many threads as there are cores, unless it is told."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Between blocks the cores are needed for decoding images.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    # This check takes time in the square of the inputs, which are a table's columns. The runtime repeats it.
    session._validate_input = lambda names: None
    inputs, outputs = ([each.name for each in ends] for ends in (session.get_inputs(), session.get_outputs()))

    def run(*blocks: NDArray[Any]) -> Outputs:
        return dict(zip(outputs, session.run(outputs, dict(zip(inputs, blocks, strict=True))), strict=True))

    return run


def in_blocks(run: Run, rows: NDArray[Any]) -> Outputs:
    """A graph's inner values may be far wider than its input."""
    return concatenated([run(rows[start : start + BLOCK]) for start in range(0, len(rows), BLOCK)])


def chained(first: onnx.ModelProto, second: onnx.ModelProto) -> onnx.ModelProto:
    """One graph, in which the only input of `second` is the last output of `first`."""
    import onnx

    opset = max(OPSET, *_opsets(first), *_opsets(second))
    # Converting takes long with many trees, even where it changes nothing.
    first, second = (
        deepcopy(graph) if _opsets(graph) == {opset} else onnx.version_converter.convert_version(graph, opset)
        for graph in (first, second)
    )
    names = [given.name for given in first.graph.input]
    first = onnx.compose.add_prefix(first, "_")
    first.ir_version = second.ir_version = max(first.ir_version, second.ir_version)
    link = first.graph.output[-1].name, second.graph.input[0].name
    graph = onnx.compose.merge_models(first, second, [link], outputs=[o.name for o in second.graph.output])
    for name, given in zip(names, graph.graph.input, strict=True):
        graph.graph.node.insert(0, onnx.helper.make_node("Identity", [name], [given.name]))
        given.name = name
    return graph


def _opsets(graph: onnx.ModelProto) -> set[int]:
    return {entry.version for entry in graph.opset_import if not entry.domain}


def to_onnx(
    module: nn.Module,
    example: Tensor | list[Tensor],
    inputs: Sequence[str],
    outputs: Sequence[str],
    axes: Sequence[str] = ("rows",),
) -> ONNXProgram:
    """Of a module that takes one tensor, or one list of them, whose first `axes` may have any size."""
    import torch
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    rows = dict(enumerate(axes))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module,
                (example,),
                input_names=inputs,
                output_names=outputs,
                dynamic_shapes=([rows] * len(example) if isinstance(example, list) else rows,),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise InputError(
            f"The network cannot be written as ONNX ({cause}). Its forward must be one that torch.export "
            "can trace, with no branch on a tensor's value."
        ) from error
    assert program is not None
    # The exporter notes the source line behind each node, and with it this machine's paths.
    ClearMetadataAndDocStringPass()(program.model)
    return program


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class GraphModel(Model):
    """Its graph has the one input `inputs`, and outputs under the names of `Outputs`."""

    architecture = None

    def __init__(self, graph: bytes, release: Release) -> None:
        self.graph, self.release = graph, release

    @cached_property
    def _run(self) -> Run:
        """With as many threads as BLAS has, which a worker limits to its share."""
        return runner(self.graph, min((pool["num_threads"] for pool in _blas().info()), default=1))

    def predict(self, *inputs: Tensor) -> Outputs:
        return self._run(*(block.cpu().numpy() for block in inputs))

    def save(self, folder: Path, frozen: nn.Module | None, example: NDArray[Any]) -> None:
        import onnx

        graph = onnx.load_from_string(self.graph)
        kept = [output for name in EXPORTED for output in graph.graph.output if output.name == name]
        graph.graph.ClearField("output")
        graph.graph.output.extend(kept)
        if frozen is not None:
            import torch

            backbone = to_onnx(
                deepcopy(frozen).cpu(), torch.from_numpy(example), ["inputs"], ["features"]
            ).model_proto
            graph.graph.CopyFrom(onnx.compose.add_prefix_graph(graph.graph, "model/", rename_outputs=False))
            graph = chained(backbone, graph)
        onnx.save(graph, folder / GRAPH)
