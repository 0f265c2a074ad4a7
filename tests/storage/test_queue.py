import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from random import Random

import numpy as np
import pytest
from optuna.trial import TrialState

import storage
from storage import Counts, TooManyFailures
from storage.leases import RETRIES, SPARE_FAILURES
from tests.support.needs import ROOT
from tests.support.queues import OBJECTIVES, claim, join, propose

pytestmark = pytest.mark.slow


def test_workers_that_start_together_finish_exactly_the_budget(url, tmp_path):
    def work(_):
        queue = join(url, tmp_path, budget=24)
        while claims := claim(queue, 2):
            for held in claims:
                assert queue.finish(held, [held.attrs["recipe"]["x"], 0], {})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))

    trials = join(url, tmp_path).trials()
    assert [trial.state for trial in trials] == [TrialState.COMPLETE] * 24
    assert [trial.user_attrs["recipe"]["seed"] for trial in trials] == list(range(24))
    assert len({trial.params["x"] for trial in trials}) == 24
    assert all(trial.values[0] == trial.params["x"] for trial in trials)


def test_a_workers_view_of_the_trials_is_always_optunas_own(tmp_path):
    random, held = Random(0), []
    queues = [join(None, tmp_path, budget=99) for _ in range(2)]
    for _ in range(30):
        queue = random.choice(queues)
        if not held or random.random() < 0.4:
            held += claim(queue, 2)
        else:
            ends = queue.hand_back, partial(queue.finish, values=[1, 2], attrs={"a": 1})
            assert random.choice(ends)(held.pop(random.randrange(len(held))))
        seen, true = random.choice(queues).trials(), queue._link.optuna.get_all_trials(1)
        for field in "state", "values", "params", "user_attrs", "system_attrs":
            assert [getattr(trial, field) for trial in seen] == [getattr(trial, field) for trial in true]


def test_complete_trials_count_towards_the_budget_and_failed_ones_are_replaced(url, tmp_path):
    queue = join(url, tmp_path, budget=3)
    first, second, third = claim(queue, 10)
    queue.finish(first, [1, 1], {})
    queue.finish(second, [2, 2], {})
    queue.fail(third, "diverged")

    assert [held.index for held in claim(queue, 10)] == [3]
    assert queue.counts() == Counts(complete=2, running=1, failed=1)
    assert queue.failures() == {"diverged": 1}


def test_no_more_than_in_flight_trials_run(tmp_path):
    queue = join(None, tmp_path)
    held = claim(queue, 8, in_flight=3)
    assert len(held) == 3
    assert claim(queue, 8, in_flight=3) == []
    queue.finish(held[0], [1, 1], {})
    assert len(claim(queue, 8, in_flight=3)) == 1


def test_workers_share_the_last_trials(tmp_path):
    queues = [join(None, tmp_path, budget=9) for _ in range(3)]
    early = claim(queues[0], 16, workers=3)
    queues[2].heartbeat()
    assert [len(early), len(claim(queues[1], 16)), len(claim(queues[2], 16))] == [3, 3, 3]


def test_raising_a_budget_never_lowers_it(tmp_path):
    queue = join(None, tmp_path, budget=4)
    queue.raise_budget(6)
    queue.raise_budget(2)
    assert join(None, tmp_path).budget == len(claim(queue, 10)) == 6


def test_a_budget_is_lowered_no_further_than_the_trials_under_way(tmp_path):
    queue = join(None, tmp_path, budget=100)
    claim(queue, 3)
    queue.lower_budget(2)
    assert (queue.budget, claim(queue)) == (3, [])


def test_a_trial_handed_back_comes_first_and_unchanged_however_often(url, tmp_path):
    queue = join(url, tmp_path)
    (held,) = claim(queue)
    before = queue.trials()[0]
    queue.checkpoint(held, "epoch-3")
    for _ in range(RETRIES + 2):
        assert queue.hand_back(held)
        assert queue.counts() == Counts(waiting=1)
        (held,) = claim(queue)

    (after,) = queue.trials()
    assert (held.index, held.attrs, held.checkpoint) == (0, before.user_attrs, "epoch-3")
    assert (after.params, after.system_attrs) == (before.params, {"generation": 0})


def test_an_interrupted_worker_fails_no_trial(tmp_path):
    queue = join(None, tmp_path)
    with pytest.raises(KeyboardInterrupt), queue.attending():  # noqa: PT012
        claim(queue, 3)
        raise KeyboardInterrupt
    assert queue.counts() == Counts(waiting=3)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_never_completes(tmp_path, value):
    queue = join(None, tmp_path)
    assert not queue.finish(claim(queue)[0], [1, value], {})
    assert queue.counts() == Counts(failed=1)


def test_numpy_numbers_are_recorded(tmp_path):
    queue = join(None, tmp_path)
    queue.finish(
        claim(queue)[0], np.float32([0.5, 1]), {"scores": {"a": np.float32(0.25), "b": np.arange(2)}}
    )
    assert queue.trials()[0].values == [0.5, 1]
    assert queue.trials()[0].user_attrs["scores"] == {"a": 0.25, "b": [0, 1]}


def test_a_study_that_only_fails_stops_says_why_and_can_be_launched_again(tmp_path):
    queue = join(None, tmp_path, budget=2)
    for _ in range(SPARE_FAILURES):
        queue.fail(claim(queue)[0], "out of memory")
    with pytest.raises(TooManyFailures, match="10 of them for this reason: out of memory"):
        claim(queue)

    queue.reset_failures()
    assert [held.index for held in claim(queue, 5)] == [10, 11]


def test_a_proposal_that_raises_leaves_no_trial_behind(url, tmp_path):
    def second_raises(study, index):
        trial = propose(study, index)
        if index == 1:
            raise ZeroDivisionError
        return trial

    queue = join(url, tmp_path)
    with pytest.raises(ZeroDivisionError):
        queue.claim(3, in_flight=None, propose=second_raises)
    assert queue.trials() == []
    assert [(held.number, held.index) for held in claim(queue, 2)] == [(0, 0), (1, 1)]


def test_a_revised_trial_shows_its_new_figures_to_every_reader(url, tmp_path):
    queue, peer = join(url, tmp_path), join(url, tmp_path)
    for held in claim(queue, 2):
        queue.finish(held, [1, 2], {"scores": "old", "seconds": 5})
    first, _ = queue.trials()
    peer.trials()

    queue.revise(first, np.float32([0.5, 4]), {"scores": {"a": np.float32(0.25)}, "before": "old"})

    for trials in queue.trials(), peer.trials(), storage.connect(url, tmp_path).optuna.get_all_trials(1):
        assert [trial.values for trial in trials] == [[0.5, 4], [1, 2]]
        assert trials[0].user_attrs == first.user_attrs | {"scores": {"a": 0.25}, "before": "old"}
        assert trials[1].user_attrs["scores"] == "old"


def test_a_revision_is_recorded_whole_or_not_at_all(url, tmp_path):
    queue = join(url, tmp_path)
    queue.finish(claim(queue, 2)[0], [1, 2], {"scores": "old"})
    complete, running = before = queue.trials()
    with pytest.raises(AttributeError):
        queue.revise(complete, [3, 4], {"scores": "new", "not JSON": object()})
    for trial, values in (running, [3, 4]), (complete, [3]), (complete, [3, np.nan]):
        with pytest.raises(ValueError, match="Trial"):
            queue.revise(trial, values, {})
    assert join(url, tmp_path).trials() == before


def test_the_first_value_shared_under_a_name_wins(url, tmp_path):
    queues = [join(url, tmp_path) for _ in range(6)]
    assert queues[0].shared("features") is None
    with ThreadPoolExecutor(6) as pool:
        winners = set(pool.map(lambda n: queues[n].share("features", f"{n}" * 5000), range(6)))

    assert winners == {join(url, tmp_path).shared("features")}
    assert (queues[0].share("empty", ""), queues[1].share("empty", "late")) == ("", "")
    assert storage.connect(url, tmp_path).create("other", {}, 1, OBJECTIVES).shared("features") is None


KILLED = """
import os, pathlib, sys, sqlalchemy
from tests.support.queues import claim, join

def die_at(fragment):
    def die(connection, cursor, statement, *_):
        if fragment in statement:
            os._exit(9)
    sqlalchemy.event.listen(sqlalchemy.Engine, "after_cursor_execute", die)

for fragment in sys.argv[2:]:
    if not os.fork():
        die_at(fragment)
        queue = join(os.environ["URL"] or None, pathlib.Path(sys.argv[1]))
        queue.finish(claim(queue)[0], [1, 2], {"scores": 3}, {"model": "abc"})
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 9, fragment
"""


def test_a_kill_within_a_creation_claim_or_finish_records_no_part_of_it(url, tmp_path):
    points = [
        "CREATE TABLE trial_params",
        "CREATE TABLE fairfront_studies",
        "INSERT INTO study_system_attributes",
        "INSERT INTO trial_params",
        "INSERT INTO fairfront_leases",
        "INSERT INTO trial_values",
    ]
    command = [sys.executable, "-c", KILLED, tmp_path, *points]
    subprocess.run(command, env={"URL": url or ""}, cwd=ROOT, check=True)

    queue = join(url, tmp_path)
    (trial,) = queue.trials()
    assert queue.study.metric_names == ["utility", "gap"]
    assert (trial.state, trial.values, list(trial.user_attrs)) == (TrialState.RUNNING, None, ["recipe"])
    assert (trial.user_attrs["recipe"]["seed"], trial.system_attrs) == (0, {"generation": 0})
