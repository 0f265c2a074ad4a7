"""Where studies, their weights and their caches are kept."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import storage


def _home() -> Path:
    return Path(os.environ.get("HPO_HOME") or "hpo-runs").expanduser().absolute()


@dataclass
class Workspace:
    url: str | None = field(default=None, repr=False)
    """Of Postgres; by default HPO_STORAGE, and without either, SQLite in `home`."""
    home: Path = field(default_factory=_home)
    wait: float = 0
    """Seconds to wait for a database that is not up yet."""

    def __post_init__(self) -> None:
        self.url = self.url or os.environ.get("HPO_STORAGE") or None

    @cached_property
    def database(self) -> storage.Database:
        return storage.connect(self.url, self.home, wait=self.wait)

    @cached_property
    def artifacts(self) -> storage.Artifacts:
        return storage.artifacts(self.home)

    @property
    def cache(self) -> Path:
        return self.home / "cache"

    @property
    def logs(self) -> Path:
        return self.home / "logs"

    def variables(self) -> dict[str, str]:
        """For a worker. Other users can read a process's arguments, but not its environment."""
        return {"HPO_STORAGE": self.url or "", "HPO_HOME": str(self.home.absolute())}
