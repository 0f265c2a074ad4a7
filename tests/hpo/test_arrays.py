"""Arrays and torch Datasets as a study's data, and results in a notebook."""

import json
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch.utils.data import Dataset, TensorDataset

import hpo
from hpo.config.frames import save_study
from trainers.data.images import open_image
from trainers.data.read.arrays import inputs_of, table_of
from trainers.data.read.tables import read_table
from trainers.data.read.user_data import read_user_data
from trainers.data.settings import DataSettings

pytestmark = pytest.mark.slow

X = np.random.default_rng(0).normal(size=(600, 12)).astype(np.float32)
LABELS = {"target": X[:, 2] + X[:, 11] > 0, "sensitive": (X[:, 0] > 0) * 1, "private": (X[:, 1] > 0) * 1}
PIXELS = np.random.default_rng(0).integers(256, size=(600, 8, 6, 3), dtype=np.uint8)


class Endless(Dataset):
    """It raises no IndexError past its end."""

    def __len__(self):
        return len(PIXELS)

    def __getitem__(self, row):
        labels = {role: values[row % len(self)] for role, values in LABELS.items()}
        return {"inputs": Image.fromarray(PIXELS[row % len(self)]), "path": "ignored", **labels}


def test_bfloat16_vectors_are_numbers(tmp_path):
    vectors = torch.tensor([[0.5, -2.0], [3.0, 2.0**100]]).bfloat16()
    for given in vectors, list(vectors):
        assert table_of(inputs_of(given), tmp_path).to_numpy().tolist() == [[0.5, -2], [3, 2.0**100]]


def test_a_frame_may_hold_bands_bounds_tensors_and_a_repeated_column(tmp_path):
    frame = pd.DataFrame(
        {"age": [30, "> 75"], "band": pd.cut([30, np.nan], [0, 45]), "y": [0, 1]}, index=[7, 7]
    )
    frame["e"] = pd.Series(list(torch.eye(2).bfloat16()), frame.index, object)
    frame = pd.concat([frame, frame.y], axis="columns")
    file = save_study(frame, "cells", {"target": "y", "sensitive": "band"}, tmp_path)
    table = read_table(Path(json.loads(file.read_text())["data"]["path"])).fillna("")
    assert table.to_numpy().tolist() == [["30", "(0, 45]", 0, 1, 0], ["> 75", "", 1, 0, 1]]


def test_embedded_images_are_saved_from_a_frame_and_named_in_a_file(tmp_path):
    cells = []
    for pixels in PIXELS[:2]:
        Image.fromarray(pixels).save(content := BytesIO(), "PNG")
        cells.append({"bytes": content.getvalue(), "path": "elsewhere.png"})
    frame, roles = pd.DataFrame({"image": cells, "y": [0, 1], "s": [0, 1]}), {"target": "y", "sensitive": "s"}
    data = json.loads(save_study(frame, "embedded", {"image": "image", **roles}, tmp_path).read_text())[
        "data"
    ]
    assert np.array_equal(
        [open_image(path) for path in read_user_data(DataSettings(**data)).images], PIXELS[:2]
    )
    frame.to_parquet(tmp_path / "t.parquet")
    with pytest.raises(hpo.InputError, match="'image' holds embedded images"):
        read_user_data(DataSettings(**data | {"path": tmp_path / "t.parquet"}))


def test_from_arrays_to_predictions_that_display_briefly(tmp_path):
    dataset = TensorDataset(*map(torch.as_tensor, (X, *LABELS.values())))
    file = hpo.from_arrays(X, name="arrays", **LABELS)
    assert hpo.from_dataset(dataset, name="arrays") == file
    check, study = hpo.check(file), hpo.work(file, trials=1, settings={"train.method": "postprocess"})
    card, model = study.export(tmp_path / "model"), hpo.load(tmp_path / "model")
    predicted = model.predict(X, note=print)
    assert ((predicted["prediction"] == "True") == LABELS["target"]).mean() > 0.85
    assert model.predict(dataset, note=print).equals(predicted)
    with pytest.raises(hpo.InputError, match="reads 12 columns"):
        model.predict(X[:, :5])

    assert max(len(repr(each)) for each in (check, study, card, model)) < 250
    utility = f"{card.pick.record.result.test.utility:.3f}"
    assert all(utility in shown for shown in (repr(card), card._repr_markdown_(), study._repr_html_()))
    assert "validation" in check._repr_html_()


def test_a_dataset_of_images_is_a_study_of_images():
    file = hpo.from_dataset(Endless(), name="images")
    assert hpo.from_arrays(PIXELS, name="images", **LABELS) == file
    assert hpo.check(file).data.rows == len(PIXELS)


def test_an_image_keeps_its_pixels_in_every_usual_form(tmp_path):
    tensor = torch.as_tensor(PIXELS[0]).permute(2, 0, 1)
    (name,) = set(table_of([PIXELS[0], Image.fromarray(PIXELS[0]), tensor, tensor / 255], tmp_path)["image"])
    assert np.array_equal(Image.open(tmp_path / name), PIXELS[0])


@pytest.mark.parametrize(
    ("inputs", "labels", "message"),
    [
        (X, {"private": X[:5, 0]}, "one value for each of 600"),
        (PIXELS / 128 - 1, {}, "leave out any Normalize"),
        ([X[0], X[1, :3]], {}, "vectors of one length"),
        (X.astype(str), {}, "not numbers"),
    ],
)
def test_wrong_arrays_are_refused(inputs, labels, message):
    with pytest.raises(hpo.InputError, match=message):
        hpo.from_arrays(inputs, name="wrong", **LABELS | labels)
