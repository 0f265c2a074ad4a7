"""A fitted scikit-learn estimator as an ONNX graph."""

import warnings
from typing import Any

import onnx
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType
from skl2onnx.operator_converters.linear_classifier import convert_sklearn_linear_classifier
from sklearn.base import is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

from trainers.models.graph import OPSET


def estimator_graph(estimator: Any, width: int) -> onnx.ModelProto:
    """From `inputs`, [rows, width]. A classifier's last output holds its probabilities."""
    with warnings.catch_warnings(action="ignore"):
        return convert_sklearn(
            estimator,
            name="estimator",
            initial_types=[("inputs", FloatTensorType([None, width]))],
            options={"zipmap": False} if is_classifier(estimator) else None,
            target_opset={"": OPSET, "ai.onnx.ml": 3},
            custom_conversion_functions={LinearDiscriminantAnalysis: _convert_discriminant},
        )


def _convert_discriminant(scope: Any, operator: Any, container: Any) -> None:
    """As the logistic regression that it equals. With two classes, skl2onnx would double its logits."""
    fitted, logistic = operator.raw_operator, LogisticRegression()
    logistic.coef_, logistic.intercept_, logistic.classes_ = fitted.coef_, fitted.intercept_, fitted.classes_
    operator.raw_operator = logistic
    convert_sklearn_linear_classifier(scope, operator, container)
