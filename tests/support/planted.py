"""Samples made in memory, with whatever a test wants to plant in them."""

import numpy as np
import pandas as pd
import torch
from accelerate import Accelerator

from trainers.context import Context
from trainers.data.load import load_samples
from trainers.data.samples import Labels, Samples
from trainers.defaults import resolve_defaults
from trainers.inputs.readers import fit_reader
from trainers.inputs.vectors import Vectors
from trainers.methods import method_named
from trainers.nn.stacked import Generators
from trainers.recipe import Recipe
from trainers.settings import Setup
from trainers.training.batch import Batch


def labels(name, codes):
    codes = np.asarray(codes, np.int64)
    return Labels(name, codes, tuple(f"{name}{code}" for code in range(max(2, codes.max() + 1))))


def samples(target, sensitive, private, *, person=None, weight=None):
    """Of every five units, three train, one validates and one tests."""
    person = np.arange(len(target)) if person is None else person
    return Samples(
        inputs=pd.DataFrame(index=range(len(target))),
        target=labels("y", target),
        sensitive=labels("s", sensitive),
        private=labels("p", private),
        person=person,
        split=np.array([0, 0, 0, 1, 2])[person % 5],
        weight=np.ones(len(target)) if weight is None else weight,
    )


def context(inputs, rows, *, metrics=None, data=None, cpu=True, **train):
    setup = Setup(
        data={"kind": "adult", "target": "y", "sensitive": "s", "private": "p"} | (data or {}),
        model={"hidden": 16, "features": 4},
        metrics=metrics or {},
        train={"epochs": 3, "batch_size": 64, "precision": "fp32"} | train,
    )
    made = Context(rows, setup, None, None, make_accelerator=lambda: Accelerator(cpu=cpu))
    vars(made)["vectors"] = Vectors(lambda: inputs.astype(np.float32), inputs.shape[1], lambda: made.device)
    return made


def trainer(inputs, rows, method="alternating", **settings):
    return method_named(method).prepare(context(inputs, rows, **settings))


def prepared(file, cache, samples=None):
    """The trainer of a study file's first method, with no database."""
    samples = samples or load_samples(file.data, cache)
    context = Context(samples, resolve_defaults(file, samples), fit_reader(samples, file), cache)
    return method_named(file.train.method[0]).prepare(context)


def results(trainer, *recipes):
    return [
        trainer.evaluate(one, kept.content) for one, kept in zip(recipes, trainer.fit(recipes), strict=True)
    ]


def noisy_labels_trainer(count=1000, classes=2, **settings):
    """Three inputs, each a noisy copy of one label."""
    random = np.random.default_rng(0)
    codes = random.integers(classes, size=(count, 3))
    return trainer(2 * codes + random.normal(size=codes.shape), samples(*codes.T), **settings)


def recipe(**values):
    usual = {"method": "alternating", "seed": 0, "lr": 0.02, "adversary_lr": 0.02, "adversary_steps": 1}
    return Recipe(**usual | values)


def batch_of(trainer, rows, width=0):
    """For a stack of one, whose code has `width` coordinates."""
    noise, generators = torch.zeros(1, len(rows), width), Generators([0])
    return Batch(
        next(trainer.inputs.blocks(rows)),
        torch.as_tensor(rows)[None],
        noise,
        torch.ones(()),
        generators,
        0,
        1,
    )
