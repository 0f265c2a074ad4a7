"""One task of the job array. It runs `hpo worker`, replaces it if it dies, and requeues at the time limit.

Slurm does neither by itself. Both stop when they no longer bring the study any further.
"""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

import psutil

from hpo.machine import core_share, usable_cores, visible_gpus
from hpo.run.cluster import REQUIRE_GPU, ClusterError, accelerate_arguments
from hpo.run.slurm.commands import slurm
from hpo.signals import cause_of_death
from hpo.workspace import Workspace
from storage import Queue, StorageError

NOTE = "hpo: this worker "
"""Begins the lines of a log that `hpo launch` passes on."""
STOP_SECONDS = 20
"""How long a worker gets to hand its trials back. By default, Slurm kills it after 30."""
MOST_DEATHS = 5
"""In a row, with no progress. It is one more than the queue allows a single trial."""
TIME_LIMIT = signal.SIGUSR1


def main(study: str, *arguments: str) -> NoReturn:
    if "HPO_STORAGE" not in os.environ:
        # The launcher always sets it, and it alone keeps the workers of a SQLite study on one node.
        advice = "Submit this script with `hpo launch --on slurm --template`, or set HPO_STORAGE to Postgres."
        print(f"Error: {advice}", file=sys.stderr)
        sys.exit(2)
    heard: list[int] = []
    for number in TIME_LIMIT, signal.SIGTERM:
        signal.signal(number, lambda number, _: heard.append(number))
    at_start = before = _progress(study)
    attempt = deaths = 0
    while not heard:
        attempt, worker = attempt + 1, _start(arguments)
        while worker.poll() is None and not heard:
            time.sleep(0.2)
        if worker.returncode in (0, 2):
            sys.exit(worker.returncode)
        if heard:
            # Slurm sends SIGTERM to every process, and a second one would cut the handing back short.
            _stop(worker, study, told=signal.SIGTERM in heard)
        else:
            now = _progress(study)
            deaths, before = deaths + 1 if now == before else 1, now
            _bury(worker, study, is_last=deaths == MOST_DEATHS)
            _note(f"{cause_of_death(worker.returncode)}. Starting attempt {attempt + 1}.")

    if signal.SIGTERM in heard:
        sys.exit(128 + signal.SIGTERM)
    run = int(os.environ.get("SLURM_RESTART_COUNT", 0)) + 1
    # The first run may have gone on downloads and caches.
    if run > 1 and _progress(study) == at_start:
        sys.exit(
            "Error: The time limit is too short for this study: in a whole run, no trial was finished and no "
            "epoch was saved. The worker is not requeued. Launch again with a longer --time."
        )
    _note(f"is at the time limit of its run {run}, has handed its trials back, and is requeued.")
    _requeue()


def _start(arguments: tuple[str, ...]) -> psutil.Popen:
    python, gpus = [sys.executable, "-P", "-m"], len(visible_gpus())
    # Port 0 is any that is free, since another worker may share the node.
    accelerate = "accelerate.commands.accelerate_cli", *accelerate_arguments(gpus), "--main_process_port=0"
    ranks = [*python, *accelerate] if gpus > 1 else []
    workers = os.environ.get("SLURM_ARRAY_TASK_COUNT", 1)
    cores = max(1, usable_cores() // max(1, gpus))
    limits = {
        # Without cgroups, a library's pool of threads or processes would fill the whole node.
        "OMP_NUM_THREADS": str(min(core_share(), cores)),
        "LOKY_MAX_CPU_COUNT": str(cores),
        REQUIRE_GPU: "1" if gpus else os.environ.get(REQUIRE_GPU, ""),
    }
    command = [*ranks, *python, "hpo", "worker", "--wait=60", f"--workers={workers}", *arguments]
    return psutil.Popen(command, env=os.environ | limits)


def _stop(worker: psutil.Popen, study: str, *, told: bool) -> None:
    """One that is deep in a library hears no signal. Its trials are not to blame for that."""
    with suppress(psutil.NoSuchProcess):
        processes = [worker, *worker.children(recursive=True)]
        if not told:
            worker.terminate()
        for process in psutil.wait_procs(processes, STOP_SECONDS)[1]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        with _queue(study) as queue:
            if queue:
                for process in processes:
                    queue.requeue_dead(process.pid, died=False)


def _bury(worker: psutil.Popen, study: str, *, is_last: bool) -> None:
    """Free its trials, and exit unless another may do better."""
    with _queue(study) as queue:
        if queue:
            queue.requeue_dead(worker.pid)
            is_last = is_last or queue.is_failing()
    if is_last and worker.returncode < 0:
        sys.exit(
            f"Error: The worker {cause_of_death(worker.returncode)}, and starting it again did not help."
        )
    if is_last:
        sys.exit(worker.returncode)


def _requeue() -> NoReturn:
    # The last task's own id is also that of the whole array.
    array, index = os.environ.get("SLURM_ARRAY_JOB_ID"), os.environ.get("SLURM_ARRAY_TASK_ID")
    try:
        slurm("scontrol", "requeue", f"{array}_{index}" if array else os.environ["SLURM_JOB_ID"])
    except ClusterError as error:
        sys.exit(f"Error: The worker cannot be requeued at its time limit. {error}")
    sys.exit(128 + TIME_LIMIT)


def _progress(study: str) -> object:
    """It changes whenever any worker has stored something that the next can build on."""
    with _queue(study) as queue:
        return queue and (queue.counts().finished, queue.checkpoints())


@contextmanager
def _queue(study: str) -> Iterator[Queue | None]:
    """None if there is no study yet, or no database, which the worker itself reports."""
    try:
        database = Workspace().database
        queue = database.open(study)
    except StorageError:
        yield None
    else:
        yield queue
        database.close()


def _note(text: str) -> None:
    print(f"{NOTE}{text}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
