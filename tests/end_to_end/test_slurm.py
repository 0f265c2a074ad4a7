import json
import os
import signal
import socket
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest

from hpo import slurm_job
from hpo.run.slurm.submit import submit
from hpo.workspace import Workspace
from tests.support import kubernetes
from tests.support.command import hpo
from tests.support.slurm import Slurm
from tests.support.tiny import TABLE, tiny_table
from trainers.errors import InputError

pytestmark = pytest.mark.slow

LAUNCH = "launch", "--on=slurm"
GATED = """
import json, os, pathlib, time
import hpo, hpo.machine
from sklearn.linear_model import LogisticRegression

def fit(rows, seed, c=hpo.Range(0.01, 1)):
    seen = {"seed": seed, "pid": os.getpid(), "bytes": hpo.machine.total_bytes()}
    seen |= {key: value for key, value in os.environ.items() if key.startswith(("SLURM", "CUDA", "OMP"))}
    with open("fits", "a") as fits:
        fits.write(json.dumps(seen) + "\\n")
    while not pathlib.Path("gate", str(seed)).exists() and pathlib.Path("gate").exists():
        time.sleep(0.1)
    return LogisticRegression(C=c).fit(rows.x, rows.y)
"""


@pytest.fixture(scope="module")
def cluster():
    with Slurm() as cluster:
        cluster.start()
        yield cluster


@pytest.fixture
def slurm(cluster, tmp_path, monkeypatch):
    for name, value in cluster.variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("hpo.run.cluster.POLL_SECONDS", 0.5)
    monkeypatch.chdir(tmp_path)
    yield cluster
    cluster.cancel_all()


@pytest.fixture
def said(monkeypatch):
    said = []
    monkeypatch.setattr("hpo.run.progress.Display.say", lambda _, text: said.append(text))
    return lambda words: any(words in line for line in said)


class Gated:
    """A study whose trials stay in the middle of their fit until the test lets them through."""

    def __init__(self, folder, slurm):
        self.folder, self.slurm, self.launched = folder, slurm, None
        self.file = tiny_table(folder)
        search = '[train]\nmethod = "gated:fit"\n[search]\ntrials = 4\nbottleneck = "decision"\n'
        self.file.write_text(TABLE.partition("[model]")[0] + search)
        (folder / "gated.py").write_text(GATED)
        (folder / "fits").touch()
        (folder / "gate").mkdir()

    @contextmanager
    def launching(self, *options):
        with ThreadPoolExecutor() as pool:
            self.launched = pool.submit(hpo, *LAUNCH, "--study", self.file, *options)
            try:
                yield lambda: self.until(self.launched.done) and self.launched.result()
            finally:
                self.slurm.cancel_all()

    def until(self, found):
        def check():
            has_ended = self.launched.done()
            self.slurm.hurry()
            result = found()
            assert result or not has_ended, self.launched.result()
            return result

        return kubernetes.eventually(check, 300)

    def fits(self):
        return [json.loads(line) for line in (self.folder / "fits").read_text().split("\n")[:-1]]

    def fitting(self, worker, run=0):
        """Wait until that run of the worker is in the middle of a trial."""

        def held():
            for fit in self.fits():
                where = int(fit["SLURM_ARRAY_TASK_ID"]), int(fit.get("SLURM_RESTART_COUNT", 0))
                passed = (self.folder / "gate" / str(fit["seed"])).exists()
                if where == (worker, run) and psutil.pid_exists(fit["pid"]) and not passed:
                    return fit
            return None

        return self.until(held)

    def finish(self, fit):
        before = self.queue.counts().complete
        (self.folder / "gate" / str(fit["seed"])).touch()
        self.until(lambda: self.queue.counts().complete > before)

    def open_gate(self):
        (self.folder / "gate").rename(self.folder / "open")

    @property
    def queue(self):
        return Workspace().database.open("tiny")

    def check_each_trial_is_complete_once(self, *kept):
        trials = self.queue.trials()
        assert [(trial.number, trial.state.name) for trial in trials] == [(n, "COMPLETE") for n in range(4)]
        fitted = Counter(fit["seed"] for fit in self.fits())
        assert len(fitted) == 4
        assert [fitted[fit["seed"]] for fit in kept] == [1] * len(kept)


@pytest.fixture
def gated(tmp_path, slurm):
    return Gated(tmp_path, slurm)


def test_the_daemons_listen_on_loopback_alone(cluster):
    assert cluster.addresses() == ["127.0.0.1"] * 2


def test_two_workers_outlast_a_requeue_and_a_cancel_in_mid_trial(
    slurm, gated, postgres, said, home, monkeypatch
):
    monkeypatch.setenv("OMP_NUM_THREADS", "64")
    monkeypatch.setattr(socket, "gethostname", lambda: "login")
    options = {"workers": 2, "cores": 2, "memory": "3G", "storage": postgres.url}
    with gated.launching(*(f"--{name}={value}" for name, value in options.items())) as ended:
        first, second = gated.fitting(0), gated.fitting(1)
        monkeypatch.setenv("HPO_STORAGE", postgres.url)
        job = first["SLURM_ARRAY_JOB_ID"]
        assert (first["OMP_NUM_THREADS"], first["CUDA_VISIBLE_DEVICES"]) == ("2", "")
        assert first["bytes"] == 3 * 2**30

        joined = submit(slurm_job(gated.file, **options))
        assert (joined.number, joined.workers, len(slurm.jobs())) == (job, 2, 2)
        with pytest.raises(InputError, match=f"already running with other options.*scancel {job}"):
            submit(slurm_job(gated.file, trials=9, **options))
        worker = psutil.Process(first["pid"])
        public = [worker.cmdline(), worker.parent().cmdline(), slurm.run("scontrol", "show", "job", job)]
        public.append(slurm.run("scontrol", "write", "batch_script", job, "-"))

        gated.finish(first)
        interrupted = gated.fitting(0)
        slurm.run("scontrol", "requeue", f"{job}_0")
        assert gated.fitting(0, run=1)["seed"] == interrupted["seed"]
        slurm.run("scancel", f"{job}_1")
        gated.until(lambda: said("Worker 1 was cancelled."))
        gated.open_gate()
        ran = ended()

    assert (ran.status, ran.out) == (0, hpo("front", "--study=tiny").out)
    gated.check_each_trial_is_complete_once(first)
    assert [fit["SLURM_ARRAY_TASK_ID"] for fit in gated.fits() if fit["seed"] == second["seed"]] == ["1", "0"]
    assert postgres.sql("SELECT sum(deaths) FROM fairfront_leases") == [(0,)]
    assert "Zq7" in postgres.url
    assert "Zq7" not in str([ran, public, [log.read_text() for log in (home / "logs").iterdir()]])
    assert "A higher --trials adds more" in hpo(*LAUNCH, "--study", gated.file).err


def test_a_worker_is_requeued_at_its_time_limit_until_that_brings_nothing(slurm, gated, said):
    with gated.launching("--workers=1", "--time=30") as ended:
        first = gated.fitting(0)
        job = first["SLURM_ARRAY_JOB_ID"]
        gated.finish(first)
        gated.fitting(0)
        # Slurm looks every 30 seconds, and so signals between 90 and 60 seconds before the end.
        slurm.run("scontrol", "update", f"JobId={job}", "EndTime=now+90")
        gated.until(lambda: said("Worker 0 is at the time limit of its run 1"))
        gated.until(lambda: gated.launched.done() or "SLURM_RESTART_COUNT" in gated.fits()[-1])
        with suppress(subprocess.CalledProcessError):  # On a slow machine, the real limit has come first.
            slurm.run("scancel", "--batch", "--signal=USR1", job)
        ran = ended()
        assert not slurm.jobs()
    assert ran.status == 1
    assert ran.err.endswith("The worker is not requeued. Launch again with a longer --time.\n")
    counts = gated.queue.counts()
    assert (counts.complete, counts.running, counts.failed) == (1, 0, 0)


def test_one_node_needs_no_server_and_a_worker_outlasts_a_kill_and_pre_emption(slurm, gated, said):
    with gated.launching("--workers=1", "--cores=8") as ended:
        first = gated.fitting(0)
        assert "ReqNodeList=node" in slurm.run("scontrol", "show", "job", first["SLURM_ARRAY_JOB_ID"])
        gated.finish(first)
        killed = gated.fitting(0)
        os.kill(killed["pid"], signal.SIGKILL)
        gated.until(lambda: said("Worker 0 was killed, perhaps for lack of memory"))
        assert gated.fitting(0)["seed"] == killed["seed"]
        slurm.run("sbatch", "--partition=urgent", "--output=/dev/null", "--wrap=true")
        assert gated.fitting(0, run=1)["seed"] == killed["seed"]
        gated.open_gate()
        assert ended().status == 0
    gated.check_each_trial_is_complete_once(first)


def test_straight_after_a_cancel_a_launch_is_a_new_job(slurm, tmp_path):
    script = slurm_job("adult", workers=1).script()
    (tmp_path / "job.sh").write_text(
        script.replace("set -e", "trap 'sleep 3; exit' TERM; touch up; sleep 300")
    )
    old = submit(slurm_job("adult", template="job.sh"))
    kubernetes.eventually((tmp_path / "up").exists)
    slurm.run(*old.stop_command.split())
    assert submit(slurm_job("adult", template="job.sh", trials=9)).number != old.number


def test_a_waiting_worker_is_explained(slurm):
    slurm.run("sbatch", "--cpus-per-task=8", "--output=/dev/null", "--wrap=sleep 300")
    job = submit(slurm_job("adult", workers=1))
    news = kubernetes.eventually(lambda: [line for line in job.look().news if "Resources" in line])
    assert news == ["A worker is waiting for a node with room (Resources)."]
    slurm.run(*job.stop_command.split())


def refused(slurm, *options):
    """The status and the one error of a launch that leaves no job behind."""
    with ThreadPoolExecutor() as pool:
        try:
            ran = pool.submit(hpo, *LAUNCH, *options).result(timeout=300)
            assert not slurm.jobs(states="PD,R")
        finally:
            slurm.cancel_all()
    _, error = ran.err.split("Error: ")
    assert (ran.out, error.count("\n")) == ("", 1)
    return ran.status, error


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--partition=mian", "Invalid partition name specified. Did you mean 'main'?"),
        ("--partition=elsewhere", "since nodes cannot share SQLite. Set HPO_STORAGE to a Postgres"),
        ("--time=4h", "Give minutes, HOURS:MINUTES:SECONDS"),
        ("--time=61", "The partition main allows no such --time"),
        ("--gpus=3", "The partition main has no node with so many --gpus"),
        ("--set=data.target=z", "The workers refused to start. The table has no column 'z'."),
    ],
)
def test_a_wrong_option_or_study_is_one_message(slurm, option, message, tmp_path, monkeypatch):
    monkeypatch.setenv("HPO_HOME", str(tmp_path / "100%j sure"))
    monkeypatch.setenv("SBATCH_PARTITION", "main")
    status, error = refused(slurm, "--study", tiny_table(tmp_path), "--workers=2", option)
    assert (status, message in error) == (2, True), error


def test_a_login_node_is_told_how_to_get_postgres(slurm, home, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "login.cluster.example")
    status, error = refused(slurm, "--study=adult")
    assert status == 2
    assert "nodes cannot share SQLite. Set HPO_STORAGE to a Postgres" in error
    assert not home.exists()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ("#SBATCH --output=mine-%A_%a.log\nmodul load cuda", "modul: command not found"),
        ("#SBATCH --output=unshared/log", "left no log at"),
        ("exit 0", "ended without an error"),
    ],
)
def test_a_script_that_runs_no_worker_is_explained(slurm, edit, message, tmp_path):
    script = slurm_job("adult", workers=2).script()
    (tmp_path / "job.sh").write_text(script.replace("set -e", edit.replace("\n", "\nset -e\n")))
    status, error = refused(slurm, "--study=adult", "--template=job.sh")
    assert (status, message in error) == (1, True), error
