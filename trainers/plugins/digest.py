"""A checksum of the user's code, by which a study notices an edit.

An object in a module is known by its source. One that lives only in a notebook or a script has no source
that is sure to last, and is known by its bytecode and the values that it reads.
"""

import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import partial
from itertools import pairwise
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from trainers.plugins import estimator_named, is_given, resolve
from trainers.plugins.source import is_library, statements_behind

_WRITERS = {"add", "append", "clear", "extend", "insert", "pop", "setdefault", "update"}
_STORES = "STORE_GLOBAL", "STORE_DEREF", "STORE_SUBSCR", "STORE_ATTR"


def digest(name: str, role: str) -> str:
    """Of what `module:object` names, and of all the user's code that it needs."""
    plugin, (module, _, attribute) = resolve(name, role), name.partition(":")
    if role == "estimator":  # Its settings count, even if they were read from a file.
        estimator = estimator_named(name)
        plugin = [estimator, list(getattr(estimator, "feature_names_in_", ()))]
        plugin += [getattr(estimator, name, None) for name in ("best_iteration_", "best_iteration")]
    if role == "estimator" or ((is_given(name) or module == "__main__") and not _is_importable(plugin)):
        # The first pass finds the names that the code writes to: they hold logs and caches, not settings.
        (describer := _Describer()).describe(plugin)
        description = describer.describe(plugin)
    else:
        description = statements_behind(module, attribute)
    return hashlib.sha256(ascii(description).encode()).hexdigest()


class _Describer:
    def __init__(self) -> None:
        self.written: set[str] = set()
        """The names that the code writes to, and the constant keys under which it does."""
        self.read: set[str] = set()
        self._open: list[int] = []

    def describe(self, value: Any) -> object:
        if id(value) in self._open:
            return "itself"
        self._open.append(id(value))
        try:
            return self._describe(value)
        finally:
            self._open.pop()

    def _describe(self, value: Any) -> object:
        match value:
            case None | bool() | int() | float() | complex() | str() | bytes():
                return value
            case ModuleType():
                return value.__name__
            case list() | tuple():
                return [self.describe(each) for each in value]
            case set() | frozenset():
                return sorted(ascii(self.describe(each)) for each in value)
            case dict():
                return self.describe(list(value.items()))
            case partial():
                return self.describe([value.func, value.args, value.keywords])
            case MethodType():
                return self.describe([value.__func__, value.__self__])
            case staticmethod() | classmethod():
                return self.describe(value.__func__)
            case property():
                return self.describe(value.fget)
        if _is_importable(value):
            module, name = value.__module__, value.__name__
            return [f"{module}.{name}"] if is_library(module) else statements_behind(module, name)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            members = {
                name: member
                for name, member in vars(value).items()
                if not name.startswith(("__", "_abc")) or isinstance(member, FunctionType)
            }
            return self.describe([value.__bases__, self._settings(members)])
        if getattr(value, "shape", None) == ():  # a NumPy number
            return value.item()
        kind, settings = self.describe(type(value)), self._settings(_arguments(value))
        return [kind, self.describe(settings)] if settings else kind

    def _function(self, function: FunctionType) -> object:
        code = function.__code__
        scope = dict(function.__globals__)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # It is not yet set.
                scope[name] = cell.cell_contents
        steps = list(self._steps(code))
        names = {argument for step, argument in steps if step in ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_NAME")}
        read = {name: scope[name] for name in sorted(map(str, names)) if name in scope}
        attributes = sorted({str(name) for step, name in steps if step in ("LOAD_ATTR", "LOAD_METHOD")})
        in_modules = [list(_used_in(module, attributes)) for module in read.values() if _is_users(module)]
        parameters = list(inspect.signature(function, follow_wrapped=False).parameters.values())
        defaults = {parameter.name: parameter.default for parameter in parameters}
        return [steps, in_modules, self.describe([defaults, self._settings(read)])]

    def _steps(self, code: CodeType) -> Iterator[tuple[str, object]]:
        """Its instructions, without the padding and the offsets that follow the lines' layout."""
        kept = [step for step in dis.get_instructions(code) if step.opname not in ("NOP", "EXTENDED_ARG")]
        writes = {_start(step) for step in kept if step.opname in _STORES or _calls_writer(step)}
        if code.co_name == "__init__":  # What it stores is what an object was made with.
            writes = set()
        keys = [key for key, step in pairwise(kept) if step.opname in ("STORE_SUBSCR", "COPY")]
        self.written |= {
            key.argval for key in keys if key.opname == "LOAD_CONST" and isinstance(key.argval, str)
        }
        for step in kept:
            if isinstance(step.argval, str) and "FAST" not in step.opname:
                (self.written if _start(step) in writes else self.read).add(step.argval)
            if isinstance(step.argval, CodeType):
                yield from self._steps(step.argval)
            elif step.opcode in dis.hasjrel:
                yield step.opname, sum(other.offset < step.argval for other in kept)
            else:
                yield step.opname, step.argval if isinstance(step.argval, str) else self.describe(step.argval)

    def _settings(self, values: dict[str, Any]) -> dict[str, Any]:
        """Without what the code writes. A dict that it also reads may hold settings under its other keys."""
        settings = {}
        for name, value in values.items():
            if name not in self.written or callable(value):
                settings[name] = value
            elif name in self.read and isinstance(value, dict):
                settings[name] = {
                    key: each
                    for key, each in value.items()
                    if isinstance(key, str)
                    and key not in self.written
                    and isinstance(each, int | float | str)
                }
        return settings


def _is_users(module: object) -> bool:
    return isinstance(module, ModuleType) and not is_library(module.__name__)


def _used_in(module: ModuleType, attributes: list[str]) -> Iterator[list[str]]:
    for name in (name for name in attributes if name in vars(module)):
        if not isinstance(member := vars(module)[name], ModuleType):
            yield statements_behind(module.__name__, name)
        elif member.__name__ == f"{module.__name__}.{name}":
            yield from _used_in(member, attributes)


def _calls_writer(step: dis.Instruction) -> bool:
    return step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _WRITERS


def _start(step: dis.Instruction) -> object:
    """In `log[0] = 1` and `log.append(1)`, the writing and the name `log` begin at the same place."""
    return step.positions and (step.positions.lineno, step.positions.col_offset)


def _is_importable(value: Any) -> bool:
    module, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
    named = isinstance(module, str) and isinstance(name, str) and module != "__main__"
    return named and getattr(sys.modules.get(str(module)), str(name), None) is value


def _arguments(instance: Any) -> dict[str, Any]:
    """What an object was made with. Of a library's, those that differ from its defaults, which may grow."""
    if is_dataclass(instance):
        return {field.name: getattr(instance, field.name, None) for field in fields(instance)}
    if hasattr(instance, "get_params"):
        defaults = inspect.signature(type(instance)).parameters
        return {
            name: value.tolist() if hasattr(value, "tolist") else value
            for name, value in instance.get_params(deep=False).items()
            if name not in defaults or repr(value) != repr(defaults[name].default)
        }
    if hasattr(instance, "__wrapped__"):
        return {"function": instance.__wrapped__}
    module = type(instance).__module__  # Of scikit-learn's, such as a selector of columns, all are settings.
    return (
        {}
        if is_library(module) and not module.startswith("sklearn.")
        else dict(getattr(instance, "__dict__", {}))
    )
