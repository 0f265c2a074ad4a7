"""Arrays, tensors and torch Datasets as a table: vectors become columns, and images become files."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from trainers.errors import InputError

IMAGE, INPUTS = "image", "inputs"
_NARROW_FLOAT = re.compile(r"bfloat16|float[468]_")


def as_array(values: Any) -> np.ndarray:
    """Of a tensor on any device too. Floats that NumPy lacks, such as bfloat16, become float32."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        return np.asarray(values.float() if _NARROW_FLOAT.search(str(values.dtype)) else values)
    array = np.asarray(values)
    return array.astype(np.float32) if _NARROW_FLOAT.search(array.dtype.name) else array


def items_of(dataset: Any) -> Iterator[Any]:
    """A Dataset need not say where it ends by an IndexError, as a `for` loop expects."""
    return iter(dataset) if hasattr(dataset, "__iter__") else map(dataset.__getitem__, range(len(dataset)))


def inputs_of(data: Any) -> Iterable[Any]:
    """An array's rows, or the first part of each of a Dataset's items."""
    if hasattr(data, "shape"):
        return as_array(data)
    return (
        item[INPUTS] if isinstance(item, Mapping) else item[0] if isinstance(item, tuple) else item
        for item in items_of(data)
    )


def table_of(inputs: Iterable[Any], folder: Path) -> pd.DataFrame:
    """A row for each: the columns x0, x1, … of a vector, or the name of an `image` saved in `folder`."""
    if isinstance(inputs, np.ndarray) and inputs.ndim == 2 and len(inputs):
        return pd.DataFrame(_numbers(inputs)).add_prefix("x")
    rows = [_saved(array, folder) if array.ndim > 1 else array.ravel() for array in map(_numbers, inputs)]
    if len({None if isinstance(row, str) else len(row) for row in rows}) != 1:
        raise InputError("The inputs must be images, or vectors of one length, and there must be some.")
    return (
        pd.DataFrame({IMAGE: rows})
        if isinstance(rows[0], str)
        else pd.DataFrame(np.stack(rows)).add_prefix("x")
    )


def is_embedded(cell: Any) -> bool:
    """Whether a table's cell is an image, rather than the name of one."""
    return isinstance(cell.get("bytes") if isinstance(cell, Mapping) else cell, bytes | Image.Image)


def image_file(cell: Any, folder: Path) -> Any:
    """The file name of a table's image. One that is embedded in the cell is first saved in `folder`."""
    if isinstance(cell, Mapping):  # Hugging Face's image.
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, bytes):
        # Only DICOM is told by its suffix. Any other format is told by its content.
        return _written(cell, ".dcm" if cell[128:132] == b"DICM" else ".image", folder)
    if isinstance(cell, Image.Image):
        return _saved(_numbers(cell), folder)
    return cell


def _numbers(given: Any) -> np.ndarray:
    in_palette = isinstance(given, Image.Image) and given.mode not in ("L", "I;16")
    values = as_array(given.convert("RGB") if in_palette else given)
    if values.dtype.kind not in "biuf":
        raise InputError(f"The inputs hold {values.dtype}, not numbers. Give categories in a DataFrame.")
    return values


def _saved(pixels: np.ndarray, folder: Path) -> str:
    """As PNG, named after its content."""
    if pixels.ndim == 3 and pixels.shape[0] in (1, 3) and pixels.shape[2] not in (1, 3):
        pixels = pixels.transpose(1, 2, 0)
    if pixels.shape[2:] not in ((), (1,), (3,)):
        raise InputError(f"An input of shape {pixels.shape} is no vector, and no grey or RGB image.")
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    if pixels.dtype.kind in "bf" and 0 <= pixels.min() <= pixels.max() <= 1:
        pixels = (pixels * 255.0).round().astype(np.uint8)
    elif pixels.dtype != np.uint8 and not (pixels.dtype == np.uint16 and pixels.ndim == 2):
        raise InputError(
            f"An image has {pixels.dtype} values from {pixels.min():g} to {pixels.max():g}. Give uint8, or "
            "floats from 0 to 1, and leave out any Normalize: the backbone does that itself."
        )
    Image.fromarray(pixels).save(content := BytesIO(), "PNG", compress_level=1)
    return _written(content.getvalue(), ".png", folder)


def _written(content: bytes, suffix: str, folder: Path) -> str:
    file = folder / f"{hashlib.sha256(content).hexdigest()[:32]}{suffix}"
    if not (file.exists() and file.stat().st_size == len(content)):
        folder.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    return file.name
