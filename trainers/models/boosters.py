"""LightGBM's and XGBoost's models: their converters to ONNX, and their own files."""

import json
import re
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from trainers.data.encode.encoder import Numbers
from trainers.data.read.tables.cells import holds_numbers, keys_of
from trainers.errors import UnusableModel
from trainers.inputs.table import TableView
from trainers.values import Floats, Ints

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
    if library == "lightgbm":
        text = estimator.booster_.model_to_string()
    else:
        text = estimator.get_booster().save_raw("json").decode()
    read_back = _run_file(library, text, frame)
    if not np.allclose(read_back, estimator.predict_proba(frame)[:, -read_back.shape[1] :], atol=1e-5):
        raise UnusableModel(
            f"gives other probabilities than its own file does, once {library} has read that."
        )
    numbers = {name: column for name in view.names if isinstance(column := view.table.columns[name], Numbers)}
    about = {
        "columns": view.names,
        "categories": {name: labels.tolist() for name, labels in view.categories.items()},
        "missing": {
            name: sorted(each.missing_numbers) for name, each in numbers.items() if each.missing_numbers
        },
        "fill": {name: each.centre for name, each in numbers.items() if not each.marks_missing},
        "left_out": sorted(view.left_out),
    }
    return {FILES[library]: text, ABOUT_ESTIMATOR: json.dumps(about)}


def file_decisions(files: Mapping[str, str], raw: pd.DataFrame) -> Ints:
    """Of an export's `files`, used on raw rows as its card says. Each is a place among their `classes`."""
    about, library = (
        json.loads(files[ABOUT_ESTIMATOR]),
        next(key for key, name in FILES.items() if name in files),
    )
    rows = raw[list(about["columns"])].copy()
    for name in rows.columns.difference(list(about["categories"])):  # which may be true and false
        rows[name] = (
            rows[name] if holds_numbers(rows[name]) else keys_of(rows[name]).map({"false": 0, "true": 1})
        )
    rows = rows.mask(rows.isin(about["missing"])).fillna(about["fill"])
    for name, known in about["categories"].items():
        listed = dict(zip(keys_of(pd.Series(known, dtype="str")), known, strict=True))
        rows[name] = pd.Categorical(keys_of(rows[name]).map(listed), known)
    shares = _run_file(library, files[FILES[library]], rows.rename(columns=about["columns"]))
    return shares.argmax(1) if about["threshold"] is None else (shares[:, 0] > about["threshold"]) * 1


def _run_file(library: str, text: str, frame: pd.DataFrame) -> Floats:
    """[rows, classes] or, of two classes, [rows, 1] for the second."""
    module = import_module(library)
    if library == "lightgbm":
        return module.Booster(model_str=text).predict(frame, num_threads=1).reshape(len(frame), -1)
    return module.Booster(model_file=bytearray(text.encode())).inplace_predict(frame).reshape(len(frame), -1)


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
