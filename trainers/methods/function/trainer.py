"""Call the user's function, and turn what it returns into an ONNX graph: no pickle is ever stored."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
import torch

from trainers.context import Context
from trainers.data.samples import Labels, Split
from trainers.errors import UnusableModel
from trainers.methods.function.conversion import checked_graph
from trainers.methods.function.rows import Rows
from trainers.models.graph import OPSET, GraphModel, chained
from trainers.plugins import resolve
from trainers.protocols import Checkpoint, Monitor, Trainer
from trainers.ranges import Domain
from trainers.recipe import Recipe, Release
from trainers.settings import Setup

# What follows the user's model, in ONNX's own text. `given` is that model's output, [rows, width].
_CLASSIFIER = "(int64[rows] prediction, float[rows] score, float[rows, ?] z, float[rows] probability)"
# A forest's float32 votes can add up to a little more than 1.
_SHARES = """
    least = Constant<value_float = 0.0>()
    most = Constant<value_float = 1.0>()
    shares = Clip(given, least, most)
"""
_BINARY = f"""{_SHARES}
    probability = Gather<axis = 1>(shares, one)
    positive = Greater(probability, threshold)
    prediction = Cast<to = 7>(positive)
"""
_HEADS = {
    "two classes, none": f"""{_CLASSIFIER} {{ {_BINARY}
        score = Identity(probability)
        z = Unsqueeze(score, last)
    }}""",
    "two classes, decision": f"""{_CLASSIFIER} {{ {_BINARY}
        score = Cast<to = 1>(positive)
        z = Unsqueeze(score, last)
    }}""",
    "more classes, none": f"""{_CLASSIFIER} {{ {_SHARES}
        probability = ReduceMax<keepdims = 0>(shares, last)
        prediction = ArgMax<axis = 1, keepdims = 0>(given)
        z = Identity(shares)
        score = Identity(probability)
    }}""",
    "more classes, decision": f"""{_CLASSIFIER} {{ {_SHARES}
        probability = ReduceMax<keepdims = 0>(shares, last)
        prediction = ArgMax<axis = 1, keepdims = 0>(given)
        z = Hardmax(given)
        score = ReduceMax<keepdims = 0>(z, last)
    }}""",
    "regression": """(float[rows] prediction, float[rows, 1] z) {
        z = Identity(given)
        prediction = Squeeze(z, last)
    }""",
    "verification": "(float[rows, ?] z) { z = LpNormalization(given) }",
}


class FunctionTrainer(Trainer):
    def __init__(self, name: str, parameters: Callable[[Setup], dict[str, Domain]], context: Context) -> None:
        """`parameters` imports the function, so it is called only to train."""
        self.name, self.parameters, self.context = name, parameters, context
        self.inputs, self.task, self.rows = context.vectors, context.task, context.samples.rows(*Split)

    def fit(
        self, recipes: Sequence[Recipe], monitor: Monitor | None = None, snapshot: bytes | None = None
    ) -> list[Checkpoint]:
        return [Checkpoint(self._graph(recipe).SerializeToString()) for recipe in recipes]

    def load(self, recipe: Recipe, checkpoint: bytes) -> GraphModel:
        noted = {entry.key: entry.value for entry in onnx.load_from_string(checkpoint).metadata_props}
        threshold = float(noted["threshold"]) if "threshold" in noted else None
        return GraphModel(checkpoint, Release(noted["releases"], recipe.bottleneck.discrete, threshold))

    def _graph(self, recipe: Recipe) -> onnx.ModelProto:
        samples, setup, matrix = self.context.samples, self.context.setup, self.context.vectors.matrix
        model, validation = self._call(recipe), samples.rows(Split.VALIDATION)
        classes = len(samples.labels.classes) if setup.task == "classification" else 0
        try:
            graph, given = checked_graph(model, matrix[validation], setup.task, classes)
        except UnusableModel as error:
            kind = type(model).__name__
            raise UnusableModel(f"{self.name} returned a {kind} that {error}") from error
        if setup.task != "classification":
            releases = "the prediction alone" if setup.task == "regression" else f"{given.shape[1]} features"
            return _with_head(graph, setup.task, releases)

        kind = recipe.bottleneck.kind
        releases = "the decision alone" if kind == "decision" else "the score"
        if classes > 2:
            return _with_head(graph, f"more classes, {kind}", releases)
        threshold = self.task.operating_threshold(given[:, 1].clip(0, 1), recipe.threshold)
        return _with_head(graph, f"two classes, {kind}", releases, threshold)

    def _call(self, recipe: Recipe) -> Any:
        function, samples = resolve(self.name, "method"), self.context.samples
        target, training = samples.target, samples.rows(Split.TRAIN)
        columns: tuple[Any, ...] = (
            *(self.context.vectors.matrix, target.codes if isinstance(target, Labels) else target.values),
            *(samples.sensitive.codes, samples.private.codes, samples.person, samples.weight),
        )
        searched = self.parameters(self.context.setup)
        # The weight of an attribute that the study lacks is not searched, and is 0.
        given = recipe.parameters | {"alpha": recipe.alpha, "beta": recipe.beta, "seed": recipe.seed}
        taken = set(inspect.signature(function).parameters) & {*searched, "seed"}
        # So that a function which asks for no seed repeats too.
        torch.manual_seed(recipe.seed)
        np.random.seed(recipe.seed)
        rows = Rows(*(column[training] for column in columns))
        return function(rows, **{name: given[name] for name in taken})


def _with_head(
    graph: onnx.ModelProto, head: str, releases: str, threshold: float | None = None
) -> onnx.ModelProto:
    outputs, _, nodes = _HEADS[head].partition("{")
    text = f"""
        <ir_version: 9, opset_import: ["": {OPSET}]>
        head (float[rows, ?] given) => {outputs} {{
            one = Constant<value_int = 1>()
            last = Constant<value_ints = [1]>()
            threshold = Constant<value_float = {threshold or 0:.9e}>()
            {nodes}
    """
    whole = chained(graph, onnx.parser.parse_model(text))
    noted = {"releases": releases} | ({} if threshold is None else {"threshold": str(threshold)})
    onnx.helper.set_model_props(whole, noted)
    return whole
