"""The autoencoder with its prototypes, and the small networks that it is trained and judged against.

Faces are [rows, size, size] throughout, with shades from 0 to 255.
"""

from collections.abc import Callable
from enum import Enum

import torch
from torch import Tensor, nn

from trainers.models.torch_model import Network
from trainers.settings import SanSettings

FEATURES = 64
BLOCK = 2**18
"""Pixels read at once outside training."""


class Prototype(Enum):
    """Which one the decoder is given. The value is the share of the other gender's mean face."""

    SM = 0.0
    NT = 0.5
    OP = 1.0


def centred(faces: Tensor) -> Tensor:
    """As one channel of about unit spread."""
    return (faces[:, None].float() - 128) / 64


def in_blocks(network: Callable[..., Tensor], faces: Tensor, *others: Tensor) -> Tensor:
    rows = max(1, BLOCK // faces.shape[-1] ** 2)
    with torch.no_grad():
        parts = (tensor.split(rows) for tensor in (faces, *others))
        return torch.cat([network(*block) for block in zip(*parts, strict=True)])


class Autoencoder(nn.Module):
    prototypes: Tensor
    """The mean face of each gender."""

    def __init__(self, settings: SanSettings) -> None:
        super().__init__()
        (first, second), (third, fourth) = settings.encoder, settings.decoder
        self.register_buffer("prototypes", torch.zeros(2, settings.size, settings.size))
        self.layers = nn.Sequential(
            nn.Conv2d(2, first, 4, stride=2, padding=1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(first, second, 4, stride=2, padding=1),
            nn.LeakyReLU(0.2),
            nn.ConvTranspose2d(second, third, 4, stride=2, padding=1),
            nn.LeakyReLU(0.2),
            nn.ConvTranspose2d(third, fourth, 4, stride=2, padding=1),
            nn.LeakyReLU(0.2),
        )
        # One 1×1 convolution over the decoder's maps and a prototype, in two parts so that SM, NT
        # and OP share the costly one.
        self.from_maps = nn.Conv2d(fourth, 1, 1)
        self.from_prototype = nn.Parameter(torch.zeros(()))

    def forward(self, faces: Tensor, gender: Tensor, *wanted: Prototype) -> list[Tensor]:
        same, opposite = centred(self.prototypes[gender]), centred(self.prototypes[1 - gender])
        inputs = torch.cat([centred(faces), same], dim=1).contiguous(memory_format=torch.channels_last)
        decoded = self.from_maps(self.layers(inputs))
        return [
            (decoded + self.from_prototype * same.lerp(opposite, prototype.value))[:, 0] * 64 + 128
            for prototype in wanted
        ]


class FaceNetwork(nn.Module):
    """A gender classifier or a matcher. The `independent` one shares no layer's shape with the others."""

    def __init__(self, settings: SanSettings, outputs: int, *, independent: bool = False) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        side, channels, width = settings.size, 1, settings.auxiliary * (3 if independent else 4) // 4
        while side > 4:
            if independent and channels > 1:
                layers += [nn.Conv2d(channels, width, 3, padding=1), nn.MaxPool2d(2, ceil_mode=True)]
            else:
                kernel = 5 if independent else 3
                layers += [nn.Conv2d(channels, width, kernel, stride=2, padding=kernel // 2)]
            layers += [nn.BatchNorm2d(width), nn.ReLU()]
            side, channels, width = (side + 1) // 2, width, min(2 * width, 4 * settings.auxiliary)
        features = max(FEATURES, outputs)
        self.body = nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels * side**2, features), nn.ELU())
        self.body.to(memory_format=torch.channels_last)
        self.last = nn.Linear(features, outputs)

    def features(self, faces: Tensor) -> Tensor:
        return self.body(centred(faces))

    def forward(self, faces: Tensor) -> Tensor:
        return self.last(self.features(faces))


class Perturber(Network):
    """All that is deployed: the autoencoder, and the auxiliary classifier for faces of unstated gender."""

    inputs = "inputs", "gender"

    def __init__(self, settings: SanSettings) -> None:
        super().__init__()
        self.autoencoder = Autoencoder(settings)
        self.classifier = FaceNetwork(settings, 2)

    def forward(self, faces: Tensor, gender: Tensor, prototype: Prototype = Prototype.OP) -> Tensor:
        """The image as it is saved, in whole shades. A gender of −1 is guessed."""
        if torch.compiler.is_exporting() or (gender < 0).any():
            gender = torch.where(gender < 0, self.classifier(faces).argmax(1), gender)
        (perturbed,) = self.autoencoder(faces, gender, prototype)
        return perturbed.round().clamp(0, 255).to(torch.uint8)

    def outputs(self, faces: Tensor, gender: Tensor) -> dict[str, Tensor]:
        return {"z": self(faces, gender)}
