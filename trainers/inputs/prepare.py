"""From a table of samples to the inputs that its study's models read."""

from copy import copy
from functools import partial
from pathlib import Path

import torch
from torch import nn

from trainers.data.samples import Samples, Split
from trainers.inputs.readers import Reader, TableReader
from trainers.inputs.vectors import Vectors
from trainers.protocols import Inputs
from trainers.settings import Setup
from trainers.values import Floats, Progress

# timm and insightface take seconds to import, so each is imported only for the inputs that need it.


def vectors(
    samples: Samples, setup: Setup, reader: Reader, cache: Path, device: torch.device, progress: Progress
) -> Vectors:
    """Of text or images, which pass through a network."""
    if isinstance(reader, TableReader):

        def with_text() -> Floats:
            from trainers.inputs.hub import TextNetwork

            network, matrix = TextNetwork(setup.model.text_encoder), reader.encoder.transform(samples.table)
            for column, place in reader.encoder.texts:
                matrix[:, place] = network.embed(column.values(samples.table), cache, device, progress)
            return matrix

        return Vectors(with_text, reader.encoder.width, lambda: device)
    if setup.matches_faces:
        from trainers.inputs.recogniser import Recogniser, aligned

        recogniser = Recogniser(setup.model.arcface, device)
        width = recogniser(aligned(samples.images, range(1))).shape[1]
        return Vectors(lambda: recogniser.embed(samples.images, cache, progress), width, lambda: device)

    from trainers.inputs.backbone import Backbone

    backbone = Backbone(setup.model, samples.format)
    return features(samples, backbone, cache, device, progress, decoded=setup.finetunes)


def features(
    samples: Samples,
    backbone: nn.Module,
    cache: Path,
    device: torch.device,
    progress: Progress,
    *,
    decoded: bool,
    folder: Path | None = None,
) -> Vectors:
    """Of the samples' images. `decoded` says that the study keeps their pixels anyway.

    They are kept in the `folder`, or else beside the pixels.
    """
    from trainers.inputs.backbone import Backbone
    from trainers.inputs.pixels import ImageCache

    assert isinstance(backbone, Backbone)
    images = ImageCache(samples.images, backbone.size, cache, device, progress)
    compute = partial(images.features, backbone, from_pixels=decoded, folder=folder)
    return Vectors(compute, backbone.width, lambda: device, backbone, samples.rows(Split.TRAIN))


def pixels(
    samples: Samples, setup: Setup, features: Vectors, cache: Path, device: torch.device, progress: Progress
) -> Inputs:
    """For a copy of the backbone behind `features` to be fine-tuned on; without one, aligned grey faces."""
    from trainers.inputs.backbone import Backbone
    from trainers.inputs.pixels import LONGEST_SHIFT, SHIFTED_EPOCHS, ImageCache, Pixels

    if isinstance(backbone := copy(features.frozen), Backbone):
        if setup.train.precision == "bf16":
            # Validation only picks the epoch, unless it sets the threshold at an FPR, which must hold.
            backbone.bf16 = "in training" if setup.metrics.utility == "tpr" else "always"
        images = ImageCache(samples.images, setup.model.image_size, cache, device, progress)
        # A study of an earlier format goes on as its baseline was trained.
        shift = LONGEST_SHIFT if setup.train.epochs >= SHIFTED_EPOCHS or samples.format < 3 else 0
        return Pixels(images.pixels, backbone, features.width, setup.train.augment, device, shift)

    from trainers.inputs.recogniser import grey_faces

    size = setup.san.size
    return Pixels(
        lambda: grey_faces(samples.images, size, cache, progress), nn.Identity(), size**2, False, device
    )
