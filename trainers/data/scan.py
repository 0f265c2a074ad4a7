"""One pass over the images before any trial: each is decoded, hashed and, if need be, measured."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trainers.cache import cached_rows
from trainers.data.images import open_image
from trainers.data.samples import Images
from trainers.data.settings import Surface
from trainers.data.skin_tone import face_tone, fundus_tone
from trainers.errors import InputError
from trainers.values import Floats, Ints, Progress, silent

FORMAT = 1
_FACTS = np.dtype([("content", np.uint64), ("face", np.float64), ("fundus", np.float64)])


@dataclass(frozen=True)
class Scan:
    paths: tuple[Path, ...]
    contents: Ints
    """A hash of each file's bytes."""
    tones: dict[Surface, Floats]
    landmarks: Floats | None

    def images(self, rows: Ints | None = None) -> Images:
        rows = np.arange(len(self.paths)) if rows is None else rows
        landmarks = None if self.landmarks is None else self.landmarks[rows]
        digest = hashlib.sha256(self.contents[rows].tobytes() + _as_bytes(landmarks)).hexdigest()
        return Images(tuple(self.paths[row] for row in rows), digest, landmarks)


def scan_images(
    paths: Sequence[Path],
    cache: Path,
    *,
    surfaces: tuple[Surface, ...] = (),
    landmarks: Floats | None = None,
    progress: Progress = silent,
) -> Scan:
    """Refuses a missing or unreadable image. The result is cached until a file's size or time changes."""

    def examine(row: int) -> tuple[int, float, float]:
        # Landmarks are in the pixels of the whole image.
        image = open_image(paths[row], None if "face" in surfaces else 256)
        points = None if landmarks is None else landmarks[row]
        return (
            int.from_bytes(hashlib.sha256(paths[row].read_bytes()).digest()[:8]),
            face_tone(image, points) if "face" in surfaces else np.nan,
            fundus_tone(image) if "fundus" in surfaces else np.nan,
        )

    key = ["scan", FORMAT, _stamp(paths), surfaces, hashlib.sha256(_as_bytes(landmarks)).hexdigest()]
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
    return Scan(tuple(paths), np.array(facts["content"]), tones, landmarks)


def _stamp(paths: Sequence[Path]) -> str:
    stamp, absent = hashlib.sha256(), []
    for path in paths:
        try:
            status = path.stat()
        except (OSError, ValueError):
            absent.append(path)
        else:
            stamp.update(repr((str(path.absolute()), status.st_size, status.st_mtime_ns)).encode())
    if absent:
        raise InputError(
            f"{len(absent):,} of the {len(paths):,} images are missing, such as {absent[0]}. "
            "Correct the folder of images (data.root or --data), or remove their rows."
        )
    return stamp.hexdigest()


def _as_bytes(landmarks: Floats | None) -> bytes:
    return b"" if landmarks is None else landmarks.astype(np.float64).tobytes()
