"""Images a second beside plain timm loops, on one core: python -m benchmarks.images CELEBA

Both sides start from the JPEG files, and the product's time includes filling its caches.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms as T

from benchmarks.studies import CELEBA, SEEDS, prepared, spread
from hpo.config.request import Request
from hpo.config.space import spaces_of
from hpo.search.space import Space
from hpo.workspace import Workspace
from trainers.data.load import load_samples
from trainers.data.samples import Images, Labels, Split
from trainers.defaults import resolve_defaults


class Files(Dataset):
    def __init__(self, samples, rows, size, *, augment=False):
        self.samples, self.rows = samples, rows
        shifts = [T.RandomCrop(size, size // 16, padding_mode="edge"), T.RandomHorizontalFlip()]
        self.transform = T.Compose(
            [
                T.Resize((size, size), T.InterpolationMode.BICUBIC),
                *(shifts if augment else []),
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


def some(data, settings, counts):
    """A settled study file, and so many training, validation and test rows of its samples."""
    file = Request(CELEBA.study, data=data, settings=settings).resolve()
    samples = load_samples(file.data, Workspace().cache)
    splits = Split.TRAIN, Split.VALIDATION, Split.TEST
    rows = np.concatenate([samples.rows(split)[:count] for split, count in zip(splits, counts, strict=True)])
    samples = replace(
        samples,
        inputs=Images(tuple(samples.inputs.paths[row] for row in rows), "some"),
        **{name: getattr(samples, name)[rows] for name in ("person", "split", "weight", "row_weight")},
        **{
            name: Labels(labels.name, labels.codes[rows], labels.classes)
            for name in ("target", "sensitive", "private")
            for labels in [getattr(samples, name)]
        },
    )
    return resolve_defaults(file, samples), samples


def timed(work, *arguments):
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def our_features(file, samples):
    with tempfile.TemporaryDirectory() as cache:
        return np.array(prepared(file, Path(cache), samples).inputs.matrix)


@torch.no_grad()
def plain_features(file, samples):
    model = timm.create_model(file.model.backbone, pretrained=True, num_classes=0).eval()
    loader = DataLoader(Files(samples, range(len(samples)), file.model.image_size), batch_size=64)
    return torch.cat([model(images) for images, _ in loader]).numpy()


def frozen(data):
    file, samples = some(data, {}, (400, 200, 200))
    ours, plain = [], []
    for _ in SEEDS:
        (own, features), (other, wanted) = (
            timed(way, file, samples) for way in (our_features, plain_features)
        )
        ours.append(len(samples) / own)
        plain.append(len(samples) / other)
    print(f"frozen: {spread(ours, 0)} images a second, plain {spread(plain, 0)}")
    print(f"{spread(np.divide(ours, plain).tolist(), 1)} times as quick")
    print(f"the features differ by at most {abs(features - wanted).max():.0e}")


def our_tuning(file, samples, recipe):
    with tempfile.TemporaryDirectory() as cache:
        trainer = prepared(file, Path(cache), samples)
        model, evaluator = (
            trainer.load(recipe, trainer.fit([recipe])[0].content),
            trainer.task.evaluators[Split.TEST],
        )
        return evaluator.objectives(model.run(trainer.inputs, evaluator.rows)["prediction"])[0]


def plain_tuning(file, samples, recipe):
    """With no adversaries, which the product trains all the same."""
    torch.manual_seed(recipe.seed)
    model = timm.create_model(file.model.backbone, pretrained=True, num_classes=2)
    size, batch = file.model.image_size, file.train.batch_size
    files = Files(samples, samples.rows(Split.TRAIN), size, augment=True)
    loader = DataLoader(files, batch, shuffle=True, drop_last=True)
    adam = torch.optim.Adam(model.parameters(), recipe.lr)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, file.train.epochs * len(loader))

    @torch.no_grad()
    def accuracy(split):
        model.eval()
        blocks = DataLoader(Files(samples, samples.rows(split), size), batch)
        return (
            torch.cat([model(images).argmax(1) == labels for images, labels in blocks]).float().mean().item()
        )

    for _ in range(file.train.epochs):
        model.train()
        for images, labels in loader:
            adam.zero_grad()
            F.cross_entropy(model(images), labels).backward()
            adam.step()
            schedule.step()
        accuracy(Split.VALIDATION)
    return accuracy(Split.TEST)


def finetuned(data, precision):
    settings = {"model.finetune": True, "model.image_size": 96, "train.epochs": 3, "train.batch_size": 32}
    file, samples = some(data, settings | {"train.precision": precision}, (960, 200, 500))
    recipes = [
        Space(spaces_of(file, file.search)).unpenalised(seed)[0].model_copy(update={"lr": 1e-3})
        for seed in SEEDS
    ]
    runs = np.array(
        [[timed(way, file, samples, recipe) for way in (our_tuning, plain_tuning)] for recipe in recipes]
    )
    for name, (times, accuracies) in zip(
        (file.train.precision, "plain"), runs.transpose(1, 2, 0), strict=True
    ):
        print(
            f"fine-tuning, {name}: {spread(times.tolist(), 0)} s, test accuracy {spread(accuracies.tolist())}"
        )
    print(f"{spread((runs[:, 1, 0] / runs[:, 0, 0]).tolist(), 1)} times as quick")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("celeba", type=Path)
    parser.add_argument("--precision", default="auto")
    options = parser.parse_args()
    torch.set_num_threads(1)
    frozen(options.celeba)
    finetuned(options.celeba, options.precision)
