"""A small network, for the smooth probabilities that trees follow badly. The folds train as one, in numpy."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.special import softmax

from trainers.data.limits import CROWD
from trainers.rules import graphs
from trainers.rules.examples import Examples, Learnt
from trainers.values import Bools, Floats, Ints

HIDDEN = 32, 32
BATCH, RATE = 256, 0.03
STEPS = 5.0
"""Times the square root of the rows, within `LEAST_STEPS` and `MOST_STEPS`."""
LEAST_STEPS, MOST_STEPS = 100, 1500
DECAY, MOST_DECAY = 200, 3
"""AdamW's weight decay is the first times the square root of the inputs, over the rows."""
MOST_VALUES = 2**23
"""Of the inputs that it learns from. A larger table gives a sample of its rows."""
RARE = 0.002
"""It reads categories down to this share of the rows, since trees pass over those of a few dozen rows."""
CATEGORIES = 128, 1024
"""The commonest are read: within these counts, as many as leave room for all rows in `MOST_VALUES`."""

Layers = Sequence[tuple[Floats, Floats]]
"""Weights and biases, with a SiLU between each layer and the next."""


def network(examples: Examples, seed: int) -> Learnt:
    rng, stem = np.random.default_rng(seed), _stem(examples)
    sample = rng.permutation(len(examples.labels))[: MOST_VALUES // stem.shape[1]]
    kept = np.union1d(sample, [rows[-1] for rows, _ in examples.folds])  # No fold may be left empty.
    inputs = _product(examples.inputs[kept], stem)
    assert examples.people is not None
    real = np.count_nonzero(kept < len(examples.labels) - examples.classes)  # The others are of no person.
    read = _shared_by_a_crowd(inputs[:real], examples.people[kept[:real]])
    stem, inputs = stem * read, inputs * read
    centre = inputs.mean(0)
    known = [np.flatnonzero(np.isin(kept, rows)) for rows, _ in examples.folds]
    steps = int(np.clip(STEPS * np.sqrt(len(kept)), LEAST_STEPS, MOST_STEPS))
    order = [np.resize([rng.permutation(rows) for _ in range(8)], (steps, BATCH)) for rows in known]
    decay = min(DECAY * np.sqrt(stem.shape[1]) / len(known[0]), MOST_DECAY)
    weights = examples.weights[kept, None].astype(np.float32)
    targets = np.eye(examples.classes, dtype=np.float32)[examples.labels[kept]]
    stack = _trained(inputs - centre, targets, weights, np.stack(order, 1), decay, rng)

    models = []
    for fold in range(len(known)):
        (first, bias), *others = ((weights[fold], biases[fold]) for weights, biases in stack)
        models.append([(stem @ first, bias - centre @ first), *others])
    return Learnt([partial(_predict, model) for model in models], lambda: list(map(graphs.network, models)))


def _stem(examples: Examples) -> Floats:
    """[features, the network's inputs]: each number over its spread, and each common category as it is."""
    inputs, columns = examples.inputs, examples.columns
    merge = columns.merge if columns else np.eye(inputs.shape[1], dtype=np.float32)
    categorical = columns.categorical if columns else []
    numbers, shares = np.delete(merge, categorical, 1), np.ravel(inputs.mean(0))
    spread = _product(inputs, numbers).std(0)
    common = np.flatnonzero(merge[:, categorical].any(1) & (shares >= min(RARE, shares.max())))
    room = np.clip(MOST_VALUES // inputs.shape[0], *CATEGORIES)
    common = common[np.argsort(-shares[common], stable=True)[:room]]
    # A number that hardly ever varies must not be blown up when it does.
    scaled = numbers / np.maximum(spread, 0.2)
    return np.c_[scaled, np.arange(len(merge))[:, None] == common].astype(np.float32)


def _shared_by_a_crowd(inputs: Floats, people: Ints) -> Bools:
    """Whether enough people differ from each input's median. Its weights would give the labels of fewer."""
    differ = (abs(values - np.median(values)) > 1e-5 for values in np.ascontiguousarray(inputs.T))
    return np.array([np.count_nonzero(np.bincount(people[rows])) >= CROWD for rows in differ])


def _product(inputs: Floats | sparse.csr_matrix, matrix: Floats) -> Floats:
    """Sparse rows are unpacked in blocks. They would round otherwise, and training magnifies that."""
    if isinstance(inputs, np.ndarray):
        return inputs @ matrix
    step = max(1, MOST_VALUES // inputs.shape[1])
    return np.concatenate(
        [inputs[at : at + step].toarray() @ matrix for at in range(0, inputs.shape[0], step)]
    )


def _trained(
    inputs: Floats, targets: Floats, weights: Floats, order: Floats, decay: float, rng: np.random.Generator
) -> Layers:
    """By AdamW with one cycle of the rate, on the cross-entropy. `order` is [steps, folds, rows]."""
    steps, folds, _ = order.shape
    sizes = inputs.shape[1], *HIDDEN, targets.shape[1]
    shapes = [(folds, rows, after) for before, after in pairwise(sizes) for rows in (before, 1)]
    ends = np.cumsum(np.prod(shapes, axis=1))
    parameters, gradient, mean, square = np.zeros((4, ends[-1]), np.float32)

    def by_layer(flat: Floats) -> Layers:
        parts = [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
        return list(zip(parts[::2], parts[1::2], strict=True))

    layers, gradients, ones = by_layer(parameters), by_layer(gradient), np.ones((1, BATCH), np.float32)
    for matrix, _ in layers[:-1]:
        matrix[:] = rng.normal(0, matrix.shape[1] ** -0.5, matrix.shape)
    layers[-1][1][:] = np.log((targets * weights).mean(0) + 1e-6)
    for step, rows in enumerate(order, 1):
        activations, slopes = [inputs.take(rows, axis=0)], []
        for matrix, bias in layers[:-1]:
            value, gate = _silu(activations[-1] @ matrix + bias)
            activations.append(value)
            slopes.append(gate + value * (1 - gate))
        odds = np.exp((activations[-1] @ layers[-1][0] + layers[-1][1]).clip(-30, 30))
        totals = odds @ np.ones((sizes[-1], 1), np.float32)
        error = (odds / totals - targets.take(rows, axis=0)) * weights.take(rows, axis=0)
        for depth in reversed(range(len(layers))):
            np.matmul(activations[depth].mT, error, out=gradients[depth][0])
            np.matmul(ones, error, out=gradients[depth][1])
            if depth:
                error = error @ layers[depth][0].mT * slopes[depth - 1]
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        rate = RATE * min(10 * step, (steps + 1 - step) / 0.9) / steps
        for matrix, _ in layers:
            matrix *= 1 - rate * float(decay)
        parameters -= rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step) * mean / (np.sqrt(square) + 1e-6)
    return layers


def _silu(values: Floats) -> tuple[Floats, Floats]:
    """With its gate, the sigmoid."""
    with np.errstate(over="ignore"):  # The gate is then 0, as it should be.
        gate = 1 / (1 + np.exp(-values))
    return values * gate, gate


def _predict(layers: Layers, values: Floats) -> Floats:
    for matrix, bias in layers[:-1]:
        values, _ = _silu(values @ matrix + bias)
    return softmax(values @ layers[-1][0] + layers[-1][1], axis=1)
