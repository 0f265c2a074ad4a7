"""Roughly how long a study will take on this machine."""

import timeit
from collections.abc import Callable
from statistics import fmean

from hpo.config.definition import Definition
from hpo.config.file import StudyFile
from hpo.study.memory import cells_of
from trainers.data.samples import Images, Samples, Split

START = 15.0
STEP = 0.002
"""Seconds of one core for a training step of a small model and its adversaries."""
ATTACK, ATTACK_ROW = 1.0, 2e-5
"""Seconds of one core for a trial's attackers: at the least, and for each row."""
QUICK = 0.05
"""What a trial of a quick method costs beside that. Such methods get half of a search."""
HEAD = 4
"""The same for a trial on a backbone's features, whose releases are wide and slow to attack."""
OUTPUT, ESTIMATE = 3e-7, 1.2e-5
"""Seconds a row for each class past two: in a network's trial, and once for what the rules share."""
SOLVE = 3.5e-8
"""Seconds a row for each class and each cell of a rule, in a trial that solves one."""
DECODE = 0.002
BACKWARD = 3
"""How many times longer a backbone takes to learn from an image than to read it."""


def expected_seconds(file: StudyFile, samples: Samples, definition: Definition, workers: int) -> float:
    """For a settled study's whole budget, with nothing cached."""
    epochs, methods = file.train.epochs, definition.methods
    training, validation = len(samples.rows(Split.TRAIN)), len(samples.rows(Split.VALIDATION))
    trial = STEP * epochs * training / file.train.batch_size + ATTACK + ATTACK_ROW * len(samples)
    quick = [space.cost == "quick" for space in methods.values()]
    if any(quick):
        trial = QUICK * trial if all(quick) else (1 + QUICK) * trial / 2
    once = START
    rules = fmean({space.decides_by_estimates for space in methods.values()})  # None, half or all trials.
    for classes, cells in cells_of(samples, definition):
        trial += len(samples) * (rules * SOLVE * cells * classes + (1 - rules) * OUTPUT * (classes - 2))
        once += len(samples) * ESTIMATE * (classes - 2) * bool(rules)
    if isinstance(samples.inputs, Images):
        image = _recogniser_seconds(file, samples.inputs) if file.matches_faces else _backbone_seconds(file)
        once += len(samples) * (image + DECODE)
        if file.reads_pixels:
            slow = file.search.trials
            if any(space.on_backbone for space in methods.values()):
                slow, trial = (
                    min(slow, file.search.finetunes or file.search.usual_finetunes(workers)),
                    HEAD * trial,
                )
            once += slow / workers * image * (epochs * (BACKWARD * training + validation) + len(samples))
    return once + trial * file.search.trials / workers


def _backbone_seconds(file: StudyFile) -> float:
    import torch

    from trainers.inputs.backbone import Backbone
    from trainers.inputs.pixels import images_at_once

    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    backbone = Backbone(file.model.model_copy(update={"pretrained": False})).to(device)
    size = file.model.image_size
    pixels = torch.zeros(images_at_once(size, device), size, size, 3, dtype=torch.uint8, device=device)
    with torch.no_grad():
        return _seconds(lambda: backbone(pixels).cpu()) / len(pixels)


def _recogniser_seconds(file: StudyFile, images: Images) -> float:
    from trainers.inputs.recogniser import Recogniser, aligned

    recogniser, faces = Recogniser(file.model.arcface), aligned(images, range(4))
    return _seconds(lambda: recogniser(faces)) / len(faces)


def _seconds(work: Callable[[], object]) -> float:
    """The better of two runs, since the first also chooses kernels."""
    return min(timeit.repeat(work, repeat=2, number=1))
