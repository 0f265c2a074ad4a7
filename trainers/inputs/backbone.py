"""The network that turns pixels into one vector an image."""

import hashlib
from copy import deepcopy
from typing import Literal

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse

from trainers.errors import InputError, nearest
from trainers.inputs.hub import VisionNetwork, loading
from trainers.plugins import resolve
from trainers.plugins.digest import digest as code_digest
from trainers.settings import ModelSettings

_HUB = "hf-hub:", "hf_hub:"


class Backbone(nn.Module):
    """From uint8 [images, height, width, RGB] to [images, width]."""

    mean: Tensor
    spread: Tensor
    bf16: Literal["never", "in training", "always"] = "never"
    """Only the copy that is being fine-tuned uses it. Every figure comes from one that does not."""

    def __init__(self, settings: ModelSettings, format: int = 3) -> None:
        """`format` is that of the study's data."""
        super().__init__()
        self.size, self.name = settings.image_size, settings.backbone
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)  # weights that are not pretrained are still the same in every worker
            self.network = _network(settings, format)
        self.network.to(memory_format=torch.channels_last)
        config = getattr(self.network, "pretrained_cfg", {})
        self.register_buffer("mean", 255 * torch.tensor(config.get("mean", IMAGENET_DEFAULT_MEAN)))
        self.register_buffer("spread", 255 * torch.tensor(config.get("std", IMAGENET_DEFAULT_STD)))
        self.eval()
        self.width = self._measure_width(settings)

    def forward(self, pixels: Tensor) -> Tensor:
        images = ((pixels.float() - self.mean) / self.spread).permute(0, 3, 1, 2)
        if self.bf16 == "never" or (self.bf16 == "in training" and not self.training):
            return self.network(images.contiguous() if images.is_cuda and not self.training else images)
        # Accelerate's own autocast is fixed for the life of a process; a study's precision is not.
        with torch.autocast(pixels.device.type, torch.bfloat16):
            return self.network(images).float()

    @torch.no_grad()
    def frozen(self) -> "Backbone":
        """A quicker copy that cannot learn: each batch norm is folded into the convolution before it."""
        seeded = torch.Generator().manual_seed(0)
        probe = torch.randint(256, (1, self.size, self.size, 3), generator=seeded).to(self.mean.device)
        quick, wanted = deepcopy(self), self(probe)
        try:
            quick.network = fuse(quick.network, inplace=True).to(memory_format=torch.channels_last)
            # Folding is wrong for a norm that has hooks, and for a convolution that is used twice.
            return quick if (quick(probe) - wanted).norm() <= 1e-4 * wanted.norm() else self
        except Exception:  # it traces the network, which may raise anything
            return self

    def digest(self) -> str:
        """Of the architecture, the weights and, for the user's own network, its code."""
        digest = hashlib.sha256(repr(self).encode())
        if _is_users(self.name) and not isinstance(self.network, VisionNetwork):
            digest.update(code_digest(self.name, "backbone").encode())
        for tensor in self.state_dict().values():
            digest.update(tensor.cpu().contiguous().numpy().tobytes())
        return digest.hexdigest()

    @torch.no_grad()
    def _measure_width(self, settings: ModelSettings) -> int:
        size = settings.image_size
        try:
            (width,) = self(torch.zeros(1, size, size, 3, dtype=torch.uint8)).shape[1:]
        except (RuntimeError, AssertionError, ValueError, AttributeError, TypeError) as error:
            raise InputError(
                f"The backbone {settings.backbone!r} gives no vector for an image of {size} pixels a side "
                f"({error}). Change model.image_size, or model.backbone."
            ) from error
        return width


def _network(settings: ModelSettings, format: int) -> nn.Module:
    if settings.backbone_is_transformers:
        return VisionNetwork(settings.backbone, pretrained=settings.pretrained, format=format)
    return _from_function(settings.backbone) if _is_users(settings.backbone) else _from_timm(settings)


def _is_users(name: str) -> bool:
    return ":" in name and not name.startswith((*_HUB, "local-dir:"))


def _from_function(name: str) -> nn.Module:
    network = resolve(name, "backbone")()
    if not isinstance(network, nn.Module):
        raise InputError(f"{name} returned a {type(network).__name__}. Make it return a torch.nn.Module.")
    return network


def _from_timm(settings: ModelSettings) -> nn.Module:
    name = settings.backbone
    if ":" not in name and not timm.is_model(name):
        raise InputError(f"model.backbone: timm has no model {name!r}. {nearest(name, timm.list_models())}")
    with loading(name, downloads=False):
        config = None if ":" in name else timm.get_pretrained_cfg(name)
    downloads = name.startswith(_HUB) or bool(settings.pretrained and config and config.has_weights)
    sized = {"img_size": settings.image_size} if config and config.fixed_input_size else {}
    with loading(name, downloads=downloads):
        return timm.create_model(name, settings.pretrained, num_classes=0, **sized)  # type: ignore[arg-type]
