import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hpo.config.request import Request
from hpo.run.kubernetes.follow import SubmittedJob
from hpo.run.kubernetes.job import job_for
from hpo.run.kubernetes.kubectl import Kubectl, KubectlError
from hpo.run.kubernetes.submit import ending, submit
from hpo.study.stored import StoredStudy
from hpo.workspace import Workspace
from tests.support.command import hpo
from tests.support.kubernetes import ControlPlane, eventually, write_kubeconfig
from tests.support.needs import ROOT
from tests.support.postgres import PASSWORD
from trainers.errors import InputError

pytestmark = pytest.mark.slow

LAUNCH = "launch", "--on", "kubernetes"
STUDY = """
[data]
kind = "table"
path = "tables/$(PGPASSWORD).csv"
target = "y"
sensitive = "group"
private = "$(HPO_STORAGE)"
"""


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("kubernetes")) as plane:
        plane.start()
        yield plane


@pytest.fixture
def empty(plane, monkeypatch):
    namespace = plane.namespace()
    for name, value in namespace.environment().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("hpo.run.cluster.POLL_SECONDS", 1)
    return namespace


@pytest.fixture
def cluster(empty):
    """What workers need, and no more."""
    empty.create("Secret", "hpo-database", stringData={"url": "postgresql://hpo@hpo-postgres/hpo"})
    empty.kubectl("apply", "--filename", ROOT / "k8s/volumes.yaml")
    return empty


@contextmanager
def launching(cluster, *arguments):
    with ThreadPoolExecutor() as pool:
        launched = pool.submit(hpo, *LAUNCH, *arguments)
        try:
            yield launched
        finally:
            if not launched.done():
                cluster.kubectl("delete", "jobs", "--all")


def test_every_manifest_makes_its_pods_under_restricted_pod_security(empty):
    assert "violates PodSecurity" in empty.kubectl("run", "unconfined", "--image=none", check=False)
    empty.kubectl("apply", "--warnings-as-errors", "--filename", ROOT / "k8s/volumes.yaml")
    empty.kubectl("apply", "--warnings-as-errors", "--kustomize", ROOT / "k8s")
    empty.kubectl("apply", "--warnings-as-errors", "--filename", ROOT / "k8s/worker.yaml")
    pods = eventually(lambda: len(pods := empty.get("pods")) == 11 and pods)
    components = sorted(pod["metadata"]["labels"]["app.kubernetes.io/component"] for pod in pods)
    assert components == ["dashboard", "database", "shell", *["worker"] * 8]
    claims = {claim["metadata"]["name"] for claim in empty.get("persistentvolumeclaims")}
    mounted = [volume.get("persistentVolumeClaim") for pod in pods for volume in pod["spec"]["volumes"]]
    assert {claim["claimName"] for claim in mounted if claim} == claims
    assert [service["metadata"]["name"] for service in empty.get("services")] == ["hpo-postgres"]
    assert empty.get("secrets") == []
    empty.kubectl("delete", "--kustomize", ROOT / "k8s", "--timeout=100s")
    kept = [claim["metadata"] for claim in empty.get("persistentvolumeclaims")]
    assert {claim["name"] for claim in kept if "deletionTimestamp" not in claim} == claims


def test_the_job_that_hands_over_the_volumes_needs_only_baseline_pod_security(empty):
    levels = [f"pod-security.kubernetes.io/{mode}=baseline" for mode in ("enforce", "warn")]
    empty.kubectl("label", "--overwrite", "namespace", empty.name, *levels)
    empty.kubectl("apply", "--warnings-as-errors", "--filename", ROOT / "k8s/permissions.yaml")
    (pod,) = eventually(lambda: empty.get("pods"))
    user = job_for(Request("adult")).pod["securityContext"]
    assert pod["spec"]["containers"][0]["command"][1] == "{runAsUser}:{runAsGroup}".format(**user)


@pytest.mark.parametrize("free_gpus", [3, pytest.param(8, marks=pytest.mark.long)])
def test_eight_pods_finish_a_study_from_a_laptop_with_no_data_and_no_database(
    empty, postgres, tmp_path, monkeypatch, free_gpus
):
    url = f"postgresql://hpo@127.0.0.1:{postgres.server.port}/{postgres.name}"
    empty.create("Secret", "hpo-database", stringData={"url": url, "password": PASSWORD})
    empty.kubectl("apply", "--filename", ROOT / "k8s/volumes.yaml")
    empty.kubectl("apply", "--kustomize", ROOT / "k8s")
    (tmp_path / "tiny_study.toml").write_text(STUDY)
    node = tmp_path / "node"
    (node / "data/tables").mkdir(parents=True)
    x = np.random.default_rng(0).normal(size=(300, 4))
    table = {"a": x[:, 0], "b": x[:, 1], "y": x[:, :2].sum(axis=1) > 0, "group": x[:, 2] > 0}
    pd.DataFrame(table | {"$(HPO_STORAGE)": x[:, 3] > 0}).to_csv(
        node / "data/tables/$(PGPASSWORD).csv", index=False
    )

    def run(kubectl, *arguments, real=Kubectl.run, **stdin):
        """`kubectl exec` needs a kubelet."""
        if arguments[:4] != ("exec", "deployment/hpo-shell", "--", "hpo"):
            return real(kubectl, *arguments, **stdin)
        ran = hpo(*arguments[4:], "--storage", postgres.url)
        if ran.status:
            raise KubectlError(ran.err)
        return ran.out

    monkeypatch.setattr(Kubectl, "run", run)
    monkeypatch.setattr("hpo.run.cluster.POLL_SECONDS", 4)
    options = "--workers=8", "--gpus=0", "--trials=8", "--set=train.epochs=2", "--set=search.population=2"
    with launching(empty, "--study", tmp_path / "tiny_study.toml", *options) as launched:
        pods = empty.workers(8)
        empty.report(pods[0], "Running", {"running": {}})
        # A Pod that had to wait for a GPU finds the study done, and must still succeed.
        workers = empty.run(pods[:free_gpus], node) + empty.run(pods[free_gpus:], node)
        assert [worker.returncode for worker in workers] == [0] * 8, workers
        for pod in pods:
            empty.report_exit(pod, 0)
        ran = launched.result(timeout=120)

    study = StoredStudy.open("tiny_study", Workspace(postgres.url))
    assert (study.queue.counts().complete, study.file.train.epochs, study.definition.population) == (8, 2, 8)
    assert any((node / "shared/artifacts").iterdir())
    assert (ran.status, ran.out) == (0, hpo("front", "--study=tiny_study", "--storage", postgres.url).out)
    assert "Zq7" in PASSWORD
    assert "Zq7" not in str([ran, pods, workers, study.queue.definition])


def test_what_the_namespace_lacks_is_named_before_anything_is_submitted(empty):
    ran = hpo(*LAUNCH, "--study=adult")
    assert ran.status == 2
    assert "the Secret hpo-database and the PersistentVolumeClaim hpo-data and" in ran.err
    empty.create("Secret", "hpo-database", stringData={"URL": "x"})
    assert "the key 'url' in the Secret hpo-database" in hpo(*LAUNCH, "--study=adult").err
    assert empty.get("jobs") == []


def test_someone_who_may_not_read_secrets_can_launch(cluster, monkeypatch):
    cluster.kubectl("create", "role", "run", "--verb=get,create", "--resource=jobs,persistentvolumeclaims")
    cluster.kubectl("create", "rolebinding", "run", "--role=run", "--user=researcher")
    monkeypatch.setenv("KUBECONFIG", cluster.environment("researcher")["KUBECONFIG"])
    submit(job_for(Request("celeba_fr"), workers=1, gpus=4), Kubectl())
    (pod,) = cluster.workers(1)
    assert pod["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "4"


def test_a_relaunch_joins_or_scales_a_running_job_and_replaces_one_that_ended(cluster):
    def launched(trials, workers=None):
        return submit(job_for(Request("adult", trials=trials), workers=workers), Kubectl(cluster.name))

    first = launched(10, workers=1)
    assert launched(10)["spec"]["parallelism"] == 1
    assert launched(10, workers=2)["metadata"]["uid"] == first["metadata"]["uid"]
    with pytest.raises(
        InputError, match=f"already running with other options.*{cluster.name} delete job hpo-"
    ):
        launched(20)
    for pod in cluster.workers(2):
        cluster.report_exit(pod, 0)
    eventually(lambda: ending(cluster.get("jobs")[0]))
    launched(20, workers=1)
    assert "--trials=20" in cluster.workers(1)[0]["spec"]["containers"][0]["args"]


def test_disruptions_cost_no_retry(cluster):
    submit(job_for(Request("adult"), workers=3), Kubectl())
    evicted, stopped, crashed = cluster.workers(3)
    cluster.report_exit(evicted, 137, conditions=[{"type": "DisruptionTarget", "status": "True"}])
    cluster.report_exit(stopped, 143)
    cluster.report_exit(crashed, 1)
    # The controller takes its finaliser off each Pod that it has accounted for.
    ended = "pods", "--field-selector=status.phase=Failed"
    eventually(lambda: not any("finalizers" in pod["metadata"] for pod in cluster.get(*ended)))
    eventually(lambda: not cluster.get("jobs")[0]["status"]["uncountedTerminatedPods"])
    (job,) = cluster.get("jobs")
    assert (job["status"]["failed"], ending(job)) == (1, None)


def test_a_wrong_configuration_fails_the_job_at_once_and_launch_says_why(cluster, tmp_path, monkeypatch):
    said = []
    monkeypatch.setattr("hpo.run.progress.Display.say", lambda _, text: said.append(text))
    with launching(cluster, "--study=adult", "--workers=3") as launched:
        unplaced, imageless, refused = cluster.workers(3)
        no_node = {"type": "PodScheduled", "status": "False", "message": "Insufficient nvidia.com/gpu"}
        cluster.report(unplaced, "Pending", conditions=[no_node])
        cluster.report(
            imageless, "Pending", {"waiting": {"reason": "ErrImagePull", "message": "[not found]"}}
        )
        eventually(lambda: len(said) == 2)
        cluster.report_exit(refused, 2, "Reading the data\nError: The table has no column 'y'.\n")
        ran = launched.result(timeout=120)
    assert sorted(said) == [
        "A worker cannot start (ErrImagePull): [not found]",
        "A worker is waiting for a node: Insufficient nvidia.com/gpu",
    ]
    assert ran.status == 2
    assert ran.err.endswith("Error: The workers refused to start. The table has no column 'y'.\n")


def test_a_pod_that_waits_for_a_mount_is_explained_by_its_own_events(cluster):
    job = SubmittedJob(submit(job_for(Request("adult"), workers=1), Kubectl()), "adult", Kubectl())
    (pod,) = cluster.workers(1)
    cluster.report(pod, "Pending", {"waiting": {"reason": "ContainerCreating"}})
    for name, uid in {"ours": pod["metadata"]["uid"], "theirs": "0"}.items():
        about = {"kind": "Pod", "namespace": cluster.name, "name": name, "uid": uid}
        cluster.create(
            "Event", name, involvedObject=about, type="Warning", reason="FailedMount", message=name
        )
    assert job.look().news == ["A worker cannot start (FailedMount): ours"]


@pytest.fixture
def stored():
    """The studies that the shell Pod lists."""
    return []


@pytest.fixture
def shell(cluster, stored, tmp_path, monkeypatch):
    """Its commands run on this machine, in a folder of their own. Gives the folder for the code."""
    cluster.kubectl("apply", "--filename", ROOT / "k8s/shell.yaml")
    env = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "HPO_CODE": str(tmp_path / "code")}

    def in_shell(_, *command, stdin=b""):
        if command[:2] == ("hpo", "status"):
            return json.dumps([{"study": name} for name in stored])
        return subprocess.check_output(command, input=stdin, env=env, cwd=tmp_path).decode()

    monkeypatch.setattr(Kubectl, "in_shell", in_shell)
    (tmp_path / "laptop").mkdir()
    monkeypatch.chdir(tmp_path / "laptop")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return tmp_path / "code"


def test_each_study_keeps_the_code_that_it_was_launched_with(cluster, shell, stored):
    def launched(name, source):
        Path("sent_metric.py").write_text(source)
        request = Request("earlier", name=name, settings={"metrics.utility": "sent_metric:hits"})
        submit(job_for(request, workers=1), Kubectl())

    (leftover := shell / "first/sent_metric/__init__.py").parent.mkdir(parents=True)
    leftover.touch()
    launched("first", "hits = 1")
    stored.append("first")
    with pytest.raises(InputError, match="already running with other options or code"):
        launched("first", "hits = 2")
    cluster.kubectl("delete", "jobs", "--all")
    with pytest.raises(InputError, match=r"already exists, with another sent_metric\.py"):
        launched("first", "hits = 2")
    launched("first", "hits = 1")
    launched("second", "hits = 2")
    sent = {str(file.relative_to(shell)): file.read_text() for file in shell.rglob("*.py")}
    assert sent == {"first/sent_metric.py": "hits = 1", "second/sent_metric.py": "hits = 2"}


def test_a_package_that_the_workers_lack_is_refused_if_their_image_is_the_shells(cluster, shell):
    Path("needy_metric.py").write_text("import numpy, not_in_the_image")
    request = Request("stored", settings={"metrics.utility": "needy_metric:hits"})
    with pytest.raises(InputError, match="imports not_in_the_image, which the workers lack"):
        submit(job_for(request), Kubectl())
    assert cluster.get("jobs") == []
    submit(job_for(request, image="another:1", workers=1), Kubectl())
    assert len(cluster.get("jobs")) == 1


def test_a_cluster_out_of_reach_is_one_message(empty, tmp_path, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        config = write_kubeconfig(tmp_path / "config", deaf.getsockname()[1], token="none")
        monkeypatch.setenv("KUBECONFIG", str(config))
        ran = hpo(*LAUNCH, "--study=adult")
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert "refused" in ran.err
