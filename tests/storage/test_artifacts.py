import resource
import signal

import pytest
from optuna.artifacts import download_artifact, get_all_artifact_meta

from storage import ArtifactError, artifact_of, artifacts, connect
from tests.support.queues import claim, join


def test_optuna_finds_and_downloads_a_trials_artifact(tmp_path):
    queue, store = join(None, tmp_path), artifacts(tmp_path)
    artifact = store.put(b"weights")
    queue.finish(claim(queue)[0], [1, 1], {}, {"model.safetensors": artifact})

    (trial,) = queue.trials()
    (meta,) = get_all_artifact_meta(trial, storage=connect(None, tmp_path).optuna)
    download_artifact(artifact_store=store.store, artifact_id=meta.artifact_id, file_path=tmp_path / "copy")
    assert (meta.filename, (tmp_path / "copy").read_bytes()) == ("model.safetensors", b"weights")
    assert artifact_of(trial, "model.safetensors") == artifact

    queue.detach(trial, artifact)
    assert artifact_of(join(None, tmp_path).trials()[0], "model.safetensors") is None


def test_a_damaged_or_missing_artifact_is_refused(tmp_path):
    store = artifacts(tmp_path)
    artifact = store.put(b"weights")
    (tmp_path / "artifacts" / artifact).write_bytes(b"weig")
    with pytest.raises(ArtifactError, match="damaged"):
        store.get(artifact)
    store.remove(artifact)
    with pytest.raises(ArtifactError, match="HPO_HOME or HPO_ARTIFACTS"):
        store.get(artifact)


def test_a_full_disk_leaves_no_partial_file(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(ArtifactError, match="Cannot write to"):
            artifacts(tmp_path).put(bytes(2**21))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list((tmp_path / "artifacts").iterdir()) == []


@pytest.mark.parametrize("place", ["s3://bucket/prefix", "gs://bucket", "s3://key:Zq7@bucket"])
def test_a_place_that_is_no_folder_or_bucket_is_refused(tmp_path, monkeypatch, place):
    monkeypatch.setenv("HPO_ARTIFACTS", place)
    with pytest.raises(ArtifactError, match="must be a folder, or s3://BUCKET") as raised:
        artifacts(tmp_path)
    assert "Zq7" not in str(raised.value)


def test_artifacts_go_to_s3_and_come_back(bucket, tmp_path, monkeypatch):
    store = artifacts(tmp_path)
    artifact = store.put(b"weights")
    assert (bucket(), artifacts(tmp_path / "elsewhere").get(artifact)) == ([artifact], b"weights")
    store.remove(artifact)
    assert bucket() == []
    with pytest.raises(ArtifactError, match="is not in s3://trials"):
        store.get(artifact)

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    monkeypatch.setattr("boto3.DEFAULT_SESSION", None)
    with pytest.raises(ArtifactError, match=r"Cannot write to s3://trials.*Signature"):
        artifacts(tmp_path).check()
