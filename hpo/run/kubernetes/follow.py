"""Follow a Job from outside the cluster, reading the study through the Pod of k8s/shell.yaml."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from hpo.run.cluster import Sighting, last_words
from hpo.run.kubernetes.kubectl import Kubectl, KubectlError, Object
from hpo.run.kubernetes.submit import ending
from hpo.run.launch import WorkersDied
from hpo.run.status import Status
from trainers.errors import InputError

SHELL = "deployment/hpo-shell"


@dataclass(frozen=True)
class SubmittedJob:
    """A `hpo.run.cluster.Submitted`."""

    job: Object
    study: str
    kubectl: Kubectl

    @property
    def name(self) -> str:
        return self.job["metadata"]["name"]

    @property
    def title(self) -> str:
        return f"The Job {self.name}"

    @property
    def workers(self) -> int:
        return self.job["spec"]["parallelism"]

    @property
    def stop_command(self) -> str:
        return f"{self.kubectl} delete job {self.name}"

    def look(self) -> Sighting:
        kubectl, uid = self.kubectl, self.job["metadata"]["uid"]
        now = kubectl.get("job", self.name)
        if now is None or now["metadata"]["uid"] != uid:
            raise WorkersDied(f"{self.title} was deleted. The same command goes on from here.")
        pods = kubectl.find("pods", f"--selector=batch.kubernetes.io/controller-uid={uid}")
        if end := ending(now):
            _conclude(self.name, end, pods, kubectl)
            return Sighting(done=True)
        news = [trouble for pod in pods for trouble in _troubles(pod)]
        if not pods:
            events = kubectl.find("events", f"--field-selector=involvedObject.uid={uid},type=Warning")
            news += [event["message"] for event in events[:1]]
        running = any(pod["status"]["phase"] == "Running" for pod in pods)
        return Sighting(news=news, status=self._status() if running else None)

    def _status(self) -> Status | None:
        try:
            row = in_shell(self.kubectl, "status", f"--study={self.study}", "--format=json")
        except KubectlError:
            return None  # The study does not exist until a worker has read the data.
        return Status.of_row(json.loads(row))


def in_shell(kubectl: Kubectl, *arguments: str) -> str:
    """What `hpo` prints for these arguments inside the cluster."""
    return kubectl.run("exec", SHELL, "--", "hpo", *arguments)


def _conclude(name: str, end: Object, pods: list[Object], kubectl: Kubectl) -> None:
    if end["type"] in ("Complete", "SuccessCriteriaMet"):
        return
    for pod in pods:
        if (state := _state(pod).get("terminated")) and state["exitCode"] == 2:
            raise InputError(f"The workers refused to start. {_last_words(state)}")
    raise WorkersDied(f"The Job failed: {end.get('message')}. See `{kubectl} logs job/{name}`.")


def _troubles(pod: Object) -> Iterator[str]:
    for condition in pod["status"].get("conditions", []):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            yield f"A worker is waiting for a node: {condition.get('message')}"
    match _state(pod):
        case {"waiting": {"reason": reason, "message": message}}:
            yield f"A worker cannot start ({reason}): {message}"
        case {"terminated": {"exitCode": status} as state} if status not in (0, 2, 143):
            yield f"A worker died ({state.get('reason')}, status {status}). {_last_words(state)}"


def _state(pod: Object) -> Object:
    return pod["status"].get("containerStatuses", [{}])[0].get("state", {})


def _last_words(state: Object) -> str:
    return last_words(state.get("message", ""))
