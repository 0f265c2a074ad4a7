"""A study that fine-tunes a few backbones, and fits its other trials on their features."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from fairlearn.metrics import equalized_odds_difference
from PIL import Image
from sklearn.metrics import balanced_accuracy_score

import hpo
from hpo.config.request import Request
from hpo.run.clean import clean
from hpo.study.stored import StoredStudy
from tests.support import command, tiny
from trainers.data.load import load_samples
from trainers.data.samples import Split
from trainers.errors import InputError
from trainers.methods.matching.statistics import Statistics
from trainers.training.loop import Stack

pytestmark = pytest.mark.slow

HEADS = ["postprocess", "matching", "frozen_alternating"]


def study_file(folder):
    file = tiny.tiny_images(folder)
    text = tiny.IMAGES.replace('method = "alternating"\n', "").replace(
        '"decision"', '["decision", "narrow 2"]'
    )
    file.write_text(text.replace("trials = 2", "trials = 5\nfinetunes = 2\nalpha = 0.01\nbeta = 0.01"))
    return file


def stored(study):
    opened = StoredStudy.open(study.name)
    return opened, load_samples(opened.file.data, opened.workspace.cache)


def test_each_head_is_fitted_on_other_people_and_exported_as_one_graph_with_its_backbone(
    tmp_path, monkeypatch
):
    trained, fitted = [], []
    begin, fit = Stack.__init__, Statistics.fit
    monkeypatch.setattr(
        Stack, "__init__", lambda s, *given: trained.append(set(given[2])) or begin(s, *given)
    )
    monkeypatch.setattr(Statistics, "fit", lambda x, *a, **k: fitted.append(len(x)) or fit(x, *a, **k))
    study = hpo.work(study_file(tmp_path))
    _, samples = stored(study)

    baseline, backbone, head = trained
    assert baseline == set(samples.rows(Split.TRAIN)) == backbone | head
    assert not backbone & head
    assert fitted == [len(head)]

    listed = json.loads(command.hpo("front", "--study", study.name, "--all", "--format", "json").out)
    rows = listed["trials"] if isinstance(listed, dict) else listed
    assert [row["params"]["method"] for row in rows] == ["alternating", "alternating", *HEADS]
    assert [row["params"]["backbone_trial"] for row in rows] == [None, None, 1, 1, 1]

    test = samples.rows(Split.TEST)
    pixels = np.stack([np.asarray(Image.open(samples.images.paths[row])) for row in test])
    target, groups = samples.labels.codes[test], samples.sensitive.codes[test]
    for row in rows[2:]:
        study.export(out := tmp_path / row["params"]["method"], trial=row["trial"])
        (decided,) = onnxruntime.InferenceSession(out / "model.onnx").run(["prediction"], {"inputs": pixels})
        assert balanced_accuracy_score(target, decided) == pytest.approx(row["test"]["utility"])
        gap = equalized_odds_difference(target, decided, sensitive_features=groups)
        assert gap == pytest.approx(row["test"]["fairness_gap"])
        assert row["test"]["utility"] > 0.8
        card = (out / "model_card.md").read_text()
        assert "fine-tuned in trial 1" in card
        assert "30% were kept from the backbone" in card
        assert not any(wrong in card for wrong in ("of 4 was kept", "\\`", "front--all"))


def test_clean_keeps_the_backbone_of_a_kept_head_and_other_seeds_fine_tune_again(tmp_path, monkeypatch):
    study = hpo.work(
        study_file(tmp_path), settings={"train.method": ["alternating", "postprocess"]}, trials=3
    )
    assert 1 not in study.clean(keep=[2])
    sizes, begin = [], Stack.__init__
    monkeypatch.setattr(Stack, "__init__", lambda s, *given: sizes.append(len(given[2])) or begin(s, *given))
    card = study.export(tmp_path / "model", trial=2, seeds=1)
    assert len(sizes) == 1
    opened, _ = stored(study)
    assert len(list((cached := opened.workspace.cache / "fine-tuned").iterdir())) == 1
    assert card.other_seeds[0].utility > 0.8
    assert len(pd.DataFrame(hpo.load(tmp_path / "model").predict(tmp_path / "7.png"))) == 1
    clean(opened, opened.front().records[1:])
    assert not list(cached.iterdir())


def test_a_study_goes_on_when_a_backbone_is_lost(tmp_path):
    file, settings = study_file(tmp_path), {"train.method": ["alternating", "postprocess"]}
    study = hpo.work(file, settings=settings, trials=3)
    opened, _ = stored(study)
    opened.workspace.artifacts.remove(opened.front().records[1].checkpoint)
    hpo.work(file, settings=settings, trials=5)
    assert opened.queue.failures() == {"the weights of its backbone, trial 1, are lost": 3}
    *_, backbone, head = opened.front().records
    assert head.recipe.backbone_trial == backbone.trial


def test_a_frozen_copy_of_such_a_study_has_no_heads(tmp_path):
    study = hpo.work(study_file(tmp_path), trials=1)
    database = StoredStudy.open(study.name).workspace.database
    copy = Request(study.name, name="frozen", frozen=True).resolve(database)
    assert copy.train.method == ("alternating", "postprocess")


@pytest.mark.parametrize("method", ["matching", "frozen_alternating"])
def test_a_head_without_a_backbone_is_refused(tmp_path, method):
    with pytest.raises(InputError, match=rf'train.method = \["alternating", "{method}"\]'):
        hpo.work(tiny.tiny_images(tmp_path), settings={"train.method": method, "search.bottleneck": "none"})
