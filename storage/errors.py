"""What can go wrong with storage that the user has to fix."""


class StorageError(Exception):
    """The message names the cause and the fix, and never holds a password."""


class Unreachable(StorageError):
    """A database does not answer, or a store that worked has stopped working. Either may pass."""


class Unreadable(StorageError):
    """A study is of a later format, or damaged. The database's other studies are not affected."""


class ArtifactError(StorageError):
    """An artifact cannot be written, or cannot be read back as it was written."""


class ArtifactsUnreachable(ArtifactError, Unreachable):
    """S3 does not answer, or is overloaded."""


class TooManyFailures(StorageError):
    """So many trials failed that the study proposes no more."""
