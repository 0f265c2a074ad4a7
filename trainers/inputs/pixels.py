"""Images for a backbone: computed into frozen features once, or decoded once to be learnt from."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from trainers.cache import cached_rows
from trainers.data.images import PixelScale, resized
from trainers.data.samples import Images
from trainers.inputs.backbone import Backbone
from trainers.nn.device import for_inference, send, sender
from trainers.nn.stacked import Generators
from trainers.protocols import Inputs
from trainers.values import Floats, Ints, Progress

VERSION = 1
"""Part of every cache key here: raise it when decoding or resizing changes."""

LONGEST_SHIFT = 1 / 16
SHIFTED_EPOCHS = 6
"""The shortest training whose images are shifted. Shifts slow the learning, and only repay that once
images are being memorised."""
BLOCKS_AHEAD = 2


def decode(paths: tuple[Path, ...], size: int, scale: PixelScale) -> NDArray[np.uint8]:
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return np.stack(list(pool.map(partial(resized, size=size, scale=scale), paths)))


def images_at_once(size: int, device: torch.device) -> int:
    """For inference: few enough to stay in a CPU's cache, or enough to fill a GPU."""
    return max(1, (8 if device.type == "cpu" else 256) * 224**2 // size**2)


@dataclass(frozen=True)
class ImageCache:
    images: Images
    size: int
    folder: Path
    device: torch.device
    progress: Progress

    def pixels(self) -> NDArray[np.uint8]:
        return cached_rows(
            self.folder,
            ["pixels", VERSION, self.images.digest, self.size],
            len(self.images.paths),
            self._decode,
            doing="Decoding images",
            progress=self.progress,
        )

    def features(
        self, backbone: Backbone, *, from_pixels: bool = False, folder: Path | None = None
    ) -> Floats:
        """`from_pixels` suits a study that needs those anyway: it decodes no image twice."""
        network, pixels = cache(lambda: for_inference(backbone.frozen(), self.device)), cache(self.pixels)

        @torch.no_grad()
        def compute(rows: range) -> Floats:
            images = pixels()[list(rows)] if from_pixels else self._decode(rows)
            blocks = torch.from_numpy(images).split(images_at_once(self.size, self.device))
            return torch.cat([network()(send(block, self.device)) for block in blocks]).cpu().numpy()

        return cached_rows(
            folder or self.folder,
            ["features", VERSION, self.images.digest, self.size, backbone.digest()],
            len(self.images.paths),
            compute,
            doing="Computing features",
            progress=self.progress,
        )

    def _decode(self, rows: range) -> NDArray[np.uint8]:
        return decode(self.images.paths[rows.start : rows.stop], self.size, self.images.scale)


@dataclass
class Pixels(Inputs):
    """Inputs for one trial at a time, read from a memory map."""

    decode: Callable[[], NDArray[np.uint8]]
    backbone: nn.Module
    width: int
    augment: bool
    device: torch.device
    shift: float = LONGEST_SHIFT
    frozen = None

    @cached_property
    def pixels(self) -> NDArray[np.uint8]:
        return self.decode()

    def load(self) -> NDArray[np.uint8]:
        return self.pixels

    def stem(self) -> nn.Module:
        return deepcopy(self.backbone)

    def batches(self, order: Tensor, generators: Generators) -> Iterator[Tensor]:
        for images in self._ahead(order[:, 0].numpy()):
            if self.augment:
                images = augment(images, send(generators.uniform(3, len(images))[0], self.device), self.shift)
            yield images[None]

    def blocks(self, rows: Ints) -> Iterator[Tensor]:
        step = images_at_once(self.pixels.shape[1], self.device)
        for images in self._ahead(rows[start : start + step] for start in range(0, len(rows), step)):
            yield images[None]

    def _ahead(self, blocks: Iterable[Ints]) -> Iterator[Tensor]:
        """A thread reads and sends the next blocks while this one is used."""
        pixels, sent = self.load(), sender(self.device)
        coming: deque[Future[Tensor]] = deque()
        with ThreadPoolExecutor(1, "images") as reader:
            for block in blocks:
                coming.append(reader.submit(lambda rows: sent(torch.from_numpy(pixels[rows])), block))
                if len(coming) > BLOCKS_AHEAD:
                    yield coming.popleft().result()
            while coming:
                yield coming.popleft().result()


def augment(images: Tensor, draws: Tensor, shift: float = LONGEST_SHIFT) -> Tensor:
    """Shift each image, repeating its edge, and mirror half of them; `draws` is [3, images] in ±1."""
    count, size = images.shape[:2]
    places = torch.arange(size, device=images.device)
    down, across = (places + (draws[:2, :, None] * size * shift).round().long()).clamp(0, size - 1)
    across = torch.where(draws[2, :, None] > 0, across.flip(1), across)
    return images[torch.arange(count, device=images.device)[:, None, None], down[:, :, None], across[:, None]]
