"""Gender attackers who know that the faces are perturbed, and learn anew from such faces."""

from copy import deepcopy
from dataclasses import replace

import torch

from trainers.metrics.privacy import Attack, Leak
from trainers.san.faces import Bytes
from trainers.san.lessons import Genders, as_inputs, teach
from trainers.san.networks import Reader, in_blocks
from trainers.values import Floats

EPOCHS = 1


def attack_faces(
    attack: Attack, start: Reader, genders: Genders, faces: Bytes, embeddings: Floats, seed: int
) -> tuple[Leak, Leak]:
    """The strongest of the usual attackers, on either of two views of the faces.

    One is the last layer of a gender classifier that is retrained from `start` on the training rows of
    `faces`. The other is the recogniser's embedding: what lets a face match may well tell its gender.
    """
    inputs = as_inputs(faces, attack.device)
    network = deepcopy(start).requires_grad_()
    teach(network, genders.loss, inputs, attack.training, epochs=EPOCHS, lr=3e-3, seed=seed)
    features = in_blocks(lambda block: network.features(block.to(attack.device)).cpu(), torch.tensor(faces))
    validation, test = map(_stronger, attack(features.numpy(), seed=seed), attack(embeddings, seed=seed))
    return validation, test


def _stronger(on_pixels: Leak, on_embeddings: Leak) -> Leak:
    views = {"a retrained CNN": on_pixels, "the recogniser": on_embeddings}
    return replace(
        max(views.values(), key=lambda leak: leak.accuracy),
        attackers={
            f"{name} on {view}": accuracy
            for view, leak in views.items()
            for name, accuracy in leak.attackers.items()
        },
    )
