"""The individual typology angle (ITA): a surrogate for skin colour, which also follows the lighting."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from trainers.values import Floats

FACE_FRAME = (178, 218)
MEAN_LANDMARKS = np.array([(69.3, 111.9), (107.7, 111.8), (88.1, 135.2), (71.9, 152.5), (104.8, 152.4)])
"""Eyes, nose and the corners of the mouth in CelebA's aligned frame, on average."""

FEWEST_PIXELS = 16
BLACK = 5.0
"""L* under which a pixel is a deep shadow, or the surround of a fundus."""
GREY = 2.0
"""Chroma under which a pixel has no colour to measure: a glare, or a black-and-white photograph."""


def face_tone(image: Image.Image, landmarks: Floats | None = None) -> float:
    """ITA of the cheeks and the chin. Without landmarks, the face is taken to be framed as in CelebA."""
    points = MEAN_LANDMARKS * np.divide(image.size, FACE_FRAME) if landmarks is None else landmarks
    eyes, mouth = points[:2], points[3:]
    across, down = eyes[1] - eyes[0], mouth.mean(axis=0) - eyes.mean(axis=0)
    cheeks = (eyes + mouth) / 2 + np.outer([-0.15, 0.15], across)
    chin = mouth.mean(axis=0) + 0.45 * down
    reach = max(2.0, 0.15 * float(np.linalg.norm(down)))
    patches = [image.crop((x - reach, y - reach, x + reach, y + reach)) for x, y in (*cheeks, chin)]
    return ita(np.concatenate([np.asarray(patch).reshape(-1, 3) for patch in patches]))


def fundus_tone(image: Image.Image) -> float:
    """ITA of the photographed disc, without its black surround."""
    # Sampled, not averaged: a blend of disc and surround would count as dark retina.
    return ita(np.asarray(image.resize((96, 96), Image.Resampling.NEAREST)).reshape(-1, 3))


def ita(pixels: NDArray[np.uint8]) -> float:
    """The mean angle in degrees of the RGB pixels within one deviation of the mean; NaN if none is usable."""
    from skimage.color import rgb2lab  # slow to import, and tables never need it

    lightness, a, b = rgb2lab(pixels).T
    usable = (lightness >= BLACK) & (np.hypot(a, b) >= GREY)
    if usable.sum() < FEWEST_PIXELS:
        return float("nan")
    angles = np.degrees(np.arctan2(lightness[usable] - 50, b[usable]))
    return float(angles[np.abs(angles - angles.mean()) <= angles.std() + 1e-9].mean())
