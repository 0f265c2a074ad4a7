"""`hpo status` and `clean`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from hpo.config.request import Request
from hpo.run.worker import work
from hpo.search.propose import Proposer
from hpo.study.stored import StoredStudy
from tests.support import worked
from tests.support.command import hpo
from tests.support.earlier import FORMAT_1, UNREADABLE, install, spoil
from tests.support.tiny import tiny_table

pytestmark = pytest.mark.slow


@pytest.fixture
def study(tmp_path):
    """It has trials on the front, dominated ones and useless ones."""
    settings = {"search.threshold": [0.02, 0.98], "metrics.useless_below": 0.8, "search.population": 12}
    return work(Request(tiny_table(tmp_path), trials=12, settings=settings))


def test_status_is_a_flat_object_and_imports_no_torch(tmp_path):
    work(Request(tiny_table(tmp_path), trials=1)).queue.raise_budget(3)
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "hpo",
        "status",
        "--study",
        "tiny",
        "--format",
        "json",
    ]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)

    counts = {"complete": 1, "running": 0, "waiting": 0, "pruned": 0, "failed": 0}
    assert json.loads(ran.stdout) == {"study": "tiny", **counts, "budget": 3, "failures": {}}
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "optuna" in imported
    assert not imported & {"torch", "sklearn", "matplotlib"}


def test_status_without_a_study_explains_and_creates_nothing(home):
    ran = hpo("status")
    assert (ran.status, ran.out) == (0, "")
    assert "holds no study" in ran.err
    assert hpo("status", "--study", "adult").status == 2
    assert not home.exists()


def test_clean_frees_only_weights_off_the_front_and_only_when_asked(study, home, monkeypatch):
    before = study.front()
    wanted = [before.baseline, *before.members]
    spare = next(record for record in before.records if record not in wanted)

    assert "Would remove" in hpo("clean", "--study", "tiny", "--dry-run").out
    assert hpo("clean", "--study", "tiny", "--keep", 99).status == 2
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("HPO_ARTIFACTS", str(home / "wrong"))
        assert hpo("clean", "--study", "tiny").status == 2
    assert len(list((home / "artifacts").iterdir())) == 12
    assert StoredStudy.open("tiny").front() == before

    assert hpo("clean", "--study", "tiny", "--keep", spare.trial).status == 0
    after, kept = StoredStudy.open("tiny").front(), {record.checkpoint for record in (spare, *wanted)}
    assert len(kept) < 12
    assert {path.name for path in (home / "artifacts").iterdir()} == kept
    assert {record.checkpoint for record in after.records} == {None, *kept}
    assert after.rows(everything=True) == before.rows(everything=True)


def test_clean_keeps_the_models_that_only_a_lost_one_beats(home, caplog):
    points = (0.9, 0.1, 0.6), (0.85, 0.15, 0.7), (0.8, 0.16, 0.7), (0.7, 0.17, 0.7)
    study = worked.store([worked.baseline(), *map(worked.trial, points)], weights=True)
    files = [home / "artifacts" / record.checkpoint for record in study.front().records]
    for lost in 1, 4:
        files[lost].unlink()
    assert "these trials: 3." in hpo("clean", "--study", "worked").out
    assert set((home / "artifacts").iterdir()) == {files[0], files[2]}
    assert "Trial 4 is left as it is" in caplog.text
    assert study.front().records[4].checkpoint == files[4].name


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"damaged")])
def test_clean_does_not_wait_for_ever_for_an_earlier_checkpoint_that_cannot_be_scored(harm, home):
    install(FORMAT_1, home)
    lost = StoredStudy.open("tiny").front().records[-1]
    harm(home / "artifacts" / lost.checkpoint)
    assert "No weights" in hpo("clean", "--study", "tiny").out
    assert hpo("worker", "--study", "tiny", "--data", FORMAT_1, "--trials", 12).status == 0
    assert "Removed the weights" in hpo("clean", "--study", "tiny").out
    front = StoredStudy.open("tiny").front()
    assert [record.trial for record in front.due] == [lost.trial]
    assert all(record.checkpoint for record in front.members)


@pytest.mark.parametrize("change", UNREADABLE)
def test_an_unreadable_study_is_refused_clearly_and_hides_no_other_from_status(change, home, caplog):
    for name in "spoilt", "sound":
        worked.store([worked.baseline()], name)
    spoil(home, change)
    ran = hpo("status")
    assert (ran.status, "sound" in ran.out, "spoilt" in ran.out + caplog.text) == (0, True, True)
    for command in "front", "clean", "worker":
        ran = hpo(command, "--study", "spoilt")
        assert (ran.status, ran.err.startswith("Error: Study 'spoilt'")) == (2, True)


@pytest.mark.parametrize(("mode", "complete"), [("grid", [0, 3, 4, 5]), ("pareto", [0, 2, 3, 4])])
def test_trials_from_outside_stop_neither_a_worker_nor_the_front(tmp_path, mode, complete):
    settings = {"search.grid": [0, 1], "search.grid_seeds": 1} if mode == "grid" else {}
    request = {"study": tiny_table(tmp_path), "mode": mode, "settings": settings}
    study = work(Request(**request, trials=1))
    study.queue.raise_budget(4)
    (held,) = study.queue.claim(1, in_flight=None, propose=Proposer(study.definition))
    study.optuna.tell(held.number, [1, 0, 0])
    study.optuna.enqueue_trial({"alpha": 7})

    assert [record.trial for record in work(Request(**request, trials=4)).front().records] == complete
    status = hpo("status").out
    assert "1 failed: it was added or completed through Optuna" in status
    assert ("1 failed: it was enqueued in vain. A grid runs its own cells" in status) == (mode == "grid")
