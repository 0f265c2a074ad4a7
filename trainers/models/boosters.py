"""LightGBM's and XGBoost's models: their converters to ONNX, and their own files."""

import json
import re
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from trainers.errors import UnusableModel
from trainers.inputs.table import TableView

FILES = {"lightgbm": "lightgbm.txt", "xgboost": "xgboost.json"}
ABOUT_ESTIMATOR = "estimator.json"
"""Beside such a file: the columns that it takes, and where its score is cut."""
_CONVERTERS = {"lightgbm": "LightGbm", "xgboost": "XGBoost"}


def library_of(estimator: Any) -> str | None:
    """Which of the two it comes from. XGBoost is optional, and is never imported unasked."""
    packages = (kind.__module__.partition(".")[0] for kind in type(estimator).__mro__)
    return next((package for package in packages if package in FILES), None)


def prepare_conversion(estimator: Any) -> None:
    """Teach skl2onnx onnxmltools' converter for it. This changes the estimator, so give a copy."""
    if not (library := library_of(estimator)):
        return
    from skl2onnx import update_registered_converter
    from skl2onnx.common import shape_calculator as shapes
    from sklearn.base import is_classifier

    module = import_module(f"onnxmltools.convert.{library}.operator_converters.{_CONVERTERS[library]}")
    classifies = is_classifier(estimator)
    update_registered_converter(
        type(estimator),
        f"{library}{'Classifier' if classifies else 'Regressor'}",
        shapes.calculate_linear_classifier_output_shapes
        if classifies
        else shapes.calculate_linear_regressor_output_shapes,
        getattr(module, f"convert_{library}"),
        options={"nocl": [True, False], "zipmap": [True, False, "columns"]}
        if classifies
        else {"split": None},
    )
    if library == "xgboost":
        estimator.get_booster().feature_names = None  # The converter knows features by their number alone.


def library_files(estimator: Any, view: TableView, frame: pd.DataFrame) -> dict[str, str]:
    """By name, if it is a booster. The file is read back, and must give its probabilities for `frame`."""
    if not (library := library_of(estimator)):
        return {}
    module = import_module(library)
    if library == "lightgbm":
        text = estimator.booster_.model_to_string()
        read_back = module.Booster(model_str=text).predict(frame, num_threads=1)
    else:
        text = estimator.get_booster().save_raw("json").decode()
        read_back = module.Booster(model_file=bytearray(text.encode())).inplace_predict(frame)
    read_back = read_back.reshape(len(frame), -1)
    if not np.allclose(read_back, estimator.predict_proba(frame)[:, -read_back.shape[1] :], atol=1e-5):
        raise UnusableModel(
            f"gives other probabilities than its own file does, once {library} has read that."
        )
    about = {
        "columns": view.names,
        "categories": {name: labels.tolist() for name, labels in view.categories.items()},
        "left_out": sorted(view.left_out),
    }
    return {FILES[library]: text, ABOUT_ESTIMATOR: json.dumps(about)}


def blur_cuts(estimator: Any, blurred: Callable[[int, float], float]) -> None:
    """In place, for LightGBM: each cut of a number, and the range that its file notes for each column.

    `blurred` is given a column's number and a cut.
    """
    text = estimator.booster_.model_to_string()

    def cuts(match: re.Match[str]) -> str:
        features, thresholds, kinds = (match[name].split() for name in ("features", "cuts", "kinds"))
        values = (
            cut if int(kind) & 1 else repr(blurred(int(feature), float(cut)))  # The bit marks categories.
            for feature, cut, kind in zip(features, thresholds, kinds, strict=True)
        )
        return f"{match['before']}{' '.join(values)}\ndecision_type={match['kinds']}"

    tree = r"(?P<before>split_feature=(?P<features>.*)\nsplit_gain=.*\nthreshold=)(?P<cuts>.*)"
    tree += r"\ndecision_type=(?P<kinds>.*)"
    text = re.sub(r"tree_sizes=.*\n", "", re.sub(tree, cuts, text))
    text = re.sub(r"(?m)^feature_infos=.*", lambda line: re.sub(r"\[\S+\]", "[-inf:inf]", line[0]), text)
    estimator.booster_.model_from_string(text)
