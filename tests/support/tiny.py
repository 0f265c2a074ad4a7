"""Studies that run in moments, for tests of what surrounds the training."""

import numpy as np
import pandas as pd
from PIL import Image

TABLE = """
[data]
kind = "table"
path = "tiny.csv"
target = "y"
sensitive = "s"
private = "p"

[model]
hidden = 16
features = 4

[train]
method = "alternating"
epochs = 3
batch_size = 64

[search]
trials = 4
lr = [0.02, 0.05]
bottleneck = "decision"
"""

IMAGES = """
[data]
kind = "images"
path = "pictures.csv"
image = "file"
target = "y"
sensitive = "s"
private = "p"

[model]
backbone = "tests.support.tiny:backbone"
image_size = 16
finetune = true
hidden = 16
features = 4

[train]
method = "alternating"
epochs = 4
batch_size = 64
precision = "fp32"

[search]
trials = 2
lr = [0.02, 0.05]
bottleneck = "decision"
"""


def _labels(rows):
    random = np.random.default_rng(0)
    return random, pd.DataFrame(random.integers(2, size=(rows, 3)), columns=["y", "s", "p"])


def tiny_table(folder):
    """The study file of `tiny`, with one noisy column for each label.

    With this many rows and only the decision released, the attacker is a mere counting table.
    """
    random, labels = _labels(1000)
    inputs = (2 * labels + random.normal(size=labels.shape)).add_prefix("x_")
    inputs.join(labels).to_csv(folder / "tiny.csv", index=False)
    (folder / "tiny.toml").write_text(TABLE)
    return folder / "tiny.toml"


def tiny_images(folder):
    """The study file of `pictures`, which fine-tunes a backbone on images whose colours tell the labels."""
    random, labels = _labels(800)
    for row, colour in enumerate(labels.to_numpy()):
        pixels = 60 * colour + random.integers(190, size=(16, 16, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{row}.png")
    labels.assign(file=[f"{row}.png" for row in labels.index]).to_csv(folder / "pictures.csv", index=False)
    (folder / "pictures.toml").write_text(IMAGES)
    return folder / "pictures.toml"


def backbone():
    from torch import nn

    layers = nn.Conv2d(3, 6, 3, stride=2), nn.BatchNorm2d(6), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(*layers)
