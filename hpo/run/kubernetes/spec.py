"""A request as a worker in a Pod gets it: its arguments, with the cluster's paths, and its study file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path

from hpo.config.definition import LOCATIONS, dotted
from hpo.config.request import Request, presets
from hpo.run.cluster import worker_arguments
from hpo.run.kubernetes.code import Code
from trainers.errors import InputError

DATA = Path("/data")
"""Where a Pod has the data claim. It stands for the study file's folder."""
STUDY = Path("/study")


@dataclass(frozen=True)
class JobSpec:
    study: str
    """Its name in the database."""
    arguments: list[str]
    """Of `hpo worker`. Only what the user stated, so that a stored study keeps its other settings."""
    files: dict[str, str]
    """The text of what belongs in the Pod's folder `STUDY`."""
    code: Code

    @classmethod
    def of(cls, request: Request, mounts: list[Path]) -> "JobSpec":
        """`mounts` are the folders in which a Pod may find data."""
        path = Path(request.study)
        data = request.data and _mounted("--data", DATA / request.data, mounts)
        places = {
            key: _mounted(key, DATA / str(request.settings[key]), mounts)
            for key in LOCATIONS
            if key in request.settings
        }
        if not request.is_file:
            if str(request.study) in presets():  # Only the workers can check a stored study.
                replace(request, data=None).resolve()
            code = Code.of(request.stored_name, request.settings)
            return cls(request.stored_name, _arguments(request, data, places), {}, code)

        file = replace(request, data=None).resolve()
        for key in LOCATIONS:
            if key not in places and (given := attrgetter(key)(file)):
                place = _moved(given, path.parent, mounts)
                # With --data the worker finds the data by its name, wherever the study file puts it.
                places[key] = place if data and key.startswith("data.") else _mounted(key, place, mounts)
        copy = "study.json" if path.suffix.lower() == ".json" else "study.toml"
        arguments = _arguments(replace(request, study=STUDY / copy, name=file.name), data, places)
        code = Code.of(file.name, dotted(file.tables()))
        return cls(file.name, arguments, {copy: path.read_text(encoding="utf-8-sig")}, code)


def _moved(place: Path, folder: Path, mounts: list[Path]) -> Path:
    """A path of a study file in `folder`, as a Pod has it. One that already names a volume stays."""
    relative = Path(os.path.relpath(place, folder))
    stays = (
        relative.is_relative_to("..") and any(map(place.is_relative_to, mounts)) and ".." not in place.parts
    )
    return place if stays else Path(os.path.normpath(DATA / relative))


def _mounted(what: str, place: Path, mounts: list[Path]) -> Path:
    place = Path(os.path.normpath(place))
    if not any(map(place.is_relative_to, mounts)):
        option = f"--set {what}=PATH" if what.startswith("model.") else "--data DIR"
        raise InputError(
            f"{what} leads outside the folders that the workers have. Copy it to the data claim, "
            f"and give its place there with {option}, as in {DATA / place.name}."
        )
    return place


def _arguments(request: Request, data: Path | None, places: Mapping[str, Path]) -> list[str]:
    return worker_arguments(replace(request, data=data, settings={**request.settings, **places}))
