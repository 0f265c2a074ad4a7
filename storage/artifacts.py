"""Trials' files, in one of Optuna's artifact stores: a folder, or an S3 bucket.

An artifact's id ends in the SHA-256 of its bytes, and reaches the database only once they are all stored.
So a kill or a full disk leaves nothing half-written that is later trusted.
"""

import json
import os
import re
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from optuna.trial import FrozenTrial

from storage.errors import ArtifactError, ArtifactsUnreachable

# Importing these loads boto3, if it is installed, and most commands open no store.
if TYPE_CHECKING:
    from optuna.artifacts import Boto3ArtifactStore, FileSystemArtifactStore

ATTRIBUTE = "artifacts:"
"""The prefix of the system attributes in which Optuna and its dashboard look for a trial's artifacts."""


@dataclass(frozen=True)
class Artifacts:
    label: str
    store: "FileSystemArtifactStore | Boto3ArtifactStore"
    absent: type[Exception]
    """What the store raises for an artifact that it does not hold."""
    errors: tuple[type[Exception], ...] = (OSError,)
    """What the store raises when it is full, out of reach or forbidden."""
    may_pass: Callable[[Exception], bool] = lambda _: False

    def put(self, content: bytes) -> str:
        return self._write(f"{uuid4().hex}-{sha256(content).hexdigest()}", content)

    def restore(self, artifact: str, content: bytes) -> bool:
        """Put back an artifact that is lost or damaged. False if `content` is not what it held."""
        return artifact.endswith(sha256(content).hexdigest()) and bool(self._write(artifact, content))

    def _write(self, artifact: str, content: bytes) -> str:
        try:
            self.store.write(artifact, BytesIO(content))
        except BaseException as error:
            self.discard(artifact)
            if isinstance(error, self.errors):
                raise self._unusable("write to", error) from None
            raise
        return artifact

    def get(self, artifact: str) -> bytes:
        content = self._read(artifact, None)
        if not artifact.endswith(sha256(content).hexdigest()):
            raise ArtifactError(f"Artifact {artifact} in {self.label} is damaged. Restore it from a backup.")
        return content

    def expect(self, artifact: str) -> None:
        """Raise unless this store holds the artifact."""
        self._read(artifact, 1)

    def remove(self, artifact: str) -> None:
        try:
            with suppress(self.absent):
                self.store.remove(artifact)
        except self.errors as error:
            raise self._unusable("remove from", error) from None

    def discard(self, artifact: str | None) -> None:
        """Remove an artifact that nothing refers to, if the store allows."""
        if artifact:
            with suppress(ArtifactError):
                self.remove(artifact)

    def check(self) -> None:
        """Find out before any training whether results could be kept."""
        self.discard(self.put(b"probe"))

    def _read(self, artifact: str, size: int | None) -> bytes:
        try:
            with closing(self.store.open_reader(artifact)) as reader:
                return reader.read(size) if size else reader.read()
        except self.absent:
            raise ArtifactError(
                f"Artifact {artifact[:8]} is not in {self.label}. "
                "Set HPO_HOME or HPO_ARTIFACTS to what the study's workers had."
            ) from None
        except self.errors as error:
            raise self._unusable("read from", error) from None

    def _unusable(self, verb: str, error: Exception) -> ArtifactError:
        # boto3 quotes the endpoint, which may hold a password.
        cause = re.sub(r"//\S*@", "//", str(getattr(error, "strerror", None) or error))
        kind = ArtifactsUnreachable if self.may_pass(error) else ArtifactError
        return kind(f"Cannot {verb} {self.label}: {cause}. Fix that, or set HPO_ARTIFACTS to another place.")


def artifacts(home: Path) -> Artifacts:
    """The store that HPO_ARTIFACTS names, a folder or `s3://BUCKET`; by default, `home`/artifacts."""
    from optuna.artifacts.exceptions import ArtifactNotFound

    from storage.folder import Folder

    place = os.environ.get("HPO_ARTIFACTS", "").strip() or str(home / "artifacts")
    if "://" not in place:
        return Artifacts(place, Folder(Path(place).expanduser().absolute()), ArtifactNotFound)
    bucket = re.fullmatch(r"s3://([\w.-]+)/?", place)
    if not bucket:
        raise ArtifactError("HPO_ARTIFACTS must be a folder, or s3://BUCKET with nothing after the bucket.")
    try:
        from storage import s3
    except ImportError:
        raise ArtifactError("Artifacts on S3 need boto3. Run: pip install boto3") from None
    return Artifacts(place, s3.open_bucket(bucket[1]), ArtifactNotFound, s3.ERRORS, s3.may_pass)


def describe(name: str, artifact: str) -> tuple[str, str]:
    """The system attribute that attaches an artifact to a trial, as `optuna.artifacts` writes it."""
    from optuna.artifacts import ArtifactMeta

    return ATTRIBUTE + artifact, json.dumps(
        asdict(ArtifactMeta(artifact, name, "application/octet-stream", None))
    )


def artifact_of(trial: FrozenTrial, name: str) -> str | None:
    """The id of the trial's artifact with the file name `name`; None if it has none, or was cleaned."""
    attached = (json.loads(meta) for key, meta in trial.system_attrs.items() if key.startswith(ATTRIBUTE))
    return next((meta["artifact_id"] for meta in attached if meta["filename"] == name), None)
