"""Anyone can write to a study through Optuna. The queue goes on, and trusts no result of theirs."""

import pytest
from optuna.trial import TrialState, create_trial

from storage import Counts
from tests.support.queues import SPACE, claim, join

pytestmark = pytest.mark.slow

INTRUSIONS = {
    "asked": lambda study: study.ask(SPACE),
    "added": lambda study: study.add_trial(create_trial(values=[9, 0], user_attrs={"result": "copied"})),
}


@pytest.mark.parametrize("intrusion", INTRUSIONS)
def test_a_trial_from_outside_is_never_run_or_counted_and_is_reported(url, tmp_path, intrusion):
    queue = join(url, tmp_path, budget=3)
    queue.finish(claim(queue)[0], [1, 1], {})
    INTRUSIONS[intrusion](queue.study)
    theirs = queue.study.trials[1]

    claims = claim(queue, 9)
    assert [(held.number, held.index) for held in claims] == [(2, 1), (3, 2)]
    assert all(queue.finish(held, [1, 1], {}) for held in claims)

    assert queue.counts() == Counts(complete=3)
    for reader in queue, join(url, tmp_path):
        assert [trial.values for trial in reader.trials()] == [[1, 1], None, [1, 1], [1, 1]]
        assert reader.trials()[1].state == TrialState.FAIL
    assert [("through Optuna" in reason, count) for reason, count in queue.failures().items()] == [(True, 1)]
    assert queue.study.trials[1] == theirs


def test_an_enqueued_trial_runs_next_under_its_own_number_even_at_the_budget(url, tmp_path):
    queue = join(url, tmp_path, budget=1)
    queue.finish(claim(queue)[0], [1, 1], {})
    queue.study.enqueue_trial({"x": 0.5})
    assert (queue.budget, queue.failures()) == (2, {})

    (held,) = claim(queue, 9)
    assert queue.hand_back(held)
    assert queue.finish(claim(queue, 9)[0], [2, 2], {})
    assert (queue.counts(), queue.budget) == (Counts(complete=2), 2)
    for reader in queue, join(url, tmp_path, budget=1):
        assert (reader.trials()[1].params, reader.trials()[1].values) == ({"x": 0.5}, [2, 2])


def test_a_trial_completed_from_outside_counts_as_failed_and_is_replaced(url, tmp_path):
    queue = join(url, tmp_path, budget=1)
    (held,) = claim(queue)
    queue.trials()
    queue.study.tell(held.number, [9, 0])

    assert not queue.finish(held, [1, 1], {})
    assert queue.counts() == Counts(failed=1)
    assert [(trial.state, trial.values) for trial in queue.trials()] == [(TrialState.FAIL, None)]
    assert [held.index for held in claim(queue)] == [1]


def test_a_waiting_trial_that_an_outsider_asked_for_still_gets_a_worker(url, tmp_path):
    queue = join(url, tmp_path, budget=1)
    queue.hand_back(claim(queue)[0])
    assert queue.study.ask(SPACE).number == 0

    assert queue.finish(claim(queue)[0], [1, 1], {})
    assert queue.counts() == Counts(complete=1)
