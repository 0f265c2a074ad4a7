"""What the report shows of a model: faces and ROC curves, before and after each prototype."""

import base64
import io
from collections.abc import Mapping

import numpy as np
from PIL import Image
from sklearn.metrics import roc_curve

from trainers.metrics.results import Chart, Curve, Gallery
from trainers.metrics.utility.pairs import Roc
from trainers.values import Bytes, Floats, Ints

POINTS = 60
PROTOTYPES = "The decoder is given the same gender's mean face (SM), a blend (NT), or the opposite one (OP)."


def gallery(faces: Mapping[str, Bytes]) -> Gallery:
    return Gallery(
        title="Test faces",
        caption=f"{PROTOTYPES} OP is what the model releases.",
        strips={name: _strip(some) for name, some in faces.items()},
    )


def classifier_chart(genders: Ints, margins: Mapping[str, Floats], positive: str) -> Chart:
    grid = np.linspace(0, 1, POINTS) ** 2
    curves = []
    for name, margin in margins.items():
        fpr, tpr, _ = roc_curve(genders, margin)
        curves.append(_curve(name, grid, tpr[np.searchsorted(fpr, grid, side="right") - 1]))
    return Chart(
        title="A gender classifier that took no part in training",
        caption=f"On {len(genders):,} test faces, with {positive} as the positive class. The diagonal is a "
        "blind guess. A curve below it still tells the gender to whoever flips the answer.",
        x_label="False positive rate",
        y_label="True positive rate",
        curves=(*curves, Curve(name="guessing", x=(0, 1), y=(0, 1))),
    )


def matcher_chart(rocs: Mapping[str, Roc], count: int) -> Chart:
    grid = np.geomspace(1e-3, 1, POINTS)
    return Chart(
        title="A face matcher that took no part in training",
        caption=f"Each of {count:,} test faces against the untouched colour photographs of the others, with "
        "the genders pooled. The auxiliary matcher was distilled from this one, so the two are not "
        "independent: another matcher may lose more.",
        x_label="False match rate",
        y_label="True match rate",
        log_x=True,
        curves=tuple(_curve(name, grid, roc.tpr(grid)) for name, roc in rocs.items()),
    )


def _curve(name: str, x: Floats, y: Floats) -> Curve:
    return Curve(name=name, x=tuple(x.round(5).tolist()), y=tuple(y.round(4).tolist()))


def _strip(faces: Bytes) -> str:
    file = io.BytesIO()
    Image.fromarray(np.hstack(list(faces))).save(file, "JPEG", quality=85)
    return base64.b64encode(file.getvalue()).decode()
