"""The manual's own commands, as they are printed, and the package as a user installs it."""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pandas as pd
import pytest
import tomli_w
from fairlearn.metrics import equalized_odds_difference
from markupsafe import escape

from hpo.config.file import StudyFile
from hpo.front.pick import pick
from tests.support.command import hpo
from tests.support.needs import ROOT, missing, program

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def follow(page):
    """Run every command of a page, and return how many there were."""
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    for line in lines:
        match shlex.split(line, comments=True):
            case ["hpo", *arguments]:
                ran = hpo(*arguments)
                assert ran.status == 0, f"{line}\n{ran.err}"
                if arguments[:2] == ["init", "scans.csv"]:
                    shrink(Path("scans.toml"))
            case ["python", script]:
                runpy.run_path(ROOT / "docs" / "examples" / Path(script).name)
            case ["make", "demo"]:
                # With this environment for the one that it would install.
                installed = f"BIN={sysconfig.get_path('scripts')}", "--assume-old=install"
                subprocess.run([program("make"), "-f", ROOT / "Makefile", *installed, "demo"], check=True)
            case words:
                assert words == ["make", "test"], f"no test runs {line}"
    return len(lines)


def shrink(path):
    """Edit a drafted study of images, as its user may, so that it takes seconds and downloads nothing."""
    study = tomllib.loads(path.read_text())
    study["model"] |= {"backbone": "test_resnet", "pretrained": False, "image_size": 32}
    study["train"]["epochs"], study["search"]["trials"] = 3, 4
    path.write_text(tomli_w.dumps(study))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_readmes_commands(tmp_path):
    # A stored study wins over the preset, so the README's lines find a short one.
    short = "--trials", 2, "--set", "train.epochs=2", "--set", 'search.bottleneck=["code 1x4"]'
    assert hpo("worker", "--study", "adult", *short).status == 0
    assert follow("README.md") == 10
    for written in "scan-model/model.onnx", "measured.html", "report.html":
        assert (tmp_path / written).exists()

    (tuning,) = blocks("README.md", "python")
    exec(tuning, names := {})
    table = names["table"]
    rates = names["hpo"].load("alternative").predict(table).prediction.astype(int).groupby(table.sex).mean()
    assert rates.min() / rates.max() >= 0.8


def test_the_commands_for_images():
    runpy.run_path(ROOT / "docs" / "examples" / "scans.py")
    assert follow("docs/how-to/images.md") == 5
    both = pd.read_csv("scans.csv").merge(pd.read_csv("predictions.csv"), left_on="file", right_on="image")
    assert len(both) == 2000
    assert (both.lesion == both.prediction).mean() > 0.6


def test_the_tutorials_commands(tmp_path):
    (tmp_path / "repair.toml").write_text(blocks("docs/tutorial.md", "toml")[-1])
    assert follow("docs/tutorial.md") == 13
    assert re.search(
        r'^    "loan_id".*\n    "reminders_sent"', (tmp_path / "loans.toml").read_text(), re.MULTILINE
    )
    decisions = pd.read_csv("decisions.csv")
    assert (len(decisions), set(decisions["prediction"])) == (20, {"yes", "no"})

    later = pd.read_csv("next_year.csv").merge(pd.read_csv("repaired.csv"), on="loan_id")
    before, after = (
        equalized_odds_difference(later.repaid == "yes", later[name] == "yes", sensitive_features=later.sex)
        for name in ("decision", "prediction")
    )
    assert after < 0.10 < before
    assert "Guaranteed" in (tmp_path / "repaired" / "model_card.md").read_text("utf-8")


def test_the_python_pages_example():
    names = {}
    exec(blocks("docs/reference/python.md", "python")[0], names)
    assert (
        names["predictions"]["prediction"].astype(str) == names["loans"]["repaid"].astype(str)
    ).mean() > 0.7


def test_the_how_to_takes_a_production_model_to_an_alternative_and_its_report(tmp_path, caplog):
    caplog.set_level("INFO", "hpo")
    runpy.run_path(ROOT / "docs" / "examples" / "production.py")
    search, enqueue, reasons = blocks("docs/how-to/own-model.md", "python")
    assert len(search.splitlines()) <= 15
    exec(search, names := {})
    exec(reasons, names)
    approved, sex = pd.Series(names["approved"]), names["table"].sex
    assert 0.8 < approved[sex == "F"].mean() / approved[sex == "M"].mean() < 1.25
    assert approved.mean() == pytest.approx(0.4, abs=0.02)
    page = (tmp_path / "alternative.html").read_text("utf-8")
    assert re.search(r"What was searched.*num_leaves.*4 to 64.*use_years_in_job", page, re.DOTALL)
    assert escape(pick(names["study"].results()).reason) in page
    assert "it is clearly better in impact ratio" in page

    first = names["study"].front(everything=True).set_index("trial").loc[0]
    logged = f"utility {first.validation_utility:.3f}, ratio {first.validation_impact_ratio:.3f}"
    assert f"Trial 0 on validation rows: {logged}" in caplog.text

    exec(enqueue, names)
    assert names["study"].front(everything=True).iloc[-1][["alpha", "num_leaves"]].tolist() == [0.1, 12]
    (tmp_path / "own.toml").write_text(blocks("docs/how-to/own-model.md", "toml")[0])
    assert hpo("check", "--study", "own.toml").status == 0


def test_every_key_of_a_study_file_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    tables = [
        field.annotation for name, field in StudyFile.model_fields.items() if name not in ("name", "source")
    ]
    keys = {key for table in tables for key in table.model_fields}
    assert {key for key in keys if not re.search(rf"`(\w+\.)?{key}\b", manual)} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_it_runs_beside_a_users_own_packages(source, tmp_path):
    if source == "wheel":
        build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
        subprocess.run(build, check=True, capture_output=True)
        (package,) = tmp_path.glob("*.whl")
    else:
        program("git")
        package = f"git+{ROOT.as_uri()}" if (ROOT / ".git").exists() else missing("this is no git checkout")

    # The libraries come from this environment, and fairfront does not: only its folder is on the path.
    venv.create("env")
    (libraries,) = (tmp_path / "env" / "lib").glob("*/site-packages")
    (libraries / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    pip = [sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "--quiet"]
    subprocess.run([*pip, "--no-deps", "--no-build-isolation", "--ignore-installed", package], check=True)
    for name in "storage", "trainers":
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise RuntimeError('the wrong package')")

    def installed(*arguments):
        clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.check_output(
            [shutil.which("hpo", path="env/bin"), *arguments], env=clean, text=True
        )

    short = "--trials", "1", "--set", "train.epochs=2", "--set", "search.bottleneck=decision"
    assert "baseline" in installed("launch", "--study", "adult", *short)
    (baseline,) = json.loads(installed("front", "--study", "adult", "--format", "json"))
    assert baseline["test"]["utility"] > 0.84
    installed("report", "--study", "adult", "--out", "report.html")
    assert "name: hpo" in installed("launch", "--study", "adult", "--on", "kubernetes", "--dry-run")
