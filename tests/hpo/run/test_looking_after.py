"""`hpo status`, `clean` and `dashboard`."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.client import HTTPConnection

import pytest

from hpo.run.dashboard import dashboard
from hpo.run.worker import work
from hpo.study.request import Request
from hpo.study.stored import Study
from hpo.workspace import Workspace
from tests.support.command import hpo
from tests.support.tiny import tiny_table


@pytest.fixture
def study(tmp_path):
    """It has trials on the front, dominated ones and useless ones."""
    settings = {"search.threshold": [0.02, 0.98], "metrics.useless_below": 0.8, "search.population": 12}
    return work(Request(tiny_table(tmp_path), trials=12, settings=settings))


@contextmanager
def serving():
    with dashboard(Workspace(), 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def get(server, path, **headers):
    connection = HTTPConnection(*server.server_address)
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as response:
        return response.status, response.read()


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
    assert not imported & {"torch", "sklearn", "plotly"}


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
    assert Study.open("tiny").front() == before

    assert hpo("clean", "--study", "tiny", "--keep", spare.trial).status == 0
    after, kept = Study.open("tiny").front(), {record.checkpoint for record in (spare, *wanted)}
    assert len(kept) < 12
    assert {path.name for path in (home / "artifacts").iterdir()} == kept
    assert {record.checkpoint for record in after.records} == {None, *kept}
    assert after.rows(everything=True) == before.rows(everything=True)


def test_the_dashboard_plots_named_objectives_and_agrees_with_the_front(study, page):
    front = study.front()
    useless = {record.trial for record in front.records if front.useless(record)}
    with serving() as server:
        shown = json.loads(get(server, "/api/studies/1")[1])
        first = shown["trials"][0]
        _, weights = get(server, f"/artifacts/1/{first['trial_id']}/{first['artifacts'][0]['artifact_id']}")
        page.goto(f"http://127.0.0.1:{server.server_port}/dashboard/studies/1")
        plot = page.locator("#graph-pareto-front")
        plot.locator(".point").first.wait_for()
        traces = plot.evaluate("plot => plot.data")
        axes = [page.locator(f"fieldset:has-text('Objective {axis}:') [role=combobox]") for axis in "XY"]
        named = [axis.inner_text() for axis in axes]

    assert server.server_address[0] == "127.0.0.1"
    assert named == ["utility", "fairness_gap"]
    assert shown["objective_names"] == [*named, "attacker_accuracy"]
    _, greyed, _, best = traces
    assert useless
    assert {json.loads(text.replace("<br>", ""))["number"] for text in greyed["text"]} == useless
    figures = [record.result.validation for record in front.members]
    assert set(zip(best["x"], best["y"], strict=True)) == {(f.utility, f.fairness_gap) for f in figures}
    assert {trial["number"] for trial in shown["best_trials"]} == {record.trial for record in front.members}
    for trial in shown["trials"]:
        assert {"key": "useless", "value": str(trial["number"] in useless)} in trial["user_attrs"]
    assert weights == study.workspace.artifacts.get(front.baseline.checkpoint)


def test_the_dashboard_opens_on_an_empty_database_and_only_to_this_machine(home):
    with serving() as server:
        assert json.loads(get(server, "/api/studies")[1]) == {"study_summaries": []}
        assert get(server, "/api/studies", Host="other.example")[0] == 403
        taken = hpo("dashboard", "--port", server.server_port)
    assert taken.status == 2
    assert "Choose another --port" in taken.err
    assert not home.exists()
