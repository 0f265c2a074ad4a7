"""Where studies live: a queue of trials in Postgres or SQLite, and their artifacts."""

from storage.artifacts import Artifacts, artifact_of, artifacts
from storage.database import Database, connect
from storage.errors import ArtifactError, StorageError, TooManyFailures, Unreachable, Unreadable
from storage.leases import FAILURE, Claim, Counts
from storage.queue import Queue

__all__ = [
    "FAILURE",
    "ArtifactError",
    "Artifacts",
    "Claim",
    "Counts",
    "Database",
    "Queue",
    "StorageError",
    "TooManyFailures",
    "Unreachable",
    "Unreadable",
    "artifact_of",
    "artifacts",
    "connect",
]
