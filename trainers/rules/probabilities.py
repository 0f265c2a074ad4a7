"""What all of a study's rules share: P(y | x), P(s | y, x) and P(p | x), fitted out of fold."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
import onnx
import safetensors.numpy
from scipy import sparse

from trainers.data.samples import UNKNOWN
from trainers.inputs.sparse import SparseRows
from trainers.models.graph import runner
from trainers.rules import graphs
from trainers.rules.examples import Columns, Examples, Learner, Learnt
from trainers.values import Floats, Ints

FOLDS = 3
BLOCK = 2**12
FEWEST_ROWS = 20
"""From fewer, only the classes' frequencies are learnt."""
SHARES = np.linspace(0, 1, 11)
PRICE = 1e-3
"""What a further learner must take off the cross-entropy, to be worth its time in every prediction."""


@dataclass(frozen=True)
class Column:
    """An attribute of the training rows, which may be `UNKNOWN`."""

    codes: Ints
    classes: int
    weights: Floats


@dataclass(frozen=True)
class Probabilities:
    graph: bytes
    """From inputs to the probability of each cell."""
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
    run = runner(graph, 1)
    return np.concatenate([run(matrix[block])[graphs.PROBABILITIES] for block in _blocks(rows)])


@dataclass
class CrossFitter:
    """For each attribute, it blends the `learners` in the shares with the least loss on held-out rows."""

    matrix: Floats
    training: Ints
    """The places of the rows to learn from."""
    people: Ints
    """Of each of those rows."""
    learners: Sequence[Learner]
    seed: int
    columns: Columns | None = None
    earlier: bool = False
    """A study of format 2 keeps only the best learner, and its numbers as they were fitted."""

    def __post_init__(self) -> None:
        distinct, person = np.unique(self.people, return_inverse=True)
        self.fold = np.random.default_rng(self.seed).permutation(len(distinct))[person] % FOLDS

    def fit(
        self, target: Column, sensitive: Column, private: Column, within: Collection[int], scores: int = 0
    ) -> Probabilities:
        """Groups are told apart `within` those classes of the target on which the gap depends.

        If the last `scores` inputs are an existing model's probabilities, they serve as the target's.
        """
        groups, width = [], self.matrix.shape[1]
        for label in range(target.classes):
            among = (target.codes == label) & (label in within)
            groups.append(self._fit(replace(sensitive, codes=np.where(among, sensitive.codes, UNKNOWN))))
        targets, of_target = self._fixed(graphs.given(scores, width)) if scores else self._fit(target)
        privates, of_private = self._fit(private)
        joint = np.stack([of_groups for _, of_groups in groups], 2) * of_target[:, None]
        out_of_fold = np.c_[of_target, joint.reshape(len(joint), -1), of_private].astype(np.float32)
        graph = graphs.cells(targets, [models for models, _ in groups], privates, width, out_of_fold.shape[1])
        return Probabilities(graph.SerializeToString(), out_of_fold)

    def _fit(self, column: Column) -> tuple[Sequence[onnx.ModelProto], Floats]:
        """The models whose mean serves new rows, and every training row's probabilities out of fold."""
        rows = np.flatnonzero((column.codes != UNKNOWN) & (column.weights > 0))
        classes, width = column.classes, self.matrix.shape[1]
        if len(rows) < FEWEST_ROWS or classes == 1:
            counts = np.bincount(column.codes[rows], minlength=classes) + 1
            return self._fixed(graphs.linear(np.zeros(width), np.zeros((classes, width)), np.log(counts)))
        examples = self._examples(column, rows)
        learnt = [learn(examples, self.seed) for learn in self.learners]
        estimates = np.array([self._out_of_fold(each) for each in learnt])
        right = estimates[:, rows, column.codes[rows]]

        def loss(shares: Floats) -> float:
            entropy = -np.average(np.log(shares @ right + 1e-12), weights=column.weights[rows])
            return float(entropy + PRICE * np.count_nonzero(shares))

        blends = np.array(list(product((0, 1) if self.earlier else SHARES, repeat=len(learnt))), np.float32)
        shares = min(blends[np.isclose(blends.sum(1), 1)], key=loss)
        kept = [(each.graphs(), share) for each, share in zip(learnt, shares, strict=True) if share]
        members = [model for models, _ in kept for model in models]
        if len(kept) > 1:
            members = [graphs.blend(members, [share / len(models) for models, share in kept for _ in models])]
        return members, np.tensordot(shares, estimates, 1)

    def _fixed(self, model: onnx.ModelProto) -> tuple[Sequence[onnx.ModelProto], Floats]:
        models = [model] * (FOLDS if self.earlier else 1)
        return models, predict(model.SerializeToString(), self.matrix, self.training)

    def _examples(self, column: Column, rows: Ints) -> Examples:
        """A rare class may be missing from a fold. So each fold gets a nearly weightless row of each."""
        classes, extra = column.classes, len(rows) + np.arange(column.classes)
        return Examples(
            inputs=_with_means(self.matrix, self.training[rows], classes),
            labels=np.r_[column.codes[rows], np.arange(classes)],
            weights=np.r_[column.weights[rows] / column.weights[rows].mean(), np.full(classes, 0.01)],
            classes=classes,
            folds=[
                (np.r_[np.flatnonzero(~held), extra], np.r_[np.flatnonzero(held), extra])
                for held in self.fold[rows] == np.arange(FOLDS)[:, None]
            ],
            people=None if self.earlier else np.pad(self.people[rows], (0, classes), "edge"),
            columns=self.columns,
        )

    def _out_of_fold(self, learnt: Learnt) -> Floats:
        parts = [
            learnt.folds[fold](self.matrix[block])
            for fold in np.unique(self.fold)
            for block in _blocks(self.training[self.fold == fold])
        ]
        return np.concatenate(parts, dtype=np.float32)[np.argsort(np.argsort(self.fold, stable=True))]


def _blocks(rows: Ints) -> list[Ints]:
    return np.array_split(rows, len(rows) // BLOCK + 1)


def _with_means(matrix: Floats | SparseRows, rows: Ints, count: int) -> Floats | sparse.csr_matrix:
    """Some rows, and below them `count` of their mean. Sparse ones stay so, in LightGBM's format."""
    padded = np.pad(rows, (0, count), "edge")
    if isinstance(matrix, SparseRows):
        means = np.tile(matrix.packed(padded).sum(0) / len(padded), (count, 1))
        return sparse.vstack([sparse.csr_matrix(part) for part in (matrix.packed(rows), means)], "csr")
    inputs = matrix[padded]
    inputs[len(rows) :] = inputs.mean(0)
    return inputs
