"""Whole studies: what is measured is what is exported, and no figure flatters."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import equalized_odds_difference, false_positive_rate
from scipy.special import expit
from sklearn.metrics import balanced_accuracy_score

from hpo.config.request import Request
from hpo.front.front import positive_rate
from hpo.run.worker import work
from hpo.study.stored import StoredStudy
from hpo.workspace import Workspace
from tests.support import planted, tiny
from tests.support.exports import DATA, GRADES, exported, loans
from trainers.data.load import load_samples
from trainers.data.samples import Split
from trainers.models.graph import runner
from trainers.rules.estimates import Estimates
from trainers.serving.model import load

pytestmark = pytest.mark.slow

STUDY = f"""{DATA}
[search]
trials = 2
alpha = 0.3
beta = 0.3
"""
ALONE = {"train.method": "postprocess"}


@pytest.fixture
def file(tmp_path):
    loans(2000).to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "loans.toml").write_text(STUDY)
    return tmp_path / "loans.toml"


def predictions(done, table):
    """The export's, which must have the study's test figures."""
    samples, frame = done.samples, load(done.folder).predict(table)
    rows, target = samples.rows(Split.TEST), samples.target
    frame["class"] = pd.Index(target.classes).get_indexer(frame["prediction"].astype(str))
    truth, decided = target.codes[rows], frame["class"][rows]
    assert balanced_accuracy_score(truth, decided) == pytest.approx(done.test.extra["balanced accuracy"])
    if len(target.classes) == 2:
        gap = equalized_odds_difference(truth, decided, sensitive_features=samples.sensitive.codes[rows])
        assert gap == pytest.approx(done.test.fairness_gap)
        assert ((frame["score"] > done.card.manifest.threshold) == frame["class"]).all()
    assert done.card.pick.record.result.certificate
    # The score and the prediction tell no more than the release, which attackers were given.
    release = frame.filter(regex=r"^z\d+$")
    assert len(frame[["class", "score", *release]].drop_duplicates()) == len(release.drop_duplicates())
    return frame


@pytest.mark.parametrize(("release", "levels"), [("decision", 2), ("code 1x5", 5)])
def test_the_export_needs_neither_attribute(file, release, levels):
    done = exported(file, ALONE | {"search.bottleneck": release}, trial=1)
    frame = predictions(done, loans(2000)[["job", "hours", "savings"]])
    assert frame["z0"].nunique() == levels
    assert done.test.utility > 0.75


@pytest.mark.parametrize(("release", "classes"), [("decision", 3), ("code 1x4", 3), ("code 1x2", 2)])
def test_three_classes(file, release, classes):
    done = exported(file, ALONE | {"search.bottleneck": release, "data.target": "grade"}, trial=1)
    assert len(set(predictions(done, loans(2000))["prediction"]) & set(GRADES)) == classes


def test_with_the_auc_no_model_narrows_its_gap_by_approving_more(file):
    table = loans(2000)
    table.assign(weight=np.where(table.sex == "male", 8, 1)).to_csv(file.parent / "loans.csv", index=False)
    settings = {"metrics.utility": "auc", "search.trials": 6, "search.bottleneck": ["none", "code 1x16"]}
    study = work(Request(file, settings=settings | {"train.epochs": 4, "data.weight": "weight"}))
    front, samples = study.front(), load_samples(study.file.data, study.workspace.cache)
    rows = samples.rows(Split.VALIDATION)
    base_rate = np.average(samples.labels.codes[rows], weights=samples.weight[rows])
    assert {record.recipe.method for record in front.records} == {"alternating", "postprocess", "reduction"}
    for record in front.records:
        rates = record.result.validation.extra
        approved = base_rate * rates["TPR"] + (1 - base_rate) * rates["FPR"]
        assert positive_rate(record) == pytest.approx(approved)
        assert approved == pytest.approx(base_rate, abs=0.04 if record.recipe.bottleneck.discrete else 0.003)
    decision = front.references.decision.test
    assert decision.utility == pytest.approx(decision.extra["balanced accuracy"])


@pytest.mark.parametrize("release", ["decision", "code 1x3"])
def test_a_tpr_is_read_at_its_fpr(file, release):
    done = exported(file, ALONE | {"search.bottleneck": release, "metrics.utility": "tpr"}, trial=1)
    rows, decided = done.samples.rows(Split.VALIDATION), predictions(done, loans(2000))["class"]
    assert 0.08 < false_positive_rate(done.samples.target.codes[rows], decided[rows]) <= 0.1


@pytest.mark.parametrize("columns", [["yes"], ["no", "yes"]])
def test_an_existing_model_is_the_baseline_and_is_repaired(file, columns):
    table = loans(2000)
    table["yes"] = expit(2 * table["hours"] - 1.1).round(3)
    table["no"] = (1 - table["yes"]).round(3)
    table.drop(columns={"no"} - set(columns)).to_csv(file.parent / "loans.csv", index=False)
    done = exported(file, ALONE | {"data.score": columns, "search.alpha": 1}, trial=0)
    clear = table["yes"] != 0.5
    assert (predictions(done, table)["class"] == (table["yes"] > 0.5))[clear].all()
    theirs, repaired = (record.result.test for record in done.study.front().records)
    assert repaired.fairness_gap < theirs.fairness_gap / 2


def test_other_seeds_fit_other_probability_models(file):
    loans(6000).to_csv(file.parent / "loans.csv", index=False)  # On few rows, two may decide alike.
    done = exported(file, ALONE, trial=1, seeds=2)
    assert len({done.test.values, *(figures.values for figures in done.card.other_seeds)}) == 3


def test_frozen_features_are_exported_with_their_backbone(tmp_path):
    file = tiny.tiny_images(tmp_path)
    file.write_text(tiny.IMAGES.partition("finetune")[0])
    done = exported(file, ALONE | {"search.trials": 2}, trial=0)
    predictions(done, tmp_path / "pictures.csv")
    assert done.test.utility > 0.8


def test_by_default_a_front_shows_before_the_network_is_trained(file, monkeypatch):
    workspace, seen, fits = Workspace(home=file.parent / "runs"), [], []
    cross_fit = Estimates._cross_fit
    monkeypatch.setattr(Estimates, "_cross_fit", lambda self: fits.append(1) or cross_fit(self))

    def look(row):
        front = StoredStudy.open("loans", workspace).front()
        seen.append((row["trial"], row["method"], front.baseline.trial, len(front.shown) > 0))

    settings = {"search.trials": 6, "search.bottleneck": ["code 2x2", "decision"], "train.epochs": 8}
    records = work(Request(file, settings=settings), workspace, callback=look).front().records
    best = max(records[:3], key=lambda record: record.result.validation.utility).trial
    quick = max(records[1:3], key=lambda record: record.result.validation.utility).trial
    assert seen[:3] == [
        (1, "postprocess", 1, True),
        (2, "reduction", quick, True),
        (0, "alternating", best, True),
    ]
    work(Request(file, settings=settings | {"search.trials": 12}), workspace)
    assert len(fits) == 1


def test_a_heavy_weight_does_not_give_the_unpenalised_rule(tmp_path):
    settings = ALONE | {"metrics.gap": "equalised_odds", "search.trials": 2, "search.threshold": 0.5}
    settings |= {"search.alpha": 1.0, "search.beta": 0.0, "search.bottleneck": "decision"}
    records = work(Request("adult", settings=settings), Workspace(home=tmp_path)).front().records
    plain, penalised = (record.result.validation for record in records)
    assert penalised.fairness_gap < 0.6 * plain.fairness_gap
    assert penalised.utility > plain.utility - 0.01


def test_fine_tuning_keeps_to_the_network(tmp_path):
    assert Request(tiny.tiny_images(tmp_path)).resolve().train.method == ("alternating",)


def population(count, rng):
    x = rng.normal(size=(count, 3))
    codes = rng.random((3, count)) < expit([2 * x[:, 0] + x[:, 1], 2 * x[:, 1] - 1, x[:, 0] + x[:, 2]])
    return x.astype(np.float32), codes * 1


def planted_trainer(x, codes, **settings):
    rows = planted.samples(*codes)
    return planted.trainer(x, replace(rows, inputs=pd.DataFrame(x)), "postprocess", **settings)


def test_the_validation_gap_is_that_of_fresh_rows_on_average():
    """Although every rule was fitted to close it on most of the rows behind that figure."""
    rng, recipe = (
        np.random.default_rng(0),
        planted.recipe(method="postprocess", alpha=1, bottleneck="decision"),
    )
    fresh, (y, s, _) = population(40_000, rng)
    gaps = []
    for _ in range(12):
        trainer = planted_trainer(*population(3000, rng), metrics={"gap": "tpr"})
        (checkpoint,) = trainer.fit([recipe])
        decided = runner(trainer.load(recipe, checkpoint.content).graph)(fresh)["prediction"]
        true = abs(decided[(y == 1) & (s == 1)].mean() - decided[(y == 1) & (s == 0)].mean())
        figures = trainer.evaluate(recipe, checkpoint.content).validation
        assert sum(group.rows for group in figures.groups) == 2400
        gaps.append((figures.fairness_gap, true, figures.intervals.fairness_gap[1]))
    reported, true, high = np.transpose(gaps)
    assert true.mean() < 0.04
    assert 0.8 < reported.mean() / true.mean() < 1.6
    assert np.mean(true <= high) > 0.9


def test_given_splits_are_not_pooled_and_test_labels_change_nothing():
    x, codes = population(2000, np.random.default_rng(0))
    recipe = planted.recipe(method="postprocess", alpha=1, beta=0.5, bottleneck="decision")
    flipped = np.where(np.arange(2000) % 5 == 4, 1 - codes, codes)
    one, other = (planted_trainer(x, labels, data={"split": "part"}) for labels in (codes, flipped))
    assert one.fit([recipe]) == other.fit([recipe])
    assert sum(group.rows for group in planted.results(one, recipe)[0].validation.groups) == 400
