"""A user's method beside the built-in ones, from the documented command to a compiled paper."""

import gzip
import re
import runpy
import shlex
import shutil
import sys
import time

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import hpo
from tests.support import command
from tests.support.latex import compiled, text_of
from tests.support.needs import ROOT
from tests.support.tiny import tiny_table
from trainers.data.read.sets import adult

pytestmark = pytest.mark.slow

EXAMPLES, PAGE = ROOT / "docs" / "examples", (ROOT / "docs" / "how-to" / "compare.md").read_text("utf-8")
INIT, COMPARE = (shlex.split(line)[1:] for line in PAGE.splitlines() if line.startswith("hpo "))


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    shutil.copy(EXAMPLES / "reweighing.py", tmp_path)
    runpy.run_path(EXAMPLES / "loans.py")
    assert command.hpo(*INIT).status == 0
    yield
    sys.modules.pop("reweighing", None)


def shrunk(folder, monkeypatch):
    """The documented command, on the first rows of both tables and with two short trials a study."""
    for name in "adult.data", "adult.test":
        with gzip.open(adult.PACKAGED / f"{name}.gz", "rt") as whole:
            (folder / name).write_text("".join(whole.readlines()[:1000]))
    monkeypatch.setattr(adult, "PACKAGED", folder)
    pd.read_csv("loans.csv")[:1500].to_csv("loans.csv", index=False)
    arguments = [*COMPARE, "--set", "search.bottleneck=decision", "--set", "train.epochs=10"]
    arguments[arguments.index("--trials") + 1], arguments[arguments.index("--max-gap") + 1] = "2", "0.5"
    return arguments


@pytest.mark.parametrize("size", ["small", pytest.param("full", marks=pytest.mark.long)])
def test_the_documented_comparison_compiles(size, tmp_path, monkeypatch):
    arguments = shrunk(tmp_path, monkeypatch) if size == "small" else COMPARE
    ran = command.hpo(*arguments)
    assert ran.status == 0, ran.err

    out, limit = tmp_path / "comparison", float(arguments[arguments.index("--max-gap") + 1])
    runs, summary = pd.read_csv(out / "runs.csv"), pd.read_csv(out / "summary.csv")
    assert (len(runs), len(summary), set(runs["data"]), runs.trials.nunique()) == (
        24,
        8,
        {"adult", "loans"},
        1,
    )
    assert (runs.cpu_seconds > 0).all()
    assert pd.read_csv(out / "differences.csv").query("measure == 'hypervolume'").p.notna().sum() >= 6
    splits = set()
    for row in runs.dropna(subset="picked_trial").itertuples():
        study = hpo.Study(row.study)
        within = study.front().query(f"validation_fairness_gap <= {limit}")
        assert row.utility == pytest.approx(within.test_utility[within.validation_utility.idxmax()])
        splits.add(study.results().definition.data.fingerprint["split"])
    assert len(splits) == 6

    paper = text_of(compiled(out))
    assert all(f"{mean:.3f}" in paper and f"{mean:.3f}" in ran.out for mean in summary.hypervolume_mean)


def test_the_documented_call():
    (code,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(code.replace("trials=4", "trials=1, settings={'search.bottleneck': 'decision'}"), names := {})
    assert names["comparison"].summary.method.tolist() == ["reweighing:reweigh", "postprocess"]
    assert len(pd.read_csv("loans-comparison/runs.csv")) == 4


def test_it_resumes_and_an_edit_runs_only_the_edited_method_again(tmp_path):
    calls, stop_at = [], [4]

    def linear(c):
        def mine(rows):
            calls.append(c)
            if len(calls) in stop_at:
                raise KeyboardInterrupt
            until = time.process_time() + 0.2
            while time.process_time() < until:
                pass
            return LogisticRegression(C=c).fit(rows.x, rows.y)

        return mine

    def compare(method):
        return hpo.compare(tiny_table(tmp_path), methods=[method, "alternating"], seeds=2, trials=2)

    with pytest.raises(KeyboardInterrupt):
        compare(linear(1.0))
    first = compare(linear(1.0))
    assert (len(calls), len(hpo.studies())) == (5, 4)
    assert (first.runs.cpu_seconds[:2] > 0.3).all()  # Two fits, of which one was before the interruption.
    pd.testing.assert_frame_equal(compare(linear(1.0)).runs, first.runs)

    edited = compare(linear(0.5))
    assert (calls[5:], len(hpo.studies())) == ([0.5] * 4, 6)
    assert edited.runs.study[2:].tolist() == first.runs.study[2:].tolist()


def test_what_a_methods_class_fits_as_it_prepares_counts(tmp_path):
    shrinking = runpy.run_path(EXAMPLES / "shrinking.py")["Shrinking"]

    class Eager(shrinking):
        def prepare(self, context):
            until = time.process_time() + 0.5
            while time.process_time() < until:
                pass
            return super().prepare(context)

    runs = hpo.compare(tiny_table(tmp_path), methods=[Eager, shrinking], seeds=1, trials=1).runs
    assert runs.cpu_seconds[0] >= 0.5
