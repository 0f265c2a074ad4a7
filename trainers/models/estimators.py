"""A fitted scikit-learn estimator, LightGBM or XGBoost model as an ONNX graph."""

import re
import warnings
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np
import onnx
import pandas as pd
from onnx.helper import make_node, make_tensor_value_info
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from skl2onnx.operator_converters.linear_classifier import convert_sklearn_linear_classifier
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble._forest import BaseForest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.tree import BaseDecisionTree

from trainers.data.read.tables.cells import spell
from trainers.inputs.table import TableView
from trainers.models import boosters
from trainers.models.graph import OPSET
from trainers.models.trees import trees

MISSING = "nan"
"""A missing category in a graph, which is how skl2onnx writes an encoder's NaN."""


def estimator_graph(estimator: Any, width: int) -> onnx.ModelProto:
    """From `inputs`, [rows, width]. A classifier's last output holds its probabilities."""
    if boosters.library_of(estimator) == "lightgbm" and not estimator.get_params().get("linear_tree"):
        dump = estimator.booster_.dump_model()
        usual = re.fullmatch(r"binary sigmoid:1|multiclass num_class:\d+", dump.get("objective", ""))
        if usual and not dump["average_output"]:
            return trees(dump["tree_info"], width, estimator.n_classes_)
    return _convert(estimator, [("inputs", FloatTensorType([None, width]))])


def table_graph(estimator: Any, view: TableView) -> onnx.ModelProto:
    """The same from the `view`'s matrix, for an estimator that was fitted on its frame."""
    by_name = any(isinstance(part, ColumnTransformer) for part in parts_of(estimator))
    apart = by_name or (view.categories and not boosters.library_of(estimator))
    texts = {view.names[name] for name, labels in view.categories.items() if labels.dtype == "str"}
    if apart:
        estimator = deepcopy(estimator)
        texts |= _spell_encoders(estimator, {view.names[name] for name in view.categories})
    types = [
        (name, (StringTensorType if name in texts else FloatTensorType)([None, 1]))
        for name in view.names.values()
    ]
    model = _convert(estimator, types) if apart else estimator_graph(estimator, len(view.names))
    model = onnx.compose.add_prefix(model, "estimator/", inplace=True)
    graph, inputs = model.graph, [each.name for each in model.graph.input]
    constants = {"places": view.places, "left_out": view.places < 0, "constants": view.constants}
    nodes = [
        make_node("Gather", ["inputs", "places"], ["placed"], axis=1),
        make_node("Where", ["left_out", "constants", "placed"], ["table" if apart else inputs[0]]),
    ]
    for at, (name, given) in enumerate(zip(view.names, inputs, strict=True) if apart else ()):
        constants[f"place {at}"], labels = np.array([at]), view.categories.get(name)
        nodes.append(
            make_node("Gather", ["table", f"place {at}"], [given if labels is None else f"code {at}"], axis=1)
        )
        if labels is not None:
            values: dict[str, Any] = (
                {"values_floats": [np.nan, *map(float, labels)], "default_float": np.nan}
                if view.names[name] not in texts
                else {"values_strings": [MISSING, *map(str, labels)], "default_string": MISSING}
            )
            values["keys_floats"] = [-1.0, *map(float, range(len(labels)))]
            nodes.append(make_node("LabelEncoder", [f"code {at}"], [given], domain="ai.onnx.ml", **values))
    graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in constants.items())
    for node in reversed(nodes):
        graph.node.insert(0, node)
    graph.ClearField("input")
    graph.input.append(make_tensor_value_info("inputs", onnx.TensorProto.FLOAT, [None, len(view.read)]))
    # LabelEncoder takes floats from this version on.
    versions = {opset.domain: opset.version for opset in model.opset_import} | {"": OPSET, "ai.onnx.ml": 3}
    model.ClearField("opset_import")
    model.opset_import.extend(onnx.helper.make_opsetid(*opset) for opset in versions.items())
    return model


def _spell_encoders(estimator: Any, categories: set[str]) -> set[str]:
    """Have its encoders take these columns as text, even whole numbers, and name the columns that they take.

    skl2onnx can neither miss a whole number, nor impute one beside text.
    """
    spelt, as_text = set[str](), np.frompyfunc(lambda value: value if pd.isna(value) else spell(value), 1, 1)
    for part in parts_of(estimator):
        steps, names = list(parts_of(part)), list(getattr(part, "feature_names_in_", ()))
        encoders = [step for step in steps if hasattr(step, "categories_")]
        if not (encoders and categories & {*names}) or any(
            isinstance(step, ColumnTransformer) for step in steps
        ):
            continue
        spelt |= categories & {*names}
        for encoder in encoders:
            columns = zip(names, encoder.categories_, strict=True)
            encoder.categories_ = [as_text(known) if name in categories else known for name, known in columns]
        for imputer in (step for step in steps if isinstance(step, SimpleImputer) and {*names} <= categories):
            imputer.statistics_, imputer.fill_value = as_text(imputer.statistics_), None
    return spelt


def parts_of(estimator: Any) -> Iterator[Any]:
    """Itself, and the fitted steps of pipelines and column transformers within it."""
    yield estimator
    steps = estimator.steps if isinstance(estimator, Pipeline) else getattr(estimator, "transformers_", ())
    for _, step, *_ in steps:
        yield from parts_of(step)


def _convert(estimator: Any, types: list[tuple[str, Any]]) -> onnx.ModelProto:
    estimator = deepcopy(estimator)
    for part in parts_of(estimator):
        boosters.prepare_conversion(part)
        if isinstance(part, SimpleImputer) and part.statistics_.dtype == object:
            part.missing_values = MISSING
        if isinstance(part, SimpleImputer) and part.add_indicator and len(part.indicator_.features_):
            raise ValueError("skl2onnx does not convert the add_indicator of a SimpleImputer")
    with warnings.catch_warnings(action="ignore"):
        model = convert_sklearn(
            estimator,
            name="estimator",
            initial_types=types,
            options={"zipmap": False} if is_classifier(estimator) else None,
            target_opset={"": OPSET, "ai.onnx.ml": 3},
            custom_conversion_functions={LinearDiscriminantAnalysis: _convert_discriminant},
        )
    *_, last = parts_of(estimator)
    if isinstance(last, BaseDecisionTree | BaseForest):
        _route_missing(model, getattr(last, "estimators_", [last]))
    return model


def _route_missing(model: onnx.ModelProto, forest: list[BaseDecisionTree]) -> None:
    """skl2onnx sends a missing number right at every node, whichever way the tree learnt to send it."""
    *_, ensemble = (node for node in model.graph.node if node.op_type.startswith("TreeEnsemble"))
    nodes = {attribute.name: attribute.ints for attribute in ensemble.attribute}
    left = [tree.tree_.missing_go_to_left.tolist() for tree in forest]
    places = zip(nodes["nodes_treeids"], nodes["nodes_nodeids"], strict=True)
    nodes["nodes_missing_value_tracks_true"][:] = [left[tree][node] for tree, node in places]


def _convert_discriminant(scope: Any, operator: Any, container: Any) -> None:
    """As the logistic regression that it equals. With two classes, skl2onnx would double its logits."""
    fitted, logistic = operator.raw_operator, LogisticRegression()
    logistic.coef_, logistic.intercept_, logistic.classes_ = fitted.coef_, fitted.intercept_, fitted.classes_
    operator.raw_operator = logistic
    convert_sklearn_linear_classifier(scope, operator, container)
