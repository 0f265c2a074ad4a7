"""Rows that are costly to compute: made once, by all the workers that need them, and kept on disk."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from trainers.errors import InputError
from trainers.values import Progress, silent

FORMAT = 1
PATIENCE = 0.5
"""Seconds spent waiting for one peer's shard before looking at the others again."""


def cached_rows(
    folder: Path,
    key: object,
    count: int,
    compute: Callable[[range], NDArray[Any]],
    *,
    doing: str,
    progress: Progress = silent,
    shard: int = 256,
) -> NDArray[Any]:
    """`compute(range(count))` as a read-only memory map, computed at most `shard` rows at a time.

    `key` is JSON that covers all that the rows depend on. `compute` is not called for cached rows.
    """
    if count == 0:
        return compute(range(0))
    name = hashlib.sha256(json.dumps([FORMAT, key, count, shard], sort_keys=True).encode()).hexdigest()[:32]
    store = _Store(folder / name, count, shard)
    wait = 0.0
    while missing := store.missing():
        left = len(missing)
        progress(doing, max(0, count - left * shard), count)
        for index in missing:
            try:
                with FileLock(store.folder / f"{index}.lock", timeout=wait):
                    if index in (still := store.missing()):
                        store.write(index, compute(range(count)[index * shard : (index + 1) * shard]))
                        progress(doing, max(0, count - (len(still) - 1) * shard), count)
            except Timeout:
                continue  # A peer has it. Should the peer die, its lock is released.
        wait = PATIENCE
    if wait:
        progress(doing, count, count)
    return np.load(store.file, mmap_mode="r")


class _Store:
    """An .npy file followed by one byte a shard, which is set only once that shard is on disk.

    The marks share the rows' file, so that deleting or truncating it cannot leave them behind.
    """

    def __init__(self, folder: Path, count: int, shard: int) -> None:
        self.folder, self.count, self.shard = folder, count, shard
        self.file = folder / "rows.npy"
        self.shards = -(-count // shard)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise self._unwritable(error) from error

    def missing(self) -> list[int]:
        if (rows := self._rows()) is None:
            return list(range(self.shards))
        with self.file.open("rb") as file:
            file.seek(rows.offset + rows.nbytes)
            return [index for index, mark in enumerate(file.read(self.shards)) if not mark]

    def write(self, index: int, values: NDArray[Any]) -> None:
        try:
            # One writer at a time: on a network file system, neighbouring shards share a page.
            with FileLock(self.folder / "write.lock"):
                if (rows := self._rows()) is None:
                    rows = self._create(values)
                expected = rows[index * self.shard : (index + 1) * self.shard]
                if (values.shape, values.dtype) != (expected.shape, expected.dtype):
                    raise ValueError(
                        f"expected {expected.dtype}{expected.shape}, not {values.dtype}{values.shape}"
                    )
                # Not written through the map, where a full disk is a signal instead of an error.
                self._put(rows.offset + index * self.shard * (rows.nbytes // self.count), values.tobytes())
                self._put(rows.offset + rows.nbytes + index, b"\1")
        except OSError as error:
            raise self._unwritable(error) from error

    def _rows(self) -> np.memmap[Any, Any] | None:
        try:
            rows = np.load(self.file, mmap_mode="r")
        except (FileNotFoundError, EOFError, ValueError):
            return None
        return rows if self.file.stat().st_size == rows.offset + rows.nbytes + self.shards else None

    def _create(self, like: NDArray[Any]) -> np.memmap[Any, Any]:
        draft = self.folder / "draft.npy"
        rows = np.lib.format.open_memmap(draft, "w+", like.dtype, (self.count, *like.shape[1:]))
        os.truncate(draft, rows.offset + rows.nbytes + self.shards)
        del rows
        return np.load(draft.replace(self.file), mmap_mode="r")

    def _put(self, offset: int, content: bytes) -> None:
        with self.file.open("r+b") as file:
            file.seek(offset)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())

    def _unwritable(self, error: OSError) -> InputError:
        return InputError(
            f"The cache {self.folder.parent} cannot be written: {error.strerror}. "
            "Free some space, or set HPO_HOME to another folder."
        )
