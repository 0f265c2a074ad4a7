"""A user with a copy of k8s/, who types the commands of docs/how-to/cluster.md."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from tempfile import NamedTemporaryFile

import pytest
import yaml

from tests.cluster.clusters import IMAGE, one_node
from tests.support.needs import ROOT

PATIENCE = 1800


class User:
    def __init__(self, cluster, folder):
        self.cluster, self.folder = cluster, folder

    @contextmanager
    def starting(self, commands):
        """Yields the process, and a function that gives all that it has printed so far."""
        with NamedTemporaryFile("r") as log, open(log.name, "a") as output:  # noqa: PTH123
            process = subprocess.Popen(
                [*self.cluster.as_user, "bash", "-euo", "pipefail", "-c", commands],
                cwd=self.folder,
                env=self.cluster.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

            def printed():
                log.seek(0)
                return log.read()

            try:
                yield process, printed
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                print(f"$ {commands}\n{printed()}")

    def run(self, commands, status=0):
        with self.starting(commands) as (process, printed):
            assert process.wait(PATIENCE) == status, printed()
            return printed()

    def shell(self, command):
        return self.run(f"kubectl exec deployment/hpo-shell -- {command}")

    def get(self, what):
        command = *self.cluster.as_user, "kubectl", "get", *what.split(), "--output=json"
        found = json.loads(subprocess.check_output(command, env=self.cluster.environment))
        return found.get("items", found)

    def on_node(self, *command):
        subprocess.run([*self.cluster.on_node, *command], check=True)

    def write(self, name, text):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def create(self, kind, name, spec):
        self.write(
            "new.json",
            json.dumps({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec}),
        )
        self.run("kubectl create --filename=new.json")

    def provide(self, claim, mode="ReadWriteMany"):
        """In the node's folder of that name. Like NFS, a hostPath ignores fsGroup; a disk does not."""
        anywhere = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
        place = {"path": f"/var/lib/volumes/{claim}"}
        spec = {
            "accessModes": [mode],
            "capacity": {"storage": "200Gi"},
            "claimRef": {"namespace": "default", "name": claim},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [anywhere]}},
        }
        source = {"hostPath": place | {"type": "Directory"}} if mode == "ReadWriteMany" else {"local": place}
        self.create("PersistentVolume", claim, spec | source)


@pytest.fixture(scope="session")
def cluster():
    with one_node() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def user(cluster, tmp_path_factory):
    """They have named the image, and set what this cluster has: room for one small worker or two."""
    user = User(cluster, tmp_path_factory.mktemp("user"))
    k8s = shutil.copytree(ROOT / "k8s", user.folder / "k8s")
    servers, job = (
        yaml.safe_load((k8s / name).read_text()) for name in ("kustomization.yaml", "worker.yaml")
    )
    servers["images"][0]["newName"] = IMAGE.rpartition(":")[0]
    job["spec"]["parallelism"] = 1
    (worker,) = job["spec"]["template"]["spec"]["containers"]
    worker["image"] = IMAGE
    worker["args"] = ["worker", "--wait=600", "--study=adult", "--trials=4"]
    worker["env"] = [each for each in worker["env"] if each["name"] != "HPO_REQUIRE_GPU"]
    worker["resources"] = {"requests": {"cpu": "300m", "memory": "1Gi"}, "limits": {"memory": "4Gi"}}
    user.write("k8s/kustomization.yaml", yaml.safe_dump(servers))
    user.write("k8s/worker.yaml", yaml.safe_dump(job))
    return user


@pytest.fixture(scope="session")
def page():
    """The blocks of commands under each heading."""
    sections = (ROOT / "docs/how-to/cluster.md").read_text().split("\n## ")
    return {text.partition("\n")[0]: re.findall(r"```sh\n(.*?)```", text, re.DOTALL) for text in sections}
