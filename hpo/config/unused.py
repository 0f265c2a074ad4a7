"""Settings that a user wrote, and that nothing in their study would read."""

from collections.abc import Iterable
from operator import attrgetter

from hpo.config.file import StudyFile
from hpo.config.search import PARAMETERS
from hpo.config.space import heads_of, parameters_of
from trainers.errors import InputError
from trainers.methods import method_named
from trainers.ranges import Choice, Range

ALWAYS = (
    *("name", "data", "metrics", "limits", "train.method", "train.task"),
    *(f"search.{key}" for key in ("mode", "trials", "seed", "sampler", "population", "grid", "grid_seeds")),
)
BACKBONE = "model.backbone", "model.pretrained", "model.image_size"
FINE_TUNING = "model.finetune", "train.augment", "train.precision"
NO_EFFECT = {"alpha": Range(0, 0, True), "beta": Range(0, 0, True), "bottleneck": Choice("none")}
"""What a method does anyway if it has no such parameter."""


def refuse_unused(file: StudyFile, written: Iterable[str]) -> None:
    """`written` are dotted keys. One that only repeats its default does no harm, and passes."""
    methods = [method_named(name) for name in file.train.method]
    used = {*ALWAYS, *(key for method in methods for key in method.settings)}
    used |= {f"search.{name}" for method in methods for name in parameters_of(method, file)}
    if file.matches_faces or not file.data.has_images:
        used = used - set(FINE_TUNING) | {"model.arcface"}
    else:
        used |= set(BACKBONE)
    if heads_of(file):
        used.add("search.finetunes")
    if file.data.text:
        used.add("model.text_encoder")

    names = " or ".join(map(repr, file.train.method))
    for key in written:
        table, _, name = key.partition(".")
        if not (name and used.isdisjoint((table, key))):
            continue
        if name in PARAMETERS:
            harmless = file.search.domains.get(name) in (None, NO_EFFECT.get(name))
        else:
            harmless = attrgetter(key)(file) == type(getattr(file, table)).model_fields[name].default
        if not harmless:
            inputs = "faces" if file.matches_faces else "images" if file.data.has_images else "a table"
            raise InputError(f"{key} would be ignored: {names} on {inputs} has no use for it. Leave it out.")
    if "search.bottleneck" in written:
        for bottleneck in file.search.bottleneck or ():
            if not any(method.releases(bottleneck) for method in methods):
                raise InputError(
                    f"search.bottleneck: {names} cannot release {str(bottleneck)!r}. Leave it out."
                )
