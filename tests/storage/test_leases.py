"""Dead workers, returning workers and outages."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg2
import pytest
from sqlalchemy.exc import OperationalError

from storage import Counts, StorageError
from storage.leases import RETRIES
from tests.support.queues import claim, join, propose

pytestmark = pytest.mark.slow

GRACE = 0.6


@pytest.fixture(autouse=True)
def short_grace(monkeypatch):
    monkeypatch.setenv("HPO_GRACE_SECONDS", str(GRACE))


def wait_for_claim(queue):
    for _ in range(600):
        if claims := claim(queue):
            return claims[0]
        time.sleep(0.05)
    pytest.fail("no lease expired")


def test_a_silent_workers_trial_is_retried_and_its_return_changes_nothing(url, tmp_path):
    zombie, peer = join(url, tmp_path, budget=1), join(url, tmp_path)
    (lost,) = claim(zombie)
    assert claim(peer) == []
    retry = wait_for_claim(peer)
    assert (retry.index, retry.attrs) == (lost.index, lost.attrs)

    assert not zombie.finish(lost, [9, 9], {"by": "zombie"})
    assert not zombie.fail(lost, "late")
    assert not zombie.checkpoint(lost, "stale")
    assert not zombie.hand_back(lost)
    assert peer.finish(retry, [1, 1], {"by": "peer"})
    assert not zombie.finish(lost, [9, 9], {"by": "zombie"})
    assert [(trial.values, trial.user_attrs["by"]) for trial in zombie.trials()] == [([1, 1], "peer")]


def test_heartbeats_keep_a_lease_and_survive_a_restart(postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("HPO_GRACE_SECONDS", "2")
    worker, peer = join(postgres.url, tmp_path, budget=1), join(postgres.url, tmp_path)
    with worker.attending():
        (held,) = claim(worker)
        postgres.server.stop()
        time.sleep(2.5)
        postgres.server.start()
        for _ in range(30):
            assert claim(peer) == []
            time.sleep(0.1)
        assert worker.finish(held, [1, 1], {})


def test_a_silence_of_all_workers_expires_no_lease(url, tmp_path):
    worker, peer = join(url, tmp_path, budget=1), join(url, tmp_path)
    (held,) = claim(worker)
    time.sleep(2 * GRACE)
    assert claim(peer) == []
    assert worker.finish(held, [1, 1], {})


def test_a_result_waits_for_a_crashed_database(postgres, tmp_path):
    queue = join(postgres.url, tmp_path)
    (held,) = claim(queue)
    postgres.server.stop("immediate")
    with ThreadPoolExecutor() as pool:
        recorded = pool.submit(queue.finish, held, [1, 2], {})
        time.sleep(GRACE)
        assert not recorded.done()
        postgres.server.start()
        assert recorded.result()
    assert queue.trials()[0].values == [1, 2]


def test_a_restart_within_a_claim_repeats_the_claim(postgres, tmp_path):
    restarts = [postgres.restart]

    def restarting(study, index):
        if index == 1 and restarts:
            restarts.pop()()
        return propose(study, index)

    queue = join(postgres.url, tmp_path)
    assert [held.number for held in queue.claim(2, in_flight=None, propose=restarting)] == [0, 1]
    assert len(queue.trials()) == 2


def test_a_commit_whose_answer_is_lost_counts_once(postgres, tmp_path):
    queue = join(postgres.url, tmp_path)
    queue.trials()
    dialect = queue._link.backend.engine.dialect

    def lose_next_answer():
        def commit(connection):
            del dialect.do_commit
            connection.commit()
            raise OperationalError("COMMIT", None, psycopg2.OperationalError("server closed the connection"))

        dialect.do_commit = commit

    lose_next_answer()
    (held,) = claim(queue)
    lose_next_answer()
    assert queue.finish(held, [1, 1], {})
    assert queue.counts() == Counts(complete=1)


def test_a_worker_frozen_under_the_lock_does_not_stop_the_others(postgres, tmp_path):
    frozen, peer = join(postgres.url, tmp_path), join(postgres.url, tmp_path)
    holding, thaw = threading.Event(), threading.Event()

    def freeze(study, index):
        trial = propose(study, index)
        holding.set()
        thaw.wait()
        return trial

    with ThreadPoolExecutor() as pool:
        late = pool.submit(frozen.claim, 1, in_flight=None, propose=freeze)
        holding.wait()
        first = claim(peer)
        thaw.set()
        assert [held.index for held in first + late.result()] == [0, 1]
    assert len(frozen.trials()) == 2


def test_a_trial_that_keeps_killing_workers_ends_up_alone_and_then_fails(tmp_path):
    queue = join(None, tmp_path, budget=3)
    batches = []
    for _ in range(RETRIES + 1):
        batches.append([held.index for held in claim(queue, 3)])
        queue.requeue_dead(os.getpid())

    assert batches == [[0, 1, 2]] * RETRIES + [[0]]
    assert queue.counts() == Counts(waiting=2, failed=1)
    assert "worker died 4 times" in next(iter(queue.failures()))


def test_a_last_attempt_is_alone_also_with_a_worker_that_claims_while_it_scores(tmp_path):
    queue = join(None, tmp_path, budget=3)
    for _ in range(RETRIES):
        claim(queue, 2)
        queue.requeue_dead(os.getpid())
    (first,) = claim(queue, 3)
    assert not claim(queue, 3)
    assert queue.finish(first, [1, 2], {})
    assert [held.index for held in claim(queue, 3)] == [1]


@pytest.mark.parametrize("value", ["0", "-3", "1m", "nan"])
def test_a_wrong_grace_period_is_refused(tmp_path, monkeypatch, value):
    monkeypatch.setenv("HPO_GRACE_SECONDS", value)
    with pytest.raises(StorageError, match="positive number of seconds"):
        join(None, tmp_path)
