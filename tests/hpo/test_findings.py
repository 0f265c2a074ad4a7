"""Several findings at once, from the study file to predictions."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest
import torch
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.tree import DecisionTreeClassifier

import hpo
from hpo.config.file import StudyFile
from hpo.config.request import Request
from tests.support import command, layouts, planted
from tests.support.findings import LABELS, NAMES, assert_agree, patients
from tests.support.needs import real_data
from trainers.data.load import load_samples
from trainers.data.samples import Split

TINY = {"model.backbone": "tests.support.tiny:backbone", "model.image_size": 16, "train.batch_size": 16}


def study_file(table=None, **data):
    return hpo.from_frame(patients() if table is None else table, name="chest", **LABELS | data)


def rows_of(file, cache, split=Split.TEST):
    return load_samples(Request(file).resolve().data, cache).rows(split)


def exported(study, folder, table, trial, **where):
    """Its test figures as in JSON, and its predictions for `table`."""
    study.export(folder, trial=trial)
    return json.loads((folder / "figures.json").read_text())["test"], hpo.load(folder).predict(table, **where)


def outputs(predicted):
    return predicted.filter(regex="^prediction_"), predicted.filter(regex="^score_")


def test_a_plain_list_is_refused_unless_a_stored_study_has_it():
    with pytest.raises(hpo.InputError, match=r"data.target: .* \{ each = .* \{ combine = "):
        study_file(target=NAMES)
    assert hpo.check(study_file(target={"combine": NAMES[:2]})).data.target.class_count == 4
    data = {"format": 2, "path": "chest.csv", "target": NAMES, "private": "smoker"}
    assert len(StudyFile.checked({"name": "old", "data": data}).data.target.combine) == 3


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        *(
            (
                {"train.method": name},
                f"'{name}' needs a single target.* several findings. Its methods are 'alt",
            )
            for name in ("postprocess", "matching", "debias")
        ),
        ({"model.estimator": "lightgbm:LGBMClassifier"}, "'reduction' needs a single target"),
        ({"data.balanced": True}, "need a single target"),
        ({"data.score": "cough"}, "need a single target"),
        ({"data.regression": True}, "a plain column of numbers"),
        ({"data.target": {"each": ["mass", "Mass"]}}, "one finding twice"),
        ({"data.target": {"each": ["mass", {"each": NAMES}]}}, "is one attribute"),
        ({"data.keep": ["mass"]}, "cannot be an input"),
    ],
)
def test_what_cannot_serve_several_findings_is_refused_before_any_trial(settings, cause):
    with pytest.raises(hpo.InputError, match=cause):
        hpo.check(study_file(patients(500)), settings=settings)


def test_a_row_is_kept_while_one_of_its_findings_is_known_and_every_gap_is_reported():
    table = patients()
    table.loc[:9, NAMES] = np.nan
    table["report"] = table["oedema"]
    found = hpo.check(study_file(table))
    assert found.data.rows == 2990
    assert not set(NAMES) & set(found.data.columns)
    assert [each.unknown for each in found.data.target.findings] == table[NAMES][10:].isna().sum().tolist()
    assert found.data.notes[0] == "10 of 3,000 rows are left out because their findings are all unknown."
    unknown = f"'mass' is unknown for {table['mass'][10:].isna().sum()} of the rows, which the finding 'mass'"
    assert any(note.startswith(unknown) for note in found.data.notes)
    assert found.findings[0].message.startswith("'report' alone predicts 'oedema'")


def test_init_takes_minus_one_for_uncertain_and_a_study_refuses_to_guess(tmp_path):
    table = patients().fillna({"mass": -1})
    with pytest.raises(hpo.InputError, match=r'column = "mass", classes = \[0, 1\]'):
        hpo.check(study_file(table))
    table.to_csv(tmp_path / "chest.csv", index=False)
    file = hpo.init(tmp_path / "chest.csv", tmp_path / "chest.toml", target=NAMES, private="smoker")
    each = ["effusion", {"column": "mass", "classes": ["0", "1"]}, "oedema"]
    assert tomllib.loads(file.read_text())["data"]["target"] == {"each": each}
    assert hpo.check(file).data.target.findings[1].unknown == (table["mass"] == -1).sum()


def test_measure_takes_a_score_for_each_finding(tmp_path):
    table, signs = patients(600), [f"sign of {name}" for name in NAMES]
    labels = LABELS | {"private": ()}
    found = hpo.measure(table, **labels, score=signs, threshold=1)
    assert_agree(found.json_value(), table[NAMES], table[signs] > 1, table[signs], table["sex"])
    assert "oedema" in found.report(tmp_path / "page.html").read_text()
    at_rate = hpo.measure(table, **labels, score=signs, metrics={"positive_rate": 0.3})
    assert [each.extra["positive rate"] for each in at_rate.findings] == pytest.approx([0.3] * 3, abs=0.002)
    with pytest.raises(hpo.InputError, match=r"--score once for each finding, in their order \(effusion, "):
        hpo.measure(table, **labels, score=signs[0])


def test_a_finding_that_the_model_gives_up_is_named():
    table = patients(600).assign(never=0)
    table["decided"] = (table["sign of effusion"] > 1) * 1
    found = hpo.measure(table, target={"each": NAMES[:2]}, sensitive="sex", prediction=["decided", "never"])
    assert found.intervals.utility[0] > found.guess_utility
    assert found.notes[1].startswith("It is not clearly better than guessing in mass, so")


def test_attackers_see_all_the_decisions_together():
    """Neither decision tells who smokes, but whether they agree does."""
    table = patients(600).assign(first=np.arange(600) % 2)
    table["second"] = table["first"] ^ table["smoker"]
    found = hpo.measure(table, **LABELS | {"target": {"each": NAMES[:2]}}, prediction=["first", "second"])
    assert found.attacker_accuracy == pytest.approx(1)


@pytest.mark.slow
def test_a_study_of_a_table_from_launch_to_evaluate(tmp_path):
    table = patients()
    file = study_file(table)
    study = hpo.work(file, trials=1, settings={"metrics.utility": "auc", "train.epochs": 20})
    study.enqueue(alpha=3, bottleneck="narrow 4")
    study.enqueue(bottleneck="decision")
    study = hpo.work("chest")
    baseline, fair, _ = (record.result for record in study.results().records)
    assert list(study.results().definition.methods) == ["alternating"]
    assert baseline.test.utility > 0.88
    # Each finding is cut where as many are decided positive as really are.
    rates = table[NAMES].iloc[rows_of(file, tmp_path, Split.VALIDATION)].mean().tolist()
    assert [each.extra["positive rate"] for each in fair.validation.findings] == pytest.approx(
        rates, abs=0.003
    )

    test = table.iloc[rows_of(file, tmp_path)]
    for trial in 0, 2:
        figures, predicted = exported(study, tmp_path / f"model {trial}", test, trial)
        assert_agree(figures, test[NAMES], *outputs(predicted), test["sex"], utility="auc")
    assert np.array_equal(predicted.filter(regex="^z"), outputs(predicted)[0])
    assert np.array_equal(*outputs(predicted))

    other, model = patients(600, seed=1), hpo.load(tmp_path / "model 2")
    found = model.evaluate(other, unseen=True)
    assert_agree(
        found.json_value(), other[NAMES], *outputs(model.predict(other)), other["sex"], utility="auc"
    )
    assert model.evaluate(table).rows == len(test)

    shown = command.hpo("front", "--study", "chest").out
    card = (tmp_path / "model 2" / "model_card.md").read_text()
    page = study.report(tmp_path / "report.html").read_text()
    assert all("Predict effusion, mass and oedema" in text for text in (shown, card, page))
    assert all(f"{each['utility']:.3f}" in card for each in figures["findings"])
    written = pd.read_csv(tmp_path / "report-tables" / "findings.csv")
    assert written["utility"][:3].tolist() == pytest.approx([each.utility for each in baseline.test.findings])


@pytest.mark.slow
def test_the_adversary_closes_the_gap_of_the_one_finding_that_has_any(tmp_path):
    table = patients(8000)
    table["height"] = np.random.default_rng(1).normal(3 * table["sex"])
    # Most masses in one sex go unrecorded, so that the sex itself tells who has one.
    table.loc[(table["mass"] == 1) & (table["sex"] == 0) & (table.index % 10 < 7), "mass"] = np.nan
    trainer = planted.prepared(Request(study_file(table, private=())).resolve(), tmp_path)
    shared = {"bottleneck": "decision", "lr": 0.003, "adversary_lr": 0.005, "adversary_steps": 3}
    baseline, fair = (
        result.test
        for result in planted.results(trainer, *(planted.recipe(alpha=a, **shared) for a in (0, 3)))
    )
    assert baseline.findings[1].fairness_gap == baseline.fairness_gap > 0.18
    assert fair.fairness_gap < 0.6 * baseline.fairness_gap
    assert fair.utility > baseline.utility - 0.02


@pytest.mark.slow
def test_a_finding_may_have_names_and_more_classes(tmp_path):
    table = patients(1500)
    table["mass"] = table["mass"].map({0: "no", 1: "yes"})
    table["stage"] = pd.cut(table["sign of oedema"], [-9, 0, 1, 9], labels=list("abc")).astype("str")
    target = {"each": ["mass", "stage", {"column": "effusion", "at_least": 1}]}
    file = study_file(table.drop(columns="oedema"), target=target)
    study = hpo.work(file, trials=1, settings={"search.bottleneck": "decision", "train.epochs": 20})
    test = table.iloc[rows_of(file, tmp_path)]
    figures, predicted = exported(study, tmp_path / "model", test, 0)
    assert len(predicted.filter(regex="^z").columns) == 1 + 3 + 1
    columns = {"mass": "mass", "stage": "stage", "effusion ≥ 1": "effusion"}
    for found, (name, column) in zip(figures["findings"], columns.items(), strict=True):
        known = test[column].notna()
        expected = balanced_accuracy_score(test[column][known], predicted[f"prediction_{name}"][known])
        assert found["utility"] == pytest.approx(expected)
        assert expected > 0.7


@pytest.mark.slow
def test_chexpert_is_fine_tuned_on_its_findings_without_the_uncertain_ones(tmp_path):
    truth = layouts.chexpert(tmp_path).query("`Frontal/Lateral` == 'Frontal'")
    settings = TINY | {"data.target": {"each": ["Pleural Effusion", "Support Devices"]}, "search.lr": 0.01}
    study = hpo.work("chexpert", data=tmp_path, trials=3, settings=settings | {"train.epochs": 4})
    front = study.results()
    assert [record.recipe.method for record in front.records] == [*["alternating"] * 2, "frozen_alternating"]
    assert len(study.export(tmp_path / "model", trial=2).manifest.protocol.target.each) == 2
    assert front.definition.data.rows == len(truth)
    effusion, devices = front.records[0].result.test.findings
    uncertain = (truth.query("split == 'valid'")["Pleural Effusion"] == -1).sum()
    assert (effusion.unknown, devices.unknown) == (uncertain, 0)
    assert effusion.utility > 0.8
    assert all(each.extra["FPR"] <= 0.1 for each in front.records[0].result.validation.findings)


@pytest.mark.slow
def test_three_findings_of_the_nih_sample_from_init_to_predict(tmp_path):
    path, names = real_data("nih") / "Data_Entry_2017_v2020.csv", ["Effusion", "Infiltration", "Atelectasis"]
    file = tmp_path / "nih.toml"
    assert command.hpo("init", path, "--out", file, *(f"--target={name}" for name in names)).status == 0
    study = hpo.work(file, trials=1, settings=TINY | {"train.epochs": 3, "model.features": 4})
    test = pd.read_csv(path).iloc[rows_of(file, tmp_path)]
    figures, predicted = exported(study, tmp_path / "model", test, 0, root=path.parent / "images")
    assert predicted.columns[:4].tolist() == ["image", *(f"prediction_{name}" for name in names)]
    truths = test["Finding Labels"].str.get_dummies()[names]
    assert_agree(figures, truths, *outputs(predicted), test["Patient Gender"])


def one_for_each(rows):
    models = (
        LogisticRegression(),
        LGBMClassifier(n_estimators=20, verbose=-1),
        DecisionTreeClassifier(max_depth=3),
    )
    return [model.fit(rows.table[y >= 0], y[y >= 0]) for model, y in zip(models, rows.y.T, strict=True)]


def one_for_all(rows):
    known = (rows.y >= 0).all(1)
    return OneVsRestClassifier(LogisticRegression()).fit(rows.x[known], rows.y[known])


class Network(torch.nn.Sequential):
    def forward(self, x):
        return (features := self[0](x)), self[1](features)


def with_features(rows):
    network = Network(torch.nn.Linear(rows.x.shape[1], 5), torch.nn.Linear(5, 3))
    x, y, adam = (
        torch.tensor(rows.x),
        torch.tensor(rows.y).float(),
        torch.optim.Adam(network.parameters(), 0.01),
    )
    for _ in range(100):
        adam.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(network(x)[1], y.clamp(min=0), y >= 0).backward()
        adam.step()
    return network


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "release", "width"),
    [(one_for_each, "none", 3), (one_for_all, "decision", 3), (with_features, "none", 5)],
)
def test_a_function_of_the_users(tmp_path, method, release, width):
    table = patients(1500)
    file = study_file(table, private=())
    settings = {"train.method": method, "search.bottleneck": release, "metrics.utility": "tpr"}
    study = hpo.work(file, trials=1, settings=settings)
    test = table.iloc[rows_of(file, tmp_path)]
    figures, predicted = exported(study, tmp_path / "model", test, 0)
    assert_agree(figures, test[NAMES], *outputs(predicted), test["sex"], utility="tpr")
    assert figures["utility"] > 0.55
    assert len(predicted.filter(regex="^z").columns) == width
    assert all(each.extra["FPR"] <= 0.1 for each in study.results().records[0].result.validation.findings)
    if release == "none":
        decisions, scores = outputs(predicted)
        assert np.array_equal(decisions, scores > [each["threshold"] for each in figures["findings"]])
