import json
import math
import os
import signal
import threading
from itertools import count

import pytest
import safetensors.torch
import torch

from hpo.config.request import Request
from hpo.run import claimed
from hpo.run.claimed import ClaimedTrial
from hpo.run.schedule import Schedule
from hpo.run.worker import work
from hpo.study.stored import StoredStudy
from storage import ArtifactError, Artifacts, Counts, TooManyFailures
from tests.support.command import hpo
from tests.support.tiny import tiny_images, tiny_table
from trainers.methods.alternating.step import AlternatingStack
from trainers.protocols import Epoch
from trainers.training.trainer import EpochTrainer

pytestmark = pytest.mark.slow


@pytest.fixture
def table(tmp_path):
    return tiny_table(tmp_path)


@pytest.fixture(autouse=True)
def _snapshots_after_every_epoch(monkeypatch):
    monkeypatch.setattr(claimed, "SNAPSHOT_SECONDS", 0)


@pytest.fixture
def before_each_step(monkeypatch):
    step = AlternatingStack.step

    def install(action):
        monkeypatch.setattr(
            AlternatingStack, "step", lambda self, batch: (action(self, batch), step(self, batch))
        )

    return install


def stored(home):
    return {path.name for path in (home / "artifacts").iterdir()}


def weights(study, trial=0):
    return safetensors.torch.load(study.workspace.artifacts.get(study.front().records[trial].checkpoint))


def test_a_worker_creates_completes_and_resumes_a_study(table, home):
    assert hpo("worker", "--study", table).status == 0
    first = StoredStudy.open("tiny").front().records
    assert hpo("worker", "--study", "tiny", "--trials", 6).status == 0

    records = StoredStudy.open("tiny").front().records
    assert (len(first), len(records), records[:4]) == (4, 6, first)
    assert stored(home) == {record.checkpoint for record in records}


def test_a_diverged_trial_fails_alone_and_says_so(table, before_each_step):
    poisoned = []

    def poison_one_of_a_stack(method, _):
        if len(method.recipes) > 1 and not poisoned:
            poisoned.append(method.recipes[-1].seed)
            method.alpha[-1] = math.nan

    before_each_step(poison_one_of_a_stack)
    study = work(Request(table))

    assert study.queue.counts() == Counts(complete=4, failed=1)
    assert poisoned[0] not in [record.recipe.seed for record in study.front().records]
    assert "tiny: 1 failed: it diverged" in hpo("status").out


def test_a_stack_that_runs_out_of_memory_is_tried_one_by_one(table, before_each_step):
    greedy = []

    def exhaust(method, _):
        seeds = [recipe.seed for recipe in method.recipes]
        if len(seeds) > 1 and not greedy:
            greedy.append(seeds[-1])
        if set(greedy) & set(seeds):
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    before_each_step(exhaust)
    queue = work(Request(table)).queue
    assert queue.counts() == Counts(complete=4, failed=1)
    assert next(iter(queue.failures())).startswith("out of memory")


def test_a_study_whose_trials_all_fail_stops_says_why_and_goes_on_once_mended(table, before_each_step):
    before_each_step(lambda *_: torch.empty(2**60, dtype=torch.uint8))
    ran = hpo("worker", "--study", table, "--trials", 2)
    assert ran.status == 1
    assert "too many trials failed, 10 of them for this reason: out of memory" in ran.err

    before_each_step(lambda *_: None)
    assert hpo("worker", "--study", table, "--trials", 2).status == 0
    assert StoredStudy.open("tiny").front().baseline


def test_a_fine_tuned_trial_resumes_after_sigterm_as_if_it_had_not_stopped(tmp_path, home, before_each_step):
    file, steps = tiny_images(tmp_path), []
    before_each_step(lambda _, batch: steps.append(batch.step))
    whole = work(Request(file, trials=1, name="whole"))
    epoch, every_step = len(steps) // 4, steps.copy()

    before_each_step(lambda _, batch: batch.step == 2 * epoch + 1 and os.kill(os.getpid(), signal.SIGTERM))
    assert hpo("worker", "--study", file, "--trials", 1).status == 143
    assert StoredStudy.open("pictures").queue.counts() == Counts(waiting=1)

    steps.clear()
    before_each_step(lambda _, batch: steps.append(batch.step))
    resumed = work("pictures")
    assert steps == every_step[2 * epoch :]
    torch.testing.assert_close(weights(resumed), weights(whole), rtol=0, atol=0)
    assert resumed.front().baseline.result == whole.front().baseline.result
    assert stored(home) == {study.front().baseline.checkpoint for study in (whole, resumed)}


def test_a_worker_presumed_dead_gives_up_its_trial_and_leaves_nothing(tmp_path, home, before_each_step):
    file, calls = tiny_images(tmp_path), count()
    before_each_step(
        lambda *_: next(calls) == 10 and StoredStudy.open("pictures").queue.requeue_dead(os.getpid())
    )
    ran = hpo("worker", "--study", file, "--trials", 1)

    study = StoredStudy.open("pictures")
    assert "Trial 0 went to another worker" in ran.err
    assert study.queue.counts() == Counts(complete=1)
    assert stored(home) == {study.front().baseline.checkpoint}


def test_a_trial_is_scored_while_the_next_trains_and_is_not_saved_within_minutes(
    tmp_path, home, before_each_step, monkeypatch
):
    file, evaluate, next_trains = tiny_images(tmp_path), EpochTrainer.evaluate, threading.Event()
    monkeypatch.setattr(claimed, "SNAPSHOT_SECONDS", 3600)
    monkeypatch.setattr(ClaimedTrial, "save", lambda *_: pytest.fail("a snapshot was taken"))
    in_turn = work(Request(file, name="in_turn")).front().records

    def late(*given):
        assert next_trains.wait(60)
        return evaluate(*given)

    monkeypatch.setattr(Schedule, "scores_in_thread", lambda *_: True)
    monkeypatch.setattr(EpochTrainer, "evaluate", late)
    before_each_step(lambda stack, _: stack.recipes[0] == in_turn[1].recipe and next_trains.set())
    overlapped = work(Request(file)).front().records
    assert [record.result for record in overlapped] == [record.result for record in in_turn]


def test_a_trial_that_is_recorded_while_the_last_one_fails_is_still_told_of(tmp_path, monkeypatch):
    told, fit = [], EpochTrainer.fit

    def failing_late(trainer, recipes, monitor, snapshot):
        if not recipes[0].alpha + recipes[0].beta:
            return fit(trainer, recipes, monitor, snapshot)
        study = StoredStudy.open("pictures")
        while not study.queue.counts().complete:
            monitor(Epoch(1, bytes))
        raise RuntimeError("it breaks")

    monkeypatch.setattr(claimed, "SNAPSHOT_SECONDS", 3600)
    monkeypatch.setattr(Schedule, "scores_in_thread", lambda *_: True)
    monkeypatch.setattr(EpochTrainer, "fit", failing_late)
    with pytest.raises(TooManyFailures):
        work(Request(tiny_images(tmp_path), settings={"search.alpha": 1}), callback=told.append)
    assert [row["trial"] for row in told] == [0]


def test_a_signal_does_not_cost_a_result_that_is_being_stored(table, monkeypatch):
    put = ClaimedTrial._put
    monkeypatch.setattr(
        ClaimedTrial, "_put", lambda *given: (os.kill(os.getpid(), signal.SIGTERM), put(*given))[1]
    )
    assert hpo("worker", "--study", table).status == 143
    assert StoredStudy.open("tiny").queue.counts() == Counts(complete=1, waiting=3)


@pytest.mark.parametrize(
    ("refusals", "status", "counts"), [(2, 0, Counts(complete=1)), (math.inf, 1, Counts(waiting=1))]
)
def test_a_full_disk_is_waited_out_and_fails_no_trial(table, monkeypatch, refusals, status, counts):
    monkeypatch.setenv("HPO_GRACE_SECONDS", "0.4")
    put, calls = Artifacts.put, count()

    def full(store, content):
        if 0 < next(calls) <= refusals:  # The first call is the check before any trial.
            raise ArtifactError("No space left on device.")
        return put(store, content)

    monkeypatch.setattr(Artifacts, "put", full)
    ran = hpo("worker", "--study", table, "--trials", 1, "--wait", 1)
    assert (ran.status, StoredStudy.open("tiny").queue.counts()) == (status, counts)
    assert "No space left" in ran.err


def test_an_artifact_folder_that_cannot_be_written_ends_before_a_study_exists(table, monkeypatch):
    monkeypatch.setenv("HPO_ARTIFACTS", str(table / "below-a-file"))
    ran = hpo("worker", "--study", table)
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert json.loads(hpo("status", "--format", "json").out) == []


@pytest.mark.parametrize("wait", [0, 0.2])
def test_an_unreachable_database_is_an_outage_and_no_wrong_input(postgres, table, wait):
    postgres.server.stop()
    ran = hpo("worker", "--study", table, "--storage", postgres.url, "--wait", wait)
    assert ran.status == 1
    assert "Connection refused" in ran.err


def test_a_studys_weights_go_to_s3_and_come_back(bucket, table, home):
    study = work(Request(table, trials=2))
    assert set(bucket()) == {record.checkpoint for record in study.front().records}
    assert all(tensor.isfinite().all() for tensor in weights(study, 1).values())
    assert not (home / "artifacts").exists()
