"""Pods' statuses as a kubelet writes them. tests/cluster brings most of these about on a real one."""

import pytest

from hpo.run.kubernetes.causes import death, refusal

LOG = "Reading the data\nTrial 3 is complete"


def pod(exit_code, reason="Error", log=LOG, **status):
    ended = {"terminated": {"exitCode": exit_code, "reason": reason, "message": log}}
    containers = [{"name": "a-proxy", "state": {"running": {}}}, {"name": "worker", "state": ended}]
    return {
        "spec": {"containers": [{"name": "worker", "resources": {"limits": {"memory": "24Gi"}}}]},
        "status": {"phase": "Failed", "containerStatuses": containers, **status},
    }


def test_an_error_is_given_in_the_workers_words():
    assert death(pod(1, log=f"{LOG}\nError: S3 is down.")) == "A worker died (status 1). S3 is down."


@pytest.mark.parametrize(
    ("ended", "cause"),
    [
        (pod(137), "killed by SIGKILL"),
        (pod(139), "killed by SIGSEGV"),
        (pod(137, "OOMKilled"), "ran out of memory (its limit: 24Gi)"),
        (pod(137, conditions=[{"type": "DisruptionTarget", "status": "True", "message": "drain"}]), "drain"),
        (pod(137) | {"status": {"phase": "Failed", "reason": "Evicted", "message": "no disk"}}, "no disk"),
    ],
)
def test_a_killed_worker_is_not_explained_by_its_log(ended, cause):
    assert cause in death(ended)
    assert "Trial 3" not in death(ended)


def test_finishing_and_stopping_on_request_are_no_deaths():
    assert [death(pod(0)), death(pod(143))] == [None, None]


def test_only_the_shared_volume_is_mended_by_permissions_yaml():
    said = refusal(pod(2, log="Error: Cannot write to /shared/a: Permission denied. Or set HPO_ARTIFACTS."))
    assert "permissions.yaml" in said
    assert "HPO_ARTIFACTS" not in said
    unreadable = "Cannot read /data/shared/a.csv: Permission denied."
    assert refusal(pod(2, log=unreadable)) == unreadable
