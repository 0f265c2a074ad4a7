"""docs/how-to/cluster.md from top to bottom. Each test leaves the cluster as the next one needs it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import hpo
from tests.cluster.conftest import PATIENCE
from tests.support.kubernetes import eventually
from tests.support.needs import ROOT

LAUNCH = "hpo launch --on kubernetes --template k8s/worker.yaml"
LOANS = "hpo launch --on kubernetes --study loans/loans.toml --data loans"
TRIALS = 4
STUDY = f"""
[data]
kind = "table"
path = "loans.csv"
target = "repaid"
sensitive = "sex"

[search]
trials = {TRIALS}
"""


def status(user, study):
    return json.loads(user.shell(f"hpo status --study {study} --format json"))


def until(text, process, printed):
    eventually(lambda: text in printed() or process.poll() is not None, PATIENCE)
    assert text in printed()


def accuracy(user, model):
    loans = pd.read_csv(user.folder / "loans/loans.csv")
    return (hpo.load(user.folder / model).predict(loans).prediction == loans.repaid).mean()


def test_install(user, page):
    secret, servers, _ = page["Install"]
    for claim, mode in {
        "hpo-data": "ReadWriteMany",
        "hpo-shared": "ReadWriteMany",
        "database-hpo-postgres-0": "ReadWriteOnce",
    }.items():
        user.on_node("mkdir", "--parents", f"/var/lib/volumes/{claim}")
        user.provide(claim, mode)
    user.run(secret + servers)
    eventually(lambda: [pod["status"]["phase"] for pod in user.get("pods")] == ["Running"] * 3, PATIENCE)
    assert user.shell("id -u") == "1000\n"
    user.shell("python -c 'import boto3, pydicom, transformers, xgboost'")


def test_volumes_that_are_still_roots_are_explained_and_handed_over(user, page):
    said = user.run(f"{LAUNCH} --study adult", status=2)
    assert "kubectl apply -f k8s/permissions.yaml" in said
    assert "HPO_ARTIFACTS" not in said
    user.run(page["Install"][2])


def test_launch(user, page):
    user.write("loans/loans.toml", STUDY)
    user.run(f"cd loans; python {ROOT / 'docs/examples/loans.py'}")
    loans = pd.read_csv(user.folder / "loans/loans.csv", nrows=2000)
    loans[["income", "debt", "job", "sex", "repaid"]].to_csv(user.folder / "loans/loans.csv", index=False)
    assert f"{TRIALS} trials complete" in user.run(page["Launch"][0].strip() + " --workers 2")


def test_worker_yaml_alone(user, page):
    user.run(page["Launch"][1])
    (end, *_) = eventually(lambda: user.get("job hpo-worker")["status"].get("conditions"), PATIENCE)
    assert end["type"] == "SuccessCriteriaMet"
    assert status(user, "adult")["complete"] == 4


def test_results(user, page):
    user.run(page["Fetch the results"][0])
    assert "loans" in (user.folder / "report.html").read_text()
    assert any((user.folder / "report-tables").iterdir())
    assert accuracy(user, "model") > 0.7


def test_dashboard(user, page):
    with user.starting(page["Fetch the results"][1]) as forwarding:
        until("Forwarding from 127.0.0.1:8080", *forwarding)
        listed = json.loads(user.run("curl --silent --fail http://127.0.0.1:8080/api/studies"))
    assert {study["study_name"] for study in listed["study_summaries"]} == {"adult", "loans"}


def test_own_estimator(user, page):
    shutil.copytree(Path(__file__).with_name("own_code"), user.folder, dirs_exist_ok=True)
    user.write(".env", "TOKEN=stays-here")
    assert f"{TRIALS} trials complete" in user.run(page["Your own code"][0])
    sent = user.shell("find code/boosted -type f -not -name '*.pyc' -printf '%P\\n'").split()
    assert sorted(sent) == ["my_models.py", "my_settings/__init__.py", "my_settings/trees.py"]
    user.write("my_settings/trees.py", "COUNT = 30")
    assert "already exists, with another my_settings/trees.py" in user.run(page["Your own code"][0], status=2)


def test_own_backbone_and_a_package_that_the_image_lacks(user, page):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(2, size=(300, 2)), columns=["bright", "site"])
    table["file"] = [f"{row}.png" for row in table.index]
    user.write("scans/labels.csv", table.to_csv(index=False))
    for file, bright in zip(table.file, table.bright, strict=True):
        Image.fromarray(random.integers(100 + 150 * bright, size=(32, 32, 3), dtype="uint8")).save(
            user.folder / "scans" / file
        )
    user.run("tar -c scans | kubectl exec -i deployment/hpo-shell -- tar -C /data -x")

    launch = f"{LAUNCH} --study scans/scans.toml --data scans"
    assert "imports house_layers, which the workers lack" in user.run(launch, status=2)
    assert not [job for job in user.get("jobs") if "scans" in job["metadata"]["name"]]

    # The node reaches no index, so the package is a file.
    wheel = "/tmp/house/house_layers-1-py2.py3-none-any.whl"
    user.run("(cd house && python -m hatchling build --target wheel --directory .)")
    user.run("tar -c house | kubectl exec -i deployment/hpo-shell -- tar -C /tmp -x")
    user.run(page["Your own code"][1].replace("imbalanced-learn", wheel))
    assert "2 trials complete" in user.run(launch)
    assert "reproduced its test figures" in user.shell("hpo export --study scans --out scans")


def test_a_new_secret_reaches_the_shell(user, page):
    user.write("cluster.env", "HF_HUB_OFFLINE=1")
    user.run(page["Keys, S3, and clusters without internet access"][0])
    user.run("kubectl rollout status deployment/hpo-shell")
    eventually(lambda: len(user.get("pods --selector app.kubernetes.io/component=shell")) == 1)
    assert user.shell("printenv HF_HUB_OFFLINE") == "1\n"


def test_a_deleted_pod_and_kill_9_lose_no_trial(user):
    def in_mid_trial(but=None):
        (pod,) = eventually(lambda: set(user.shell("ls busy").split()) - {but}, PATIENCE)
        assert status(user, "patient")["running"]
        return pod

    user.shell("mkdir busy")
    own = "--set train.method=patient:fit --set metrics.utility=patient:hits"
    with user.starting(f"{LOANS} --name patient --template k8s/worker.yaml {own}") as (launch, printed):
        user.run(f"kubectl delete pod {(deleted := in_mid_trial())}")
        killed = in_mid_trial(but=deleted)
        container = user.get(f"pod {killed}")["status"]["containerStatuses"][0]["containerID"]
        user.on_node("ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=9", container.partition("//")[2])
        until("A worker was killed by SIGKILL (status 137).", launch, printed)
        user.shell("touch go-on")
        assert launch.wait(PATIENCE) == 0
    counts = status(user, "patient")
    assert (counts["complete"], counts["failed"]) == (TRIALS, 0)
    (job,) = (job for job in user.get("jobs") if "patient" in job["metadata"]["name"])
    assert job["status"]["failed"] == 1, "only kill -9 costs a retry"


def test_too_little_memory_is_explained(user):
    job = (user.folder / "k8s/worker.yaml").read_text().replace("backoffLimit: 32", "backoffLimit: 0")
    user.write(
        "small.yaml", job.replace("memory: 4Gi", "memory: 32Mi").replace("memory: 1Gi", "memory: 32Mi")
    )
    said = user.run(f"{LOANS} --name small --template small.yaml", status=1)
    assert "A worker ran out of memory (its limit: 32Mi)." in said


def test_a_volume_that_cannot_be_bound_or_mounted_is_explained(user):
    claim = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    user.create("PersistentVolumeClaim", "elsewhere", claim)
    user.write(
        "elsewhere.yaml",
        (user.folder / "k8s/worker.yaml").read_text().replace("claimName: hpo-data", "claimName: elsewhere"),
    )
    with user.starting(f"{LOANS} --name elsewhere --template elsewhere.yaml") as launch:
        until("The claim elsewhere has no volume: no persistent volumes available", *launch)
        user.provide("elsewhere")
        until("/var/lib/volumes/elsewhere is not a directory", *launch)


def test_a_new_install_after_removal_has_the_studies_with_their_weights(user, page):
    user.run(page["Remove"][0])
    eventually(lambda: not user.get("all --selector app.kubernetes.io/name=fairfront"), PATIENCE)
    user.run("".join(page["Install"][1:]))
    said = user.run(f"{LAUNCH} --study boosted --data loans --trials {TRIALS + 1}")
    assert f"{TRIALS + 1} trials complete" in said
    user.shell("hpo export --study boosted --trial 0 --out boosted")
    user.run("kubectl exec deployment/hpo-shell -- tar -c boosted | tar -x")
    assert accuracy(user, "boosted") > 0.7


def test_deleting_the_data_too_leaves_nothing(user, page):
    user.run("".join(page["Remove"]))
    left = {each["metadata"]["name"] for each in user.get("all,persistentvolumeclaims,secrets")}
    assert left == {"kubernetes", "elsewhere"}
