"""What all of a study's rules share: P(y | x), P(s | y, x) and P(p | x), fitted out of fold."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import onnx
import safetensors.numpy
from scipy import sparse

from trainers.data.samples import UNKNOWN
from trainers.inputs.sparse import SparseRows
from trainers.models.graph import runner
from trainers.rules import graphs
from trainers.rules.learners import Examples, Learner
from trainers.values import Floats, Ints

FOLDS = 3
BLOCK = 2**14
FEWEST_ROWS = 20
"""From fewer, only the classes' frequencies are learnt."""


@dataclass(frozen=True)
class Column:
    """An attribute of the training rows, which may be `UNKNOWN`."""

    codes: Ints
    classes: int
    weights: Floats


@dataclass(frozen=True)
class Probabilities:
    graph: bytes
    """From inputs to the probability of each cell, by the mean of the folds' models."""
    out_of_fold: Floats
    """The same for the training rows, each by the models that never saw its person."""

    def to_bytes(self) -> bytes:
        graph = np.frombuffer(self.graph, np.uint8)
        return safetensors.numpy.save({"graph": graph, "out_of_fold": self.out_of_fold})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays = safetensors.numpy.load(content)
        return cls(arrays["graph"].tobytes(), arrays["out_of_fold"])


def predict(graph: bytes, matrix: Floats, rows: Ints) -> Floats:
    """The probabilities of some rows of the inputs, which are copied only a block at a time."""
    run, blocks = runner(graph, 1), np.array_split(rows, len(rows) // BLOCK + 1)
    return np.concatenate([run(matrix[block])[graphs.PROBABILITIES] for block in blocks])


class CrossFitter:
    """For each attribute it keeps that of the `learners` with the least loss on held-out rows."""

    def __init__(
        self,
        matrix: Floats,
        training: Ints,
        people: Ints,
        learners: Sequence[Learner],
        seed: int,
        *,
        blur: bool = True,
    ) -> None:
        """`training` are the places of the rows to learn from, and `people` has an entry for each of them.

        With `blur`, the models keep no number that gives one person's value away.
        """
        self.people, self.blur = people, blur
        self.matrix, self.training, self.learners, self.seed = matrix, training, learners, seed
        distinct, person = np.unique(people, return_inverse=True)
        self.fold = np.random.default_rng(seed).permutation(len(distinct))[person] % FOLDS

    def fit(
        self, target: Column, sensitive: Column, private: Column, within: Collection[int], scores: int = 0
    ) -> Probabilities:
        """Groups are told apart `within` those classes of the target on which the gap depends.

        If the last `scores` inputs are an existing model's probabilities, they serve as the target's.
        """
        groups, width = [], self.matrix.shape[1]
        for label in range(target.classes):
            among = (target.codes == label) & (label in within)
            groups.append(self._models(replace(sensitive, codes=np.where(among, sensitive.codes, UNKNOWN))))
        targets = [graphs.given(scores, width)] * FOLDS if scores else self._models(target)
        privates = self._models(private)
        cells = target.classes * (1 + sensitive.classes) + private.classes

        def graph(folds: slice) -> bytes:
            parts = targets[folds], [models[folds] for models in groups], privates[folds]
            return graphs.cells(*parts, width, cells).SerializeToString()

        out_of_fold = np.empty((len(self.training), cells), np.float32)
        for fold in np.unique(self.fold):
            held = self.fold == fold
            out_of_fold[held] = predict(graph(slice(fold, fold + 1)), self.matrix, self.training[held])
        return Probabilities(graph(slice(FOLDS)), out_of_fold)

    def _models(self, column: Column) -> Sequence[onnx.ModelProto]:
        """One for each fold, which it has not seen."""
        rows = np.flatnonzero((column.codes != UNKNOWN) & (column.weights > 0))
        classes, width = column.classes, self.matrix.shape[1]
        if len(rows) < FEWEST_ROWS or classes == 1:
            counts = np.bincount(column.codes[rows], minlength=classes) + 1
            return [graphs.linear(np.zeros(width), np.zeros((classes, width)), np.log(counts))] * FOLDS
        # A rare class may be missing from a fold. So every fold also gets a nearly weightless row of each.
        extra = len(rows) + np.arange(classes)
        examples = Examples(
            inputs=_with_means(self.matrix, self.training[rows], classes),
            labels=np.r_[column.codes[rows], np.arange(classes)],
            weights=np.r_[column.weights[rows] / column.weights[rows].mean(), np.full(classes, 0.01)],
            classes=classes,
            folds=[
                (np.r_[np.flatnonzero(~held), extra], np.r_[np.flatnonzero(held), extra])
                for held in self.fold[rows] == np.arange(FOLDS)[:, None]
            ],
            people=np.pad(self.people[rows], (0, classes), "edge") if self.blur else None,
        )
        return min(
            (learn(examples, self.seed) for learn in self.learners), key=lambda learnt: learnt.loss
        ).graphs


def _with_means(matrix: Floats | SparseRows, rows: Ints, count: int) -> Floats | sparse.csr_matrix:
    """Some rows, and below them `count` of their mean. Sparse ones stay so, in LightGBM's format."""
    padded = np.pad(rows, (0, count), "edge")
    if isinstance(matrix, SparseRows):
        means = np.tile(matrix.packed(padded).sum(0) / len(padded), (count, 1))
        return sparse.vstack([sparse.csr_matrix(part) for part in (matrix.packed(rows), means)], "csr")
    inputs = matrix[padded]
    inputs[len(rows) :] = inputs.mean(0)
    return inputs
