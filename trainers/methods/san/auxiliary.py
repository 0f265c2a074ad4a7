"""What is trained once for a study, on training rows alone, by whichever worker comes first."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional as F

from trainers.cache import cached_rows
from trainers.context import Context
from trainers.methods.san.step import distortion
from trainers.methods.san.supervised import Genders, Loss, N, as_inputs, fit_supervised
from trainers.models.perturber import Autoencoder, FaceNetwork, Perturber, Prototype
from trainers.nn.stacked import restore, unstack
from trainers.values import Bytes, Ints, derive_seed

VERSION = 1
"""Part of the cache's key: raise it when a network or its training changes."""


@dataclass(frozen=True)
class AuxiliaryNetworks:
    perturber: Perturber
    """The pre-trained autoencoder, and the auxiliary classifier."""
    matcher: FaceNetwork
    """The auxiliary one. The recogniser gives no gradients, so this is distilled from it."""
    independent: FaceNetwork
    """The gender classifier that judges, and takes no part in training."""


def train_auxiliary(context: Context, faces: Bytes, genders: Genders, rows: Ints) -> AuxiliaryNetworks:
    embeddings, settings, cache, progress = (
        context.vectors.matrix,
        context.setup.san,
        context.cache,
        context.progress,
    )
    device, codes = genders.codes.device, genders.codes.cpu().numpy()
    digest = hashlib.sha256()
    for part in np.array_split(rows, len(rows) // 4096 + 1):
        digest.update(faces[part].tobytes() + embeddings[part].tobytes() + codes[part].tobytes())

    def once(name: str, build: Callable[[], N], loss: Loss[N], **training: Any) -> N:
        seed = derive_seed(name)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            network = build()

        def compute(_: range) -> Bytes:
            # A face that is shifted no longer lies under its prototype.
            inputs = as_inputs(faces, device, augment=isinstance(network, FaceNetwork))
            fit_supervised(network, loss, inputs, rows, seed=seed, **training)
            return np.frombuffer(safetensors.torch.save(unstack(network, 0)), np.uint8)[None]

        # Each study trains its own, or its CPU time would depend on what ran before it.
        key = [context.name, name, VERSION, digest.hexdigest(), repr(network), settings.size, training]
        stored = cached_rows(cache, key, 1, compute, doing=f"Training the {name}", progress=progress)
        restore(network, safetensors.torch.load(stored[0].tobytes()))
        return network.to(device).eval()

    def with_prototypes() -> Autoencoder:
        autoencoder = Autoencoder(settings)
        means = [faces[rows[codes[rows] == gender]].mean(0) for gender in (0, 1)]
        autoencoder.prototypes.copy_(torch.tensor(np.stack(means)))
        return autoencoder

    def reconstruction(autoencoder: Autoencoder, batch: Tensor, places: Tensor) -> Tensor:
        return distortion(batch, *autoencoder(batch, genders.codes[places], Prototype.SM))

    def imitation(matcher: FaceNetwork, batch: Tensor, places: Tensor) -> Tensor:
        wanted = torch.tensor(embeddings[places.cpu().numpy()], device=device)
        return 1 - F.cosine_similarity(matcher(batch), wanted).mean()

    reading = {"epochs": settings.auxiliary_epochs, "lr": 3e-3}
    perturber = Perturber(settings)
    perturber.classifier = once(
        "auxiliary classifier", lambda: FaceNetwork(settings, 2), genders.loss, **reading
    )
    perturber.autoencoder = once(
        "autoencoder", with_prototypes, reconstruction, epochs=settings.pretraining, lr=1e-2, batch=16
    )
    return AuxiliaryNetworks(
        perturber,
        once("auxiliary matcher", lambda: FaceNetwork(settings, embeddings.shape[1]), imitation, **reading),
        once(
            "independent classifier",
            lambda: FaceNetwork(settings, 2, independent=True),
            genders.loss,
            **reading,
        ),
    )
