import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.needs import ROOT


def test_the_lock_pins_every_dependency_within_its_range_and_names_no_place():
    lines = [line for line in (ROOT / "requirements.lock").read_text().splitlines() if line[0] != "#"]
    pins = dict(line.split("==") for line in lines)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [each for extra in project["optional-dependencies"].values() for each in extra]
    for wanted in map(Requirement, project["dependencies"] + extras):
        if wanted.marker and not wanted.marker.evaluate({"sys_platform": "linux"}):
            continue
        pin = pins.get(canonicalize_name(wanted.name))
        assert pin is not None, f"{wanted}: run `make lock`"
        assert pin in wanted.specifier, f"{wanted}: run `make lock`"
    assert not any("/" in line for line in lines)
