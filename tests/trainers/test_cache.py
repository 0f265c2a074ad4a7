import errno
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from trainers.cache import cached_rows
from trainers.errors import InputError

ROWS = np.arange(20, dtype=np.float32).reshape(10, 2)


def fetch(folder, asked=None, key="k", **options):
    def compute(rows):
        asked.append(rows.start)
        return ROWS[rows]

    return cached_rows(folder, key, 10, compute, doing="Counting", shard=3, **options)


def test_rows_are_computed_once_for_each_key(tmp_path):
    asked, shown = [], []
    rows = fetch(tmp_path, asked, progress=lambda *told: shown.append(told))
    assert np.array_equal(rows, ROWS)
    assert not rows.flags.writeable
    assert shown[-1] == ("Counting", 10, 10)
    assert np.array_equal(fetch(tmp_path, asked), ROWS)
    assert asked == [0, 3, 6, 9]
    fetch(tmp_path, asked, key="other")
    assert len(asked) == 8


def test_workers_that_start_together_share_the_work(tmp_path):
    asked, together = [], threading.Barrier(4, timeout=30)

    def compute(rows):
        asked.append(rows.start)
        together.wait()  # Passes only if all four shards are being computed at once.
        return ROWS[rows]

    with ThreadPoolExecutor(4) as pool:
        results = list(
            pool.map(lambda _: cached_rows(tmp_path, "k", 10, compute, doing="", shard=3), range(4))
        )
    assert sorted(asked) == [0, 3, 6, 9]
    assert all(np.array_equal(rows, ROWS) for rows in results)


def test_a_killed_worker_leaves_its_finished_shards_and_no_lock(tmp_path):
    script = (
        "import os, pathlib, sys, numpy as np; from trainers.cache import cached_rows;"
        "rows = np.arange(20, dtype=np.float32).reshape(10, 2);"
        "compute = lambda r: os.kill(os.getpid(), 9) if r.start == 6 else rows[r];"
        "cached_rows(pathlib.Path(sys.argv[1]), 'k', 10, compute, doing='', shard=3)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == -9
    assert np.array_equal(fetch(tmp_path, asked := []), ROWS)
    assert asked == [6, 9]


def test_a_full_disk_is_explained_and_nothing_half_written_is_trusted(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(InputError, match="No space left"):
            fetch(tmp_path, [])
    assert np.array_equal(fetch(tmp_path, asked := []), ROWS)
    assert asked == [0, 3, 6, 9]


@pytest.mark.parametrize("lost", [1, 50, 200])
def test_a_file_cut_short_is_computed_again(tmp_path, lost):
    fetch(tmp_path, [])
    (file,) = tmp_path.glob("*/rows.npy")
    os.truncate(file, file.stat().st_size - lost)
    assert np.array_equal(fetch(tmp_path, asked := []), ROWS)
    assert len(asked) == 4
