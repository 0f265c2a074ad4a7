"""A study file: its tables, and plain messages for what is wrong in them."""

from collections.abc import Iterable, Mapping
from typing import Any, Self, get_args

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import ErrorDetails

from hpo.config.limits import CALIBRATION, Limits, why_unprovable
from hpo.config.search import SearchSettings
from hpo.config.space import MethodSpace, spaces_of
from trainers.data.settings import DataSettings
from trainers.defaults import with_methods
from trainers.errors import InputError, nearest
from trainers.plugins import is_plugin
from trainers.settings import Setup

NAME = r"^\w[\w.-]*$"


class StudyFile(Setup):
    name: str = Field(pattern=NAME, max_length=100)
    search: SearchSettings = SearchSettings()
    limits: Limits = Limits()
    source: dict[str, Any] = {}
    """By dotted key, what the user's own file said, so that a later edit to it is noticed."""

    @classmethod
    def checked(cls, tables: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(tables)
        except ValidationError as error:
            raise InputError(_explain(error.errors())) from None

    @classmethod
    def of(cls, tables: Mapping[str, Any]) -> Self:
        """Checked, and completed with what follows from the settings that are given."""
        file = cls.checked(tables)
        search = file.search
        file = file.model_copy(update={"metrics": file.limits.with_gap(file.metrics)})
        file = with_methods(file, search.bottleneck, grid=search.mode == "grid")
        if file.metrics.utility == "auc" and not (
            file.metrics.sets_threshold or search.threshold or search.mode == "grid"
        ):
            # The AUC does not see the threshold, so a search would narrow the gap for free by moving it.
            metrics = file.metrics.model_copy(update={"positive_rate": "base_rate"})
            file = file.model_copy(update={"metrics": metrics})
        first, *_ = spaces = spaces_of(file, search).values()
        if search.mode == "grid":
            size = search.grid_size(len(first.weights))
            search = (
                search if "trials" in search.model_fields_set else search.model_copy(update={"trials": size})
            )
        return file.model_copy(update={"search": search, "data": file._with_calibration(spaces)})

    def _with_calibration(self, spaces: Iterable[MethodSpace]) -> DataSettings:
        """Rows are set aside only for limits that can be tested on them."""
        if (self.limits.gap or 0) > 1 and not (self.data.regression or is_plugin(self.metrics.gap)):
            raise InputError(f"limits.gap cannot be {self.limits.gap:g}. Write a share, such as 0.05 for 5%.")
        self.limits.refuse_absent(self.data)
        if self.data.calibration and not self.limits:
            raise InputError(
                "data.calibration would be ignored: there are no [limits] to test. Leave it out."
            )
        tested = self.limits and not why_unprovable(self.limits, self, spaces)
        share = (self.data.calibration or CALIBRATION) if tested else None
        if share and self.data.validation + self.data.test + share >= 1:
            raise InputError(
                f"[limits] set aside {share:.0%} of the rows, which leaves none for training. "
                "Lower data.calibration, data.validation or data.test."
            )
        return self.data.model_copy(update={"calibration": share})

    def tables(self) -> dict[str, Any]:
        """As JSON."""
        return self.model_dump(mode="json", exclude={"source"})


def _explain(errors: list[ErrorDetails]) -> str:
    # A misspelt key also makes the right one missing, and the misspelling is the cause.
    error = min(errors, key=lambda error: error["type"] != "extra_forbidden")
    path = [part for part in error["loc"] if isinstance(part, str) and "[" not in part]
    key = ".".join(path)
    match error["type"]:
        case "extra_forbidden" if key == "search.early_stopping":
            return "search.early_stopping no longer exists: every trial runs to its end. Remove the key."
        case "extra_forbidden":
            elsewhere = [
                f"{table}.{path[-1]}" for table in StudyFile.model_fields if path[-1] in _keys([table])
            ]
            hint = f"Did you mean {elsewhere[0]!r}?" if elsewhere else nearest(path[-1], _keys(path[:-1]))
            return f"Unknown key {key!r}. {hint}"
        case "missing":
            return f"The study needs {key!r}. Add it to the study file."
        case "string_pattern_mismatch" if key == "name":
            return f"The name {error['input']!r} may hold only letters, digits, '_', '-' and '.'."
        case "value_error":
            return f"{key}: ".removeprefix(": ") + f"{error['ctx']['error']}".rstrip(".") + "."
        case _:
            return f"{key}: {error['msg'].replace('Input should', 'it should')}, not {error['input']!r}."


def _keys(path: list[str]) -> list[str]:
    """The keys of the table at `path`."""
    tables: list[type[BaseModel]] = [StudyFile]
    for key in path:
        fields = [table.model_fields[key].annotation for table in tables if key in table.model_fields]
        tables = [table for field in fields for table in _tables_in(field)]
    return [key for table in tables for key in table.model_fields]


def _tables_in(annotation: object) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [table for part in get_args(annotation) for table in _tables_in(part)]
