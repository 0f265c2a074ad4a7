"""Find the models that best trade off utility, fairness between groups and privacy of an attribute.

The names here, and those in `hpo.audit`, are the public API. All else may change.
"""

from hpo.api import Study, check, from_frame, init, launch, load, work
from storage import StorageError
from trainers.errors import InputError

__all__ = ["InputError", "StorageError", "Study", "check", "from_frame", "init", "launch", "load", "work"]
