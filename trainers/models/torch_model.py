"""A torch network as a model: it is measured, and then written as it is, in ONNX and in safetensors."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from trainers.architectures import Architecture
from trainers.models.graph import EXPORTED, GRAPH, WEIGHTS, to_onnx
from trainers.protocols import Model
from trainers.recipe import Release
from trainers.settings import TaskKind
from trainers.values import Outputs


class Network(nn.Module):
    inputs: tuple[str, ...] = ("inputs",)
    """The names of what `outputs` takes. Any after the first is a label's code for each row."""

    def outputs(self, *inputs: Any) -> dict[str, Tensor]:
        """What is given out for some rows, by the names of `Outputs`."""
        raise NotImplementedError


class UsersNetwork(nn.Module):
    """Around a module that gives logits or `(features, logits)`: any features, then what the task needs."""

    def __init__(self, module: nn.Module, task: TaskKind) -> None:
        super().__init__()
        self.module, self.task = module, task

    def forward(self, inputs: Tensor) -> tuple[Tensor, ...]:
        given = self.module(inputs)
        parts = [part.float() for part in ([given] if isinstance(given, Tensor) else given)]
        if self.task == "verification":
            return (parts[0],)  # Logits of the training identities say nothing of other people.
        if self.task == "multilabel":
            return *parts[:-1], parts[-1].sigmoid()
        return *parts[:-1], parts[-1] if self.task == "regression" else parts[-1].softmax(1)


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
