"""A real Postgres on loopback. A test asks for `postgres`, and gets an empty database of its own."""

import os
import shutil
import subprocess
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote
from uuid import uuid4

import psycopg2
import pytest

from tests.support.needs import program
from tests.support.ports import free_port

PASSWORD = "Zq7@x/{y}:w#rd?&% 'é$Kv9"
"""Awkward on purpose, so that every test that connects shows that such a password works."""


class Server:
    def __init__(self):
        self.programs = Path(program("pg_ctl", *Path("/usr/lib/postgresql").glob("*/bin"))).resolve().parent
        # Not pytest's folder, which another user may not enter: Postgres refuses to run as root.
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        self.user = "nobody" if os.geteuid() == 0 else None
        self.port = free_port()
        self.running = False
        if self.user:
            shutil.chown(self.folder, self.user)
        (self.folder / "password").write_text(PASSWORD, encoding="utf-8")
        (self.folder / "password").chmod(0o644)
        options = "--username=hpo --pwfile=password --auth=scram-sha-256 --encoding=UTF8 --locale=C --no-sync"
        self._run("initdb", *options.split())

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        if not self.running:
            options = f"-h 127.0.0.1 -p {self.port} -k ''"
            self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)
            self.running = True

    def stop(self, mode="fast"):
        """The mode "immediate" is a crash, from which the next start has to recover."""
        if self.running:
            self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")
            self.running = False

    def database(self):
        name = f"test_{uuid4().hex[:12]}"
        Postgres(self, "postgres").sql(f"CREATE DATABASE {name}")
        return Postgres(self, name)

    def _run(self, name, *arguments):
        command = [self.programs / name, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)


@dataclass(frozen=True)
class Postgres:
    server: Server
    name: str

    @property
    def url(self):
        return f"postgresql://hpo:{quote(PASSWORD, safe='')}@127.0.0.1:{self.server.port}/{self.name}"

    def sql(self, statement):
        with closing(psycopg2.connect(self.url)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def restart(self, mode="fast"):
        self.server.stop(mode)
        self.server.start()


@pytest.fixture(scope="session")
def postgres_server():
    with Server() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    postgres_server.start()
    return postgres_server.database()
