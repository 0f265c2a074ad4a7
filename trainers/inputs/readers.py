"""A model's preprocessing: from rows of a table, or from image files, to what its network reads."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from trainers.data.encode.earlier import ENCODERS, StoredEncoder
from trainers.data.formats import StoredScale
from trainers.data.images import resized
from trainers.data.samples import Images, Samples
from trainers.plugins import is_plugin
from trainers.settings import Setup
from trainers.values import Ints, Value

Raw = pd.DataFrame | Images
Block = NDArray[Any]

RECOGNISER = "recogniser.onnx"
PIXELS_AT_ONCE = 16 * 224**2


class TableReader(Value):
    """It has no `blocks`, since a table's encoder is a part of the exported graph."""

    kind: Literal["table"] = "table"
    encoder: StoredEncoder
    order: tuple[str, ...] = ()
    """For the user's own code, which may count columns: their order in the table when the study began."""


class _OfImages(Value):
    column: str | None
    """In which the study's table named the files."""
    scale: StoredScale


class ImageReader(_OfImages):
    kind: Literal["images"] = "images"
    size: int

    def blocks(self, raw: Raw, folder: Path) -> Iterator[Block]:
        """uint8 [images, size, size, RGB]."""
        assert isinstance(raw, Images)
        step = max(1, PIXELS_AT_ONCE // self.size**2)
        with ThreadPoolExecutor() as pool:
            for start in range(0, len(raw.paths), step):
                paths = raw.paths[start : start + step]
                yield np.stack(list(pool.map(partial(resized, size=self.size, scale=self.scale), paths)))


class FaceReader(_OfImages):
    """Aligns each face, and embeds it with the recogniser that lies in the model's folder."""

    kind: Literal["faces"] = "faces"

    def blocks(self, raw: Raw, folder: Path) -> Iterator[Block]:
        """float32 [faces, width]."""
        from trainers.inputs.recogniser import Recogniser, aligned

        assert isinstance(raw, Images)
        recogniser, rows, step = Recogniser(folder / RECOGNISER), range(len(raw.paths)), 128
        for start in rows[::step]:
            yield recogniser(aligned(replace(raw, scale=self.scale), rows[start : start + step]))


class GreyFaceReader(_OfImages):
    kind: Literal["grey faces"] = "grey faces"
    size: int

    def blocks(self, raw: Raw, folder: Path) -> Iterator[Block]:
        """uint8 [faces, size, size], aligned."""
        from trainers.inputs.recogniser import aligned, grey

        assert isinstance(raw, Images)
        rows, step = range(len(raw.paths)), 16
        for start in rows[::step]:
            yield grey(aligned(replace(raw, scale=self.scale), rows[start : start + step]), self.size)


Reader = Annotated[TableReader | ImageReader | FaceReader | GreyFaceReader, Field(discriminator="kind")]


def fit_reader(samples: Samples, setup: Setup) -> Reader:
    """Whatever is fitted here is fitted on training rows alone."""
    if not isinstance(samples.inputs, Images):
        text_width = 0
        if samples.free_text:
            from trainers.inputs.hub import config_of

            text_width = config_of(setup.model.text_encoder).hidden_size
        counted = setup.model.estimator or any(map(is_plugin, setup.train.method))
        order = samples.column_order if counted else ()
        return TableReader(encoder=ENCODERS[samples.format].of(samples, text_width), order=order)
    column, scale = setup.data.image, samples.inputs.scale
    if setup.task == "perturbation":
        return GreyFaceReader(column=column, scale=scale, size=setup.san.size)
    if setup.matches_faces:
        return FaceReader(column=column, scale=scale)
    return ImageReader(column=column, scale=scale, size=setup.model.image_size)


def size_of(raw: Raw) -> int:
    return len(raw.paths if isinstance(raw, Images) else raw)


def part_of(raw: Raw, rows: Ints) -> Raw:
    if not isinstance(raw, Images):
        return raw.iloc[rows]
    landmarks = None if raw.landmarks is None else raw.landmarks[rows]
    return Images(tuple(raw.paths[row] for row in rows), digest="", landmarks=landmarks, scale=raw.scale)
