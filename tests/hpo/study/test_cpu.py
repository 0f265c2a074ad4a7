"""The CPU time that is kept with a study. The tests burn a known amount of it, and read no wall clock."""

import time
from contextlib import suppress

import pytest
from joblib.externals.loky import ProcessPoolExecutor

from hpo.study.cpu import Meter
from tests.support import worked
from tests.support.queues import join


def burn(seconds):
    until = time.process_time() + seconds
    while time.process_time() < until:
        pass


def test_work_counts_once_even_if_it_fails_and_neither_waiting_nor_other_work_does():
    meter = Meter((stored := []).append)
    with meter.running(), meter.running():
        burn(0.2)
        time.sleep(0.5)
    burn(0.2)
    with suppress(ZeroDivisionError), meter.running():
        burn(0.2)
        raise ZeroDivisionError
    assert stored[-1] == pytest.approx(0.45, abs=0.06)


def test_a_last_short_fit_is_stored_at_the_end():
    meter = Meter((stored := []).append)
    for seconds in 0, 0.05:
        with meter.running():
            burn(seconds)
    meter.flush()
    assert stored[-1] >= 0.05


@pytest.mark.slow
def test_an_estimators_own_processes_count_while_they_live():
    meter = Meter((stored := []).append)
    with ProcessPoolExecutor(1) as pool:
        pool.submit(burn, 0).result()
        with meter.running():
            pool.submit(burn, 0.3).result()
    assert stored[-1] > 0.27


def test_a_shared_fit_counts_for_the_study_once_wherever_it_is_asked_for():
    study = worked.store([worked.baseline()])
    assert study.queue.cpu_seconds() is None
    for _ in range(2):
        study.shared("probabilities", lambda: burn(0.3) or b"fitted")
    assert 0.3 <= study.queue.cpu_seconds() < 0.6


def test_the_workers_totals_add_up(url, tmp_path):
    first, second = join(url, tmp_path), join(url, tmp_path)
    for queue, total in (first, 1.0), (second, 0.25), (first, 2.0), (first, 2.0):
        queue.record_cpu(total)
    assert join(url, tmp_path).cpu_seconds() == 2.25
