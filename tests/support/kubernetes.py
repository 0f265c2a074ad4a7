"""A real Kubernetes control plane on loopback, and a stand-in for the kubelet that it lacks."""

import json
import os
import re
import secrets
import subprocess
import sys
import time
from base64 import b64decode
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

from tests.support.needs import program
from tests.support.ports import free_port


def eventually(found, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := found()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.5)
    return result


def write_kubeconfig(path, port, token="", authority="", namespace="default"):
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(authority)}
    context = {"cluster": "test", "user": "test", "namespace": namespace}
    config = {
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": context}],
    }
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **config}))
    return path


@contextmanager
def _serving(folder, name, options):
    with (folder / f"{name}.log").open("w") as log:
        process = subprocess.Popen([program(name), *options.split()], cwd=folder, stdout=log, stderr=log)
    try:
        yield
    finally:
        process.kill()
        process.wait()


class ControlPlane(ExitStack):
    """etcd, the API server and the controllers. With no scheduler and no kubelet, Pods stay Pending."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.port = folder, free_port()
        self.tokens = {"admin": secrets.token_hex(), "researcher": secrets.token_hex()}

    def start(self):
        folder = self.folder
        subprocess.run([program("openssl"), "genrsa", "-out", "accounts.key", "2048"], cwd=folder, check=True)
        (folder / "tokens.csv").write_text(
            "{admin},admin,1,system:masters\n{researcher},researcher,2\n".format(**self.tokens)
        )
        etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        options = f"""--listen-client-urls={etcd} --advertise-client-urls={etcd} --listen-peer-urls={peer}
            --initial-advertise-peer-urls={peer} --initial-cluster=default={peer} --unsafe-no-fsync"""
        self.enter_context(_serving(folder, "etcd", options))
        options = f"""--etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
            --secure-port={self.port} --endpoint-reconciler-type=none --cert-dir=certificates
            --token-auth-file=tokens.csv --authorization-mode=RBAC --service-cluster-ip-range=10.0.0.0/24
            --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
            --service-account-issuer=test"""
        self.enter_context(_serving(folder, "kube-apiserver", options))
        admin = Namespace(self, "default")
        eventually(lambda: admin.kubectl("get", "--raw=/readyz", check=False) == "ok")
        options = """--kubeconfig=default.admin.json --secure-port=0 --leader-elect=false
            --controllers=job,serviceaccount,garbagecollector,deployment,replicaset,statefulset"""
        self.enter_context(_serving(folder, "kube-controller-manager", options))

    def namespace(self):
        """A new one, which admits only Pods that meet the restricted Pod Security Standard."""
        namespace = Namespace(self, f"test-{uuid4().hex[:8]}")
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        namespace.create("Namespace", namespace.name, labels=labels)
        eventually(lambda: namespace.get("serviceaccounts"))
        return namespace


class Namespace:
    def __init__(self, plane, name):
        self.plane, self.name = plane, name

    def environment(self, user="admin"):
        """With this, kubectl can reach this control plane and no other."""
        plane = self.plane
        path, authority = (
            plane.folder / f"{self.name}.{user}.json",
            plane.folder / "certificates/apiserver.crt",
        )
        if not path.exists():
            write_kubeconfig(path, plane.port, plane.tokens[user], authority, self.name)
        return {
            "KUBECONFIG": str(path),
            "KUBECACHEDIR": str(plane.folder / "cache"),
            "PATH": os.pathsep.join([str(Path(program("kubectl")).parent), os.environ["PATH"]]),
        }

    def kubectl(self, *arguments, stdin="", check=True):
        ran = subprocess.run(
            ["kubectl", *arguments], input=stdin, env=self.environment(), capture_output=True, text=True
        )
        assert not (check and ran.returncode), ran.stderr
        return ran.stderr if ran.returncode else ran.stdout

    def get(self, *arguments):
        found = json.loads(self.kubectl("get", *arguments, "--output=json"))
        return found.get("items", found)

    def create(self, kind, name, labels=None, **fields):
        manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": labels}, **fields}
        self.kubectl("create", "--filename=-", stdin=json.dumps(manifest))

    def workers(self, count):
        """The workers' Pending Pods, once there are this many."""
        selectors = "--selector=app.kubernetes.io/component=worker", "--field-selector=status.phase=Pending"
        return eventually(lambda: len(pods := self.get("pods", *selectors)) == count and pods)

    def report(self, pod, phase, state=None, **status):
        """Set a Pod's status, as its kubelet would."""
        container = {"name": "worker", "state": state, "image": "", "imageID": "", "ready": False}
        status |= {"phase": phase, "containerStatuses": [container] if state else None}
        patch = json.dumps({"status": status})
        self.kubectl("patch", "pod", pod["metadata"]["name"], "--subresource=status", f"--patch={patch}")

    def report_exit(self, pod, status, log="", **fields):
        state = {"exitCode": status, "reason": "Error" if status else "Completed", "message": log[-2048:]}
        self.report(pod, "Failed" if status else "Succeeded", {"terminated": state}, **fields)

    def run(self, pods, node):
        """Each Pod's command, arguments and environment as a local process. Volumes are folders of `node`."""
        processes = [self._start(pod, node) for pod in pods]
        try:
            logs = [process.communicate(timeout=600)[1] for process in processes]
        finally:
            for process in processes:
                process.kill()
        return [
            subprocess.CompletedProcess(process.args, process.returncode, stderr=log)
            for process, log in zip(processes, logs, strict=True)
        ]

    def _start(self, pod, node):
        (container,) = pod["spec"]["containers"]
        volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
        mounts = {mount["mountPath"]: node / mount["name"] for mount in container["volumeMounts"]}
        for folder in mounts.values():
            folder.mkdir(exist_ok=True)
            for item in volumes[folder.name].get("downwardAPI", {}).get("items", []):
                text = pod["metadata"]["annotations"][item["fieldRef"]["fieldPath"].split("'")[1]]
                if not (folder / item["path"]).exists():
                    (folder / item["path"]).write_text(text, encoding="utf-8")

        def mounted(text):
            return re.sub(rf"(?<![^=\"])({'|'.join(mounts)})\b", lambda path: str(mounts[path[0]]), text)

        def expanded(text):
            return re.sub(r"\$\$|\$\((\w+)\)", lambda m: env.get(m[1], m[0]) if m[1] else "$", text)

        env = {each["name"]: mounted(self._value(each)) for each in container["env"]}
        image = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "HOME": str(node / "tmp")}
        command = [mounted(expanded(word)) for word in container["command"] + container["args"]]
        return subprocess.Popen(command, env=image | env, cwd=node / "tmp", stderr=subprocess.PIPE, text=True)

    def _value(self, variable):
        match variable:
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                return b64decode(self.get("secret", name)["data"][key]).decode()
            case {"valueFrom": {"resourceFieldRef": {"resource": "requests.cpu"}}}:
                return "1"  # This machine cannot grant what the Pod requests.
        return variable["value"]
