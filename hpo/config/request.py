"""From what the user names and overrides, to one study file."""

import json
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hpo.config.definition import FREE, LOCATIONS, Definition, dotted
from hpo.config.file import StudyFile
from hpo.config.search import FIXED_IN_GRID, Mode
from hpo.config.unused import refuse_unused
from storage import Database
from trainers.errors import InputError, nearest
from trainers.plugins import SENT_CODE, look_in

PRESETS = Path(__file__).parents[1] / "presets"

Tables = dict[str, Any]


def presets() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


@dataclass(frozen=True)
class Request:
    study: str | Path
    """A study file, the name of a stored study, or a preset, in that order of preference."""
    data: Path | None = None
    trials: int | None = None
    mode: Mode | None = None
    frozen: bool = False
    name: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """By dotted key, as in `{"model.backbone": "resnet18"}`."""
    strict: bool = True
    """Whether a setting that the study's methods would ignore is refused."""

    def resolve(self, database: Database | None = None) -> StudyFile:
        """The study as it will run. No data is read.

        If `database` holds the study, every key that is not stated here keeps its stored value, and a
        stated key that differs is refused.
        """
        stated, name = self._stated(), self.stored_name
        if sent := os.environ.get(SENT_CODE):
            look_in(Path(sent, name))

        if queue := database.open(name) if database else None:
            stored = Definition.of(queue)
            # A stored study wins over the preset that it came from, whose defaults may have moved since.
            keys = self._overridden({}) if not self.is_file and self.name is None else stated
            file = stored.amended(keys | {"name": name}, budget=queue.stated_budget)
            if self.is_file:
                stored.refuse_removed(dotted(stated))
        elif self._source():
            file = self._new(stated | {"name": name})
        elif origin := database.open(str(self.study)) if database else None:
            file = self._new(self._derived(Definition.of(origin)) | {"name": name})
        else:
            known = [*presets(), *(database.names() if database else ())]
            hint = nearest(str(self.study), known)
            raise InputError(f"{str(self.study)!r} is no study file, stored study or preset. {hint}")
        return (
            file.model_copy(update={"data": file.data.located(self.data.absolute())}) if self.data else file
        )

    def refuse_edits(self, stored: Definition) -> None:
        """For a command that only reads: the study file must still say what it said at the launch."""
        now, then = self._written(), stored.file.source
        edited: Tables = {}
        for key, value in now.items():
            if key not in FREE and (key not in then or value != then[key]):
                edited = _with(edited, key.split("."), value)
        stored.amended(edited, stored.file.search.trials)
        stored.refuse_removed(now)

    @property
    def is_file(self) -> bool:
        path = Path(self.study)
        return path.suffix.lower() in (".toml", ".json") or len(path.parts) > 1

    @property
    def stated_keys(self) -> list[str]:
        """Of the settings, as `table.key`."""
        return [".".join(key.split(".")[:2]) for key in self.settings]

    @property
    def stored_name(self) -> str:
        """The study's name in the database."""
        stated = self._stated()
        name = str(stated["name"])
        suffixed = self.name is None and _mode(stated) == "grid" and not name.endswith("_grid")
        return f"{name}_grid" if suffixed else name

    def _source(self) -> Path | None:
        if self.is_file:
            return Path(self.study)
        return PRESETS / f"{self.study}.toml" if str(self.study) in presets() else None

    def _stated(self) -> Tables:
        source = self._source()
        return self._overridden(_read(source) if source else {"name": str(self.study)})

    def _written(self) -> dict[str, Any]:
        """By dotted key, what the user's own file says, but for where things lie."""
        written = dotted(_read(Path(self.study))) if self.is_file else {}
        return {key: value for key, value in written.items() if key not in LOCATIONS}

    def _new(self, tables: Tables) -> StudyFile:
        file = StudyFile.of(tables | {"source": self._written()})
        # A file that was written for one method may be tried with another.
        from_file = [] if "train.method" in self.settings else file.source
        refuse_unused(file, [*from_file, *self.stated_keys] if self.strict else [])
        return file

    def _derived(self, origin: Definition) -> Tables:
        """A new study that starts from a stored one's settings, under another name or in the other mode."""
        tables = origin.file.tables()
        anew = ["data.format", "metrics.thresholds", *origin.decided]
        anew += ["metrics.positive_rate"] * (
            origin.file.metrics.utility == "auc" and not origin.file.metrics.stated_rate
        )
        if self.mode not in (None, origin.file.search.mode):
            anew += ["search.trials", *(f"search.{name}" for name in FIXED_IN_GRID)]
            anew += ["train.method"] * (len(origin.methods) > 1)
        if origin.heads and (self.frozen or self.mode == "grid"):
            anew += ["train.method", "search.finetunes"]
        for table, name in (key.split(".") for key in anew):
            tables[table].pop(name, None)
        return self._overridden(tables)

    def _overridden(self, tables: Tables) -> Tables:
        flags = {"name": self.name, "search.trials": self.trials, "search.mode": self.mode}
        overrides = dict(self.settings) | {key: value for key, value in flags.items() if value is not None}
        if self.frozen:
            overrides["model.finetune"] = False
        if overrides.get("search.mode") == "grid" and _mode(tables) != "grid":
            # The file's budget was meant for a search; a grid's is its size.
            tables = tables | {"search": {k: v for k, v in tables.get("search", {}).items() if k != "trials"}}
        for key, value in overrides.items():
            value = (
                str(Path(value).expanduser().absolute())
                if key in LOCATIONS and isinstance(value, str | Path)
                else value
            )
            tables = _with(tables, key.split("."), value)
        return tables


def parse_setting(text: str) -> tuple[str, Any]:
    """`KEY=VALUE`, with the value as in a study file. A bare word needs no quotes."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise InputError(f"--set {text!r} is not KEY=VALUE. Write, say, --set train.epochs=4.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


def _mode(tables: Tables) -> object:
    search = tables.get("search")
    return search.get("mode") if isinstance(search, dict) else None


def _with(tables: Tables, path: list[str], value: object) -> Tables:
    key, *rest = path
    inner = tables.get(key)
    return tables | {key: _with(inner if isinstance(inner, dict) else {}, rest, value) if rest else value}


def _read(path: Path) -> Tables:
    """TOML as people write it, or JSON as programs do. Paths in it are relative to the file."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        tables = json.loads(text) if path.suffix.lower() == ".json" else tomllib.loads(text)
    except OSError as error:
        raise InputError(
            f"Cannot read the study file {path}: {error.strerror}. `hpo init TABLE` writes one."
        ) from None
    except ValueError as error:
        raise InputError(
            f"The study file {path} is not valid {path.suffix[1:].upper()} in UTF-8: {error}."
        ) from None
    for table, key in (location.split(".") for location in LOCATIONS):
        if isinstance(tables.get(table), dict) and isinstance(place := tables[table].get(key), str):
            tables[table][key] = str((path.parent / Path(place).expanduser()).absolute())
    return {"name": path.stem} | tables
