"""The two ways to run an exported model. Each library is imported only when it is the one asked for."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from trainers.architectures import Architecture, AutoencoderSizes, Verifier
from trainers.inputs.readers import Block, ImageReader
from trainers.models.graph import GRAPH, WEIGHTS, Run, runner
from trainers.serving.manifest import BACKBONE, Manifest
from trainers.settings import ModelSettings, SanSettings
from trainers.values import Outputs

if TYPE_CHECKING:
    from trainers.models.torch_model import Deployed

Runtime = Literal["onnx", "torch"]


def in_onnx(manifest: Manifest, folder: Path) -> Run:
    """The graph is complete in itself: it needs neither torch nor the code of a backbone."""
    for name in manifest.files:
        if name.startswith(GRAPH):  # weights of over 2 GB lie in a file of their own
            manifest.require(folder / name)
    return runner(folder / GRAPH)


def in_torch(manifest: Manifest, folder: Path) -> Run:
    """On a GPU if there is one. A user's own backbone is imported by its name."""
    if manifest.architecture is None:
        return in_onnx(manifest, folder)
    import torch
    from safetensors.torch import load_file

    from trainers.nn.device import compute_exactly, send

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    weights = load_file(manifest.require(folder / WEIGHTS))
    network = _untrained(manifest.architecture, manifest, folder).eval()
    network.load_state_dict(weights)
    compute_exactly()
    network.to(device)

    @torch.no_grad()
    def run(*blocks: Block) -> Outputs:
        outputs = network([send(torch.from_numpy(block), device) for block in blocks])
        return {name: tensor.cpu().numpy() for name, tensor in outputs.items()}

    return run


def _untrained(sizes: Architecture, manifest: Manifest, folder: Path) -> "Deployed":
    from trainers.models import classifier, head, perturber
    from trainers.models.torch_model import Deployed

    if isinstance(sizes, Verifier):
        return Deployed(None, head.Head(sizes.inputs, sizes.width))
    if isinstance(sizes, AutoencoderSizes):
        return Deployed(None, perturber.Perturber(SanSettings(**sizes.model_dump(exclude={"kind"}))))
    backbone = None
    if sizes.backbone and isinstance(manifest.reader, ImageReader):
        from trainers.inputs.backbone import Backbone

        size = manifest.reader.size
        name = str(manifest.require(folder / BACKBONE)) if BACKBONE in manifest.files else sizes.backbone
        backbone = Backbone(ModelSettings(backbone=name, pretrained=False, image_size=size))
    return Deployed(backbone if sizes.features else None, classifier.untrained(sizes, backbone))


RUNTIMES: dict[Runtime, Callable[[Manifest, Path], Run]] = {"onnx": in_onnx, "torch": in_torch}
