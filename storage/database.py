"""A database of studies."""

import json
import warnings
from pathlib import Path
from typing import Any, Literal

import optuna
from sqlalchemy import delete, insert, select

from storage import address, tables
from storage.backends import Postgres, SQLite
from storage.errors import StorageError, Unreachable, Unreadable
from storage.link import Link
from storage.queue import Queue

_CREATION_LOCK = 0  # A study's own lock is its id, which starts at 1.
_studies = tables.optuna_studies.c


def connect(url: str | None, home: Path, *, wait: float = 0) -> "Database":
    """Postgres at `url`, or SQLite in `home` if there is none. Only `Database.create` writes anything.

    A database that does not answer is tried for `wait` seconds.
    """
    link = Link(Postgres(address.parse(url)) if url else SQLite(home / "studies.db"))
    link.with_retries(link.has_schema, wait)
    return Database(link)


class Database:
    def __init__(self, link: Link) -> None:
        self._link = link
        self.label = link.backend.label
        """Names the database, and is safe to print."""

    def answers(self) -> bool:
        """Asks once, where every other method would wait out an outage."""
        try:
            self._link.with_retries(self._link.has_schema, 0)
        except Unreachable:
            return False
        return True

    def names(self) -> list[str]:
        if not self._link.with_retries(self._link.has_schema):
            return []
        return sorted(
            name
            for (name,) in self._link.read(select(_studies.study_name).select_from(tables.existing_studies))
        )

    def open(self, name: str) -> Queue | None:
        if not self._link.with_retries(self._link.has_schema):
            return None
        found = self._link.read(
            select(tables.studies).select_from(tables.existing_studies).where(_studies.study_name == name)
        )
        if not found:
            return None
        if found[0].format != tables.FORMAT:
            raise Unreadable(
                f"Study {name!r} is stored in format {found[0].format}, and this fairfront reads format "
                f"{tables.FORMAT}. Upgrade fairfront: in your clone of it, run git pull and pip install ."
            )
        try:
            definition = json.loads(found[0].definition)
        except ValueError:
            raise Unreadable(f"Study {name!r} is damaged. Restore {self.label} from a backup.") from None
        return Queue(self._link, found[0].study_id, found[0].uuid, name, definition)

    def create(
        self,
        name: str,
        definition: dict[str, Any],
        budget: int,
        objectives: dict[str, Literal["maximize", "minimize"]],
    ) -> Queue:
        """The study `name`, made in one transaction. One that exists is returned unchanged."""

        def add() -> None:
            self._link.create_schema()
            storage = self._link.optuna
            with self._link.locked(_CREATION_LOCK, stall=300) as (connection, _):
                if connection.scalar(select(_studies.study_name).where(_studies.study_name == name)):
                    return
                study = optuna.create_study(
                    storage=storage,
                    study_name=name,
                    directions=list(objectives.values()),
                    sampler=optuna.samplers.RandomSampler(),
                )
                with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
                    study.set_metric_names(list(objectives))
                study_id = storage.get_study_id_from_name(name)
                # Rows left by a deleted study that had the same id.
                for table in tables.metadata.sorted_tables:
                    connection.execute(delete(table).where(table.c.study_id == study_id))
                row = {"format": tables.FORMAT, "definition": json.dumps(definition), "budget": budget}
                connection.execute(insert(tables.studies).values(study_id=study_id, **row))

        self._link.with_retries(add)
        if queue := self.open(name):
            return queue
        raise StorageError(f"{self.label} holds another program's study {name!r}. Choose another --name.")

    @property
    def optuna(self) -> optuna.storages.RDBStorage:
        """Optuna's view of a database that holds a study, for the dashboard."""
        return self._link.with_retries(lambda: self._link.optuna)

    def close(self) -> None:
        self._link.backend.engine.dispose()
