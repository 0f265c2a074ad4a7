"""`hpo status`, `clean` and `dashboard`."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.client import HTTPConnection

import optuna_dashboard
import pytest

from hpo.config.request import Request
from hpo.run.dashboard import dashboard
from hpo.run.worker import work
from hpo.search.propose import Proposer
from hpo.study.stored import StoredStudy
from hpo.workspace import Workspace
from tests.support import worked
from tests.support.command import hpo
from tests.support.tiny import tiny_table

pytestmark = pytest.mark.slow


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


def send(server, method, path, body):
    connection = HTTPConnection(*server.server_address)
    connection.request(method, path, json.dumps(body), {"Content-Type": "application/json"})
    with connection.getresponse() as response:
        return response.status, response.read().decode()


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
    assert StoredStudy.open("tiny").front() == before

    assert hpo("clean", "--study", "tiny", "--keep", spare.trial).status == 0
    after, kept = StoredStudy.open("tiny").front(), {record.checkpoint for record in (spare, *wanted)}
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


def test_a_studys_note_names_the_baseline_and_the_picks_and_keeps_the_users_words(page):
    stored = worked.store(
        [worked.baseline(), worked.trial((0.89, 0.05, 0.55)), worked.trial((0.7, 0.01, 0.7))]
    )
    with serving() as server:
        note = json.loads(get(server, "/api/studies/1")[1])["note"]
        edited = {"version": 1, "body": f"above\n{note['body']}below"}
        assert send(server, "PUT", "/api/studies/1/note", edited)[0] == 204
        assert json.loads(get(server, "/api/studies/1")[1])["note"]["body"] == f"{note['body']}above\nbelow"
        page.goto(f"http://127.0.0.1:{server.server_port}/dashboard/studies/1/note")
        page.get_by_role("heading", name="Recommended: trial 1").wait_for()
        rows = [row.split() for row in page.locator("table").last.locator("tbody tr").all_inner_texts()]
    assert optuna_dashboard.get_note(stored.optuna) == "above\nbelow"
    assert rows[0][:5] == ["baseline", "0", "32", "features", "0.900"]
    assert ["fairest", "2"] in [row[:2] for row in rows]


def test_the_dashboard_opens_on_an_empty_database_and_only_to_this_machine(home):
    with serving() as server:
        assert json.loads(get(server, "/api/studies")[1]) == {"study_summaries": []}
        assert get(server, "/api/studies", Host="other.example")[0] == 403
        taken = hpo("dashboard", "--port", server.server_port)
    assert taken.status == 2
    assert "Choose another --port" in taken.err
    assert not home.exists()


def test_the_dashboard_refuses_what_would_lose_work_and_says_why(tmp_path, page):
    study = work(Request(tiny_table(tmp_path), trials=1))
    study.queue.raise_budget(2)
    study.queue.claim(1, in_flight=None, propose=Proposer(study.definition))
    before, weights = study.optuna.trials, study.front().baseline.checkpoint
    upload = {"file": "data:text/plain;base64,AA==", "filename": "model.safetensors"}
    changes = [
        ("POST", "/api/studies/1/rename", {"study_name": "final"}),
        ("POST", "/api/studies", {"study_name": "adult", "directions": ["minimize"]}),
        ("POST", "/api/trials/2/tell", {"state": "Complete", "values": [1, 0, 0]}),
        ("POST", "/api/trials/2/user-attrs", {"user_attrs": {"recipe": "lost"}}),
        ("POST", "/api/artifacts/1/2", upload),
        ("DELETE", f"/api/artifacts/1/1/{weights}", {}),
    ]
    with serving() as server:
        for change in changes:
            status, text = send(server, *change)
            assert (status, "Nothing was changed" in text) == (403, True), change
        page.goto(f"http://127.0.0.1:{server.server_port}/dashboard")
        page.get_by_label("rename study").click()
        page.get_by_role("dialog").get_by_role("textbox").fill("final")
        # An open alert would hold up the click that caused it.
        page.on("dialog", lambda alert: alert.dismiss())
        with page.expect_event("dialog") as shown:
            page.get_by_role("dialog").get_by_role("button", name="Rename").click()
        assert "Renaming would" in shown.value.message
        assert (study.workspace.database.names(), study.optuna.trials) == (["tiny"], before)
        study.workspace.artifacts.expect(weights)

        assert send(server, "PUT", "/api/studies/1/1/note", {"version": 1, "body": "good"})[0] == 204
        assert send(server, "POST", "/api/trials/2/tell", {"state": "Fail"})[0] == 204
        assert study.queue.counts().failed == 1
        assert send(server, "DELETE", "/api/studies/1", {})[0] == 204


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
