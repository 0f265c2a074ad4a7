"""Studies that earlier releases stored. Never run these anew: fix the reader, or write a migration."""

import json
import sqlite3
from contextlib import chdir, closing

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from hpo.config.definition import FORMAT
from hpo.config.request import Request
from hpo.front.records import EARLIER_RESULT, REFERENCES, RESULT, SCORING
from hpo.study.rescore import SUPERSEDED
from hpo.study.stored import StoredStudy
from hpo.workspace import Workspace
from storage import Counts
from tests.support.command import hpo
from tests.support.earlier import FORMAT_1, format_2, install, unpack
from tests.support.needs import opencv

pytestmark = pytest.mark.slow

TINY = "--study", "tiny", "--data", FORMAT_1


def rows(name):
    return json.loads(hpo("front", "--study", name, "--all", "--format", "json").out)


def holds(now, then):
    """Whether all of `then` is in `now`, which may have further keys at any depth."""
    if isinstance(then, dict):
        return all(holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.fixture
def tiny(home):
    install(FORMAT_1, home)
    return json.loads((FORMAT_1 / "front.json").read_text())


def test_format_1_gives_all_its_figures_and_says_that_they_may_be_too_low(tiny):
    assert holds(rows("tiny"), tiny)
    assert all(row["outdated"] for row in rows("tiny"))
    assert "may be too low" in " ".join(hpo("front", "--study", "tiny").out.split())


def test_earlier_checkpoints_are_scored_again_before_new_trials_join_them(tiny):
    assert hpo("worker", *TINY, "--trials", 7).status == 0
    found, trials = rows("tiny"), StoredStudy.open("tiny").queue.trials()
    assert len(found) == 7
    assert not any(row["outdated"] for row in found)
    for now, then in zip(found, tiny, strict=False):
        assert holds(now["earlier"], {split: then[split] for split in ("validation",)})
        assert now["test"]["utility"] == pytest.approx(then["test"]["utility"])
        assert trials[now["trial"]].values[2] == now["validation"]["attacker_accuracy"]
    assert found[-1]["earlier"] is None


def test_an_export_scores_again_and_a_cleaned_trial_stays_listed_and_marked(tiny, tmp_path):
    study = StoredStudy.open("tiny")
    cleaned = next(record for record in study.front().members if not record.unpenalised)
    study.queue.detach(study.queue.trials()[cleaned.trial], cleaned.checkpoint)

    assert "reproduced" in hpo("export", *TINY, "--trial", 0, "--out", tmp_path / "model").out
    assert not json.loads((tmp_path / "model" / "figures.json").read_text())["outdated"]
    (marked,) = (row for row in rows("tiny") if row["outdated"])
    assert (marked["trial"], marked["on_front"]) == (cleaned.trial, False)
    assert holds(marked["test"]["attackers"], tiny[cleaned.trial]["test"]["attackers"])


def test_a_study_derived_from_format_1_follows_the_present_rules(tiny):
    assert Request("tiny", name="again").resolve(Workspace().database).data.format == FORMAT


@pytest.mark.parametrize("method", ["alternating", "debias", "debias_regression", "pass", "san"])
def test_a_study_of_each_method_opens_resumes_and_exports_and_predicts_as_before(method, tmp_path, home):
    old = tmp_path / "old"
    if method in ("pass", "san"):
        opencv()
    unpack(FORMAT_1 / "methods" / f"{method}.tar.xz", old)
    install(old, home)
    assert holds(rows("old"), json.loads((old / "front.json").read_text()))

    assert hpo("worker", "--study", "old", "--trials", 3).status == 0
    assert len(rows("old")) == 3
    assert hpo("export", "--study", "old", "--trial", 0, "--out", tmp_path / "model").status == 0

    before = pd.read_csv(old / "predictions.csv")
    for index, options in enumerate(
        [[old / "model"], [old / "model", "--runtime=torch"], [tmp_path / "model"]]
    ):
        out = tmp_path / f"predictions{index}.csv"
        assert hpo("predict", *options, old / "data" / "rows.csv", "--out", out).status == 0
        pd.testing.assert_frame_equal(pd.read_csv(out)[before.columns], before, atol=1e-4, rtol=1e-5)
        for name in before.get("perturbed", ()):
            now, then = (Image.open(folder / name) for folder in (out.with_suffix(""), old / "predictions"))
            assert np.abs(np.asarray(now, int) - np.asarray(then, int)).max() <= 1


@pytest.mark.parametrize("name", ["table", "limits", "score", "people", "matching", "function"])
def test_a_study_of_format_2_opens_resumes_and_exports_and_predicts_as_before(name, tmp_path, home):
    old = format_2(name, tmp_path, home)
    before = json.loads((old / "front.json").read_text())
    for now, then in zip(rows("old"), before, strict=True):
        assert now["outdated"]
        # A certified bound is worked out when it is shown, and may have been withdrawn.
        del then["outdated"], then["test"]["attacker_bound"]
        assert holds(now, then)

    with chdir(old / "data"):
        if name == "function":  # Its SVC gives no probabilities, and is refused today.
            source = old / "data" / "lender.py"
            source.write_text(source.read_text().replace("SVC()", "LogisticRegression()"))
        ran = hpo("worker", "--study", "old.toml", "--trials", len(before) + 1)
    assert ran.status == 0, ran.err
    *found, new = rows("old")
    assert (new["outdated"], new["earlier"], new["baseline"]) == (False, None, False)
    for now, then in zip(found, before, strict=True):
        assert holds(now["earlier"], {split: then[split] for split in ("validation", "test")})
        assert (now["outdated"], now["baseline"]) == (False, then["baseline"])
        for figure in "utility", "fairness_gap":
            assert now["test"][figure] == pytest.approx(then["test"][figure], abs=1e-6)
    study = StoredStudy.open("old")
    assert (study.definition.format, study.file.data.format, study.front().baseline.trial) == (2, 2, 0)

    trial = json.loads((old / "model" / "figures.json").read_text())["trial"]
    ran = hpo("export", "--study", "old", "--trial", trial, "--out", tmp_path / "model")
    assert ran.status == 0, ran.err
    for index, model in enumerate([old / "model", tmp_path / "model"]):
        assert (model / "pipeline.onnx").exists()
        out = tmp_path / f"predictions{index}.csv"
        assert hpo("predict", model, old / "data" / "rows.csv", "--out", out).status == 0
        pd.testing.assert_frame_equal(pd.read_csv(out), pd.read_csv(old / "predictions.csv"), atol=1e-5)
    evaluated = json.loads(hpo("evaluate", old / "model", old / "data" / "loans.csv", "--format=json").out)
    assert evaluated["utility"] == pytest.approx(before[trial]["test"]["utility"])


def test_a_fine_tuning_study_of_format_2_that_was_stopped_within_a_trial_goes_on(tmp_path, home, monkeypatch):
    old = format_2("finetuning", tmp_path, home)
    monkeypatch.chdir(old / "data")
    before, queue = json.loads((old / "front.json").read_text()), StoredStudy.open("old").queue
    assert queue.counts() == Counts(complete=2, waiting=1)

    assert hpo("worker", "--study", "old.toml").status == 0
    assert queue.counts() == Counts(complete=4)
    # The snapshot of the stopped trial is gone.
    weights = {record.checkpoint for record in StoredStudy.open("old").front().records}
    assert {path.name for path in (home / "artifacts").iterdir()} == weights
    for now, then in zip(rows("old")[:2], before, strict=True):
        assert not now["outdated"]
        for figure in "utility", "fairness_gap":
            assert now["test"][figure] == pytest.approx(then["test"][figure], abs=1e-6)

    assert hpo("report", "--study", "old", "--out", tmp_path / "report.html").status == 0
    for trial in 0, 2:
        ran = hpo("export", "--study", "old", "--trial", trial, "--out", tmp_path / f"model{trial}")
        assert "reproduced" in ran.out, ran.err
    for index, model in enumerate([old / "model", tmp_path / "model0"]):
        out = tmp_path / f"predictions{index}.csv"
        assert hpo("predict", model, "rows.csv", "--out", out).status == 0
        pd.testing.assert_frame_equal(pd.read_csv(out), pd.read_csv(old / "predictions.csv"), atol=1e-5)


def test_scoring_a_second_time_loses_no_figure_and_renews_the_stand_ins_references(tmp_path, home):
    format_2("table", tmp_path, home)
    queue = StoredStudy.open("old").queue
    first = queue.trials()[2].user_attrs[RESULT]
    queue.revise(queue.trials()[1], queue.trials()[1].values, {EARLIER_RESULT: first})
    stale = queue.trials()[1].user_attrs[REFERENCES] | {"sweep": [], "decision": None}
    stale["test"] = stale["test"] | {"attacker_on_input": 0.0}
    queue.revise(queue.trials()[1], queue.trials()[1].values, {REFERENCES: stale})
    second = queue.trials()[1].user_attrs[RESULT]
    (home / "artifacts" / StoredStudy.open("old").front().records[3].checkpoint).unlink()

    assert hpo("worker", "--study", "old").status == 0
    attrs = StoredStudy.open("old").queue.trials()[1].user_attrs
    assert attrs[EARLIER_RESULT] == second
    assert attrs[SUPERSEDED] == [{SCORING: 2, REFERENCES: stale, EARLIER_RESULT: first}]
    assert attrs[REFERENCES]["test"]["attacker_on_input"] > 0.4
    assert [row["outdated"] for row in rows("old")] == [False, False, False, True]


STOPPED_EARLY = """
    UPDATE fairfront_studies SET definition = json_set(
        definition,
        '$.file.search.early_stopping', json('true'),
        '$.file.source."search.early_stopping"', json('true')
    );
    UPDATE trials SET state = 'PRUNED' WHERE trial_id = 3;
    DELETE FROM trial_values WHERE trial_id = 3;
    DELETE FROM trial_system_attributes WHERE trial_id = 3 AND key LIKE 'artifacts:%';
    DELETE FROM trial_user_attributes WHERE trial_id = 3 AND key != 'recipe';
    INSERT INTO trial_user_attributes (trial_id, key, value_json)
        VALUES (1, 'estimates', '{"1": [0.8, 0.1, 0.6]}'), (3, 'estimates', '{"1": [0.7, 0.2, 0.7]}');
"""


def test_a_study_that_stopped_trials_early_resumes_once_its_file_drops_the_key(tmp_path, home):
    file = format_2("table", tmp_path, home) / "data" / "old.toml"
    with closing(sqlite3.connect(home / "studies.db")) as database:
        database.executescript(STOPPED_EARLY)
    without_key = file.read_text()
    file.write_text(f"{without_key}\nearly_stopping = true\n")
    assert [row["trial"] for row in rows("old")] == [0, 1, 3]
    for command in "worker", "front":
        ran = hpo(command, "--study", file)
        assert (ran.status, "Remove the key" in " ".join(ran.err.split())) == (2, True)

    file.write_text(without_key)
    assert hpo("worker", "--study", file, "--trials", 5).status == 0
    assert StoredStudy.open(file).queue.counts() == Counts(complete=4, pruned=1)
