"""Attackers of several families, each trained anew to read the private attribute from a release.

Each gives scores, [rows to guess, classes]. The highest in a row is its guess, and a column ranks the rows.
This module loads torch, scikit-learn and LightGBM, so it is imported only when an attacker is trained.
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
import torch
from scipy.linalg import solve_triangular
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import has_fit_parameter
from torch import Tensor, nn

from trainers import plugins
from trainers.errors import InputError
from trainers.metrics.privacy.folds import Fold
from trainers.nn.adam import Adam
from trainers.nn.stacked import Generators, at, cross_entropy, mlp
from trainers.values import Floats, Ints

PRIOR_ROWS = 4
"""For each feature, in a class's covariance."""
KERNEL_ROWS = 8000
RIDGE, SHARPNESS = 0.7, 1.75
BLOCK = 4096
"""Rows guessed at once."""
NEVER = -50.0
"""The score of a class that an attacker has not met."""
CHECKED_ROWS = 2048
"""Held back from an MLP, to find its best step."""
TREE_COLUMNS, RANKING_ROWS = 128, 8192
"""The most columns that trees read, and the rows on which those are chosen."""
MOST_ROUNDS = 300
TREE_SETTINGS = {
    "learning_rate": 0.2,
    "max_bin": 63,
    "bin_construct_sample_cnt": 5000,
    "early_stopping_round": 6,
    "early_stopping_min_delta": 1e-4,
    "force_row_wise": True,
    "deterministic": True,
    "verbosity": -1,
}


def linear(features: Floats, fold: Fold, *, c: float) -> Floats:
    model = LogisticRegression(C=c, tol=1e-3)
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        model.fit(features[fold.known], fold.labels, fold.balanced)
    logits = model.decision_function(features[fold.guess])
    return _of_all_classes(np.c_[0 * logits, logits] if logits.ndim == 1 else logits, fold)


def quadratic(white: Floats, fold: Fold) -> Floats:
    """A Gaussian for each class. Erasing the classes' means leaves their covariances apart."""
    width, guessed, surprises = white.shape[1], white[fold.guess], []
    for label in fold.present:
        members = fold.part(fold.labels == label)
        rows, weights, prior = white[members.known], members.balanced.astype(np.float32), PRIOR_ROWS * width
        mean = weights @ rows / len(rows)
        rows -= mean
        rows *= np.sqrt(weights)[:, None]
        # As if some more rows had the covariance of all the classes together, which is the identity.
        root = np.linalg.cholesky((rows.T @ rows + prior * np.eye(width)) / (len(rows) + prior))
        inverse = solve_triangular(root, np.eye(width), lower=True).astype(np.float32)
        surprises.append(np.square((guessed - mean) @ inverse.T).sum(1) / 2 + np.log(root.diagonal()).sum())
    return _of_all_classes(-np.column_stack(surprises), fold)


def kernel_ridge(features: Floats, fold: Fold, *, device: torch.device) -> Floats:
    """With a Gaussian kernel. It finds a faint trace in many features, where other learners overfit."""
    fold = fold.at_most(KERNEL_ROWS).by_rows()
    x, guessed, ridge, wanted = (
        torch.as_tensor(array.astype(np.float32), device=device)
        for array in (
            features[fold.known] * SHARPNESS**0.5,
            features[fold.guess] * SHARPNESS**0.5,
            RIDGE / fold.balanced,
            np.eye(fold.classes)[fold.labels, 1:] - 1 / fold.classes,
        )
    )

    def kernel(rows: Tensor) -> Tensor:
        closeness = torch.addmm(x.square().sum(1), rows, x.T, beta=-1 / x.shape[1], alpha=2 / x.shape[1])
        return closeness.sub_(rows.square().mean(1, keepdim=True)).clamp_(-30, 0).exp_()

    system = kernel(x)
    system.diagonal().add_(ridge)
    duals = _conjugate_gradients(system, wanted)
    scores = torch.cat([kernel(block) @ duals for block in guessed.split(BLOCK // 4)]).cpu().numpy()
    scores -= scores.mean(0)  # a sharp kernel ranks new rows well, but cuts them in the wrong place
    return np.c_[-scores.sum(1), scores]  # the classes' scores add up to 0


def _of_all_classes(logits: Floats, fold: Fold) -> Floats:
    """From one column for each class that the fold knows."""
    scores = np.full((len(logits), fold.classes), NEVER)
    scores[:, fold.present] = log_softmax(logits, axis=1)
    return scores


def _conjugate_gradients(system: Tensor, wanted: Tensor, tolerance: float = 1e-2, most: int = 50) -> Tensor:
    """Solves for every column of `wanted` up to a constant, with solutions that add up to 0."""
    wanted = wanted - wanted.mean(0)
    solution, rest, direction = torch.zeros_like(wanted), wanted, wanted
    start = left = rest.square().sum(0)
    for _ in range(most):
        image = system @ direction
        image -= image.mean(0)
        step = left / (direction * image).sum(0).clamp(min=1e-30)
        solution, rest = solution + step * direction, rest - step * image
        before, left = left, rest.square().sum(0)
        if (left <= tolerance**2 * start).all():
            break
        direction = rest + left / before.clamp(min=1e-30) * direction
    return solution


@dataclass(frozen=True, kw_only=True)
class Training:
    """Of an MLP attacker."""

    hidden: tuple[int, ...]
    activation: type[nn.Module]
    steps: int
    batch: int
    rate: float
    checks: int = 0
    """How often it is tried on held-back rows, to guess as it did at its best. With 0, at the end."""
    noise: float = 0
    """Added to the whitened inputs."""
    weight_decay: float = 0


def quick(rows: int, width: int) -> Training:
    steps, hidden = int(np.clip(rows // 94, 200, 960)), 32 if width <= 4 else 64
    return Training(hidden=(hidden, hidden), activation=nn.ReLU, steps=steps, batch=128, rate=1e-2, checks=8)


def thorough(rows: int) -> Training:
    """For what distribution matching leaves. Stopping early would miss it: it shows only on unseen rows."""
    steps = int(np.clip(rows // 7, 50, 1200))
    return Training(
        hidden=(256, 64), activation=nn.GELU, steps=steps, batch=256, rate=6e-3, noise=0.35, weight_decay=1
    )


@torch.enable_grad()
def networks(
    white: Floats, training: Training, folds: Sequence[Fold], *, seed: int, device: torch.device
) -> list[Floats]:
    """An MLP for each fold, trained as one stack on the device."""
    generators = Generators(range(seed, seed + len(folds)), "attacker")
    network = mlp([white.shape[1], *training.hidden, folds[0].classes], generators).to(device)
    for layer in range(1, len(network), 2):
        network[layer] = training.activation()
    adam = Adam(network.parameters(), [training.rate] * len(folds)).to(device)
    x, random = torch.as_tensor(white, device=device), torch.Generator(device).manual_seed(seed)

    def draw(parts: Sequence[Fold], count: int) -> Tensor:
        """[rows and their labels, folds, count], drawn equally often from every class."""
        chosen = (part.drawn(count, np.random.default_rng([seed, index])) for index, part in enumerate(parts))
        drawn = [
            (part.known[places], part.labels[places]) for part, places in zip(parts, chosen, strict=True)
        ]
        return torch.as_tensor(np.stack(drawn, axis=1), device=device)

    def losses(batch: Tensor, noise: float = 0) -> Tensor:
        inputs = at(x, batch[0])
        if noise:
            inputs.add_(torch.randn(inputs.shape[1:], generator=random, device=device), alpha=noise)
        return cross_entropy(network(inputs), batch[1], x.new_ones(()))

    parts = (fold.learning_and_checking() if training.checks else (fold, fold) for fold in folds)
    learning, checking = zip(*parts, strict=True)
    checked, least = draw(checking, CHECKED_ROWS), x.new_full((len(folds),), torch.inf)
    best = {name: weight.detach().clone() for name, weight in network.named_parameters()}
    for step, batch in enumerate(
        draw(learning, training.steps * training.batch).split(training.batch, dim=2)
    ):
        pace = 1 - step / training.steps
        adam.step(losses(batch, training.noise), pace)
        with torch.no_grad():
            for weight in network.parameters() if training.weight_decay else ():
                weight.mul_(1 - pace * training.rate * training.weight_decay)
            if (step + 1) % (training.steps // max(training.checks, 1)) == 0:
                loss = losses(checked)
                for name, weight in network.named_parameters():
                    best[name] = torch.where((loss < least)[:, None, None], weight, best[name])
                least = least.fmin(loss)

    def scores(index: int) -> Floats:
        weights = {name: weight[index : index + 1] for name, weight in best.items()}
        blocks = torch.as_tensor(folds[index].guess, device=device).split(4 * CHECKED_ROWS)
        logits = [torch.func.functional_call(network, weights, at(x, rows[None]))[0] for rows in blocks]
        return log_softmax(torch.cat(logits).cpu().numpy(), axis=1)

    return [scores(index) for index in range(len(folds))]


def boosted_trees(standardised: Floats, folds: Sequence[Fold], *, seed: int) -> list[Floats]:
    classes, threads, scores = folds[0].classes, torch.get_num_threads(), []
    settings: dict[str, Any] = TREE_SETTINGS | {"objective": "binary", "seed": seed, "num_threads": threads}
    if classes > 2:
        settings |= {"objective": "multiclass", "num_class": classes}
    for rows, columns, alike in _alike(standardised, folds):
        binned = lightgbm.Dataset(standardised[np.ix_(rows, columns)], params=settings)
        for fold in alike:
            learning, checking = (_part(binned, rows, part) for part in fold.learning_and_checking())
            model = lightgbm.train(settings, learning, MOST_ROUNDS, [checking], keep_training_booster=True)
            guessed = standardised[np.ix_(fold.guess, columns)]
            logits = np.asarray(model.predict(guessed, raw_score=True, num_threads=threads))
            scores.append(log_softmax(np.c_[0 * logits, logits] if logits.ndim == 1 else logits, axis=1))
    return scores


def _alike(standardised: Floats, folds: Sequence[Fold]) -> Iterator[tuple[Ints, Ints, list[Fold]]]:
    """Runs of folds that read the same columns of nearly the same rows, with those rows and columns.

    Binning is a quarter of the trees' cost, so such folds share it. Others must not: bins that suit the
    rows which a model was fitted to may blur a leak on unseen rows.
    """
    rows, columns, run = np.sort(folds[0].known), _most_telling(standardised, folds[0]), [folds[0]]
    for fold in folds[1:]:
        telling, united = _most_telling(standardised, fold), np.union1d(rows, fold.known)
        if np.array_equal(telling, columns) and len(united) <= 1.25 * min(len(run[0].known), len(fold.known)):
            rows, run = united, [*run, fold]
        else:
            yield rows, columns, run
            rows, columns, run = np.sort(fold.known), telling, [fold]
    yield rows, columns, run


def _part(binned: lightgbm.Dataset, rows: Ints, fold: Fold) -> lightgbm.Dataset:
    """The fold's known rows, out of the binned `rows`. LightGBM keeps them in ascending order."""
    order = np.argsort(fold.known)
    part = binned.subset(np.searchsorted(rows, fold.known[order]).tolist()).construct()
    return part.set_label(fold.labels[order]).set_weight(fold.balanced[order])


def _most_telling(standardised: Floats, fold: Fold) -> Ints:
    """The columns whose mean or spread differs most between the classes. Trees pay for every column."""
    if standardised.shape[1] <= TREE_COLUMNS:
        return np.arange(standardised.shape[1])
    fold = fold.at_most(RANKING_ROWS)
    members = (np.eye(fold.classes)[fold.labels].T * fold.balanced).astype(np.float32)
    x = standardised[fold.known]
    apart = sum((members @ values).var(0) / (values.var(0) + 1e-9) for values in (x, np.abs(x)))
    return np.sort(np.argsort(apart)[-TREE_COLUMNS:])


class CustomAttacker:
    """`name` is that of a classifier, or of a class or function that makes one when called."""

    def __init__(self, name: str) -> None:
        self.name, named = name, plugins.resolve(name, "attacker")
        try:
            self.prototype: Any = named() if isinstance(named, type) or not hasattr(named, "fit") else named
        except Exception as error:
            raise self._unfit(f"calling it raised {error!r}") from error
        if not (hasattr(self.prototype, "fit") and hasattr(self.prototype, "predict")):
            raise self._unfit(f"a {type(self.prototype).__name__} has no fit and predict")

    def __call__(self, features: Floats, fold: Fold, *, seed: int) -> Floats:
        try:
            model = self._fitted(features, fold, seed)
            guessed, met = features[fold.guess], np.unique(fold.labels)
            scores = np.full((len(guessed), fold.classes), NEVER)
            if hasattr(model, "decision_function"):
                margins = model.decision_function(guessed)
                scores[:, met] = np.c_[-margins, margins] if margins.ndim == 1 else margins
            elif hasattr(model, "predict_proba"):
                scores[:, met] = model.predict_proba(guessed)
            else:
                scores[:, met] = model.predict(guessed)[:, None] == met
        except Exception as error:
            raise InputError(
                f"The attacker {self.name!r} failed on {len(fold.known):,} rows: {error!r}"
            ) from error
        return scores

    def _fitted(self, features: Floats, fold: Fold, seed: int) -> Any:
        model = clone(self.prototype, safe=False)
        if hasattr(model, "get_params"):
            unset = (key for key, value in model.get_params().items() if value is None)
            model.set_params(**{key: seed for key in unset if key.endswith("random_state")})
        if has_fit_parameter(model, "sample_weight"):
            model.fit(features[fold.known], fold.labels, sample_weight=fold.balanced)
        else:
            drawn = fold.drawn(len(fold.known), np.random.default_rng(seed))
            model.fit(features[fold.known[drawn]], fold.labels[drawn])
        return model

    def _unfit(self, reason: str) -> InputError:
        return InputError(
            f"The attacker {self.name!r} must be a scikit-learn classifier, or a function of no arguments "
            f"that returns one, but {reason}."
        )
