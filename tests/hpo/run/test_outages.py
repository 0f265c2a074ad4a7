"""Status 2 fails a whole Kubernetes Job, so it is kept for what is as wrong at the next try."""

import errno
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub.errors import LocalEntryNotFoundError

from hpo.run.outages import is_outage
from storage import Counts, StorageError
from tests.support.command import hpo
from tests.support.ports import free_port
from tests.support.postgres import Postgres
from tests.support.queues import claim, join
from tests.support.tiny import tiny_table
from trainers.cache import cached_rows
from trainers.errors import InputError
from trainers.inputs.backbone import Backbone
from trainers.settings import ModelSettings


@pytest.fixture
def worker_on_s3(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("boto3.DEFAULT_SESSION", None)

    def run(endpoint, **more):
        environment = {
            "HPO_ARTIFACTS": "s3://trials",
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": "key",
            "AWS_SECRET_ACCESS_KEY": "secret",
            "AWS_MAX_ATTEMPTS": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }
        for name, value in (environment | more).items():
            monkeypatch.setenv(name, value)
        return hpo("worker", "--study", tiny_table(tmp_path))

    return run


@pytest.mark.parametrize(("answer", "status"), [(503, 1), (500, 1), (429, 1), (403, 2), (404, 2)])
def test_s3_that_is_overloaded_is_an_outage_and_one_that_refuses_is_not(worker_on_s3, answer, status):
    class Handler(BaseHTTPRequestHandler):
        def do_PUT(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(answer)
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_DELETE = do_PUT
        protocol_version = "HTTP/1.1"

        def end_headers(self):
            self.close_connection = True
            super().end_headers()

        def handle_expect_100(self):
            self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            return True

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        ran = worker_on_s3(f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    assert ran.status == status
    assert f"Cannot write to s3://trials: An error occurred ({answer})" in ran.err


def test_s3_that_is_down_is_an_outage(worker_on_s3):
    ran = worker_on_s3(f"http://key:Zq7@127.0.0.1:{free_port()}")
    assert ran.status == 1
    assert "Could not connect" in ran.err
    assert "Zq7" not in ran.err


@pytest.mark.parametrize(
    ("endpoint", "more", "message"),
    [
        ("127.0.0.1:{port}", {}, "with its scheme"),
        ("key:Zq7@127.0.0.1:{port}", {}, "with its scheme"),
        ("s3://127.0.0.1:{port}", {}, "with its scheme"),
        ("http://127.0.0.1:port", {}, "not a URL"),
        ("http://127.0.0.1:{port}", {"AWS_PROFILE": "absent"}, "(absent) could not be found"),
        ("http://127.0.0.1:{port}", {"AWS_DEFAULT_REGION": "no where"}, "no where"),
    ],
)
def test_wrong_s3_settings_are_named(worker_on_s3, endpoint, more, message):
    ran = worker_on_s3(endpoint.format(port=free_port()), **more)
    assert ran.status == 2
    assert message in ran.err
    assert "Zq7" not in ran.err


def test_a_result_waits_for_a_read_only_postgres_to_take_writes(postgres, tmp_path):
    queue = join(postgres.url, tmp_path)
    (held,) = claim(queue)
    admin, setting = Postgres(postgres.server, "postgres"), "default_transaction_read_only"
    admin.sql(f"ALTER DATABASE {postgres.name} SET {setting} = on")
    admin.sql(
        f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{postgres.name}'"
    )
    with pytest.raises(StorageError, match="read-only") as raised:
        queue.heartbeat()
    assert is_outage(raised.value)

    # The connection that is open stays read-only, as one to a demoted server does.
    admin.sql(f"ALTER DATABASE {postgres.name} RESET {setting}")
    assert queue.finish(held, [1, 1], {})
    assert queue.counts() == Counts(complete=1)


def answered(status):
    error = OSError(f"HTTP {status}")
    error.response = SimpleNamespace(status_code=status)
    return error


@pytest.mark.parametrize(
    ("backbone", "error", "offline", "passes"),
    [
        ("resnet18", LocalEntryNotFoundError("no connection"), False, True),
        ("resnet18", answered(503), False, True),
        ("resnet18", LocalEntryNotFoundError("offline"), True, False),
        ("hf-hub:timm/absent", answered(404), False, False),
        ("resnet18.no_such_tag", RuntimeError("never reached"), False, False),
    ],
)
def test_a_failed_download_is_an_outage_unless_its_name_is_wrong(
    monkeypatch, backbone, error, offline, passes
):
    def download(*_, **__):
        raise error

    monkeypatch.setattr("timm.create_model", download)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", offline)
    with pytest.raises(InputError, match="cannot be loaded") as raised:
        Backbone(ModelSettings(backbone=backbone))
    assert is_outage(raised.value) == passes


@pytest.mark.parametrize(
    ("number", "passes"), [(errno.ENOSPC, True), (errno.ESTALE, True), (errno.EACCES, False)]
)
def test_a_full_or_lost_disk_is_an_outage_and_a_forbidden_one_is_not(tmp_path, monkeypatch, number, passes):
    def refuse(*_, **__):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("pathlib.Path.mkdir", refuse)
    with pytest.raises(InputError, match=os.strerror(number)) as raised:
        cached_rows(tmp_path, "key", 1, list, doing="nothing")
    assert is_outage(raised.value) == passes
