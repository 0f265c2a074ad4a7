"""The cost of scoring 20,000 images in verification: python benchmarks/verification.py"""

import resource
import time

import numpy as np
import torch
import typer
from torch.nn import functional as F

from trainers.data.samples import Labels, Samples, Split
from trainers.metrics.settings import MetricSettings
from trainers.metrics.utility.pairs import Faces
from trainers.metrics.utility.verification import PairEvaluator


def memory(images: int = 20_000, width: int = 512) -> None:
    torch.manual_seed(0)
    person = np.arange(images) // 20
    vectors = F.normalize(torch.randn(person[-1] + 1, width)[person] + 2 * torch.randn(images, width))
    group = Labels("group", person % 2, ("a", "b"))
    samples = Samples(
        inputs=None,
        target=Labels("person", person, ()),
        sensitive=group,
        private=group,
        person=person,
        split=np.full(images, Split.TEST),
        weight=np.ones(images),
    )
    start, faces = time.process_time(), Faces(vectors, vectors)
    evaluator = PairEvaluator(samples, np.arange(images), MetricSettings(fpr=1e-3))
    evaluator.measure(faces, evaluator.threshold(faces))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{images:,} images: {time.process_time() - start:.0f} CPU-seconds, {peak:.2f} GiB at the peak")


if __name__ == "__main__":
    typer.run(memory)
