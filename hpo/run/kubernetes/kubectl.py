"""The cluster, through the user's own kubectl, and so with their context and credentials."""

import json
import re
import subprocess
from dataclasses import dataclass
from typing import Any

from hpo.run.cluster import ClusterError
from trainers.errors import InputError

Object = dict[str, Any]
"""A Kubernetes object, or a part of one, as its JSON has it."""

SHELL = "deployment/hpo-shell"
"""Of k8s/shell.yaml. It sees what the workers see."""

_EXIT = re.compile(r"command terminated with exit code \d+")
"""`kubectl exec` adds this after the command's own last words."""


class KubectlError(ClusterError):
    """kubectl's own words: the cluster is out of reach, or refused."""


@dataclass(frozen=True)
class Kubectl:
    namespace: str | None = None
    """By default, the current one."""

    @property
    def words(self) -> list[str]:
        return ["kubectl", *([f"--namespace={self.namespace}"] if self.namespace else [])]

    def __str__(self) -> str:
        return " ".join(self.words)

    def run(self, *arguments: str, stdin: bytes = b"") -> str:
        try:
            ran = subprocess.run([*self.words, *arguments], input=stdin, capture_output=True, timeout=120)
        except FileNotFoundError:
            raise InputError("kubectl is not installed. Install it, or leave out --on kubernetes.") from None
        except subprocess.TimeoutExpired:
            raise KubectlError(
                f"kubectl {arguments[0]} got no answer. Check `kubectl cluster-info`."
            ) from None
        if ran.returncode:
            last = _EXIT.sub("", ran.stderr.decode(errors="replace")).strip().rpartition("\n")[2]
            raise KubectlError(f"kubectl {arguments[0]} failed: {last}")
        return ran.stdout.decode()

    def in_shell(self, *command: str, stdin: bytes = b"") -> str:
        return self.run("exec", *["--stdin"] * bool(stdin), SHELL, "--", *command, stdin=stdin)

    def get(self, kind: str, name: str) -> Object | None:
        return json.loads(self.run("get", kind, name, "--ignore-not-found", "--output=json") or "null")

    def find(self, kind: str, selector: str) -> list[Object]:
        return json.loads(self.run("get", kind, selector, "--output=json"))["items"]
