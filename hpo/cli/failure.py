"""How a command ends on an error. The exit status is 2 if the user's input is wrong, and otherwise 1."""

import json
import os
import sys
import time
from pathlib import Path
from typing import NoReturn

from hpo.cli.options import err
from hpo.run.launch import WorkersDied
from hpo.run.outages import is_outage
from storage import StorageError, TooManyFailures
from trainers.errors import InputError


def fail(error: Exception) -> NoReturn:
    # `accelerate launch` ends its output with this file, and Kubernetes keeps only that end.
    if path := os.environ.get("TORCHELASTIC_ERROR_FILE"):
        message = f"{type(error).__name__}: {error}"[:1000]
        Path(path).write_text(json.dumps({"message": message, "timestamp": int(time.time())}))
    if not isinstance(error, InputError | StorageError | WorkersDied):
        raise error
    err.print(f"Error: {error}", soft_wrap=True)
    sys.exit(1 if isinstance(error, TooManyFailures | WorkersDied) or is_outage(error) else 2)
