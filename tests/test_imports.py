"""What imports what, and that importing the packages changes nothing in the program that does so."""

import os
import re
import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
import pytest

import hpo
from tests.support.needs import ROOT

PROGRAM = """
import logging, os, pathlib, sys, warnings
import numpy, optuna, pandas

def state():
    levels = {name: getattr(each, "level", 0) for name, each in logging.root.manager.loggerDict.items()}
    ours = {name: level for name, level in levels.items() if level and name.startswith("optuna")}
    return ours, logging.root.level, logging.root.handlers[:]

def filterwarnings(*arguments, real=warnings.filterwarnings, **options):
    caller = sys._getframe(1).f_globals["__name__"]
    assert caller.partition(".")[0] not in ("hpo", "trainers", "storage"), caller
    real(*arguments, **options)

before, warnings.filterwarnings = state(), filterwarnings
import hpo.api, hpo.cli.app, storage
storage.connect(None, pathlib.Path(sys.argv[1])).create("ours", {}, 1, {"utility": "maximize"})
assert state() == before
optuna.create_study(study_name="theirs", storage="sqlite:///:memory:")
"""


def test_optunas_log_and_the_warning_filters_stay_as_they_were(tmp_path):
    ran = subprocess.run([sys.executable, "-c", PROGRAM, tmp_path], cwd=ROOT, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    (line,) = ran.stderr.splitlines()
    assert line.endswith("with name: theirs")


def test_no_files_import_each_other_even_inside_a_function_or_for_a_type():
    graph = grimp.build_graph("hpo", "trainers", "storage", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules  # A cycle raises, and is named.


def test_tests_and_benchmarks_do_not_import_each_other():
    for folder, other in ("tests", "benchmarks"), ("benchmarks", "tests"):
        sources = {path: path.read_text(encoding="utf-8") for path in (ROOT / folder).rglob("*.py")}
        assert not [
            path for path, text in sources.items() if re.search(rf"(?m)^ *(from|import) {other}\b", text)
        ]


def loaded_by(*arguments, home):
    """The packages that a command imports."""
    program = "import sys, hpo.cli.app\ntry: hpo.cli.app.main()\nfinally: print(*sys.modules)"
    environment = os.environ | {"HPO_HOME": str(home), "HPO_STORAGE": ""}
    command = [sys.executable, "-c", program, *map(str, arguments)]
    ran = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return {name.partition(".")[0] for name in ran.stdout.splitlines()[-1].split()}


def test_help_loads_no_library_of_numbers_or_databases(tmp_path):
    assert not loaded_by("--help", home=tmp_path) & {"numpy", "pydantic", "sqlalchemy"}


@pytest.mark.slow
def test_a_study_of_rules_alone_and_its_export_load_no_torch(tmp_path):
    study = "--study", "adult", "--trials", 4, "--set", "train.method=postprocess"
    assert "torch" not in loaded_by("worker", *study, home=tmp_path)
    assert "torch" not in loaded_by("export", "--study", "adult", "--out", tmp_path / "model", home=tmp_path)


def test_every_public_name_is_found_and_listed():
    assert all(getattr(hpo, name) for name in hpo.__all__)
    assert set(hpo.__all__) <= set(dir(hpo))
    assert not hasattr(hpo, "Request")
