"""A user's own method gets the search, the workers, the attackers, the report and the export."""

import json
import runpy
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge

import hpo
from tests.support import command
from tests.support.exports import DATA, loans, loans_study
from tests.support.faces import faces_study
from tests.support.needs import ROOT
from tests.support.tiny import tiny_images
from trainers.inputs.backbone import Backbone
from trainers.methods import BUILT_IN
from trainers.settings import ModelSettings

pytestmark = pytest.mark.slow

EXAMPLE = ROOT / "docs" / "examples" / "reweighing.py"
OPEN = {"search.bottleneck": ["none", "decision"], "search.trials": 4}


def test_the_documented_example_runs_beside_alternating_from_launch_to_predict(tmp_path, monkeypatch):
    assert len(EXAMPLE.read_text().splitlines()) <= 40
    assert EXAMPLE.read_text().strip() in (ROOT / "docs/how-to/extending.md").read_text()
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLE, tmp_path)
    methods = "--set", 'train.method=["alternating", "reweighing:reweigh"]'
    options = *methods, "--set", "search.bottleneck=decision", "--trials", 8, "--workers", 2
    assert command.hpo("launch", "--study", loans_study(tmp_path), *options).status == 0

    found = json.loads(command.hpo("front", "--study", "loans", "--all", "--format", "json").out)
    assert {row["params"]["method"] for row in found} == {"alternating", "reweighing:reweigh"}
    best = max((row for row in found if row["params"]["c"]), key=lambda row: row["validation"]["utility"])
    assert (best["params"]["lr"], 0 <= best["params"]["strength"] <= 1) == (None, True)
    assert best["test"]["utility"] > 0.75
    assert best["test"]["attacker_accuracy"] < best["test"]["attacker_bound"]

    (tmp_path / EXAMPLE.name).unlink()  # Reading and exporting need none of the user's code.
    monkeypatch.setitem(sys.modules, "reweighing", None)
    assert command.hpo("report", "--study", "loans", "--out", "report.html").status == 0
    assert command.hpo("export", "--study", "loans", "--trial", best["trial"], "--out", "model").status == 0
    new = loans(500, seed=1)
    new.to_csv("new.csv", index=False)
    assert command.hpo("predict", "model", "new.csv", "--out", "decisions.csv").status == 0
    assert (pd.read_csv("decisions.csv")["prediction"] == new["repaid"]).mean() > 0.7


@pytest.mark.parametrize("target", ["repaid", "grade"])
def test_a_function_needs_no_module_and_its_export_is_its_own_model(tmp_path, target):
    fitted, finished = {}, []

    def logistic(rows, seed, c=hpo.Range(0.01, 1, log=True)):
        fitted[seed] = LogisticRegression(C=c).fit(rows.x, rows.y)
        return fitted[seed]

    settings = OPEN | {"train.method": logistic, "data.target": target}
    study = hpo.work(loans_study(tmp_path), settings=settings, callback=finished.append)
    assert sorted(row["trial"] for row in finished) == [0, 1, 2, 3]
    assert (
        finished[0]["test_utility"]
        == study.front(everything=True).set_index("trial").test_utility[finished[0]["trial"]]
    )

    card, model, new = study.export(tmp_path / "model", trial=0), hpo.load(tmp_path / "model"), loans(50, 1)
    assert card.row["releases"] == "the score"
    wanted = fitted[card.pick.record.recipe.seed].predict_proba(model.manifest.reader.encoder.transform(new))
    released = model.predict(new).filter(like="z").to_numpy()
    np.testing.assert_allclose(released, wanted[:, 1:] if target == "repaid" else wanted, atol=1e-5)


def test_a_method_that_only_the_list_names_is_searched_reported_and_exported(tmp_path, monkeypatch):
    monkeypatch.setitem(
        BUILT_IN, "shrinking", runpy.run_path(EXAMPLE.with_name("shrinking.py"))["Shrinking"]()
    )
    loans().to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "loans.toml").write_text(DATA)
    study = hpo.work(tmp_path / "loans.toml", settings={"train.method": "shrinking"}, trials=3)

    trials = study.front(everything=True).set_index("trial").sort_index()
    assert (trials.shrinkage[0], trials.shrinkage.nunique()) == (0, 3)
    assert study.optuna.trials[2].user_attrs["recipe"].keys() == {"method", "seed", "shrinkage"}
    assert "shrinkage" in study.report(tmp_path / "report.html").read_text()
    card = study.export(tmp_path / "model", trial=2)
    assert card.row["params"]["shrinkage"] == trials.shrinkage[2]
    new = loans(500, seed=1)
    assert (hpo.load(tmp_path / "model").predict(new)["prediction"] == new["repaid"]).mean() > 0.7


def test_a_function_gets_0_for_the_weight_of_an_attribute_that_the_study_lacks(tmp_path):
    betas = []

    def logistic(rows, alpha, beta):
        betas.append(beta)
        return LogisticRegression().fit(rows.x, rows.y)

    settings = {"train.method": logistic, "data.private": [], "search.bottleneck": "decision"}
    hpo.work(loans_study(tmp_path), settings=settings, trials=2)
    assert betas == [0, 0]


def ridge(rows):
    return Ridge().fit(rows.x, rows.y)


def axes(rows, width=hpo.Choice(12, 8)):
    return PCA(width).fit(rows.x)


def network(rows, lr):
    x, layer = torch.tensor(rows.x), torch.nn.Linear(rows.x.shape[1], 2)
    model = torch.nn.Sequential(torch.nn.BatchNorm1d(x.shape[1]), layer)
    adam = torch.optim.Adam(model.parameters(), lr)
    for _ in range(200):
        adam.zero_grad()
        torch.nn.functional.cross_entropy(model(x), torch.tensor(rows.y)).backward()
        adam.step()
    return model


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (loans_study, {"train.method": ridge, "data.target": "amount", "data.regression": True}),
        (faces_study, {"train.method": axes}),
        (tiny_images, {"train.method": network, "model.finetune": False}),
    ],
)
def test_a_function_serves_every_kind_of_input_and_target(tmp_path, make, settings):
    study = hpo.work(make(tmp_path), settings=settings, trials=1)
    card = study.export(tmp_path / "model", trial=0)
    assert card.reproduced[0].utility == pytest.approx(card.row["test"]["utility"], abs=0.01)
    assert card.row["test"]["utility"] > 0.7


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (lambda rows, depth: None, "'depth' with no range"),
        (lambda rows, threshold=0.5: None, "a name that is taken"),
        (lambda rows: "a model", "returned a str"),
        (ridge, "a probability of each class"),
        ("nowhere:fit", "cannot be imported"),
        ("math:pi", "no function or method"),
        ("alternate", "Did you mean 'alternating'"),
    ],
)
def test_a_wrong_method_is_named_with_its_fix(tmp_path, method, message):
    with pytest.raises(hpo.InputError, match=message):
        hpo.work(loans_study(tmp_path), settings=OPEN | {"train.method": method})


@pytest.mark.parametrize(("make", "settings"), [(loans_study, {}), (tiny_images, {"model.finetune": False})])
def test_the_documented_networks_features_are_attacked_and_exported(tmp_path, make, settings):
    example, networks = EXAMPLE.with_name("decorrelating.py"), []
    assert example.read_text().strip() in (ROOT / "docs/how-to/extending.md").read_text()
    decorrelate = runpy.run_path(example)["decorrelate"]

    def method(rows, beta):
        networks.append(decorrelate(rows, beta, lr=0.01, width=8))
        return networks[-1]

    settings = settings | {"train.method": method, "search.bottleneck": "none"}
    card = hpo.work(make(tmp_path), settings=settings, trials=1).export(tmp_path / "model", trial=0)
    assert card.row["releases"] == "8 features"
    assert card.reproduced[0].utility == pytest.approx(card.row["test"]["utility"], abs=0.01)
    assert card.row["test"]["utility"] > 0.7

    model = hpo.load(tmp_path / "model")
    if make is loans_study:
        x = torch.tensor(model.manifest.reader.encoder.transform(new := loans(50, 1)))
    else:
        # The colours tell the private attribute, which the decision does not.
        assert card.row["test"]["attacker_accuracy"] > 0.8
        new = np.random.default_rng(1).integers(256, size=(5, 16, 16, 3), dtype=np.uint8)
        backbone = Backbone(ModelSettings(backbone="tests.support.tiny:backbone", image_size=16))
        x = backbone(torch.tensor(new))
    np.testing.assert_allclose(model.predict(new).filter(like="z"), networks[0](x)[0].detach(), atol=1e-4)
