"""`hpo launch`, with real processes."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import quote

import psutil
import pytest

from hpo.config.request import Request
from hpo.run.worker import work
from hpo.study.stored import StoredStudy
from hpo.workspace import Workspace
from storage import Counts
from tests.support.command import hpo
from tests.support.postgres import PASSWORD
from tests.support.tiny import tiny_table

pytestmark = pytest.mark.slow


@pytest.fixture
def table(tmp_path):
    return tiny_table(tmp_path)


@contextmanager
def launched(table, *arguments):
    """The launcher and its workers, once a trial is running."""
    command = [sys.executable, "-P", "-m", "hpo", "launch", "--study", table, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        command,
        cwd=table.parent,
        start_new_session=True,
        # A test run in the background inherits an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    ) as launcher:
        try:
            database = Workspace().database
            while not ((queue := database.open("tiny")) and queue.counts().running):
                assert launcher.poll() is None, launcher.stderr.read()
                time.sleep(0.1)
            yield launcher, psutil.Process(launcher.pid).children()
        finally:
            launcher.kill()


def all_gone(workers):
    def lives(worker):
        try:
            return worker.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while any(map(lives, workers)) and time.monotonic() < deadline:
        time.sleep(0.1)
    return not any(map(lives, workers))


def test_a_launch_on_postgres_outlives_a_worker_and_shows_no_password(postgres, table, home, monkeypatch):
    monkeypatch.setenv("HPO_STORAGE", postgres.url.replace(quote(PASSWORD, safe=""), PASSWORD))
    (table.parent / "storage.py").write_text("raise ImportError('the user has a module of this name')")
    with launched(table, "--workers", 2, "--trials", 8, "--set", "train.epochs=6") as (launcher, workers):
        seen = [" ".join(worker.cmdline()) for worker in workers]
        assert not any("libtorch" in part.path for part in psutil.Process(launcher.pid).memory_maps())
        holder = postgres.sql("SELECT worker FROM fairfront_leases ORDER BY proposal DESC")[0][0]
        next(worker for worker in workers if f":{worker.pid}:" in holder).kill()
        out, err = launcher.communicate()

    assert launcher.returncode == 0, err
    assert StoredStudy.open("tiny").queue.counts() == Counts(complete=8)
    assert len(workers) == 2
    assert all_gone(workers)
    assert "8 trials complete" in out
    assert "was killed, perhaps for lack of memory" in err
    assert "\x1b" not in out + err

    assert hpo("report", "--study", "tiny", "--out", home / "report.html").status == 0
    seen += [out, err, *map(str, (hpo("status"), hpo("front", "--study", "tiny", "--format", "json")))]
    seen += [path.read_text(errors="replace") for path in home.rglob("*") if path.is_file()]
    for (name,) in postgres.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
        seen.append(str(postgres.sql(f"SELECT * FROM {name}")))
    traces = PASSWORD[:5], PASSWORD[-4:], quote(PASSWORD, safe="")[:7]
    assert not [trace for trace in traces for text in seen if trace in text]


def test_ctrl_c_hands_the_trials_back(table):
    with launched(table, "--workers", 1, "--set", "train.epochs=100000") as (launcher, workers):
        os.killpg(launcher.pid, signal.SIGINT)
        _, err = launcher.communicate()
    assert launcher.returncode == 130
    assert err.endswith("the same command goes on from here.\n")
    assert not any(worker.is_running() for worker in workers)
    assert StoredStudy.open("tiny").queue.counts() == Counts(waiting=4)


def test_workers_leave_when_their_launcher_is_killed(table):
    with launched(table, "--workers", 1, "--set", "train.epochs=100000") as (launcher, workers):
        launcher.kill()
    assert all_gone(workers)
    assert StoredStudy.open("tiny").queue.counts() == Counts(waiting=4)


def test_bad_input_is_reported_once_and_creates_no_study(table):
    ran = hpo("launch", "--study", table, "--workers", 4, "--set", "data.private=secret")
    assert (ran.status, ran.out, ran.err.count("'secret'")) == (2, "", 1)
    assert Workspace().database.names() == []


def test_a_total_that_was_too_high_can_be_lowered(table):
    work(Request(table, trials=2)).queue.raise_budget(5000)
    ran = hpo("launch", "--study", table, "--trials", 2)
    assert (ran.status, StoredStudy.open("tiny").queue.budget) == (0, 2)
    assert "has all of its 2 trials" in ran.err


def test_workers_that_keep_dying_end_the_launch_with_their_last_words(table, tmp_path, monkeypatch):
    work(Request(table, trials=1)).queue.raise_budget(2)
    doomed = tmp_path / "python"
    doomed.write_text("""#!/bin/sh\nread job\necho '{"kind": "joined"}'\necho 'no driver' >&2\nexit 1\n""")
    doomed.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(doomed))

    ran = hpo("launch", "--study", "tiny", "--workers", 1)
    assert (ran.status, ran.err.count("Starting another")) == (1, 5)
    assert ran.err.endswith("tiny-0.log. It ends: no driver\n")
