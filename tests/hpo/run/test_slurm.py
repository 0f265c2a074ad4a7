"""The script as it is written, and the task that it runs. tests/end_to_end/test_slurm.py has a real Slurm."""

import random
import subprocess
import sys

import psutil
import pytest

from hpo import InputError, slurm_job
from hpo.config.request import parse_setting
from hpo.run.slurm import submit, task
from tests.support.command import hpo
from tests.support.needs import ROOT
from tests.support.queues import join
from tests.support.tiny import tiny_images, tiny_table

DRY_RUN = "launch", "--on=slurm", "--dry-run"
AWKWARD = [
    "'",
    '"',
    "$(touch x)",
    "`touch x`",
    "\\",
    "\n#SBATCH --mem=1\n",
    "\r\n",
    " ",
    ")",
    "é",
    "*",
    "\\1",
]


def directives(script):
    return {line.removeprefix("#SBATCH ") for line in script.splitlines() if line.startswith("#SBATCH")}


def arguments(script, folder):
    """As bash hands them to the task."""
    echoing = script.rpartition("\nexec ")[0] + "\nprintf '%s\\0' \"${arguments[@]}\""
    ran = subprocess.run(["bash"], input=echoing.encode(), cwd=folder, capture_output=True, check=True)
    return ran.stdout.decode().split("\0")[:-1]


def test_the_options_become_directives_and_nothing_is_written(home):
    options = "--partition=a,b", "--gpus=2", "--time=1-12", "--memory=16G", "--account=lab", "--qos=long"
    ran = hpo(*DRY_RUN, "--study=adult", "--workers=3", *options)
    assert directives(ran.out) >= {
        *("--array=0-2", "--partition=a,b", "--gres=gpu:2", "--cpus-per-task=8", "--time=1-12", "--mem=16G"),
        *("--account=lab", "--qos=long", "--requeue", "--signal=B:USR1@60"),
    }
    assert not home.exists()


def test_only_images_get_a_gpu_by_default(tmp_path):
    images = tiny_images(tmp_path)
    assert "--gres=gpu:1" in directives(slurm_job(images).script())
    assert "gres" not in slurm_job(images, gpus=0).script() + slurm_job("adult").script()


@pytest.mark.parametrize("seed", range(5))
def test_the_users_text_reaches_the_worker_as_it_is_also_through_a_template(seed, tmp_path, monkeypatch):
    text = "".join(random.Random(seed).sample(AWKWARD, len(AWKWARD)))
    folder = tmp_path / (text if seed % 2 else text.replace("\n", "").replace("\r", ""))
    folder.mkdir()
    monkeypatch.chdir(folder)
    study, options = tiny_table(folder), {"settings": {"data.target": text}, "data": "."}
    script = slurm_job(study.name, **options).script()
    name, file, data, setting = arguments(script, tmp_path)
    assert (name, file, data) == ("tiny", f"--study={study}", f"--data={folder}")
    assert parse_setting(setting.removeprefix("--set=")) == ("data.target", text)
    assert not (tmp_path / "x").exists()
    assert "--mem=1" not in directives(script)
    (tmp_path / "job.sh").write_text(script)
    assert slurm_job(study.name, template=tmp_path / "job.sh", **options).script() == script


def test_a_template_keeps_its_edits_and_serves_another_study(tmp_path):
    script = slurm_job("adult", workers=3, gpus=1, time=30, partition="old").script()
    script = script.replace("#SBATCH --requeue\n", "#SBATCH --requeue\n\n# Ours:\n#SBATCH -C a100\n")
    (tmp_path / "job.sh").write_text(script.replace("set -e\n", "set -e\nloaded=yes\n"), newline="\r\n")
    job = slurm_job(tiny_table(tmp_path), template=tmp_path / "job.sh", partition="new", gpus=0, memory="2G")
    assert directives(job.script()) ^ directives(script) == {
        *("--partition=old", "--partition=new", "--gres=gpu:1", "--mem=2G", f"--job-name={job.name}"),
        *(each for each in directives(script) if "job-name" in each),
    }
    assert "\nloaded=yes\n" in job.script()
    assert job.script().rindex("#SBATCH") < job.script().index("set -e")
    assert arguments(job.script(), tmp_path)[0] == "tiny"


def test_studies_of_one_name_in_two_homes_are_different_jobs(tmp_path, monkeypatch):
    first = slurm_job("adult").name
    monkeypatch.setenv("HPO_HOME", str(tmp_path / "other"))
    assert slurm_job("adult").name.rpartition("-")[0] != first.rpartition("-")[0]


@pytest.mark.parametrize("value", ["gpu\ntouch x", "gpu --mem=1", "", "'gpu'", "-x", "gpu\n"])
def test_a_value_cannot_add_to_the_script(value):
    with pytest.raises(InputError, match=r"--partition .* is no value for Slurm"):
        slurm_job("adult", partition=value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--on=slurm", "--study=adlut"], "Did you mean 'adult'?"),
        (["--on=slurm", "--study=adult", "--set=train.epoch=3"], "Did you mean 'epochs'?"),
        (["--on=slurm", "--study=adult", "--template=absent.sh"], "Cannot read absent.sh"),
        (["--on=slurm", "--study=adult", f"--template={__file__}"], "Start from what"),
        (["--on=slurm", "--study=adult", "--image=x"], "need --on kubernetes"),
        (["--on=slurm", "--study=adult"], "is not installed here"),
        (["--on=kubernetes", "--study=adult", "--time=5"], "need --on slurm"),
        (["--study=adult", "--partition=gpu"], "need --on slurm"),
    ],
)
def test_a_mistake_is_one_message(options, message, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    ran = hpo("launch", *options)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert message in ran.err


@pytest.mark.parametrize("gpus", ["", "3", "1,2"])
def test_a_worker_requires_its_gpus_and_divides_its_cores_among_them(gpus, monkeypatch):
    from accelerate.commands.launch import launch_command_parser

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", gpus)
    monkeypatch.setenv("OMP_NUM_THREADS", "64")
    monkeypatch.setenv("SLURM_ARRAY_TASK_COUNT", "5")
    monkeypatch.setattr(task, "usable_cores", lambda: 8)
    monkeypatch.setattr(psutil, "Popen", lambda command, env: (command, env))
    command, variables = task._start(("--study=adult",))
    assert variables["HPO_REQUIRE_GPU"] == ("1" if gpus else "")
    assert variables["OMP_NUM_THREADS"] == ("4" if gpus == "1,2" else "8")
    if gpus == "1,2":
        ranks = launch_command_parser().parse_args(command[command.index("launch") + 1 :])
        assert (ranks.num_processes, ranks.main_process_port) == (2, 0)
        command = [ranks.training_script, *ranks.training_script_args]
    assert command == [
        sys.executable,
        "-P",
        "-m",
        "hpo",
        "worker",
        "--wait=60",
        "--workers=5",
        "--study=adult",
    ]


@pytest.mark.parametrize(
    ("worker", "starts", "status"),
    [("exit 0", 1, "0"), ("exit 2", 1, "2"), ("exit 1", 5, "1"), ("kill -9 $$", 5, "lack of memory")],
)
def test_a_worker_that_keeps_dying_is_given_up(worker, starts, status, monkeypatch, capsys):
    monkeypatch.setenv("HPO_STORAGE", "")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(task, "_start", lambda _: psutil.Popen(["sh", "-c", worker]))
    with pytest.raises(SystemExit, match=status):
        task.main("toy")
    assert capsys.readouterr().err.count(task.NOTE) == starts - 1


def test_plain_sbatch_does_not_spread_sqlite_over_nodes(monkeypatch, capsys, home):
    monkeypatch.delenv("HPO_STORAGE", raising=False)
    with pytest.raises(SystemExit, match="2"):
        task.main("toy")
    assert "hpo launch --on slurm --template" in capsys.readouterr().err
    assert not home.exists()


def test_a_job_that_asks_for_a_gpu_requires_one_though_slurm_names_none(tmp_path, monkeypatch):
    sent = []
    monkeypatch.setattr(submit, "_this_node", lambda: "node")
    monkeypatch.setattr(submit, "slurm", lambda *_, variables, stdin: sent.append(variables) or "7")
    for gpus in 0, 1:
        submit._submitted(slurm_job("adult", gpus=gpus))
    assert [variables.get("HPO_REQUIRE_GPU") for variables in sent] == [None, "1"]

    monkeypatch.setenv("HPO_REQUIRE_GPU", "1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(psutil, "Popen", lambda command, env: env)
    assert task._start(())["HPO_REQUIRE_GPU"] == "1"


def test_a_template_without_a_gpu_does_not_decide_for_images(tmp_path):
    template, images = tmp_path / "job.sh", tiny_images(tmp_path)
    template.write_text(slurm_job("adult").script())
    with pytest.raises(InputError, match="asks for no GPU"):
        slurm_job(images, template=template)
    assert not slurm_job(images, template=template, gpus=0).asks_for_gpus
    template.write_text(template.read_text().replace("--requeue", "--requeue --gpus-per-task=1"))
    assert slurm_job(images, template=template).asks_for_gpus


DEAF = """
import pathlib, signal, sys, time
from tests.support.queues import claim, join
signal.signal(signal.SIGTERM, signal.SIG_IGN)
print(claim(join(None, pathlib.Path(sys.argv[1]))), flush=True)
time.sleep(300)
"""


@pytest.mark.slow
def test_a_worker_that_hears_no_signal_is_killed_at_no_cost_to_its_trial(home, monkeypatch):
    monkeypatch.setattr(task, "STOP_SECONDS", 0.1)
    monkeypatch.setattr("storage.leases.RETRIES", 0)
    with psutil.Popen([sys.executable, "-c", DEAF, home], cwd=ROOT, stdout=subprocess.PIPE) as worker:
        assert worker.stdout.readline().startswith(b"[Claim")
        task._stop(worker, "toy", told=False)
    counts = join(None, home).counts()
    assert (counts.waiting, counts.running, counts.failed) == (1, 0, 0)
