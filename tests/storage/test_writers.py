"""SQLite on a file system that two machines share."""

import gc
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

import storage
from storage import writers
from tests.support.needs import ROOT
from tests.support.queues import claim, join


@pytest.fixture
def on(tmp_path, monkeypatch):
    """Within it, databases are opened as if on that host, with that kernel."""

    @contextmanager
    def on(host, kernel):
        (tmp_path / "boot_id").write_text(kernel)
        with monkeypatch.context() as patch:
            patch.setattr(writers, "BOOT_ID", tmp_path / "boot_id")
            patch.setattr("socket.gethostname", lambda: host)
            yield

    return on


def test_while_one_machine_writes_no_other_reads_or_writes(home, on):
    with on("login", "1"):
        opened_earlier = storage.connect(None, home)
    with on("node7", "2"):
        queue = join(None, home)
    with on("login", "1"):
        for use in opened_earlier.names, lambda: storage.connect(None, home), lambda: join(None, home):
            with pytest.raises(storage.StorageError, match=r"in use on node7.*HPO_STORAGE to Postgres"):
                use()
    assert len(claim(queue)) == 1


def test_containers_on_one_machine_share_it(home, on):
    with on("3f9a", "1"):
        queue = join(None, home)
    with on("77c1", "1"):
        assert len(claim(join(None, home))) == 1
    assert queue.counts().running == 1


def test_a_laptop_that_changes_its_name_is_one_machine(home, monkeypatch, tmp_path):
    monkeypatch.setattr(writers, "BOOT_ID", tmp_path / "absent")
    queue = join(None, home)
    monkeypatch.setattr("socket.gethostname", lambda: "on-another-network")
    assert len(claim(join(None, home))) == 1
    assert queue.counts().running == 1


def test_a_reader_keeps_no_other_machine_out(home, on):
    join(None, home)
    gc.collect()
    with on("login", "1"):
        reader = storage.connect(None, home)
        assert reader.names() == ["toy"]
    with on("node7", "2"):
        assert len(claim(join(None, home))) == 1


def test_a_writer_that_was_killed_counts_only_until_its_leases_expire(home, on):
    with on("node7", "2"):
        killed = join(None, home)
    (mark,) = (home / "studies.writers").iterdir()
    os.utime(mark, (time.time() - killed.grace,) * 2)
    assert storage.connect(None, home).names() == ["toy"]


@pytest.mark.slow
def test_a_writer_that_has_exited_frees_it_at_once(home, on):
    program = "import pathlib, sys, tests.support.queues as q; held = q.join(None, pathlib.Path(sys.argv[1]))"
    subprocess.run([sys.executable, "-c", program, home], cwd=ROOT, check=True)
    with on("login", "another kernel"):
        assert storage.connect(None, home).names() == ["toy"]
