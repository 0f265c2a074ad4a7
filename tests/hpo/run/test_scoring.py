"""Scoring beside a GPU. A card that is only named stands in for one, except in tests marked `cuda`."""

import subprocess
import sys
import time

import psutil
import pytest
import torch
from sklearn.tree import DecisionTreeClassifier

import hpo
from hpo import machine
from hpo.config.request import Request
from hpo.run import schedule, scoring
from hpo.run.ranks import Ranks
from hpo.run.schedule import Schedule
from hpo.run.worker import join, serve, work
from hpo.workspace import Workspace
from tests.support.tiny import tiny_images, tiny_table
from trainers.context import Context
from trainers.values import silent

pytestmark = pytest.mark.slow

GRID = {"search.mode": "grid", "search.grid": [0, 1], "search.grid_seeds": 1}
"""Its trials do not depend on the order in which others finish."""


@pytest.fixture
def table(tmp_path):
    file = tiny_table(tmp_path)
    file.write_text(file.read_text().partition("[search]")[0])
    return file


@pytest.fixture
def measured_here(monkeypatch):
    """The recipes that the worker's own process has measured. It has a GPU's name and a spare core."""
    monkeypatch.setattr(machine, "visible_gpus", lambda: ("0",))
    monkeypatch.setattr(schedule, "core_share", lambda: 2)
    recipes, measured = [], scoring.measured

    def noting(trainer, recipe, *given, **options):
        recipes.append(recipe)
        return measured(trainer, recipe, *given, **options)

    monkeypatch.setattr(scoring, "measured", noting)
    return recipes


def scorers_of(worker):
    """loky's trackers of semaphores are its children too."""
    return [child for child in worker.children() if "LokyProcess" in " ".join(child.cmdline())]


def figures(study):
    front = study.front()
    return [record.result for record in front.records], front.references


@pytest.mark.parametrize("inputs", ["table", "frozen images"])
def test_scorers_give_the_figures_that_the_worker_would(inputs, table, tmp_path, measured_here, monkeypatch):
    request = {"study": table, "settings": GRID}
    if inputs == "frozen images":
        settings = {"train.method": "alternating", "search.population": 2}
        request = {"study": tiny_images(tmp_path), "frozen": True, "settings": settings}
    beside = work(Request(**request, name="beside"))
    assert not measured_here
    assert not scorers_of(psutil.Process())
    monkeypatch.setattr(machine, "visible_gpus", tuple)
    assert figures(work(Request(**request, name="alone"))) == figures(beside)
    assert len(measured_here) == beside.queue.budget


@pytest.mark.parametrize(("scorers", "left_to_the_worker"), [(1, 3), (2, 0)])
def test_a_dead_scorer_loses_no_trial(scorers, left_to_the_worker, table, measured_here, monkeypatch, caplog):
    submit, killed = scoring.Scoring.submit, []

    def killing(*given):
        submit(*given)
        if not killed:
            killed.append(scorers_of(psutil.Process())[0].kill())

    monkeypatch.setattr(schedule, "core_share", lambda: scorers + 1)
    monkeypatch.setattr(scoring.Scoring, "submit", killing)
    counts = work(Request(table, trials=3, settings={"search.bottleneck": "decision"})).queue.counts()
    assert (counts.complete, counts.failed, len(measured_here)) == (3, 0, left_to_the_worker)
    assert f"{scorers - 1} are left" in caplog.text


def test_the_worker_measures_a_trial_that_fails_in_a_scorer(table, measured_here, monkeypatch):
    monkeypatch.setattr(Context, "portable", lambda _: None)
    counts = work(Request(table, trials=1, settings={"search.bottleneck": "decision"})).queue.counts()
    assert (counts.complete, counts.failed, len(measured_here)) == (1, 0, 1)


def test_an_attacker_that_only_the_worker_has_is_not_replaced_by_its_namesake(table, measured_here):
    settings = {"search.bottleneck": "decision", "metrics.attackers": [DecisionTreeClassifier(max_depth=2)]}
    hpo.work(table, trials=1, settings=settings)
    assert len(measured_here) == 1


def test_a_worker_that_must_repeat_has_no_scorers(table, measured_here):
    workspace = Workspace()
    request = Request(table, trials=2, settings={"search.bottleneck": "decision"})
    serve(*join(request.resolve(), workspace, silent), Ranks(), silent, repeatable=True)
    assert len(measured_here) == 2


def test_no_process_and_no_copy_of_the_data_outlives_a_worker_that_is_killed(table, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    command = [sys.executable, "-m", "hpo", "worker", "--study", table, "--trials", "1000"]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as worker:
        try:
            assert any("on validation rows" in line for line in worker.stderr)
            children = worker.children(recursive=True)
            assert len(scorers_of(worker)) == len(list(tmp_path.glob("fairfront-scorers-*"))) == 1
        finally:
            worker.kill()
    deadline = time.monotonic() + 30
    while any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert not list(tmp_path.glob("fairfront-scorers-*"))


@pytest.mark.cuda
def test_a_backbone_scored_on_another_stream_has_the_same_figures(tmp_path, monkeypatch, caplog):
    settings = {"model.backbone": "test_resnet", "model.pretrained": False, "search.bottleneck": "none"}
    request = {"study": tiny_images(tmp_path), "trials": 4, "settings": settings}
    beside = work(Request(**request, name="beside"))
    assert beside.queue.trials()[0].user_attrs["device"] == torch.cuda.get_device_name()
    assert "Training without" not in caplog.text
    monkeypatch.setattr(Schedule, "scores_in_thread", lambda *_: False)
    assert figures(work(Request(**request, name="in_turn"))) == figures(beside)
