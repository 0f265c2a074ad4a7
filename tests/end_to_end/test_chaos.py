import time

import pytest

from hpo.study.stored import StoredStudy
from storage import Counts
from tests.support.chaos import Chaos
from tests.support.tiny import tiny_table
from trainers.data.load import load_samples

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("trials", "workers", "faults"), [(18, 3, 4), pytest.param(200, 8, 30, marks=pytest.mark.long)]
)
def test_faults_cost_no_result_and_leave_nothing_running(
    postgres, tmp_path, monkeypatch, trials, workers, faults
):
    monkeypatch.setenv("HPO_STORAGE", postgres.url)
    monkeypatch.setenv("HPO_GRACE_SECONDS", str(max(4, workers)))
    arguments = ["--study", tiny_table(tmp_path), "--trials", trials, "--workers", workers]
    chaos = Chaos(postgres, "tiny", arguments, workers, seed=0)
    started = time.monotonic()
    chaos.run(faults, seconds=300 + 10 * trials)
    seconds = time.monotonic() - started

    study = StoredStudy.open("tiny")
    records, stored = study.front().records, study.queue.trials()
    assert chaos.done.total() == faults
    assert [worker.exitcode for worker in chaos.workers] == [0] * workers
    assert all(worker.exitcode == {"SIGKILL": -9, "SIGTERM": 143}[fault] for worker, fault in chaos.ended)
    assert study.queue.counts() == Counts(complete=trials)
    assert len({record.recipe for record in records}) == len(stored) == trials
    assert {n: (stored[n].values, stored[n].user_attrs) for n in chaos.results} == chaos.results

    context = study.context(load_samples(study.file.data, study.workspace.cache))
    trainers = {name: study.trainers(context).of(name) for name in study.definition.methods}
    for record in records:
        checkpoint = study.workspace.artifacts.get(record.checkpoint)
        assert trainers[record.recipe.method].evaluate(record.recipe, checkpoint) == record.result

    ((retries,),) = postgres.sql("SELECT sum(deaths) FROM fairfront_leases")
    assert retries > 0
    print(f"{trials} trials in {seconds:.0f} s through {dict(chaos.done)}, with {retries} retries")
