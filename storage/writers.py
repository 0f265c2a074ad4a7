"""Which machines are writing to a SQLite file.

Its locks cannot be trusted on a network file system. Without them, even a reader on a second machine can
destroy it, by rolling back a journal that it takes for a crashed writer's.
"""

import os
import socket
import time
import weakref
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from storage.errors import StorageError
from storage.leases import grace_seconds

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class Writers:
    """Each has an empty file beside the database, until it exits or has long been silent."""

    def __init__(self, database: Path) -> None:
        self._database, self._folder = database, database.with_suffix(".writers")
        host = socket.gethostname()
        # Containers on one machine have their own host names, but share its kernel and so its locks.
        # Other systems than Linux count as one machine, since a laptop's name changes with its network.
        self._machine = BOOT_ID.read_text().strip() if BOOT_ID.exists() else "other"
        self._mine = self._folder / f"{host},{self._machine},{uuid4().hex}"
        weakref.finalize(self, _remove, self._mine)

    def join(self) -> None:
        """Before each write. A worker's heartbeats are writes, so it counts for as long as it runs."""
        with suppress(OSError):  # SQLite is about to meet the same full or forbidden disk, and to say so.
            self._folder.mkdir(exist_ok=True)
            self._mine.touch()
        self.refuse_others()

    def refuse_others(self) -> None:
        for mark in self._folder.glob("*,*,*"):
            host, machine, _ = mark.name.split(",", 2)
            if machine != self._machine and _is_recent(mark):
                _remove(self._mine)
                raise StorageError(
                    f"{self._database} is in use on {host}, and machines cannot share SQLite. Run this "
                    "command there (in a Slurm job: srun --overlap --jobid=JOB hpo …), or when that one has "
                    "ended. For several machines, set HPO_STORAGE to Postgres."
                )


def _is_recent(mark: Path) -> bool:
    try:
        with mark.open() as opened:  # NFS answers `stat` from its cache, but not `open`.
            return abs(time.time() - os.fstat(opened.fileno()).st_mtime) < grace_seconds()
    except FileNotFoundError:
        return False


def _remove(mark: Path) -> None:
    with suppress(OSError):
        mark.unlink()
