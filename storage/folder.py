"""A folder as an artifact store."""

import os
from typing import BinaryIO

from optuna.artifacts import FileSystemArtifactStore


class Folder(FileSystemArtifactStore):
    def write(self, artifact_id: str, content_body: BinaryIO) -> None:
        path = self._get_filepath(artifact_id)
        path.parent.mkdir(parents=True, exist_ok=True)
        super().write(artifact_id, content_body)
        # The database is about to say that the file exists, and must not outlive it in a power cut.
        with path.open("rb+") as file:
            os.fsync(file.fileno())
