"""A torch network as a model: it is measured, and then written as it is, in ONNX and in safetensors."""

import logging
import warnings
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any

import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from trainers.architectures import Architecture
from trainers.errors import InputError
from trainers.models.graph import EXPORTED, GRAPH, OPSET, WEIGHTS
from trainers.protocols import Model, Outputs, Release

if TYPE_CHECKING:
    from torch.onnx import ONNXProgram


class Network(nn.Module):
    inputs: tuple[str, ...] = ("inputs",)
    """The names of what `outputs` takes. Any after the first is a label's code for each row."""

    def outputs(self, *inputs: Any) -> dict[str, Tensor]:
        """What is given out for some rows, by the names of `Outputs`."""
        raise NotImplementedError


class Deployed(nn.Module):
    """A network behind its frozen backbone, giving out what an export may and nothing more."""

    def __init__(self, frozen: nn.Module | None, model: Network) -> None:
        super().__init__()
        self.frozen, self.model = nn.Identity() if frozen is None else frozen, model

    def forward(self, inputs: Sequence[Tensor]) -> dict[str, Tensor]:
        outputs = self.model.outputs(self.frozen(inputs[0]), *inputs[1:])
        return {name: outputs[name] for name in EXPORTED if name in outputs}


class TorchModel(Model):
    def __init__(self, network: Network, release: Release, architecture: Architecture | None = None) -> None:
        self.network, self.release, self.architecture = network.eval(), release, architecture

    @torch.no_grad()
    def predict(self, *inputs: Tensor) -> Outputs:
        return {name: tensor.cpu().numpy() for name, tensor in self.network.outputs(*inputs).items()}

    def save(self, folder: Path, frozen: nn.Module | None, example: NDArray[Any]) -> None:
        deployed = deepcopy(Deployed(frozen, self.network)).cpu().eval()
        if self.architecture:
            weights = {name: tensor.contiguous() for name, tensor in deployed.state_dict().items()}
            (folder / WEIGHTS).write_bytes(safetensors.torch.save(weights))
        examples = [torch.from_numpy(example), *(torch.arange(len(example)) for _ in self.network.inputs[1:])]
        with torch.no_grad():
            names = list(deployed(examples))
        to_onnx(deployed, examples, self.network.inputs, names).save(folder / GRAPH)


def to_onnx(
    module: nn.Module,
    example: Tensor | list[Tensor],
    inputs: Sequence[str],
    outputs: Sequence[str],
    axes: Sequence[str] = ("rows",),
) -> "ONNXProgram":
    """Of a module that takes one tensor, or one list of them, whose first `axes` may have any size."""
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
