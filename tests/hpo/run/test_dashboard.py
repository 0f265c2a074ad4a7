"""`hpo dashboard`, in a real browser."""

import csv
import json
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
from tests.support.earlier import FORMAT_1, UNREADABLE, format_2, install, spoil
from tests.support.tiny import tiny_table

pytestmark = pytest.mark.slow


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


def address(server, path=""):
    return f"http://127.0.0.1:{server.server_port}/dashboard{path}"


def shown_study(server, path="1"):
    status, body = get(server, f"/api/studies/{path}")
    assert status == 200
    return json.loads(body)


def attributes(shown):
    return {attribute["key"]: attribute["value"] for attribute in shown["user_attrs"]}


def parameters(trial):
    return {parameter["name"]: parameter["param_external_value"] for parameter in trial["params"]}


def best(shown):
    return [trial["number"] for trial in shown["best_trials"]]


def test_the_first_page_agrees_with_the_front_and_shows_costs_and_ratios_as_it_does(page):
    metrics = {"gap": "impact_ratio", "costs": {"false_positive": 2, "false_negative": 1}}
    # As stored: the negative cost, 1 less the ratio, and the attacker's accuracy. Guessing gives 0.5.
    points = (0.8, 0.1, 0.6), (0.8, 0.1, 0.6), (0.7, 0.3, 0.9), (0.5, 0.0, 0.5)
    readings = {"utility": "expected_cost", "fairness_gap": "impact_ratio"}
    trials = [worked.baseline(readings=readings), *(worked.trial(one, readings=readings) for one in points)]
    worked.store(trials, settings={"metrics": metrics})
    with serving() as server:
        shown, later = shown_study(server), shown_study(server, "1?after=3")
        table = list(csv.reader(get(server, "/csv/1")[1].decode().splitlines()))
        page.goto(address(server))
        page.get_by_text("worked").click()
        plot = page.locator("#graph-pareto-front")
        plot.locator(".point").first.wait_for()
        _, greyed, dominated, front = plot.evaluate("plot => plot.data")
        axes = [page.locator(f"fieldset:has-text('Objective {axis}:') [role=combobox]") for axis in "XY"]
        named = [axis.inner_text() for axis in axes]
        listed = page.locator("a h5").all_inner_texts()
        said = page.locator("main table").inner_text()

    assert named == table[0][2:4] == ["validation expected cost", "validation impact ratio"]
    assert shown["directions"] == ["minimize", "maximize", "minimize"]
    assert set(zip(front["x"], front["y"], strict=True)) == {(-0.9, 0.8), (-0.8, 0.9)}
    assert (dominated["x"], greyed["x"]) == ([-0.7], [-0.5])
    members = [row["trial"] for row in json.loads(hpo("front", "--study", "worked", "--format=json").out)]
    assert members == best(shown) == best(later) == [0, 1]
    assert listed == ["Trial 0", "Trial 1"]
    assert [trial["number"] for trial in later["trials"]] == [3, 4]
    for words in (
        "Recommended: trial 1",
        "ratio 0.900 (0.890–0.910), against 0.800",
        "baseline: trial 0",
    ):
        assert words in said
    assert not page.errors


def test_a_trials_page_has_what_was_trained_and_fits_the_window(tmp_path, page):
    settings = {"train.method": ["alternating", "postprocess"]}
    study = work(Request(tiny_table(tmp_path), trials=4, settings=settings))
    study.queue.raise_budget(5)
    (claim,) = study.queue.claim(1, in_flight=None, propose=Proposer(study.definition))
    study.queue.fail(claim, "x" * 2000)
    rows = study.front().rows(everything=True)
    rule = next(row for row in rows if row["params"]["method"] == "postprocess")
    with serving() as server:
        trials = shown_study(server)["trials"]
        _, weights = get(server, f"/artifacts/1/1/{trials[0]['artifacts'][0]['artifact_id']}")
        assert get(server, "/api/studies/1/param_importances")[0] == 200
        page.goto(address(server, f"/studies/1/trials?numbers={rule['trial']},4"))
        page.get_by_text("failure xxx").wait_for()
        said = page.locator("p:text-is('Parameter') + div").first.inner_text().split()
        widest = page.locator("main p").evaluate_all("all => Math.max(...all.map(p => p.offsetWidth))")

    assert said[:6] == ["method", "postprocess", "alpha", "0.0", "beta", "0.0"]
    assert widest < page.viewport_size["width"]
    for row, trial in zip(rows, trials[:4], strict=True):
        assert parameters(trial) == {name: str(v) for name, v in row["params"].items() if v is not None}
        assert attributes(trial)["test balanced accuracy"].startswith(f"{row['test']['utility']:.3f} (")
    assert weights == study.workspace.artifacts.get(study.front().records[0].checkpoint)


def test_notes_are_saved_twice_and_a_study_is_deleted_though_some_weights_are_lost(tmp_path, home, page):
    format_2("function", tmp_path, home)
    study = StoredStudy.open("old")
    optuna_dashboard.save_note(study.optuna, "An earlier note.")
    lost, *others = (record.checkpoint for record in study.front().records)
    study.workspace.artifacts.remove(lost)

    def edit(text):
        page.locator("main [data-testid=EditIcon]").click()
        editor = page.locator("textarea:not([aria-hidden])")
        found = editor.input_value()
        editor.fill(text)
        page.get_by_role("button", name="Save").click()
        editor.wait_for(state="detached")
        page.locator("main").get_by_text(text).wait_for()
        return found

    with serving() as server:
        page.goto(address(server, "/studies/1/note"))
        page.get_by_text("An earlier note.").wait_for()
        assert [edit("First."), edit("Second.")] == ["An earlier note.", "First."]
        assert optuna_dashboard.get_note(study.optuna) == "Second."
        page.get_by_role("link", name="Trials (List)").click()
        assert [edit("Third."), edit("Fourth.")] == ["", "Third."]
        assert shown_study(server)["trials"][0]["note"]["body"] == "Fourth."

        page.goto(address(server))
        page.get_by_label("delete study").click()
        page.get_by_role("dialog").get_by_role("checkbox").check()
        page.get_by_role("dialog").get_by_role("button", name="Yes").click()
        page.get_by_text("Success to delete").wait_for()
        page.get_by_label("delete study").wait_for(state="detached")
    assert study.workspace.database.names() == []
    assert others
    assert not {path.name for path in (home / "artifacts").iterdir()} & set(others)
    assert not page.errors


@pytest.mark.parametrize("name", ["tiny", "table", "limits"])
def test_studies_of_earlier_formats_are_shown(name, tmp_path, home):
    install(FORMAT_1, home) if name == "tiny" else format_2(name, tmp_path, home)
    front = StoredStudy.open("tiny" if name == "tiny" else "old").front()
    with serving() as server:
        shown = shown_study(server)
    assert best(shown) == [record.trial for record in front.members]
    assert "may be too low" in attributes(shown)["Read first"]
    for record in front.records:
        assert parameters(shown["trials"][record.trial])["method"] == record.recipe.method


@pytest.mark.parametrize("change", UNREADABLE)
def test_an_unreadable_study_says_so_and_hides_no_other(change, home):
    for name in "spoilt", "sound":
        worked.store([worked.baseline()], name)
    spoil(home, change)
    with serving() as server:
        listed = json.loads(get(server, "/api/studies")[1])["study_summaries"]
        spoilt, sound = shown_study(server, 1), shown_study(server, 2)
        assert send(server, "DELETE", "/api/studies/1", {})[0] == 200
    assert [study["study_name"] for study in listed] == ["spoilt", "sound"]
    assert (best(spoilt), best(sound)) == ([], [0])
    assert "'spoilt'" in attributes(spoilt)["Unreadable"]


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

        assert send(server, "PUT", "/api/studies/1/1/note", {"version": 1, "body": "good"})[0] == 200
        assert send(server, "POST", "/api/trials/2/tell", {"state": "Fail"})[0] == 200
        assert study.queue.counts().failed == 1
        assert send(server, "DELETE", "/api/studies/1", {})[0] == 200
