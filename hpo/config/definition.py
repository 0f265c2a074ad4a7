"""What the database holds of a study, besides its trials. The fields here are a stored format."""

import hashlib
import math
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any, Self

from hpo.config.file import StudyFile
from hpo.config.limits import why_unprovable
from hpo.config.migrate import upgraded, upgraded_recipe
from hpo.config.search import FIXED_IN_GRID, PARAMETERS, WEIGHTS
from hpo.config.space import MethodSpace, spaces_of
from storage import Queue, Unreadable
from trainers.data.samples import Labels, Samples
from trainers.data.summary import DataSummary, summarise
from trainers.defaults import resolve_defaults
from trainers.errors import InputError, nearest
from trainers.inputs.readers import Reader, fit_reader
from trainers.methods import method_named
from trainers.plugins import is_plugin
from trainers.plugins.digest import digest
from trainers.recipe import Recipe
from trainers.values import Value

FORMAT = 3
UNREADABLE = Unreadable, InputError
"""What opening a study and reading its definition raise, if it is of a later format or damaged."""

LOCATIONS = "data.path", "data.root", "model.arcface"
"""Keys that say where a thing lies. What counts for a study is its content."""

FREE = *LOCATIONS, "search.trials"
"""Keys that may change while a study runs."""

OPEN = ("train.precision", "auto"), ("train.epochs", 0), ("train.batch_size", 0)
"""Values that leave the choice to whoever creates the study, and so differ from none."""

ROLES = {
    "train.method": "method",
    "metrics.attackers": "attacker",
    "metrics.utility": "metric",
    "metrics.gap": "metric",
    "model.backbone": "backbone",
    "model.estimator": "estimator",
}
"""Keys that may name the user's code."""

LIBRARIES = "fairfront", "torch", "timm", "accelerate", "optuna", "scikit-learn", "numpy"


class Definition(Value):
    format: int = FORMAT
    file: StudyFile
    data: DataSummary
    population: int
    methods: dict[str, MethodSpace]
    reader: Reader | None
    """Fitted on the training rows. A study of format 1 did not keep it, and fits it again."""
    decided: tuple[str, ...]
    """The keys of `file` that were left to the data and the machine."""
    recogniser: str | None
    """The SHA-256 of `model.arcface`."""
    versions: dict[str, str]
    code: dict[str, str] = {}
    """From format 3, a checksum of each of the user's methods, metrics, attackers and backbone."""

    @classmethod
    def new(cls, file: StudyFile, samples: Samples, workers: int = 1) -> Self:
        methods, search = spaces_of(file, file.search), file.search
        if not (isinstance(samples.target, Labels) and 2 in samples.class_counts):
            if search.threshold and "search.threshold" in file.source:
                raise InputError("search.threshold would be ignored: it needs two classes. Leave it out.")
            methods = {name: space.without("threshold") for name, space in methods.items()}
        file.require_evident_outcome(samples.target)
        for name in search.optional_inputs:
            if name not in samples.column_order:
                hint = nearest(name, samples.column_order)
                raise InputError(f"search.optional_inputs: {name!r} is no input column. {hint}")
        for name, space in methods.items():
            if not search.lr and (rates := method_named(name).found_rates(file, samples)):
                methods[name] = space.model_copy(update={"parameters": space.parameters | {"lr": rates}})
        stated = dotted(file.tables())
        return cls(
            file=resolve_defaults(file, samples),
            data=summarise(samples),
            population=max(search.population or population_for(search.trials), workers),
            methods=methods,
            reader=fit_reader(samples, file),
            decided=tuple(key for key, value in OPEN if stated[key] == value),
            recogniser=_recogniser(file),
            versions={library: version(library) for library in LIBRARIES},
            code=code_digests(file),
        )

    @classmethod
    def of(cls, queue: Queue) -> Self:
        if (found := queue.definition.get("format")) not in range(1, FORMAT + 1):
            raise InputError(
                f"Study {queue.name!r} is stored in format {found}, and this fairfront reads formats "
                f"up to {FORMAT}. Upgrade fairfront."
            )
        try:
            return cls.model_validate(upgraded(queue.definition))
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"Study {queue.name!r} has settings that this fairfront cannot read. If a later one stored "
                "it, upgrade fairfront; if not, it is damaged."
            ) from error

    @property
    def parameters(self) -> list[str]:
        """The names that a trial of this study is described by: the common ones first, in their order."""
        used = dict.fromkeys(name for space in self.methods.values() for name in space.parameters)
        common = [name for name in PARAMETERS if name in used or name in WEIGHTS]
        return list(dict.fromkeys([*common, *used, *["backbone_trial"] * self.file.finetunes]))

    @property
    def heads(self) -> list[str]:
        """The methods whose trials are fitted on the features of fine-tuned ones."""
        return [name for name, space in self.methods.items() if space.on_backbone]

    @property
    def unprovable(self) -> str | None:
        """A clause that says why the study's limits cannot be guaranteed, if that is so."""
        return why_unprovable(self.file.limits, self.file, self.methods.values())

    def recipe(self, stored: Mapping[str, Any]) -> Recipe:
        return Recipe.model_validate(upgraded_recipe(stored, next(iter(self.methods))))

    def amended(self, stated: Mapping[str, Any], budget: int) -> StudyFile:
        """The stored file, with the locations and the budget that are stated. Nothing else may differ."""
        tables = self.file.model_dump(mode="json")
        tables["search"]["trials"] = budget
        for name, table in stated.items():
            both_tables = isinstance(table, dict) and isinstance(tables.get(name), dict)
            tables[name] = tables[name] | table if both_tables else table
        file = StudyFile.checked(tables)
        self._refuse(self._differences(file))
        if file.search.mode == "grid":
            file.search.grid_size(len(self.methods[file.train.method[0]].weights))
        return file

    def refuse_removed(self, source: Mapping[str, Any]) -> None:
        """A key that the study's file no longer has is an edit too, unless it only said the default."""
        gone = [key for key in self.file.source if key not in source and key not in FREE]
        differences = []
        for key in gone:
            table, name = key.split(".")
            settings = getattr(self.file, table)
            if getattr(settings, name) != type(settings).model_fields[name].default:
                differences.append(f"{key} is left out here, and {self.file.source[key]!r} in the study")
        self._refuse(differences)

    def admit(self, file: StudyFile, data: DataSummary) -> None:
        """Refuse a worker whose results would not be comparable with the study's."""
        other_recogniser = ["model.arcface is another model"] if _recogniser(file) != self.recogniser else []
        self._refuse([*self._differences(file), *self.data.differences(data), *other_recogniser])
        self.refuse_edited_code()

    def refuse_edited_code(self) -> None:
        """Before the user's code trains or measures anything in the study's name."""
        digests, roles = code_digests(self.file), _plugins(self.file)
        edited = [name for name, now in digests.items() if self.code.get(name, now) != now]
        # Ranges may come from outside the code, and they are all that a study without checksums can tell.
        edited += [
            name
            for name, space in self.methods.items()
            if space.function
            and name in digests
            and not space.has_ranges_of(name, self.file, self.file.search)
        ]
        self._refuse([f"the {roles[name]} {name} has been edited" for name in dict.fromkeys(edited)])

    def unlike(self, other: Self, *, any_split: bool = False) -> list[str]:
        """In phrases, why the figures of `other` cannot stand beside this study's; none if they can."""
        stated = other.file.metrics.model_dump()
        found = [
            f"metrics.{key} is {stated[key]!r} instead of {value!r}"
            for key, value in self.file.metrics.model_dump().items()
            if stated[key] != value
        ]
        found += [
            f"the {role} {name} has been edited"
            for name, role in _plugins(self.file).items()
            if role in ("metric", "attacker")
            and len({each.code[name] for each in (self, other) if name in each.code}) > 1
        ]
        # Balanced weights follow the split.
        moved = ("split", *["weight"] * self.file.data.balanced) if any_split else ()
        found += self.data.differences(other.data, moved)
        # Perturbed faces are not scored as other models are, and their recogniser is the measure.
        methods = [", ".join(each.methods) for each in (self, other)]
        perturbs = [each.file.task == "perturbation" for each in (self, other)]
        if perturbs[0] != perturbs[1]:
            found.append(f"train.method is {methods[1]!r} instead of {methods[0]!r}")
        elif all(perturbs) and self.recogniser != other.recogniser:
            found.append("model.arcface, which judges the faces, is another model")
        return found

    def _differences(self, file: StudyFile) -> list[str]:
        stored, given = dotted(self.file.tables()), dotted(file.tables())
        # A grid sets these by itself, whatever its file says.
        fixed = [f"search.{name}" for name in FIXED_IN_GRID if file.search.mode == "grid"]
        return [
            f"{key} is {value!r} here, and {_shown(stored[key])} in the study"
            for key, value in given.items()
            if value != stored[key] and key not in (*FREE, *fixed) and (key, value) not in OPEN
        ]

    def _refuse(self, differences: list[str]) -> None:
        if differences:
            raise InputError(
                f"The study {self.file.name!r} already exists, and this differs from it: "
                f"{'; '.join(differences)}. Undo the difference to resume it, or start a new one with --name."
            )


def population_for(trials: int) -> int:
    """With Optuna's 50, a study of 64 trials would be almost wholly random."""
    return max(4, round(1.5 * math.sqrt(trials)))


def dotted(tables: Mapping[str, Any]) -> dict[str, Any]:
    return {
        f"{name}.{key}": value
        for name, table in tables.items()
        if isinstance(table, dict) and name != "source"
        for key, value in table.items()
    }


def _shown(value: object) -> str:
    return "left out" if value is None else repr(value)


def plugins_in(settings: Mapping[str, Any]) -> dict[str, str]:
    """The role of each piece of the user's code, by its name. `settings` are by dotted key."""
    roles: dict[str, str] = {}
    for key, role in ROLES.items():
        given = settings.get(key)
        names = given if isinstance(given, list | tuple) else [given]
        roles |= {name: role for name in names if isinstance(name, str) and is_plugin(name)}
    return roles


def _plugins(file: StudyFile) -> dict[str, str]:
    return plugins_in(dotted(file.tables()) | ({} if file.backbone_name else {"model.backbone": None}))


def code_digests(file: StudyFile) -> dict[str, str]:
    found = {}
    for name, role in _plugins(file).items():
        with suppress(InputError):  # What cannot be imported is refused where it is needed.
            found[name] = digest(name, role)
    return found


def _recogniser(file: StudyFile) -> str | None:
    return hashlib.sha256(file.model.arcface.read_bytes()).hexdigest() if file.model.arcface else None
