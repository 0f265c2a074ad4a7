"""The statements in the user's modules on which one of their objects depends."""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterator
from importlib.util import find_spec, resolve_name
from pathlib import Path

from trainers.errors import InputError

LIBRARIES = sys.stdlib_module_names | {
    *("hpo", "trainers", "storage"),
    *("lightgbm", "numpy", "pandas", "scipy", "sklearn", "timm", "torch", "torchvision", "transformers"),
    "xgboost",
}
"""Their code is not the user's, and upgrading them is no edit."""

Reference = tuple[str, tuple[str, ...]]
"""A module, and a chain of attributes in it. An empty chain stands for all of the module."""


def statements_behind(module: str, name: str) -> list[str]:
    """Without comments, docstrings, layout or the file that each lies in. A library's object is its name."""
    found = definitions_behind(module, name)
    return sorted({each if isinstance(each, str) else repr(_plain(each)) for each in found})


def definitions_behind(module: str, name: str) -> Iterator[list[ast.stmt] | str]:
    """For the object and for each that it uses, the statements that define it, or its name in a library."""
    package = module.partition(".")[0]
    modules: dict[str, Module | None] = {}
    waiting: list[Reference] = [(module, tuple(name.split(".")))]
    seen = set[Reference]()
    while waiting:
        if (reference := waiting.pop()) in seen:
            continue
        seen.add(reference)
        module, chain = reference
        if module not in modules:
            modules[module] = users_module(module, package)
        if (source := modules[module]) is None:
            yield ".".join((module, *chain))
        elif not chain:
            waiting += [(module, (name,)) for name in source.definitions]
        else:
            waiting += source.needed_by(chain)
            if statements := source.definitions.get(chain[0]):
                yield statements


class Module:
    def __init__(self, name: str, path: Path | None, *, is_package: bool) -> None:
        """A package without an `__init__.py` has no `path`."""
        self.name, self.path, self.is_package = name, path, is_package
        self.package = name if is_package else name.rpartition(".")[0]
        self.tree = _parse(path)
        self.imports: dict[str, list[Reference]] = defaultdict(list)
        for node in ast.walk(self.tree):
            for alias, reference in _imported(node, self.package):
                self.imports[alias].append(reference)
        self.definitions: dict[str, list[ast.stmt]] = defaultdict(list)
        for statement in self.tree.body:
            if not is_main_block(statement):
                for defined in set(_defined(statement, set(self.imports))):
                    self.definitions[defined].append(statement)

    @property
    def relative_path(self) -> str:
        return self.name.replace(".", "/") + ("/__init__.py" if self.is_package else ".py")

    def imported_by(self, node: ast.AST) -> list[str]:
        """The modules that a statement may import: in `from a import b`, b can be one."""
        if isinstance(node, ast.Import):
            return [alias.name for alias in node.names]
        return [".".join((module, *chain)) for _, (module, chain) in _imported(node, self.package)]

    def needed_by(self, chain: tuple[str, ...]) -> Iterator[Reference]:
        name, rest = chain[0], chain[1:]
        if self.is_package and name.isidentifier() and _exists(f"{self.name}.{name}"):
            yield f"{self.name}.{name}", rest
        yield from ((module, (*head, *rest)) for module, head in self.imports.get(name, ()))
        yield from ((module, chain) for module, _ in self.imports.get("*", ()))
        for statement in self.definitions.get(name, ()):
            yield from ((self.name, used) for used in _chains(statement))


def is_library(module: str, users_package: str = "") -> bool:
    """Of the installed packages, only the one that the study names counts as the user's."""
    top = module.partition(".")[0]
    return top in LIBRARIES or (
        top not in (users_package, "__main__") and _exists(top) and _is_installed(top)
    )


def is_main_block(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)


def users_module(name: str, package: str = "") -> Module | None:
    if is_library(name, package) or not _exists(name):
        return None
    spec = find_spec(name)
    assert spec
    if spec.origin and not (spec.origin.endswith(".py") and Path(spec.origin).is_file()):
        return None
    path = Path(spec.origin) if spec.origin else None
    return Module(name, path, is_package=spec.submodule_search_locations is not None)


def _parse(path: Path | None) -> ast.Module:
    try:
        return ast.parse(path.read_bytes() if path else "")
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}, is not valid Python: {error.msg}.") from None


def _exists(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except (ImportError, ValueError):
        return False


def _is_installed(package: str) -> bool:
    spec = find_spec(package)
    assert spec
    places = [spec.origin] if spec.origin else spec.submodule_search_locations or ()
    return any({"site-packages", "dist-packages"} & set(Path(place).parts) for place in places)


def _imported(node: ast.AST, package: str) -> Iterator[tuple[str, Reference]]:
    if isinstance(node, ast.Import):
        for alias in node.names:
            top = alias.name.partition(".")[0]
            yield alias.asname or top, (alias.name if alias.asname else top, ())
    elif isinstance(node, ast.ImportFrom) and (package or not node.level):
        module = resolve_name("." * node.level + (node.module or ""), package)
        yield from ((alias.asname or alias.name, (module, (alias.name,))) for alias in node.names)


def _defined(node: ast.AST, imported: set[str]) -> Iterator[str]:
    """The names that a statement sets or changes, as in `a = 1`, `a["b"] = 1` or `a.update(b=1)`."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name
        case ast.Name(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            yield from (chain[0] for chain in list(_chains(node))[:1])
        case ast.Expr(value=ast.Call(func=ast.Attribute() as method)):
            yield from (chain[0] for chain in list(_chains(method))[:1] if chain[0] not in imported)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _defined(child, imported)


def _chains(node: ast.AST) -> Iterator[tuple[str, ...]]:
    """Every name in it, with the attributes that follow the name."""
    inner, attributes = node, list[str]()
    while isinstance(inner, ast.Attribute):
        attributes.insert(0, inner.attr)
        inner = inner.value
    if isinstance(inner, ast.Name):
        yield inner.id, *attributes
    else:
        for child in ast.iter_child_nodes(inner):
            yield from _chains(child)


def _plain(node: object) -> object:
    """Unlike `ast.dump`, it is the same in every version of Python, since it leaves out empty fields."""
    if isinstance(node, list):
        return [_plain(each) for each in node if not _is_remark(each)]
    if isinstance(node, ast.AST):
        fields = ((name, _plain(value)) for name, value in ast.iter_fields(node))
        return type(node).__name__, [field for field in fields if field[1] not in (None, [])]
    return node


def _is_remark(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
