"""Roughly how long a study will take on this machine."""

import time

from hpo.run.machine import Machine
from hpo.study.file import StudyFile
from trainers.data.samples import Samples, Split

START = 15.0
STEP = 0.003
"""Seconds of one core for a training step of a small model and its adversaries."""
ATTACK, ATTACK_ROW = 2.0, 1e-4
"""Seconds of one core for a trial's attackers: at the least, and for each row."""
DECODE = 0.002
BACKWARD = 3
"""How many times longer a backbone takes to learn from an image than to read it."""


def expected_seconds(file: StudyFile, samples: Samples, machine: Machine) -> float:
    """For the whole budget with the default workers and nothing cached; good to a factor of two or three."""
    workers, epochs = machine.workers(finetunes=file.finetunes), file.train.epochs
    training, validation = len(samples.rows(Split.TRAIN)), len(samples.rows(Split.VALIDATION))
    trial = STEP * epochs * training / file.train.batch_size + ATTACK + ATTACK_ROW * len(samples)
    once = START
    if file.data.has_images:
        image = _seconds_an_image(file)
        once += len(samples) * (image + DECODE)
        if file.finetunes:
            trial += image * (epochs * (BACKWARD * training + validation) + len(samples))
    return once + trial * file.search.trials / workers


def _seconds_an_image(file: StudyFile) -> float:
    """Measured on the study's backbone, which also stands in for the networks of the face methods."""
    import torch

    from trainers.inputs.backbone import Backbone
    from trainers.inputs.pixels import images_at_once

    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    backbone = Backbone(file.model.model_copy(update={"pretrained": False})).to(device)
    size = file.model.image_size
    pixels = torch.zeros(images_at_once(size, device), size, size, 3, dtype=torch.uint8, device=device)
    seconds = []
    with torch.no_grad():
        for _ in range(2):  # The first pass also chooses kernels.
            start = time.perf_counter()
            backbone(pixels).cpu()
            seconds.append(time.perf_counter() - start)
    return min(seconds) / len(pixels)
