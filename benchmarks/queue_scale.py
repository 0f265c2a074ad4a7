"""How busy the queue keeps many workers, and how quickly a large study opens.

    HPO_STORAGE=postgresql://… python -m benchmarks.queue_scale

It needs an empty database. The workers are real in all but their training: they claim, propose by NSGA-II,
keep their leases and store a record and a checkpoint, but a trial only waits, and its figures are random.
"""

import argparse
import multiprocessing
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psycopg2

from hpo.config.request import Request
from hpo.front.records import EPOCH, REFERENCES, RESULT, SCORING, SCORING_VERSION
from hpo.run.claimed import ClaimedTrial
from hpo.run.worker import batches, join
from hpo.search.propose import Proposer
from hpo.study.stored import StoredStudy
from hpo.workspace import Workspace
from storage import Claim
from trainers.metrics.results import Figures, GroupFigures, Intervals, ReferenceFigures, References, Result
from trainers.values import silent


def record(study: StoredStudy, claim: Claim) -> None:
    draw = random.Random(claim.index).uniform
    values = {"utility": draw(0.8, 0.87), "fairness_gap": draw(0, 0.15), "attacker_accuracy": draw(0.5, 0.73)}
    figures = Figures(
        **values,
        intervals=Intervals(**{name: (0.99 * value, 1.01 * value) for name, value in values.items()}),
        groups=[GroupFigures(name=name, rows=4000, utility=0.8, tpr=0.6, fpr=0.1) for name in "ab"],
        attackers=dict.fromkeys(("linear", "boosted trees", "MLP"), values["attacker_accuracy"]),
    )
    result = Result(validation=figures, test=figures, releases="32 features")
    attrs = {RESULT: result.model_dump(mode="json"), EPOCH: 1, SCORING: SCORING_VERSION}
    trial = ClaimedTrial(claim, study)
    if trial.unpenalised:
        reference = ReferenceFigures(guess_utility=0.76, chance=0.5, attacker_on_input=0.73)
        attrs[REFERENCES] = References(validation=reference, test=reference).model_dump(mode="json")
    trial.complete(figures.values, attrs, bytes(100_000))


def wait_through_trials(seconds: float, workers: int) -> None:
    study = StoredStudy.open("adult")
    with study.queue.attending():
        for (claim,) in batches(study.queue, Proposer(study.definition), 1, workers):
            time.sleep(seconds)
            record(study, claim)


def busy_share(workers: int, rounds: int, seconds: float) -> None:
    workspace = Workspace()
    study, _ = join(Request("adult", trials=workers * rounds).resolve(), workspace, silent, workers)
    workspace.database.close()  # A connection must not cross a fork.
    context = multiprocessing.get_context("fork")
    pool = [context.Process(target=wait_through_trials, args=(seconds, workers)) for _ in range(workers)]
    started = time.monotonic()
    for worker in pool:
        worker.start()
    for worker in pool:
        worker.join()
    wall, counts = time.monotonic() - started, study.queue.counts()
    print(f"{workers} workers, {counts}, torch imported: {'torch' in sys.modules}")
    print(f"busy {counts.complete * seconds / (workers * wall):.1%} of {wall:.1f} s, from start to exit")
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"the workers' CPU time: {(usage.ru_utime + usage.ru_stime) / counts.complete:.2f} s a trial")


def sql(statement: str) -> list[tuple]:
    with closing(psycopg2.connect(os.environ["HPO_STORAGE"])) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute(statement)
        return cursor.fetchall() if cursor.description else []


def double() -> None:
    """Copy every trial, row by row, which is far quicker than running as many again."""
    ((count,),) = sql("SELECT count(*) FROM trials")
    tables = "trial_params", "trial_values", "trial_user_attributes", "trial_system_attributes"
    for table in "trials", *tables, "fairfront_leases":
        columns = [
            name
            for (name,) in sql(
                f"SELECT column_name FROM information_schema.columns WHERE table_name = '{table}' "
                "AND (column_default IS NULL OR column_name = 'trial_id')"
            )
        ]
        copied = [
            f"{name} + {count}" if name in ("trial_id", "number", "proposal") else name for name in columns
        ]
        sql(f"INSERT INTO {table} ({', '.join(columns)}) SELECT {', '.join(copied)} FROM {table}")
    sql(f"SELECT setval('trials_trial_id_seq', {2 * count})")
    sql("UPDATE trial_user_attributes SET value_json = 'false' WHERE key = 'unpenalised' AND trial_id > 2")


def large_study(trials: int, folder: Path) -> None:
    study = StoredStudy.open("adult")
    while study.queue.counts().complete < trials:
        double()
    sql("ANALYZE")
    print(f"{study.queue.counts().complete:,} trials")
    for command in ["status"], ["front"], ["report", "--out", str(folder / "report.html")]:
        started, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        subprocess.run(
            [sys.executable, "-m", "hpo", *command, "--study", "adult"], check=True, capture_output=True
        )
        cpu = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
        print(f"hpo {command[0]}: {time.monotonic() - started:.1f} s ({cpu:.1f} s of CPU)")

    study.queue.raise_budget(study.queue.counts().complete + 20)
    study.queue.trials()
    started = time.monotonic()
    for (claim,) in batches(study.queue, Proposer(study.definition), 1):
        record(study, claim)
    print(f"claiming and recording one more trial: {(time.monotonic() - started) / 20:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=10, help="trials for each worker")
    parser.add_argument("--seconds", type=float, default=10, help="how long a trial waits")
    parser.add_argument("--large", type=int, default=5000, help="the least trials of the large study")
    options = parser.parse_args()
    if not os.environ.get("HPO_STORAGE") or Workspace().database.names():
        parser.error("HPO_STORAGE must name a Postgres database that holds no study")
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(HPO_HOME=home, HPO_ARTIFACTS="")
        busy_share(options.workers, options.rounds, options.seconds)
        large_study(options.large, Path(home))


if __name__ == "__main__":
    main()
