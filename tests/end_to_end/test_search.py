"""Whole studies on a small table, through the command and the API."""

import json
import subprocess
import sys
from io import StringIO

import numpy as np
import pandas as pd
import pytest

from hpo.config.request import Request
from hpo.run.worker import work
from tests.support.command import hpo
from tests.support.tiny import tiny_table

pytestmark = pytest.mark.slow

EVERY_RELEASE = {"search.bottleneck": ["none", "narrow 2", "code 1x4", "decision"], "data.split": "fold"}


@pytest.fixture
def study_file(tmp_path):
    path = tiny_table(tmp_path)
    table = pd.read_csv(tmp_path / "tiny.csv")
    table.assign(fold=np.resize(["train", "train", "validation", "test"], len(table))).to_csv(
        tmp_path / "tiny.csv", index=False
    )
    return path


def run(study_file, name, trials=8, settings=EVERY_RELEASE):
    return work(Request(study_file, name=name, trials=trials, settings=settings)).front()


def test_one_worker_repeats_a_study_and_scrambled_test_labels_change_no_trial(study_file):
    first, again = run(study_file, "first"), run(study_file, "again")
    assert first.rows(everything=True) == again.rows(everything=True)

    table = pd.read_csv(study_file.with_suffix(".csv"), dtype=object)
    test = table["fold"] == "test"
    table.loc[test, ["y", "s", "p"]] = np.random.default_rng(0).integers(2, size=(test.sum(), 3))
    table.to_csv(study_file.with_suffix(".csv"), index=False)
    scrambled = run(study_file, "scrambled")

    def searched(front):
        trials = [(r.recipe, r.epoch, r.result.validation, r.checkpoint[-64:]) for r in front.records]
        return trials, [record.trial for record in front.members]

    assert searched(scrambled) == searched(first)
    assert scrambled.baseline.result.test.utility < 0.65 < first.baseline.result.test.utility


def test_the_front_in_its_three_formats(study_file):
    front = run(study_file, "tiny", settings={"data.split": "fold"})
    rows = json.loads(hpo("front", "--study", study_file, "--format", "json").out)
    frame = pd.read_csv(StringIO(hpo("front", "--study", "tiny", "--format", "csv").out))
    table = hpo("front", "--study", "tiny").out

    best = {trial.number for trial in work("tiny").optuna.best_trials}
    useful = {record.trial for record in front.records if not front.useless(record)}
    shown = {record.trial for record in front.shown}
    assert {row["trial"] for row in rows} == best & useful
    assert list(frame["test_utility"]) == pytest.approx([row["test"]["utility"] for row in rows])
    for row in rows:
        assert row["params"].keys() >= {"alpha", "beta", "lr", "adversary_lr"}
        for name, (low, high) in row["test"]["intervals"].items():
            assert low <= row["test"][name] <= high
            assert f"{row['test'][name]:.3f}" in table or row["trial"] not in shown
        (record,) = (record for record in front.members if record.trial == row["trial"])
        assert row["test"]["attacker_bound"] == record.result.certificate.bound((1 - 0.95) / len(rows))
    assert len(json.loads(hpo("front", "--study", "tiny", "--all", "--format", "json").out)) == 8


def test_models_that_only_guess_leave_an_empty_front_which_is_explained(study_file):
    run(study_file, "idle", 3, {"search.lr": 1e-9, "search.threshold": 0.99, "data.split": "fold"})
    status, out, err = hpo("front", "--study", "idle", "--format", "json")
    assert (status, json.loads(out)) == (0, [])
    assert "the baseline does no better than guessing" in err


def test_help_and_status_import_no_torch(study_file):
    run(study_file, "tiny", 1, {})
    script = """if True:
        import sys
        from tests.support.command import hpo
        assert hpo("--help").status == hpo("status").status == hpo("front", "--study", "tiny").status == 0
        print({"torch", "sklearn", "matplotlib", "scipy.stats", "scipy.sparse"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
