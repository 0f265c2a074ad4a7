import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import rbf_kernel

from trainers.metrics.privacy import kernel
from trainers.metrics.privacy.folds import Fold, overlapping


def exact_scores(features, fold):
    """Kernel ridge regression with an intercept, by a direct solve."""
    known, gamma = features[fold.known], kernel.SHARPNESS / features.shape[1]
    system = np.pad(
        rbf_kernel(known, gamma=gamma) + np.diag(kernel.RIDGE / fold.balanced), (0, 1), constant_values=1
    )
    system[-1, -1] = 0
    duals = np.linalg.solve(system, np.pad(np.eye(fold.classes)[fold.labels], ((0, 1), (0, 0))))[:-1]
    scores = rbf_kernel(features[fold.guess], known, gamma=gamma) @ duals
    return scores - scores.mean(0)


@pytest.mark.parametrize("classes", [2, 3])
def test_folds_that_share_a_kernel_each_get_the_solution_of_their_own_rows(classes, monkeypatch):
    monkeypatch.setattr(kernel, "TOLERANCE", 1e-5)
    random = np.random.default_rng(0)
    features, labels, rows = random.normal(size=(800, 10)), random.integers(classes, size=800), np.arange(800)
    guessed = rows[:50], rows[50:100], rows[300:]
    known = [random.permutation(np.setdiff1d(rows, guess)) for guess in guessed]
    folds = [
        Fold(some, guess, classes, labels[some], some, np.ones(len(some)), some < 0)
        for some, guess in zip(known, guessed, strict=True)
    ]
    assert [len(run) for _, run in overlapping(folds)] == [2, 1]
    for fold, scores in zip(
        folds, kernel.kernel_ridge(features, folds, device=torch.device("cpu")), strict=True
    ):
        assert scores == pytest.approx(exact_scores(features, fold), abs=1e-3)
