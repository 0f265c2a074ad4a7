import html
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hpo.config.definition import Definition
from hpo.config.request import Request, presets
from hpo.report.comparison import refuse_unlike
from hpo.report.page import report
from hpo.report.repeat import Repeat
from hpo.run.dashboard_summary import study_attributes
from hpo.run.worker import work
from hpo.study.stored import StoredStudy
from tests.support.command import hpo
from tests.support.tiny import tiny_table
from tests.support.worked import baseline, definition, read, samples, store, trial
from trainers.data.samples import Labels
from trainers.errors import InputError
from trainers.metrics.results import AttackerCurve, Gallery

pytestmark = pytest.mark.slow


def words(page):
    """What a reader sees."""
    body = re.sub(r"<(script|style).*?</\1>", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", body)).split())


def table(page, name):
    return pd.read_csv(page.with_name(f"{page.stem}-tables") / f"{name}.csv")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "pages" / "report.html"


@pytest.mark.parametrize(
    ("trials", "mode", "told"),
    [
        ([], "pareto", "no trial is complete yet"),
        ([None, trial((0.8, 0.1, 0.6))], "grid", "empty until the baseline"),
        ([baseline((0.5, 0, 0.5))], "grid", "the baseline does no better than guessing"),
        ([baseline()], "pareto", "Recommended: trial 0, the baseline"),
    ],
)
def test_a_study_with_little_in_it_says_so(trials, told, mode, out):
    store(trials, budget=8, settings={"search": {"mode": mode}})
    assert hpo("report", "--study", "worked", "--out", out).status == 0
    assert told in words(out)
    assert "of 8 trials are done" in words(out)
    assert not re.search(r"\b(nan|inf|None)\b", words(out))


@pytest.mark.parametrize("first", [None, baseline((0.5, 0, 0.5))])
def test_a_trial_can_be_reported_before_there_is_a_useful_baseline(first, out):
    assert "0.800 0.790–0.810" in words(report(store([first, trial((0.8, 0.1, 0.6))]), out, trial=1))


def test_limits_pass_over_a_model_that_misses_a_fixed_positive_rate():
    trials = [baseline(positive_rate=0.21), trial((0.89, 0.01, 0.55), positive_rate=0.35)]
    assert [record.trial for record in read(trials, settings={"metrics": {"utility": "auc"}}).choices] == [0]


def test_each_groups_error_rates_and_the_worst_group_are_given(out):
    groups = {"women": (0.7, 0.6, 0.05), "men": (0.9, 0.8, 0.25), "others": (0.8, 0.75, 0.1)}
    data = samples(target=("a", "b", "c"), groups=groups)
    found = table(report(store([baseline(groups=groups)], data=data), out), "groups")
    assert found["FNR"].tolist() == pytest.approx([0.4, 0.2, 0.25])
    assert found["FPR"].tolist() == [0.05, 0.25, 0.1]
    assert found["worst in"].fillna("").tolist() == ["utility, FNR", "FPR", ""]
    assert "means over the 3 classes" in words(out)
    assert table(out, "cells")[["train", "validation", "test"]].sum().tolist() == [400] * 3


def test_the_attackers_tpr_is_given_where_it_was_measured(out):
    report(store([baseline(attacker_tpr=0.321)]), out)
    assert table(out, "attackers")["attacker’s TPR at an FPR of 1%"].tolist() == [0.321]
    assert table(out, "front")["test_attacker_tpr"].tolist() == [0.321]
    assert "false positive rate of 1%, attackers pick out 32.1%" in words(out)
    assert "rate of 1%" not in words(report(store([baseline()], "older"), out))


def test_a_regression_has_no_error_rates(out):
    groups = {"women": (-0.2, None, None), "men": (0.9, None, None)}
    settings = {"data": {"regression": True}, "train": {"method": "debias"}}
    trials = [baseline((0.8, 1234.5, 0.7), groups=groups), trial((0.7, 2.5, 0.7), groups=groups, beta=0)]
    report(store(trials, data=samples(target=()), settings=settings), out)
    assert "Utility R² 0.700 0.690–0.710 0.800 0.790–0.810 worse" in words(out)
    assert "women 100 −0.200" in words(out)
    assert "FNR" not in table(out, "groups")
    assert "target" not in table(out, "cells")


def test_a_report_replaces_an_earlier_one_and_none_of_the_users_files(out):
    report(store([baseline()], "first"), out)
    folder = out.with_name("report-tables")
    for name in "grid_csr.csv", "mine.csv":
        (folder / name).write_text("mine")
    report(store([], budget=1), out)
    kept = {"mine.csv", "grid_csr.csv", "cells.csv", "splits.csv", "study.toml"}
    assert {file.name for file in folder.iterdir()} == kept
    assert "no trial is complete yet" in words(out)


@pytest.mark.parametrize("name", ["report.html", "report-tables/study.toml", "report-tables/front.csv"])
@pytest.mark.parametrize("edited", [False, True])
def test_a_file_that_the_user_wrote_or_edited_needs_force(name, edited, out):
    study, file = store([baseline()]), out.parent / name
    if edited:
        report(study, out)
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a") as text:
        text.write("my notes")
    before = {path: path.read_bytes() for path in out.parent.rglob("*") if path.is_file()}
    ran = hpo("report", "--study", "worked", "--out", out)
    assert (ran.status, "--force" in ran.err) == (2, True)
    assert {path: path.read_bytes() for path in out.parent.rglob("*") if path.is_file()} == before
    assert hpo("report", "--study", "worked", "--out", out, "--force").status == 0
    assert b"my notes" not in file.read_bytes()


@pytest.mark.parametrize("validation", [0.505, 0.6])
def test_nothing_is_a_gain_beside_a_baseline_that_guesses(validation, out):
    """At 0.6, the baseline was lucky on validation rows."""
    trials = [baseline((validation, 0.2, 0.8), (0.505, 0.2, 0.8)), trial((0.55, 0, 0.5), alpha=0, beta=10)]
    said = words(report(store(trials, settings={"search": {"mode": "grid"}}), out))
    assert "better than guessing" in said
    assert not re.search(r"alone lowers|\binf\b", said)
    assert '<span class="better"' not in out.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("theirs", "headline"),
    [
        ((0.9, 0.105, 0.6), "Neither front"),
        ((0.9, 0.01, 0.52), "other has"),
        ((0.7, 0.15, 0.7), "worked has"),
    ],
)
def test_a_comparison_names_a_winner_only_where_there_is_one(theirs, headline, out):
    ours, other = store([baseline(), trial((0.9, 0.1, 0.6))]), store([baseline(), trial(theirs)], "other")
    assert headline in words(report(ours, out, other))
    assert set(table(out, "picks")["study"]) == {"worked", "other"}


def test_a_report_can_be_about_a_model_off_the_front(out):
    store([baseline(), trial((0.9, 0.1, 0.6)), trial((0.81, 0.15, 0.7))])
    assert hpo("report", "--study", "worked", "--out", out, "--trial", 2).status == 0
    opening = words(out).partition("Back to")[0]
    assert "Trial 2" in opening
    assert "0.810 0.800–0.820" in opening
    assert "trial 2" in set(table(out, "groups")["model"])


@pytest.mark.parametrize(
    ("role", "point", "absent"),
    [
        ("sensitive", (0.9, 0, 0.6), r"\bgap|fairly"),
        ("private", (0.9, 0.1, 0.5), "attacker|revealing|rising"),
    ],
)
def test_an_objective_that_a_study_lacks_is_not_shown(role, point, absent, out):
    data = replace(samples(), **{role: Labels("nothing", np.zeros(1200, int), ("all",))})
    curve = AttackerCurve(rows=(10, 20), accuracies=(0.5, 0.5), rising=True)
    groups = dict.fromkeys(data.sensitive.classes, (0.9, 0.9, 0.1))
    trials = [baseline(point, groups=groups), trial((0.91, *point[1:]), groups=groups, attacker_curve=curve)]
    study = store(trials, data=data)
    page = words(report(study, out)).partition("Repeating the run")[0]
    for text in page, hpo("front", "--study", "worked").out, str(study_attributes(study.front())):
        assert "0.910" in text
        assert not re.findall(absent, text, re.IGNORECASE)


def test_small_cells_are_told():
    assert "of the 24 combinations" in read([baseline()], data=samples(groups=list("abcdefghijkl"))).few_rows


def test_perturbed_faces_are_shown_even_if_no_perturbing_model_reaches_the_front():
    faces = (Gallery(title="Faces", caption="", strips={}),)
    trials = [
        trial((utility, 0.2, 0.99), adversary_accuracy=adversary, exhibits=faces)
        for utility, adversary in ((0.88, 0.6), (0.85, 0.3), (0.7, 0.1))
    ]
    assert [record.trial for record in read([baseline(exhibits=faces), *trials]).exhibited.values()] == [0, 2]


def test_a_debias_grid_has_no_beta(out):
    trials = [baseline(), trial((0.88, 0.05, 0.8), alpha=10, beta=0)]
    said = words(
        report(store(trials, settings={"search": {"mode": "grid"}, "train": {"method": "debias"}}), out)
    )
    assert "α, the weight of fairness, is 0. No model here is trained for privacy." in said
    assert "A high α alone lowers the equalised odds gap" in said
    assert "β" not in said


@pytest.mark.parametrize(
    ("other", "named"),
    [
        ({"settings": {"metrics": {"gap": "tpr"}}}, "metrics.gap is 'tpr' instead of 'equalised_odds'"),
        ({"data": samples(seed=1)}, "the target's labels differ"),
        (
            {"settings": {"data": {"kind": "celeba", "target": "identity"}, "train": {"method": "san"}}},
            "train.method is 'san'",
        ),
    ],
)
def test_unlike_studies_are_not_compared(other, named):
    refuse_unlike(definition(), definition("alike", settings={"train": {"epochs": 1}}))
    with pytest.raises(InputError, match=named):
        refuse_unlike(definition(), definition("other", **other))


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["--study", "workd", "--out", "r.html"], "Did you mean 'worked'?"),
        (["--study", "worked", "--out", "r.html", "--compare", "worked"], "with itself"),
        (["--study", "worked", "--out", "r.html", "--trial", "7"], "no complete trial 7"),
        (["--study", "worked", "--out", "people.csv"], "does not end in .html"),
        (["--study", "worked", "--out", "people.csv/r.html"], "Cannot write"),
    ],
)
def test_a_wrong_request_is_refused_and_loses_nothing(arguments, told, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store([], budget=1)
    Path("people.csv").write_text("mine")
    status, _, err = hpo("report", *arguments)
    assert (status, told in err, Path("people.csv").read_text()) == (2, True, "mine")


def test_a_report_needs_no_torch_and_tells_of_no_folder_or_database(postgres, out, monkeypatch):
    monkeypatch.setenv("HPO_STORAGE", postgres.url)
    store([baseline()])
    script = f"import sys; from hpo.report.page import report; report('worked', {str(out)!r})"
    subprocess.run([sys.executable, "-c", f"{script}; assert 'torch' not in sys.modules"], check=True)
    for file in filter(Path.is_file, out.parent.rglob("*")):
        assert not re.search(r"postgres|127\.0\.0\.1|someone", file.read_text(encoding="utf-8")), file


def test_the_pages_command_and_study_file_repeat_the_run(tmp_path, out, monkeypatch):
    first = work(Request(tiny_table(tmp_path), trials=3))
    report(first, out)
    command = re.search(r'id="command">(.*?)<', out.read_text(encoding="utf-8"))[1]
    monkeypatch.chdir(out.with_name("report-tables"))
    # The launcher's own options, without a second process that would import torch again.
    monkeypatch.setattr("hpo.run.launch.launch", lambda request, workspace, *_: work(request, workspace))
    assert hpo(*shlex.split(command.replace("DIR", str(tmp_path)))[1:]).status == 0
    again = StoredStudy.open("tiny_again")
    assert again.definition.data.fingerprint == first.definition.data.fingerprint
    pd.testing.assert_frame_equal(
        again.front().frame(everything=True), table(out, "trials"), check_dtype=False, atol=1e-4
    )


@pytest.mark.parametrize("mode", ["pareto", "grid"])
@pytest.mark.parametrize("preset", presets())
def test_the_study_file_keeps_every_setting_and_the_first_population(preset, mode, tmp_path):
    file = Request(preset, mode=mode).resolve()
    definition = Definition.new(file, samples(), workers=20)
    (tmp_path / "study.toml").write_text(Repeat.of(definition, 20).text, encoding="utf-8")
    search = file.search.model_copy(update={"trials": 20, "population": definition.population})
    again = Request(tmp_path / "study.toml").resolve()
    assert again.name == f"{preset}_again{'_grid' * (mode == 'grid')}"
    assert again.tables() == file.model_copy(update={"name": again.name, "search": search}).tables()
