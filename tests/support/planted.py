"""Samples made in memory, with whatever a test wants to plant in them."""

import numpy as np
import pandas as pd
import torch
from accelerate import Accelerator
from torch import nn

from trainers.classification.task import Classification
from trainers.data.samples import Labels, Samples
from trainers.inputs.vectors import Vectors
from trainers.recipe import Recipe
from trainers.settings import Setup


def labels(name, codes):
    codes = np.asarray(codes, np.int64)
    return Labels(name, codes, tuple(f"{name}{code}" for code in range(max(2, codes.max() + 1))))


def samples(target, sensitive, private, *, group=None, weight=None):
    """Of every five units, three train, one validates and one tests."""
    group = np.arange(len(target)) if group is None else group
    return Samples(
        inputs=pd.DataFrame(index=range(len(target))),
        target=labels("y", target),
        sensitive=labels("s", sensitive),
        private=labels("p", private),
        group=group,
        split=np.array([0, 0, 0, 1, 2])[group % 5],
        weight=np.ones(len(target)) if weight is None else weight,
    )


def task(inputs, rows, *, metrics=None, **train):
    setup = Setup(
        data={"kind": "adult", "target": "y", "sensitive": "s", "private": "p"},
        model={"hidden": 16, "features": 4},
        metrics=metrics or {},
        train={"epochs": 3, "batch_size": 64, "precision": "fp32"} | train,
    )
    vectors = Vectors(inputs.astype(np.float32), nn.Identity(), torch.device("cpu"))
    return Classification(rows, vectors, setup, Accelerator(cpu=True))


def noisy_labels_task(count=1000, classes=2, **settings):
    """Three inputs, each a noisy copy of one label."""
    random = np.random.default_rng(0)
    codes = random.integers(classes, size=(count, 3))
    return task(2 * codes + random.normal(size=codes.shape), samples(*codes.T), **settings)


def recipe(**values):
    return Recipe(**{"seed": 0, "lr": 0.02, "adversary_lr": 0.02} | values)
