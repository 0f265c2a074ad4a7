"""The user's own methods, metrics, attackers and backbones, which a study names as `module:object`."""

import os
import pkgutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trainers.errors import InputError

INSTANCE = "instance:"
"""Begins the name of an estimator that was handed over. Its class's name would stand for other settings."""

SENT_CODE = "HPO_CODE"
"""In a Pod, this variable names a folder with a subfolder of the user's modules for each study."""

_GIVEN: dict[str, object] = {}
"""The objects that this process was handed, by the names that stand for them in a study."""


def is_plugin(name: str) -> bool:
    return ":" in name


def is_given(name: str) -> bool:
    """Whether it stands for an object that only this process has."""
    return name in _GIVEN


def register(plugin: Any, name: str = "") -> str:
    """The name by which `resolve` finds `plugin` in this process, even if no module holds it."""
    _GIVEN[name := name or _name_of(plugin)] = plugin
    return name


def refuse_namesakes(settings: Iterable[Any]) -> None:
    """Of two objects with one name, such as two lambdas, `resolve` would give the second for both."""
    found: dict[str, object] = {}
    for given in settings:
        for plugin in given if isinstance(given, list | tuple) else [given]:
            is_code = callable(plugin) or hasattr(plugin, "prepare") or hasattr(plugin, "fit")
            if is_code and found.setdefault(name := _name_of(plugin), plugin) is not plugin:
                raise InputError(
                    f"Two of your objects would both be called {name}. Wrap each in a function with a "
                    "name of its own."
                )


def _name_of(plugin: Any) -> str:
    named = plugin if hasattr(plugin, "__name__") else type(plugin)
    return f"{named.__module__}:{named.__name__}"


def importable_name(plugin: Any) -> str:
    """The name by which another process finds `plugin`."""
    module, name = getattr(plugin, "__module__", "__main__"), getattr(plugin, "__name__", "")
    if module == "__main__" or getattr(sys.modules.get(module), name, None) is not plugin:
        raise InputError(
            f"Other processes cannot import {name or plugin!r}. Put it in a module, or use hpo.work."
        )
    return f"{module}:{name}"


def look_in(folder: Path) -> None:
    """Let `resolve` find the modules in a folder. It comes last, so that it shadows no package."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def resolve(name: str, role: str) -> Any:
    """The object behind `module:object`. `role` says what it is to be, for the error message."""
    if name in _GIVEN:
        return _GIVEN[name]
    look_in(Path.cwd())
    try:
        with refusing_exit(f"Importing the {role} {name!r}"):
            return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        advice = (
            "On Kubernetes, give `hpo launch` the study file or the --set that names it, in the module's "
            "folder. Add a package with `pip install --user` in the shell Pod."
            if os.environ.get(SENT_CODE)
            else "Name it as module:object, with the module installed or in the current folder."
        )
        raise InputError(f"The {role} {name!r} cannot be imported ({error}). {advice}") from error


def estimator_named(name: str) -> Any:
    """The user's estimator, which is made here if `name` is its class or a function. It may be fitted."""
    if name.startswith(INSTANCE) and not is_given(name):
        raise InputError(
            f"The study's estimator ({name}) was an object in another process. To train more, give it to "
            "hpo.tune or hpo.work again."
        )
    given = resolve(name, "estimator")
    if isinstance(given, type) or (callable(given) and not hasattr(given, "fit")):
        try:
            with refusing_exit(f"Making the estimator {name!r}"):
                given = given()
        except TypeError as error:
            raise InputError(
                f"model.estimator: {name} cannot be called without arguments ({error}). Name an instance, or "
                "a function that returns one."
            ) from error
    if not (hasattr(given, "fit") and hasattr(given, "get_params")):
        raise InputError(
            f"model.estimator: {name} gives a {type(given).__name__}, and no scikit-learn estimator. For "
            "LightGBM or XGBoost, use LGBMClassifier or XGBClassifier."
        )
    return given


@contextmanager
def refusing_exit(doing: str) -> Iterator[None]:
    """A `sys.exit` in the user's code would end the command without a word, and perhaps with status 0."""
    try:
        yield
    except SystemExit as end:
        if isinstance(end.code, int) and end.code > 128:  # the shell's status for a signal
            raise
        raise InputError(
            f"{doing} ended in sys.exit({end.code!r}). Your code must return, or raise an exception."
        ) from end
