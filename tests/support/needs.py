"""What a test needs from the machine. Without it the test skips, or fails if HPO_TESTS_REQUIRE says so."""

import os
import shutil
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def missing(reason, kind="programs"):
    if kind in os.environ.get("HPO_TESTS_REQUIRE", "").split(","):
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def program(name, *folders):
    """The path of a program, looked for in `folders`, the checkout's .tools/bin, then PATH."""
    places = [*map(str, folders), str(ROOT / ".tools" / "bin"), os.environ["PATH"]]
    return shutil.which(name, path=os.pathsep.join(places)) or missing(f"{name} is not installed")


def opencv():
    """insightface imports it, and it needs system libraries that a server may lack."""
    try:
        return import_module("cv2")
    except ImportError as error:
        missing(f"OpenCV needs libgl1 and libglib2.0-0 ({error})")


def real_data(name):
    """A research sample that may not be redistributed, kept beside the checkout."""
    path = ROOT.parent / "shared" / "data" / name
    return path if path.exists() else missing(f"the {name} sample is not on this machine", "data")
