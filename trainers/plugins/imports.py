"""What another machine needs in order to import the user's objects: their files, and installed packages."""

import ast
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from trainers.plugins import look_in
from trainers.plugins.source import Module, definitions_behind, is_main_block, users_module


@dataclass(frozen=True)
class Needs:
    files: dict[str, Path]
    """The user's Python files that `import` statements lead to, by their paths below `sys.path`."""
    packages: list[str]
    """Those that are sure to be imported. One in a method, or under a `try` or an `if`, may never be."""


def needs_of(names: Iterable[str]) -> Needs:
    """Of objects that are named as `module:object`."""
    look_in(Path.cwd())
    objects = [name.split(":") for name in names]
    behind = (found for module, name in objects for found in definitions_behind(module, name))
    used = {ast.dump(statement) for found in behind if isinstance(found, list) for statement in found}

    def certain(node: ast.AST) -> bool:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            return ast.dump(node) in used
        return not isinstance(node, ast.If | ast.Try | ast.With | ast.Match)

    modules = [module for module, _ in objects]
    possible = _imported(modules, lambda node: not is_main_block(node)).values()
    files = {module.relative_path: module.path for module in possible if module and module.path}
    others = {name for name, module in _imported(modules, certain).items() if not module and "." not in name}
    return Needs(dict(sorted(files.items())), sorted(others - sys.stdlib_module_names))


def _imported(names: list[str], runs: Callable[[ast.AST], bool]) -> dict[str, Module | None]:
    """These modules, and all that they import in code that `runs`. A library is None, and is not entered."""
    found: dict[str, Module | None] = {}

    def visit(name: str) -> Module | None:
        if name not in found:
            above = name.rpartition(".")[0]
            # Looking for a.b imports a, which must not happen to a script that the study never runs.
            may_exist = not above or ((parent := visit(above)) and parent.is_package)
            found[name] = module = users_module(name) if may_exist else None
            if module:
                for node in _walk(module.tree, runs):
                    for imported in module.imported_by(node):
                        visit(imported)
        return found[name]

    for name in names:
        visit(name)
    return found


def _walk(node: ast.AST, runs: Callable[[ast.AST], bool]) -> Iterator[ast.AST]:
    yield node
    for child in filter(runs, ast.iter_child_nodes(node)):
        yield from _walk(child, runs)
