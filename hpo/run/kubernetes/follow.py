"""Follow a Job from outside the cluster, reading the study through the Pod of k8s/shell.yaml."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields

from hpo.run.kubernetes.kubectl import Kubectl, KubectlError, Object
from hpo.run.kubernetes.submit import ending
from hpo.run.launch import WorkersDied
from hpo.run.progress import Display
from storage import Counts
from trainers.errors import InputError

SHELL = "deployment/hpo-shell"
POLL_SECONDS = 10


def follow(job: Object, study: str, kubectl: Kubectl, display: Display) -> None:
    """Return when the Job has succeeded. Whatever holds it up is said once. Leaving early stops nothing."""
    name, uid = job["metadata"]["name"], job["metadata"]["uid"]
    said: set[str] = set()
    while True:
        try:
            now = kubectl.get("job", name)
            if now is None or now["metadata"]["uid"] != uid:
                raise WorkersDied(f"The Job {name} was deleted. The same command goes on from here.")
            pods = kubectl.find("pods", f"--selector=batch.kubernetes.io/controller-uid={uid}")
            if end := ending(now):
                return _conclude(name, end, pods, kubectl)
            news = [trouble for pod in pods for trouble in _troubles(pod)]
            if not pods:
                events = kubectl.find("events", f"--field-selector=involvedObject.uid={uid},type=Warning")
                news += [event["message"] for event in events[:1]]
        except KubectlError as error:
            pods, news = [], [f"{error} The Job goes on; trying again."]
        for line in dict.fromkeys(news):
            if line not in said:
                display.say(line)
        said.update(news)
        if any(pod["status"]["phase"] == "Running" for pod in pods):
            _show_counts(study, kubectl, display)
        time.sleep(POLL_SECONDS)


def in_shell(kubectl: Kubectl, *arguments: str) -> str:
    """What `hpo` prints for these arguments inside the cluster."""
    return kubectl.run("exec", SHELL, "--", "hpo", *arguments)


def _show_counts(study: str, kubectl: Kubectl, display: Display) -> None:
    # The study does not exist until a worker has read the data.
    with suppress(KubectlError):
        status = json.loads(in_shell(kubectl, "status", f"--study={study}", "--format=json"))
        display.trials(Counts(**{each.name: status[each.name] for each in fields(Counts)}), status["budget"])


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
    log = state.get("message", "").strip()
    return log.rpartition("\nError: " if "\nError: " in log else "\n")[2].removeprefix("Error: ")
