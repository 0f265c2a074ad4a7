"""One pass over the images before any trial: each is decoded, hashed and, if need be, measured."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from trainers.cache import cached_rows
from trainers.data.images import DICOM, FULL_RANGE, PixelScale, deep_values, in_rgb, on_float_scale, upright
from trainers.data.read.skin_tone import face_tone, fundus_tone
from trainers.data.samples import Images
from trainers.data.settings import Surface
from trainers.errors import InputError
from trainers.values import Floats, Ints, Progress, silent

VERSION = 2
"""Part of the cache's key: raise it when what is measured changes."""
OUTLIERS = 0.001
"""The share of an image's pixels, and of a study's images, that may lie beyond black or beyond white."""
_FACTS = np.dtype(
    [("content", np.uint64), ("face", np.float64), ("fundus", np.float64), ("extremes", np.float64, (2, 2))]
)


@dataclass(frozen=True)
class Scan:
    paths: tuple[Path, ...]
    contents: Ints
    """A hash of each file's bytes."""
    tones: dict[Surface, Floats]
    landmarks: Floats | None
    extremes: Floats
    """[images, integers or floats, darkest or brightest]: NaN, unless the image is deep and of that type."""
    unfitted: PixelScale = FULL_RANGE
    """The scale with which the images were opened."""

    @classmethod
    def unread(cls, paths: Sequence[Path]) -> Self:
        """Without opening any: every file is taken to differ from the others."""
        contents = np.unique(np.array(paths, str), return_inverse=True)[1]
        return cls(tuple(paths), contents, {}, None, np.full((len(paths), 2, 2), np.nan))

    def scale(self, rows: Ints) -> PixelScale:
        """The fewest bits that hold these images. Scanners often fill 12 of the 16, and do not say so."""
        ranges = {}
        for kind, extremes in zip(("integers", "floats"), self.extremes[rows].swapaxes(0, 1), strict=True):
            if len(known := extremes[~np.isnan(extremes[:, 0])]):
                low = np.quantile(known[:, 0], OUTLIERS, method="higher")
                high = np.quantile(known[:, 1], 1 - OUTLIERS, method="lower")
                ranges[kind] = self.unfitted.ends(low, high)
        return self.unfitted.model_validate(dict(self.unfitted) | ranges)

    def images(self, rows: Ints, training: Ints) -> Images:
        """Those of `rows`, on the scale of the `training` rows."""
        scale, landmarks = self.scale(training), None if self.landmarks is None else self.landmarks[rows]
        stamp = scale.stamp(
            deep=not np.isnan(self.extremes[rows]).all(),
            dicom=any(path.suffix.lower() in DICOM for path in self.paths),
        )
        digest = hashlib.sha256(self.contents[rows].tobytes() + _as_bytes(landmarks) + stamp)
        return Images(tuple(self.paths[row] for row in rows), digest.hexdigest(), landmarks, scale)


def scan_images(
    paths: Sequence[Path],
    cache: Path,
    *,
    surfaces: tuple[Surface, ...] = (),
    landmarks: Floats | None = None,
    scale: PixelScale = FULL_RANGE,
    progress: Progress = silent,
) -> Scan:
    """Refuses a missing or unreadable image. The result is cached until a file's size or time changes."""

    def examine(row: int) -> tuple[int, float, float, Floats]:
        # Landmarks are in the pixels of the whole image.
        image = upright(paths[row], None if "face" in surfaces else 256, scale)
        extremes = np.full((2, 2), np.nan)
        if (values := deep_values(image)) is not None:
            darkest = np.quantile(values, OUTLIERS, method="higher")
            extremes[int(on_float_scale(image))] = darkest, np.quantile(values, 1 - OUTLIERS, method="lower")
        image = in_rgb(image)
        points = None if landmarks is None else landmarks[row]
        return (
            int.from_bytes(hashlib.sha256(paths[row].read_bytes()).digest()[:8]),
            face_tone(image, points) if "face" in surfaces else np.nan,
            fundus_tone(image) if "fundus" in surfaces else np.nan,
            extremes,
        )

    points_digest = hashlib.sha256(_as_bytes(landmarks)).hexdigest()
    key = ["scan", VERSION, scale.format, _stamp(paths), surfaces, points_digest]
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as threads:
        facts = cached_rows(
            cache,
            key,
            len(paths),
            lambda rows: np.array(list(threads.map(examine, rows)), _FACTS),
            doing="Checking images",
            progress=progress,
        )
    tones: dict[Surface, Floats] = {surface: np.array(facts[surface]) for surface in surfaces}
    return Scan(
        tuple(paths), np.array(facts["content"]), tones, landmarks, np.array(facts["extremes"]), scale
    )


def require_images(paths: Sequence[Path]) -> None:
    if absent := [path for path in paths if not os.access(path, os.F_OK)]:
        raise InputError(
            f"{len(absent):,} of the {len(paths):,} images are missing, such as {absent[0]}. "
            "Correct the folder of images (data.root or --data), or remove their rows."
        )


def _stamp(paths: Sequence[Path]) -> str:
    stamp = hashlib.sha256()
    for path in paths:
        try:
            status = path.stat()
        except (OSError, ValueError):
            require_images(paths)
            raise
        stamp.update(repr((str(path.absolute()), status.st_size, status.st_mtime_ns)).encode())
    return stamp.hexdigest()


def _as_bytes(landmarks: Floats | None) -> bytes:
    return b"" if landmarks is None else landmarks.astype(np.float64).tobytes()
