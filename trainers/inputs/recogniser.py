"""Aligned faces: as unit vectors from insightface's frozen ArcFace, or as small grey images."""

import hashlib
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import cached_property
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from warnings import catch_warnings
from zipfile import BadZipFile, ZipFile

import numpy as np
import onnxruntime
import requests
import torch
from filelock import FileLock
from PIL import Image

from trainers.cache import cached_rows
from trainers.data.images import FULL_RANGE, PixelScale, open_image
from trainers.data.read.skin_tone import FACE_FRAME, MEAN_LANDMARKS
from trainers.data.samples import Images
from trainers.errors import InputError, Unavailable
from trainers.inputs.onnx_network import OnnxNetwork
from trainers.values import Bytes, Floats, Progress, silent

try:
    from insightface import model_zoo
    from insightface.utils import face_align, storage
except ImportError as error:
    raise InputError(
        f"Faces need OpenCV's system libraries: install libgl1 and libglib2.0-0. {error}"
    ) from None

log = logging.getLogger(__name__)

VERSION = 1
"""Part of the cache's key: raise it when alignment changes."""

SIDE = 112
"""Of ArcFace's crop, in pixels."""

FACES_AT_ONCE = 128

DEFAULT_PACK, DEFAULT_FILE = "buffalo_l", "w600k_r50.onnx"
SILENCE_SECONDS, DOWNLOAD_SECONDS = 60, 1800
"""How long the server may send nothing, and how long a worker waits for another one's download."""
CPU = torch.device("cpu")


def align(path: Path, landmarks: Floats | None = None, scale: PixelScale = FULL_RANGE) -> Bytes:
    """ArcFace's crop as [112, 112, RGB]. Without landmarks, the image's shape must tell its framing."""
    image = open_image(path, scale=scale)
    if landmarks is None:
        if image.width == image.height and image.width % SIDE == 0:
            return np.array(image.reduce(image.width // SIDE))
        if image.size != FACE_FRAME:
            # A recogniser accepts any picture in silence, and then tells nobody apart.
            raise InputError(
                f"The image {path} has {image.width} × {image.height} pixels, so it is not known where its "
                "face lies. Give crops made by insightface's norm_crop (112 × 112), or CelebA's aligned "
                "images (178 × 218)."
            )
        landmarks = MEAN_LANDMARKS
    return face_align.norm_crop(np.asarray(image), landmarks, SIDE)


def aligned(images: Images, rows: range) -> Bytes:
    points = [None if images.landmarks is None else images.landmarks[row] for row in rows]
    # norm_crop calls a method that scikit-image is retiring, which no user can act on.
    with (
        catch_warnings(action="ignore", category=FutureWarning),
        ThreadPoolExecutor(torch.get_num_threads()) as pool,
    ):
        return np.stack(
            list(pool.map(align, images.paths[rows.start : rows.stop], points, repeat(images.scale)))
        )


def grey(crops: Bytes, size: int) -> Bytes:
    """From [faces, 112, 112, RGB] to [faces, size, size]."""
    return np.stack([_resized(Image.fromarray(crop).convert("L"), size) for crop in crops])


def in_colour(faces: Bytes) -> Bytes:
    """Back to the shape that the recogniser reads."""
    return np.stack([_resized(Image.fromarray(face).convert("RGB"), SIDE) for face in faces])


def embed_grey(recogniser: Callable[[Bytes], Floats], faces: Bytes) -> Floats:
    return np.concatenate([recogniser(in_colour(faces[at : at + 256])) for at in range(0, len(faces), 256)])


def grey_faces(images: Images, size: int, cache: Path, progress: Progress) -> Bytes:
    return cached_rows(
        cache,
        ["grey faces", VERSION, images.digest, size],
        len(images.paths),
        lambda rows: grey(aligned(images, rows), size),
        doing="Aligning faces",
        progress=progress,
    )


def _resized(image: Image.Image, size: int) -> Bytes:
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC))


class Recogniser:
    def __init__(self, path: Path | None, device: torch.device = CPU) -> None:
        """`path` is an ONNX file; None stands for insightface's default, which is downloaded once."""
        self.path = path or _default_weights()
        self.model, self.device = _load(self.path), device

    def __call__(self, crops: Bytes) -> Floats:
        """From [faces, height, width, RGB] to unit vectors."""
        bgr = list(np.ascontiguousarray(crops[..., ::-1]))
        quick = self._on_device if self.device.type != "cpu" and len(bgr) > 1 else None
        # On a CPU, one face at a time stays in the cache and is fastest.
        model, step = (quick, FACES_AT_ONCE) if quick else (self.model, 1)
        vectors = np.concatenate([model.get_feat(bgr[at : at + step]) for at in range(0, len(bgr), step)])
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)).astype(np.float32)

    @cached_property
    def _on_device(self) -> model_zoo.ArcFaceONNX | None:
        """The same network in torch, if that gives what onnxruntime does."""
        quick = copy(self.model)
        probes = list(np.random.default_rng(0).integers(256, size=(3, SIDE, SIDE, 3), dtype=np.uint8))
        wanted = np.concatenate([self.model.get_feat(probe) for probe in probes])
        try:
            quick.session = OnnxNetwork(self.path, self.device)
            if np.linalg.norm(quick.get_feat(probes) - wanted) <= 1e-4 * np.linalg.norm(wanted):
                return quick
            cause = "torch gives other vectors than onnxruntime"
        except (RuntimeError, LookupError, TypeError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
        log.warning("The recogniser %s runs on the CPU: %s.", self.path.name, cause)
        return None

    def digest(self) -> str:
        return hashlib.sha256(self.path.read_bytes()).hexdigest()

    def embed(self, images: Images, cache: Path, progress: Progress = silent) -> Floats:
        """A row for every image, computed once for all workers and studies."""
        return cached_rows(
            cache,
            ["embeddings", VERSION, images.digest, self.digest()],
            len(images.paths),
            lambda rows: self(aligned(images, rows)),
            doing="Embedding faces",
            progress=progress,
        )


def _load(path: Path) -> model_zoo.ArcFaceONNX:
    fix = "Set model.arcface to a face recogniser's .onnx file, such as w600k_r50.onnx."
    # Given any other name, insightface would search its own folders for something to load.
    if not (path.is_file() and path.suffix == ".onnx"):
        raise InputError(f"There is no ONNX file at {path}. {fix}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 3  # the default model declares one output row, and warns of every batch
    try:
        providers = ["CPUExecutionProvider"]
        model = model_zoo.get_model(str(path.absolute()), providers=providers, sess_options=options)
    except Exception as error:  # onnxruntime's errors share no base class
        raise InputError(f"{path} cannot be loaded: it is damaged, or reads no images. {fix}") from error
    if not isinstance(model, model_zoo.ArcFaceONNX) or len(model.output_shape) != 2:
        raise InputError(f"{path} does not turn a face into one vector. {fix}")
    return model


def _default_weights() -> Path:
    root = Path.home() / ".insightface"
    path = root / "models" / DEFAULT_PACK / DEFAULT_FILE
    if path.exists():
        return path
    try:
        root.mkdir(exist_ok=True)
        with FileLock(root / f"{DEFAULT_PACK}.lock", timeout=DOWNLOAD_SECONDS):  # Workers start together.
            if not path.exists():
                _download(path.parent)
    except (OSError, BadZipFile) as error:
        raise (InputError if isinstance(error, PermissionError) else Unavailable)(
            f"insightface's default recogniser ({DEFAULT_PACK}, for non-commercial research) cannot be "
            f"downloaded from GitHub. Put it at {path}, or set model.arcface to a recogniser's .onnx file."
        ) from error
    return path


def _download(folder: Path) -> None:
    """insightface's own download has no timeout, and leaves half a file if it is cut short."""
    log.warning("Downloading insightface's recogniser %s to %s.", DEFAULT_PACK, folder)
    folder.parent.mkdir(exist_ok=True)
    url = storage.model_zoo_download_url(f"{DEFAULT_PACK}.zip")
    with TemporaryDirectory(dir=folder.parent) as draft:
        archive, unpacked = Path(draft, "pack.zip"), Path(draft, "pack")
        with requests.get(url, stream=True, timeout=SILENCE_SECONDS) as response, archive.open("wb") as file:
            response.raise_for_status()
            file.writelines(response.iter_content(2**20))
        with ZipFile(archive) as pack:
            pack.extractall(unpacked)
        folder.mkdir(exist_ok=True)
        for model in unpacked.rglob("*.onnx"):
            model.replace(folder / model.name)
