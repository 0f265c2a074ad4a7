"""Every kind of study gives a model that reproduces its test figures, in torch and in onnxruntime."""

import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from fairlearn.metrics import equalized_odds_difference
from sklearn.metrics import balanced_accuracy_score, r2_score

from tests.support import tiny
from tests.support.command import hpo
from tests.support.exports import GRADES, exported, loans, loans_study
from trainers.data.samples import Split
from trainers.errors import InputError
from trainers.metrics.privacy.attack import Attack
from trainers.metrics.settings import MetricSettings
from trainers.serving.model import load

pytestmark = pytest.mark.slow

RUNTIMES = "onnx", "torch"


def assert_reproduces(done, table):
    """From the raw table, with scikit-learn and fairlearn as judges, and the attackers trained anew."""
    samples, test = done.samples, done.test
    rows, target = samples.rows(Split.TEST), samples.target
    frames = [load(done.folder, runtime).predict(table) for runtime in RUNTIMES]
    for frame in frames:
        predicted = pd.Index(target.classes).get_indexer(frame["prediction"].astype(str))[rows]
        assert balanced_accuracy_score(target.codes[rows], predicted) == pytest.approx(test.utility)
        if len(target.classes) == 2:
            groups = samples.sensitive.codes[rows]
            gap = equalized_odds_difference(target.codes[rows], predicted, sensitive_features=groups)
            assert gap == pytest.approx(test.fairness_gap)
    pd.testing.assert_frame_equal(*frames, atol=1e-4)
    recipe = done.card.pick.record.recipe
    attack = Attack(samples, MetricSettings(), lambda: torch.device("cpu"))
    released = frames[0].filter(regex=r"^z\d+$").to_numpy()
    _, leak = attack(released, seed=recipe.seed, discrete=recipe.bottleneck.discrete)
    assert leak.accuracy == pytest.approx(test.attacker_accuracy, abs=0.01)
    return frames[0]


def test_a_table_with_a_code(coded):
    frame = assert_reproduces(coded, loans()[["job", "hours", "savings"]])
    assert list(frame.columns) == ["prediction", "score", "z0"]
    assert 1 < frame["z0"].nunique() <= 4
    assert len(frame.round(5).drop_duplicates()) == frame["z0"].nunique()
    assert ((frame["score"] > coded.card.manifest.threshold) == (frame["prediction"] == "yes")).all()


def test_three_classes_whose_names_stay_text(tmp_path):
    settings = {"data.target": "grade", "search.bottleneck": "decision", "train.method": "debias"}
    done = exported(loans_study(tmp_path), settings)
    frame = assert_reproduces(done, tmp_path / "loans.csv")
    assert set(frame["prediction"]) == set(GRADES)
    assert (frame["score"] == 1).all()
    assert len(frame.drop_duplicates()) == 3

    assert hpo("predict", done.folder, tmp_path / "loans.csv", "--out", tmp_path / "out.csv").status == 0
    assert set(pd.read_csv(tmp_path / "out.csv")["prediction"]) == {"'=1+1", *GRADES[1:]}


def test_a_regression_predicts_in_the_targets_units(tmp_path):
    settings = {"data.target": "amount", "data.regression": True, "search.bottleneck": "decision"}
    settings["train.method"] = "debias"
    done = exported(loans_study(tmp_path), settings)
    table, rows = loans(), done.samples.rows(Split.TEST)
    for runtime in RUNTIMES:
        frame = load(done.folder, runtime).predict(table)
        assert list(frame.columns) == ["prediction", "z0"]
        assert r2_score(table["amount"][rows], frame["prediction"][rows]) == pytest.approx(done.test.utility)
    assert done.test.utility > 0.8
    assert load(done.folder).evaluate(loans(300, seed=1)).utility == pytest.approx(done.test.utility, abs=0.1)


def test_a_frozen_timm_backbone_travels_with_its_weights(tmp_path):
    model = {"backbone": "test_resnet", "pretrained": False, "finetune": False, "image_size": 32}
    settings = {f"model.{key}": value for key, value in model.items()}
    done = exported(tiny.tiny_images(tmp_path), settings | {"search.trials": 1, "search.bottleneck": "none"})
    frame = assert_reproduces(done, tmp_path / "pictures.csv")
    assert list(frame.columns) == ["image", "prediction", "score", "z0", "z1", "z2", "z3"]

    folder = tmp_path / "new" / "deeper"
    folder.mkdir(parents=True)
    for name in "7.png", "11.png":
        shutil.copy(tmp_path / name, folder / name)
    (folder / "notes.txt").write_text("")
    (folder / "._7.png").write_text("a resource fork")
    notes = []
    listed = load(done.folder).predict(tmp_path / "new", note=notes.append)
    assert listed["image"].tolist() == ["deeper/11.png", "deeper/7.png"]
    np.testing.assert_allclose(listed["score"], frame["score"][[11, 7]], atol=1e-5)
    assert notes == ["Files that are no images were passed over: 1, such as deeper/notes.txt."]
    assert load(done.folder).predict(folder / "7.png")["score"][0] == pytest.approx(
        frame["score"][7], abs=1e-5
    )

    (folder / "notes.txt").unlink()
    (folder / "cut.png").write_bytes(b"\x89PNG")
    with pytest.raises(InputError, match=r"cut\.png cannot be read"):
        load(done.folder).predict(folder)


def test_ones_own_fine_tuned_backbone_runs_without_its_code(tmp_path, monkeypatch):
    done = exported(tiny.tiny_images(tmp_path), {"search.trials": 1})
    frame = assert_reproduces(done, tmp_path / "pictures.csv")
    assert (frame["score"] == frame["prediction"]).all()
    assert (frame["z0"] == frame["prediction"]).all()

    monkeypatch.setitem(sys.modules, "tests.support.tiny", None)
    assert load(done.folder).predict(tmp_path / "pictures.csv").equals(frame)
    assert load(done.folder).evaluate(tmp_path / "pictures.csv").utility == done.test.utility
