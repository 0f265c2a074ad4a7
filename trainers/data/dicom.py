"""DICOM files of one frame, through the optional pydicom."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from trainers.data import limits
from trainers.errors import InputError

if TYPE_CHECKING:
    from pydicom import Dataset

X_RAYS = frozenset({"CR", "DX", "MG", "RG", "IO", "PX", "XA", "RF"})
"""Modalities whose values have no unit, and span as many bits as the detector has."""
MEASURED = "measured"
"""In an image's `info`: its floats are in a modality's units, and so share a scale with whole numbers."""


def read_dicom(path: Path) -> Image.Image:
    """With bright for high values, and no window. An X-ray spans 16 bits, and others keep their units."""
    file, values = dicom_values(path)
    if values.ndim == 3:
        in_palette = file.PhotometricInterpretation == "PALETTE COLOR"
        return top_byte(values, 8 * values.itemsize if in_palette else file.BitsStored)
    if values.dtype == np.uint8:
        return Image.fromarray(values)
    if file.get("Modality") in X_RAYS and file.pixel_array.dtype.kind in "iu":
        values = _stretched(values, file)
    image = Image.fromarray(values.astype(np.float32))
    image.info[MEASURED] = True
    return image


def dicom_values(path: Path) -> tuple["Dataset", np.ndarray]:
    """The file, and its pixels: as [rows, columns, RGB], or else in the modality's units."""
    try:
        from pydicom import dcmread
        from pydicom.errors import InvalidDicomError
        from pydicom.pixels import apply_color_lut, apply_modality_lut
    except ImportError:
        raise InputError(
            f"To read {path.name}, run in the clone of fairfront: pip install '.[dicom]'"
        ) from None
    try:
        file = dcmread(path)
        if int(file.get("NumberOfFrames") or 1) > 1:
            raise ValueError("it has several frames")
        limits.check_pixels(file.Rows * file.Columns, path)
        file.pixel_array_options(decoding_plugin=_decoder(file, path))
        pixels, colours = file.pixel_array, file.PhotometricInterpretation
    except (InvalidDicomError, AttributeError, RuntimeError) as error:
        raise ValueError(" ".join(str(error).split())) from error
    if colours == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, file)
    if pixels.ndim == 3:
        return file, pixels
    if colours == "MONOCHROME1":  # Its lowest value is white.
        pixels = (-1 if file.PixelRepresentation else 2**file.BitsStored - 1) - pixels
    return file, apply_modality_lut(pixels, file)


def top_byte(colours: np.ndarray, bits: int) -> Image.Image:
    return Image.fromarray((colours >> max(0, bits - 8)).astype(np.uint8))


def _stretched(values: np.ndarray, file: "Dataset") -> np.ndarray:
    """From the range of the detector to 16 bits."""
    from pydicom.pixels import apply_modality_lut

    lowest = -(2 ** (file.BitsStored - 1)) if file.PixelRepresentation else 0
    ends = apply_modality_lut(np.array([lowest, lowest + 2**file.BitsStored - 1]), file).astype(float)
    return np.asarray((values - ends.min()) * ((2**16 - 1) / (np.ptp(ends) or 1)))


def _decoder(file: "Dataset", path: Path) -> str:
    """One for each compression, since decoders differ slightly, and pydicom takes the first one installed."""
    from pydicom import uid
    from pydicom.pixels import get_decoder

    syntax = file.file_meta.TransferSyntaxUID
    if syntax in (uid.JPEGLossless, uid.JPEGLosslessSV1):
        plugin, packages = "gdcm", "python-gdcm"
    elif syntax in uid.JPEGLSTransferSyntaxes:
        plugin, packages = "pyjpegls", "pyjpegls"
    elif syntax == uid.JPEGExtended12Bit and file.BitsStored > 8:
        plugin, packages = "pylibjpeg", "pylibjpeg pylibjpeg-libjpeg"
    elif syntax in (uid.HTJ2K, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL):
        plugin, packages = "pylibjpeg", "pylibjpeg pylibjpeg-openjpeg"
    else:
        return "pillow" if syntax in (*uid.JPEGTransferSyntaxes, *uid.JPEG2000TransferSyntaxes) else ""
    if plugin not in get_decoder(syntax).available_plugins:
        raise InputError(
            f"{path.name} is compressed as {syntax.name}. To read it, run: pip install {packages}"
        )
    return plugin
