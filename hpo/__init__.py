"""Find the models that best trade off utility, fairness between groups and privacy of an attribute.

The names here, and those in `hpo.audit`, are the public API. All else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hpo.api import (
        Study,
        check,
        compare,
        from_arrays,
        from_dataset,
        from_frame,
        init,
        kubernetes_job,
        launch,
        load,
        measure,
        slurm_job,
        studies,
        tune,
        work,
    )
    from storage import StorageError
    from trainers.errors import InputError
    from trainers.methods.function import Rows
    from trainers.ranges import Choice, Range

__all__ = [
    "Choice",
    "InputError",
    "Range",
    "Rows",
    "StorageError",
    "Study",
    "check",
    "compare",
    "from_arrays",
    "from_dataset",
    "from_frame",
    "init",
    "kubernetes_job",
    "launch",
    "load",
    "measure",
    "slurm_job",
    "studies",
    "tune",
    "work",
]
_OUTSIDE_API = {
    "Choice": "trainers.ranges",
    "InputError": "trainers.errors",
    "Range": "trainers.ranges",
    "Rows": "trainers.methods.function",
    "StorageError": "storage",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        """A name is imported when it is first used, so that the command starts without any library."""
        if name not in __all__:
            raise AttributeError(f"module 'hpo' has no attribute {name!r}")
        return getattr(import_module(_OUTSIDE_API.get(name, "hpo.api")), name)


def __dir__() -> list[str]:
    return __all__
