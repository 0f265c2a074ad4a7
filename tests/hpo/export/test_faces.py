"""Exported models of faces: a verification head, and a semi-adversarial network."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_curve

from tests.support.command import hpo
from tests.support.exports import exported
from tests.support.faces import faces_study
from trainers.data.samples import Split
from trainers.serving.model import load

pytestmark = pytest.mark.slow


def test_a_verification_model_reproduces_its_figures_from_pairs(tmp_path):
    done = exported(faces_study(tmp_path), {"search.trials": 1})
    test = pd.read_csv(tmp_path / "faces.csv").iloc[done.samples.rows(Split.TEST)]
    pairs = test.merge(test, on="gender").query("file_x < file_y")
    (tmp_path / "recogniser.onnx").unlink()

    for runtime in "onnx", "torch":
        scored = load(done.folder, runtime).predict(pairs[["file_x", "file_y"]], root=tmp_path)
        assert list(scored.columns) == ["image_a", "image_b", "prediction", "score"]
        for group in done.test.groups:
            own = pairs["gender"] == group.name
            genuine = (pairs["person_x"] == pairs["person_y"])[own]
            fpr, tpr, _ = roc_curve(genuine, scored["score"][own], drop_intermediate=False)
            assert tpr[fpr <= 0.02].max() == pytest.approx(group.tpr)
            matched = scored["prediction"][own].groupby(genuine).mean()
            assert matched[True] == pytest.approx(group.extra["TPR at the one threshold"])
            assert matched[False] == pytest.approx(group.extra["FPR at the one threshold"])

    features = load(done.folder).predict(tmp_path / "faces.csv").set_index("image")
    first = scored.iloc[0]
    assert features.loc[first["image_a"]] @ features.loc[first["image_b"]] == pytest.approx(
        first["score"], abs=1e-5
    )
    found = load(done.folder).evaluate(tmp_path / "faces.csv")
    assert found.utility == done.test.utility
    assert found.extra["rank-1 identification"] == done.test.extra["rank-1 identification"]
    assert '"p1"' not in (done.folder / "model.json").read_text(encoding="utf-8")


def test_a_semi_adversarial_model_writes_perturbed_images(tmp_path):
    settings = {"search.trials": 1, "san.pretraining": 8, "train.epochs": 1}
    done = exported(faces_study(tmp_path, "san"), settings)
    assert [own.utility for own in done.card.reproduced] == pytest.approx([done.test.utility] * 2, abs=0.02)

    table = pd.read_csv(tmp_path / "faces.csv")[["file", "gender"]].iloc[[0, 3, 0]]
    table.assign(gender=["f", None, "m"]).to_csv(tmp_path / "three.csv", index=False)
    ran = hpo("predict", done.folder, tmp_path / "three.csv", "--out", tmp_path / "out")
    assert "For 1 of 3 faces no gender is given" in ran.err
    index = pd.read_csv(tmp_path / "out" / "index.csv")
    assert index.to_dict("list")["perturbed"] == ["1_0.png", "2_3.png", "3_0.png"]
    written = np.stack([Image.open(tmp_path / "out" / name) for name in index["perturbed"]]).astype(int)
    in_torch = np.stack(load(done.folder, "torch").predict(table, root=tmp_path)["perturbed"])
    assert np.abs(written[:2] - in_torch[:2]).max() <= 1  # the second face's gender was guessed rightly
    assert (written[0] != written[2]).any()

    again = hpo("predict", done.folder, tmp_path / "three.csv", "--out", tmp_path / "out")
    assert (again.status, "need a new folder" in again.err) == (2, True)
    assert (
        hpo("predict", done.folder, tmp_path / "three.csv", "--out", tmp_path / "out", "--force").status == 0
    )
