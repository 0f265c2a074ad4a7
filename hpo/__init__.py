"""Find the models that best trade off utility, fairness between groups and privacy of an attribute.

The names here, and those in `hpo.audit`, are the public API. All else may change.
"""

from hpo.api import (
    Study,
    check,
    from_arrays,
    from_dataset,
    from_frame,
    init,
    kubernetes_job,
    launch,
    load,
    measure,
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
    "from_arrays",
    "from_dataset",
    "from_frame",
    "init",
    "kubernetes_job",
    "launch",
    "load",
    "measure",
    "studies",
    "tune",
    "work",
]
