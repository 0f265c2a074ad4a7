"""k8s/worker.yaml, filled in for one study."""

import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from hpo.config.request import Request
from hpo.run.cluster import REQUIRE_GPU, accelerate_arguments, digest
from hpo.run.kubernetes.code import Code
from hpo.run.kubernetes.kubectl import Object
from hpo.run.kubernetes.spec import STUDY, JobSpec
from trainers.errors import InputError

WORKER = Path(__file__).with_name("worker.yaml")
GPU = "nvidia.com/gpu"
SETTINGS = "fairfront/settings"
"""An annotation: a digest of all that a running Job cannot change."""


@dataclass(frozen=True)
class Job:
    study: str
    manifest: Object
    scales: bool
    """Whether a number of workers was asked for, which a Job that already runs then takes on."""
    code: Code
    """It is not in the manifest: `submit` sends it."""

    @property
    def name(self) -> str:
        return self.manifest["metadata"]["name"]

    @property
    def workers(self) -> int:
        return self.manifest["spec"]["parallelism"]

    @property
    def pod(self) -> Object:
        return self.manifest["spec"]["template"]["spec"]

    def yaml(self) -> str:
        return yaml.safe_dump(self.manifest, sort_keys=False, allow_unicode=True)


def job_for(
    request: Request,
    *,
    workers: int | None = None,
    image: str | None = None,
    gpus: int | None = None,
    template: Path | None = None,
) -> Job:
    """What is not given stays as it is in `template`, by default k8s/worker.yaml. No cluster is asked."""
    manifest, container = _read(template or WORKER)
    order = JobSpec.of(request, _mounts(manifest["spec"]["template"]["spec"], container))
    waits = [argument for argument in container.get("args", []) if str(argument).startswith("--wait=")]
    # Kubernetes replaces $(NAME) in arguments by that variable, which could be the database's password.
    container["args"] = ["worker", *waits, *(argument.replace("$", "$$") for argument in order.arguments)]
    if image:
        container["image"] = image
    if gpus is not None:
        _set_gpus(container, gpus)
    _require_gpu_if_asked_for(container)
    for name, text in order.files.items():
        _carry(manifest["spec"]["template"], container, name, text)

    metadata = manifest.setdefault("metadata", {})
    metadata["name"] = _object_name(order.study)
    metadata.setdefault("annotations", {})[SETTINGS] = digest(
        [manifest["spec"]["template"], order.code.files]
    )
    manifest["spec"]["parallelism"] = count = workers or manifest["spec"].get("parallelism", 1)
    # Left out of the digest, since it matters only when a study is created and a Job can be scaled.
    container["args"].append(f"--workers={count}")
    return Job(order.study, manifest, scales=workers is not None, code=order.code)


def _read(path: Path) -> tuple[Object, Object]:
    """The Job, and its worker's container."""
    try:
        manifest = yaml.safe_load(path.read_text(encoding="utf-8"))
        return manifest, manifest["spec"]["template"]["spec"]["containers"][0]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Correct --template.") from None
    except (yaml.YAMLError, ValueError, LookupError, TypeError):
        raise InputError(f"{path} is not one Job in YAML. Start from a copy of k8s/worker.yaml.") from None


def _mounts(pod: Object, container: Object) -> list[Path]:
    empty = {volume["name"] for volume in pod.get("volumes", []) if "emptyDir" in volume}
    return [
        Path(each["mountPath"]) for each in container.get("volumeMounts", []) if each["name"] not in empty
    ]


def _set_gpus(container: Object, gpus: int) -> None:
    resources = container.setdefault("resources", {})
    for amounts in resources.get("requests", {}), resources.setdefault("limits", {}):
        amounts.pop(GPU, None)
    if gpus:
        resources["limits"][GPU] = gpus
    if gpus > 1:
        container["command"] = ["accelerate", *accelerate_arguments(gpus), *container.get("command", ["hpo"])]


def _require_gpu_if_asked_for(container: Object) -> None:
    variables = container.setdefault("env", [])
    if not int(container.get("resources", {}).get("limits", {}).get(GPU, 0)):
        container["env"] = [each for each in variables if each["name"] != REQUIRE_GPU]
    elif all(each["name"] != REQUIRE_GPU for each in variables):
        variables.append({"name": REQUIRE_GPU, "value": "1"})


def _carry(template: Object, container: Object, name: str, text: str) -> None:
    """The file travels in the Pod's annotations: no second object can outlive it, or change under it."""
    key = f"fairfront/{name}"
    template.setdefault("metadata", {}).setdefault("annotations", {})[key] = text
    item = {"path": name, "fieldRef": {"fieldPath": f"metadata.annotations['{key}']"}}
    template["spec"].setdefault("volumes", []).append({"name": "study", "downwardAPI": {"items": [item]}})
    container.setdefault("volumeMounts", []).append({"name": "study", "mountPath": str(STUDY)})


def _object_name(study: str) -> str:
    """The digest keeps apart studies such as celeba_fr and celeba-fr."""
    return "-".join(["hpo", *re.findall("[a-z0-9]+", study.lower()[:40]), digest(study)[:5]])
