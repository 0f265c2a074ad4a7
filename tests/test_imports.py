"""What imports what, and that importing the packages changes nothing in the program that does so."""

import re
import subprocess
import sys
from graphlib import TopologicalSorter

import grimp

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
import hpo, hpo.cli.app, storage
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
