"""SeaweedFS's S3 server on loopback, with made-up credentials."""

import json
import os
import subprocess
import time

import pytest

from tests.support.needs import program
from tests.support.ports import free_port


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """An empty bucket that HPO_ARTIFACTS names. Yields a function that lists its keys."""
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    folder = tmp_path / "s3"
    folder.mkdir()
    keys = {"accessKey": "test-key", "secretKey": "test-secret"}
    identity = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": keys["accessKey"],
        "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
        "HPO_ARTIFACTS": "s3://trials",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(boto3, "DEFAULT_SESSION", None)

    options = (
        "-dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=16 "
        "-volume.minFreeSpace=0 -filer.localSocket=filer.sock "
        "-s3 -s3.config=s3.json -s3.port.iceberg=0 -s3.localSocket=s3.sock"
    )
    command = [
        program("weed"),
        "server",
        *options.split(),
        *(f"-{key}={port}" for key, port in ports.items()),
    ]
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        client = boto3.client("s3", config=Config(retries={"total_max_attempts": 1}))
        for _ in range(600):
            try:
                client.create_bucket(Bucket="trials")
                break
            except (BotoCoreError, ClientError):
                time.sleep(0.1)
        else:
            pytest.fail((folder / "log").read_text())
        yield lambda: [item["Key"] for item in client.list_objects_v2(Bucket="trials").get("Contents", [])]
    finally:
        server.kill()
        server.wait()
