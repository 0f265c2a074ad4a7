"""Made-up faces, each a person's own pattern with a mark for each attribute, and a recogniser for them."""

import numpy as np
import onnx
import pandas as pd
from onnx import helper, numpy_helper
from PIL import Image

from tests.support.needs import opencv
from trainers.data.samples import Labels, Samples, Split

STUDY = """
[data]
kind = "images"
path = "faces.csv"
image = "file"
target = "person"
group = "person"
sensitive = "gender"
private = "{private}"
validation = 0.3
test = 0.3

[model]
arcface = "recogniser.onnx"

[metrics]
fpr = 0.02

[train]
method = "{method}"
epochs = 4
batch_size = 16

[search]
trials = 2
"""

SAN = """
[san]
size = 16
decoder = [16, 8]
pretraining = 30
auxiliary = 8
auxiliary_epochs = 40
"""


def write_recogniser(path, width=32):
    """A random projection of the image's 4 × 4 means, in which every colour has its own weights."""
    opencv()
    weights = np.random.default_rng(0).normal(size=(48, width)).astype(np.float32)
    graph = helper.make_graph(
        [
            helper.make_node("AveragePool", ["image"], ["means"], kernel_shape=[28, 28], strides=[28, 28]),
            helper.make_node("Flatten", ["means"], ["flat"]),
            helper.make_node("MatMul", ["flat", "weights"], ["embedding"]),
        ],
        "recogniser",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["n", 3, 112, 112])],
        [helper.make_tensor_value_info("embedding", onnx.TensorProto.FLOAT, ["n", width])],
        [numpy_helper.from_array(weights, "weights")],
    )
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), path)
    return weights


def faces_study(folder, method="pass", people=120):
    """The study file of `faces`. Gender is a fine stripe that the recogniser averages away."""
    random, rows = np.random.default_rng(0), []
    stripes = (30 if method == "san" else 12) * np.tile([1, -1], 4).repeat(14)[:, None]
    for person in range(people):
        own, gender, tone = random.normal(size=(4, 4)), person % 2, person // 2 % 2
        for _ in range(3):
            pattern = 24 * own + 6 * random.normal(size=(4, 4)) + 24 * (2 * tone - 1)
            pixels = 128 + pattern.repeat(28, 0).repeat(28, 1) + (2 * gender - 1) * stripes
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{len(rows)}.png")
            rows.append((f"{len(rows)}.png", f"p{person}", "fm"[gender], ["dark", "light"][tone]))
    pd.DataFrame(rows, columns=["file", "person", "gender", "tone"]).to_csv(folder / "faces.csv", index=False)
    write_recogniser(folder / "recogniser.onnx")
    private = "gender" if method == "san" else "tone"
    (folder / "faces.toml").write_text(STUDY.format(method=method, private=private) + SAN * (method == "san"))
    return folder / "faces.toml"


def embedded(people=200, seed=0, noise=0.6, width=16):
    """Test samples and their unit vectors. People have one to five images, and some are harder."""
    random = np.random.default_rng(seed)
    person = np.arange(people).repeat(random.integers(1, 6, people))
    spread = noise * random.uniform(0.3, 1.7, people)[person, None] * (1 + 0.2 * (person[:, None] % 2))
    vectors = random.normal(size=(people, width))[person] + spread * random.normal(size=(len(person), width))
    samples = Samples(
        inputs=pd.DataFrame(vectors),
        target=Labels("person", person, tuple(map(str, range(people)))),
        sensitive=Labels("gender", person % 2, ("f", "m")),
        private=Labels("tone", person // 2 % 2, ("dark", "light")),
        person=person,
        split=np.full(len(person), Split.TEST),
        weight=np.ones(len(person)),
    )
    return samples, (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
