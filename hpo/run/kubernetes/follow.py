"""Follow a Job from outside the cluster, reading the study through the Pod of k8s/shell.yaml."""

import json
from dataclasses import dataclass
from statistics import multimode

from hpo.run.cluster import Sighting
from hpo.run.kubernetes import causes
from hpo.run.kubernetes.kubectl import Kubectl, KubectlError, Object
from hpo.run.kubernetes.submit import ending
from hpo.run.launch import WorkersDied
from hpo.run.status import Status
from trainers.errors import InputError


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
        deaths = [death for pod in pods if (death := causes.death(pod))]
        if end := ending(now):
            if end["type"] in ("Complete", "SuccessCriteriaMet"):
                return Sighting(done=True, news=deaths)
            for refusal in filter(None, map(causes.refusal, pods)):
                raise InputError(f"The workers refused to start. {refusal}")
            logs = f"See `{kubectl} logs job/{self.name}`."
            raise WorkersDied(" ".join([f"The Job failed: {end.get('message')}.", *multimode(deaths), logs]))
        news = [*causes.waiting(pods, kubectl), *deaths]
        if not pods:
            warnings = causes.events(kubectl, f"involvedObject.uid={uid},type=Warning")
            news += [event["message"] for event in warnings[:1]]
        running = any(pod["status"]["phase"] == "Running" for pod in pods)
        return Sighting(news=news, status=self._status() if running else None)

    def _status(self) -> Status | None:
        try:
            row = self.kubectl.in_shell("hpo", "status", f"--study={self.study}", "--format=json")
        except KubectlError:
            return None  # The study does not exist until a worker has read the data.
        return Status.of_row(json.loads(row))
