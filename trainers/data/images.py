"""Images as they come, opened as upright 8-bit RGB."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from trainers.data import limits
from trainers.data.dicom import MEASURED, read_dicom
from trainers.errors import InputError
from trainers.values import Floats, Value

DICOM = (".dcm", ".dicom")
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "JPEG2000")
SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".pgm", ".ppm", ".jp2", *DICOM)


class PixelScale(Value):
    """How a study's images become 8 bits. It is stored with the study, and with its exported models."""

    integers: tuple[float, float] = (0, 2**16 - 1)
    floats: tuple[float, float] = (0, 1)
    """The values that are black and white in grey images of more than 8 bits."""
    format: int = 3

    def read_dicom(self, path: Path) -> Image.Image:
        return read_dicom(path)

    def ends(self, low: float, high: float) -> tuple[float, float]:
        """Black and white for values from `low` to `high`: the fewest bits that hold them."""
        black = -(2 ** np.ceil(np.log2(-low))) if low < 0 else 0
        if 0 < high < 1:  # Such as a map of diffusion, in mm²/s.
            return black, 2 ** np.ceil(np.log2(high))
        return black, 2 ** np.ceil(np.log2(high + 1)) - 1 if high > 1 else 1

    def black_and_span(self, image: Image.Image, values: Floats) -> tuple[float, float]:
        black, white = self.floats if on_float_scale(image) else self.integers
        return black, white - black

    def stamp(self, *, deep: bool, dicom: bool) -> bytes:
        """What it adds to the digest of some images: nothing, unless it bears on their pixels."""
        return self.model_dump_json().encode() if deep or dicom else b""


FULL_RANGE = PixelScale()


def open_image(path: Path, at_least: int | None = None, scale: PixelScale = FULL_RANGE) -> Image.Image:
    """The image in RGB. A large JPEG is decoded smaller if sides of `at_least` pixels will do."""
    return in_rgb(upright(path, at_least, scale), scale)


def upright(path: Path, at_least: int | None = None, scale: PixelScale = FULL_RANGE) -> Image.Image:
    """The image in the mode that it was saved in."""
    try:
        if path.suffix.lower() in DICOM:
            return scale.read_dicom(path)
        with Image.open(path, formats=FORMATS) as file:
            limits.check_pixels(file.width * file.height, path)
            if at_least:
                file.draft(None, (at_least, at_least))
            return ImageOps.exif_transpose(file)
    except FileNotFoundError as error:
        raise InputError(f"The image {path} does not exist. Restore it, or remove its row.") from error
    except Image.DecompressionBombError:
        limits.check_pixels(limits.PIXELS + 1, path)
        raise
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        reason = (
            "it is no JPEG, PNG, TIFF or the like"
            if isinstance(error, Image.UnidentifiedImageError)
            else error
        )
        raise InputError(
            f"The image {path} cannot be read: {reason}. Replace it, or remove its row."
        ) from error


def resized(path: Path, size: int, scale: PixelScale = FULL_RANGE) -> NDArray[np.uint8]:
    """The whole image as [size, size, 3]: stretched, since a crop could cut off the finding."""
    return np.array(open_image(path, size, scale).resize((size, size), Image.Resampling.BICUBIC))


def deep_values(image: Image.Image) -> NDArray[np.float32] | None:
    """The pixels of a grey image of more than 8 bits, which Pillow's own conversion would clip at 255."""
    if not image.mode.startswith(("I", "F")):
        return None
    return np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)


def on_float_scale(image: Image.Image) -> bool:
    return image.mode == "F" and MEASURED not in image.info


def in_rgb(image: Image.Image, scale: PixelScale = FULL_RANGE) -> Image.Image:
    if (values := deep_values(image)) is not None:
        black, span = scale.black_and_span(image, values)
        image = Image.fromarray(np.rint((values - black) * (255 / span)).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        # What lies under a transparent pixel is arbitrary, and nobody who looked at the image saw it.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image.convert("RGB")
