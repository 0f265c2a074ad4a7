import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from filelock import FileLock

from storage import ArtifactError
from tests.support.worked import store


@pytest.fixture
def shared():
    return store([], budget=1).shared


@pytest.mark.parametrize("harm", [Path.unlink, lambda file: file.write_bytes(b"fit")])
def test_a_lost_artifact_is_fitted_again_but_only_to_the_same_bytes(shared, home, harm):
    shared("trees", lambda: b"fitted")
    harm(file := home / "artifacts" / shared.queue.shared("trees"))
    with pytest.raises(ArtifactError, match="another result"):
        shared("trees", lambda: b"fitted otherwise")
    assert shared("trees", lambda: b"fitted") == file.read_bytes() == b"fitted"
    assert shared("trees", pytest.fail) == b"fitted"


def test_a_slow_fitter_is_waited_for_and_a_frozen_one_is_not(shared, home, caplog):
    caplog.set_level("INFO", "hpo")
    shared.queue.grace = 1.0
    with ThreadPoolExecutor() as threads:
        with shared.alone("trees"):
            waiting = threads.submit(shared, "trees", lambda: b"second")
            time.sleep(1.5)
            shared.queue.share("trees", shared.workspace.artifacts.put(b"first"))
        assert waiting.result() == b"first"
    assert ("Waiting for another worker" in caplog.text, "takes over" in caplog.text) == (True, False)

    (lock,) = (home / "cache" / "locks").glob("*.lock")
    shared.queue.grace = 0.2
    with FileLock(lock), shared.alone("trees"):
        assert "takes over" in caplog.text
