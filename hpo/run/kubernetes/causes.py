"""Why a worker's Pod waits or has died, from its status and the cluster's events."""

import re
import signal
from collections.abc import Iterator

from hpo.run.cluster import last_words
from hpo.run.kubernetes.kubectl import Kubectl, KubectlError, Object

_SIGNALS = {128 + each: each.name for each in signal.Signals}


def waiting(pods: list[Object], kubectl: Kubectl) -> Iterator[str]:
    pending = [pod for pod in pods if pod["status"]["phase"] == "Pending"]
    unexplained = set()
    for pod in pending:
        if (scheduled := _condition(pod, "PodScheduled")).get("status") == "False":
            yield f"A worker is waiting for a node: {scheduled.get('message')}"
        elif "message" in (state := _state(pod).get("waiting", {})):
            yield f"A worker cannot start ({state.get('reason')}): {state['message']}"
        else:
            unexplained.add(pod["metadata"]["uid"])
    if unexplained:
        # Of a volume that cannot be mounted, the status says only ContainerCreating.
        warnings = events(kubectl, "involvedObject.kind=Pod,type=Warning")
        ours = [event for event in warnings if event["involvedObject"].get("uid") in unexplained]
        for reason, message in {event["reason"]: event["message"] for event in ours}.items():
            if reason != "FailedScheduling":
                yield f"A worker cannot start ({reason}): {message}"
    if unplaced := [pod for pod in pending if "nodeName" not in pod["spec"]]:
        yield from _unbound_claims(unplaced[0], kubectl)


def death(pod: Object) -> str | None:
    """None if it lives, has finished, or gives a `refusal`. A killed worker's log does not tell why."""
    state = _state(pod).get("terminated", {})
    status = state.get("exitCode")
    if (disruption := _condition(pod, "DisruptionTarget")).get("status") == "True":
        return f"The cluster stopped a worker: {disruption.get('message') or disruption.get('reason')}"
    if pod["status"].get("reason") and pod["status"]["phase"] == "Failed":
        return f"The node stopped a worker ({pod['status']['reason']}): {pod['status'].get('message')}"
    if status in (None, 0, 2, 128 + signal.SIGTERM):
        return None
    if state.get("reason") == "OOMKilled":
        limit = pod["spec"]["containers"][0].get("resources", {}).get("limits", {}).get("memory", "none")
        return f"A worker ran out of memory (its limit: {limit}). Raise that in a --template."
    if status in _SIGNALS:
        return f"A worker was killed by {_SIGNALS[status]} (status {status})."
    return f"A worker died (status {status}). {_last_words(state)}"


def refusal(pod: Object) -> str | None:
    """What the worker found wrong with its input, if that is how it ended."""
    state = _state(pod).get("terminated", {})
    return _last_words(state) if state.get("exitCode") == 2 else None


def with_remedy(message: str) -> str:
    """A command's advice for a folder that it cannot write is meant for a workstation."""
    remedy = "The Pods' user may not write the shared volume: `kubectl apply -f k8s/permissions.yaml`."
    return re.sub(r"((?<!\w)/shared\b.*Permission denied).*", rf"\1. {remedy}", message, flags=re.DOTALL)


def events(kubectl: Kubectl, fields: str) -> list[Object]:
    """The latest comes last. Whoever may not read them can still follow a Job."""
    try:
        found = kubectl.find("events", f"--field-selector={fields}")
    except KubectlError:
        return []
    return sorted(found, key=lambda event: event.get("lastTimestamp") or event.get("eventTime") or "")


def _unbound_claims(pod: Object, kubectl: Kubectl) -> Iterator[str]:
    for volume in pod["spec"].get("volumes", []):
        if name := volume.get("persistentVolumeClaim", {}).get("claimName"):
            claim = kubectl.get("persistentvolumeclaim", name)
            if claim and claim["status"].get("phase") == "Pending":
                for event in events(kubectl, f"involvedObject.uid={claim['metadata']['uid']}")[-1:]:
                    yield f"The claim {name} has no volume: {event['message']}"


def _condition(pod: Object, kind: str) -> Object:
    return next((each for each in pod["status"].get("conditions", []) if each["type"] == kind), {})


def _state(pod: Object) -> Object:
    """Of the worker's container. A cluster may add others."""
    states = {each["name"]: each.get("state", {}) for each in pod["status"].get("containerStatuses", [])}
    return states.get(pod["spec"]["containers"][0]["name"], {})


def _last_words(state: Object) -> str:
    return with_remedy(last_words(state.get("message", "")))
