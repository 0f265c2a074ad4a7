"""All that differs between Postgres and SQLite: connecting, the lock, the clock, and what may pass."""

import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

import psycopg2
from filelock import FileLock
from sqlalchemy import Connection, Engine, QueuePool, create_engine, event, text

from storage.address import Address
from storage.errors import StorageError
from storage.writers import Writers


class Backend(Protocol):
    label: str
    advice: str
    engine: Engine
    """Its URL names only the driver, so no library can print a password or misread a path."""

    def exists(self) -> bool:
        """Whether connecting would create nothing."""

    def schema_lock(self) -> AbstractContextManager[object]: ...

    def lock(self, connection: Connection, key: int, stall: float) -> float:
        """Hold the lock `key` until the transaction ends, and return the database's time."""

    def may_pass(self, error: BaseException) -> bool:
        """Whether the driver's error is worth waiting out."""


class Postgres:
    advice = "Check the server, and the URL in --storage or HPO_STORAGE."
    _LOCKS = 0x66616972  # "fair": keeps our advisory locks apart from other programs'.
    # Without these a connection to a machine that vanished hangs for hours.
    _TIMEOUTS = (
        ("connect_timeout", "10"),
        ("keepalives_idle", "20"),
        ("keepalives_interval", "5"),
        ("tcp_user_timeout", "40000"),
    )

    def __init__(self, address: Address) -> None:
        self.label = address.label
        self.engine = create_engine(
            "postgresql+psycopg2://",
            connect_args=dict(self._TIMEOUTS) | address.parameters,
            pool_pre_ping=True,
            pool_size=1,
            max_overflow=-1,
        )

    def exists(self) -> bool:
        return True

    @contextmanager
    def schema_lock(self) -> Iterator[None]:
        with self.engine.begin() as connection:
            self.lock(connection, -1, stall=300)
            yield

    def lock(self, connection: Connection, key: int, stall: float) -> float:
        # The server drops a holder that stalls, or one frozen worker would stop all the others.
        statements = text(
            "SET LOCAL idle_in_transaction_session_timeout = :stall;"
            "SELECT pg_advisory_xact_lock(:locks, :key);"
            "SELECT extract(epoch FROM clock_timestamp())"
        )
        values = {"stall": round(1000 * stall), "locks": self._LOCKS, "key": key}
        return float(connection.execute(statements, values).scalar_one())

    def may_pass(self, error: BaseException) -> bool:
        # libpq gives no error code for a refused login.
        refused = re.search(r"authentication|no password|does not exist|pg_hba|permission denied", str(error))
        lost = psycopg2.OperationalError | psycopg2.InterfaceError
        dropped = type(error) in (psycopg2.DatabaseError, psycopg2.errors.IdleInTransactionSessionTimeout)
        # As a server is during a failover, and a managed one whose disk is full.
        read_only = isinstance(error, psycopg2.errors.ReadOnlySqlTransaction)
        return dropped or read_only or (isinstance(error, lost) and not refused)


class SQLite:
    advice = "Check that file and its disk, or set HPO_HOME to another folder."

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self.label = str(path)
        self.engine = create_engine(
            "sqlite://",
            creator=lambda: sqlite3.connect(self._path, timeout=20, check_same_thread=False),
            poolclass=QueuePool,
            max_overflow=-1,
        )
        self._writers = writers = Writers(self._path)
        event.listen(self.engine, "checkout", lambda *_: writers.refuse_others())

    def exists(self) -> bool:
        return self._path.exists()

    @contextmanager
    def schema_lock(self) -> Iterator[None]:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            held = FileLock(self._path.with_suffix(".lock")).acquire()
        except OSError as error:
            raise StorageError(f"Cannot create {self.label}: {error.strerror}. {self.advice}") from None
        with held:
            self._writers.join()
            yield

    def lock(self, connection: Connection, key: int, stall: float) -> float:
        self._writers.join()
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        return time.time()

    def may_pass(self, error: BaseException) -> bool:
        name = getattr(error, "sqlite_errorname", "")
        return name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR"))
