"""Hand a Job to the cluster, or join the one that is there."""

import json
from collections.abc import Iterator

from hpo.run.kubernetes.job import SETTINGS, Job
from hpo.run.kubernetes.kubectl import Kubectl, KubectlError, Object
from trainers.errors import InputError


def submit(job: Job, kubectl: Kubectl) -> Object:
    """The Job as the cluster has it. One that has ended is replaced, and one that runs is never stopped."""
    if absent := list(dict.fromkeys(_absent(job.pod, kubectl))):
        raise InputError(
            f"The workers could not start, as this namespace lacks {' and '.join(absent)}. "
            "Give --namespace, or set it up as in docs/how-to/cluster.md."
        )
    if (old := kubectl.get("job", job.name)) and not ending(old):
        return _join(job, old, kubectl)
    job.code.send(kubectl, image=job.pod["containers"][0].get("image"))
    if old:
        # A Job's Pod template cannot change. Its results are in the database.
        kubectl.run("delete", "job", job.name)
    manifest = json.dumps(job.manifest).encode()
    return json.loads(kubectl.run("create", "--filename=-", "--output=json", stdin=manifest))


def ending(job: Object) -> Object | None:
    """The condition that says how the Job ends, which is known before its last Pod has gone."""
    ends = "Complete", "SuccessCriteriaMet", "Failed", "FailureTarget"
    conditions = job.get("status", {}).get("conditions", [])
    return next((each for each in conditions if each["type"] in ends and each["status"] == "True"), None)


def _join(job: Job, running: Object, kubectl: Kubectl) -> Object:
    if (
        running["metadata"].get("annotations", {}).get(SETTINGS)
        != job.manifest["metadata"]["annotations"][SETTINGS]
    ):
        raise InputError(
            f"{job.study} is already running with other options or code, and a Job cannot be changed. "
            f"Stop it with `{kubectl} delete job {job.name}`, which loses no finished trial, and launch "
            "again."
        )
    if not job.scales:
        return running
    patch = json.dumps({"spec": {"parallelism": job.workers}})
    return json.loads(kubectl.run("patch", "job", job.name, f"--patch={patch}", "--output=json"))


def _absent(pod: Object, kubectl: Kubectl) -> Iterator[str]:
    """The cluster accepts a Job that names these, and then leaves its Pods waiting for ever."""
    needs = [
        ("Secret", reference["name"], reference["key"])
        for variable in pod["containers"][0].get("env", [])
        if (reference := variable.get("valueFrom", {}).get("secretKeyRef")) and not reference.get("optional")
    ] + [
        ("PersistentVolumeClaim", volume["persistentVolumeClaim"]["claimName"], None)
        for volume in pod.get("volumes", [])
        if "persistentVolumeClaim" in volume
    ]
    for kind, name, key in needs:
        try:
            found = kubectl.get(kind, name)
        except KubectlError as error:
            # Many who may run Jobs may not read Secrets.
            if "(Forbidden)" in str(error):
                continue
            raise
        if not found:
            yield f"the {kind} {name}"
        elif key and key not in found.get("data", {}):
            yield f"the key {key!r} in the {kind} {name}"
