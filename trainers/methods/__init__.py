"""The training methods. A built-in one is a folder here, and this is the one place that names it."""

from collections.abc import Mapping

from trainers.errors import InputError, nearest
from trainers.methods.alternating import Alternating, FrozenAlternating
from trainers.methods.base import Method
from trainers.methods.debias import Debias
from trainers.methods.function import Function
from trainers.methods.matching import Matching
from trainers.methods.pass_ import Pass
from trainers.methods.postprocess import Postprocess
from trainers.methods.reduction import Reduction
from trainers.methods.san import San
from trainers.plugins import is_plugin, resolve

BUILT_IN: Mapping[str, Method] = {
    "alternating": Alternating(),
    "postprocess": Postprocess(),
    "reduction": Reduction(),
    "pass": Pass(),
    "matching": Matching(),
    "frozen_alternating": FrozenAlternating(),
    "debias": Debias(),
    "san": San(),
}


def method_named(name: str) -> Method:
    """A built-in method, or the user's `module:object`: a `Method`, its class, or a plain function."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    if not is_plugin(name):
        raise InputError(f"train.method: there is no method {name!r}. {nearest(name, BUILT_IN)}")
    given = resolve(name, "method")
    if hasattr(given, "prepare"):
        return given() if isinstance(given, type) else given
    if not callable(given):
        raise InputError(f"train.method: {name} is a {type(given).__name__}, and no function or method.")
    return Function(name)
