"""The fine-tuned baseline beside a plain script: python -m benchmarks.images CELEBA

Both sides start from the JPEG files, on one core. The product's CPU time includes filling its caches and
finding its learning rate. It takes about 20 CPU-minutes.
"""

import argparse
import math
import tempfile
import time
from copy import deepcopy
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch.nn import functional as F
from torch.utils.data import Dataset
from torchvision import transforms as T

from benchmarks.studies import CELEBA, SEEDS, prepared, spread
from hpo.config.definition import Definition
from hpo.config.request import Request
from hpo.search.space import Space
from hpo.workspace import Workspace
from trainers.data.load import load_samples
from trainers.data.samples import Split
from trainers.defaults import resolve_defaults

TARGETS = "Smiling", "Mouth_Slightly_Open"
"""The defaults were chosen on the first one's validation rows, and never met the second."""
FINE_TUNING = {"model.finetune": True, "model.image_size": 64, "train.epochs": 3, "train.batch_size": 64}


class Files(Dataset):
    def __init__(self, samples, rows, size):
        self.samples, self.rows = samples, rows
        self.transform = T.Compose(
            [
                T.Resize((size, size), T.InterpolationMode.BICUBIC),
                T.ToTensor(),
                T.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD),
            ]
        )

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        row = self.rows[index]
        image = Image.open(self.samples.inputs.paths[row]).convert("RGB")
        return self.transform(image), int(self.samples.target.codes[row])


def timed(work, *arguments):
    started = time.process_time()
    result = work(*arguments)
    return time.process_time() - started, result


def our_tuning(file, samples, seed):
    """The test decisions of a new study's baseline, and its learning rate."""
    definition = Definition.new(file, samples)
    recipe = Space(definition.methods).unpenalised(seed)[0]
    with tempfile.TemporaryDirectory() as cache:
        trainer = prepared(definition.file, Path(cache), samples)
        model = trainer.load(recipe, trainer.fit([recipe])[0].content)
        return model.run(trainer.inputs, samples.rows(Split.TEST))["prediction"], recipe.lr


def plain_tuning(file, samples, seed, lr):
    """AdamW in one cycle on mirrored images. It too keeps the epoch of least validation loss."""
    side, size, epochs = file.model.image_size, file.train.batch_size, file.train.epochs
    files = (Image.open(path).convert("RGB") for path in samples.images.paths)
    pixels = torch.tensor(np.stack([image.resize((side, side), Image.Resampling.BICUBIC) for image in files]))
    target = torch.tensor(samples.labels.codes).long()
    training, validation, test = (
        torch.tensor(samples.rows(split)) for split in (Split.TRAIN, Split.VALIDATION, Split.TEST)
    )
    torch.manual_seed(seed)
    model = timm.create_model(file.model.backbone, pretrained=True, num_classes=2)
    model.to(memory_format=torch.channels_last)
    normalise = T.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    steps, adam = len(training) // size, torch.optim.AdamW(model.parameters(), lr)
    schedule = torch.optim.lr_scheduler.OneCycleLR(adam, lr, epochs * steps, pct_start=0.15)

    def logits(images):
        with torch.autocast("cpu", torch.bfloat16, enabled=file.train.precision == "bf16"):
            return model(normalise(images.permute(0, 3, 1, 2) / 255)).float()

    @torch.no_grad()
    def held_out(rows):
        model.eval()
        return torch.cat([logits(pixels[block]) for block in rows.split(128)])

    least, best = math.inf, None
    for _ in range(epochs):
        model.train()
        for rows in training[torch.randperm(len(training))].split(size)[:steps]:
            images = torch.where(torch.rand(size, 1, 1, 1) < 0.5, pixels[rows].flip(2), pixels[rows])
            adam.zero_grad()
            F.cross_entropy(logits(images), target[rows]).backward()
            adam.step()
            schedule.step()
        if (loss := F.cross_entropy(held_out(validation), target[validation])) < least:
            least, best = loss, deepcopy(model.state_dict())
    model.load_state_dict(best)
    return held_out(test).argmax(1).numpy(), lr


def finetuned(data, target, precision, plain_lr):
    settings = FINE_TUNING | {"data.target": target, "train.precision": precision}
    file = Request(CELEBA.study, data=data, settings=settings).resolve()
    samples = load_samples(file.data, Workspace().cache)
    file, truth = resolve_defaults(file, samples), samples.labels.codes[samples.rows(Split.TEST)]
    ways = {"baseline": our_tuning, "plain script": partial(plain_tuning, lr=plain_lr)}
    seconds, accuracies, rates = {name: [] for name in ways}, {name: [] for name in ways}, {}
    for seed, (name, way) in product(SEEDS, ways.items()):
        taken, (decisions, rates[name]) = timed(way, file, samples, seed)
        seconds[name].append(taken)
        accuracies[name].append((decisions == truth).mean())
    print(f"{target}, fine-tuned in {file.train.precision}:")
    for name in ways:
        figures = f"test accuracy {spread(accuracies[name])}, {spread(seconds[name], 0)} CPU-seconds"
        print(f"  {name}, at a rate of {rates[name]:g}: {figures}")
    print(f"  the baseline's accuracy less the script's: {np.subtract(*accuracies.values()).mean():+.3f}")
    print(f"  its CPU time over the script's: {spread(np.divide(*seconds.values()).tolist(), 2)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("celeba", type=Path)
    parser.add_argument("--targets", nargs="+", default=TARGETS)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--plain-lr", type=float, default=5e-3, help="the best of three on validation rows")
    options = parser.parse_args()
    torch.set_num_threads(1)
    for target in options.targets:
        finetuned(options.celeba, target, options.precision, options.plain_lr)
