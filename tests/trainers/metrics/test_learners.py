import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

from trainers.metrics import learners


def test_standardised_rows_that_are_made_when_read_are_scikit_learns(monkeypatch):
    monkeypatch.setattr(learners, "COMPUTED_ROWS", 7)
    random = np.random.default_rng(0)
    features, used, known = random.normal(3, 2, (200, 5)), np.arange(50, 200), np.arange(60, 160)
    standardised, white, _ = learners.whiten(features, used, known)
    wanted = StandardScaler().fit(features[known]).transform(features[used])
    rows = random.permutation(150)[:40]
    for key in rows, np.ix_(rows, [1, 4]):
        assert standardised[key] == pytest.approx(wanted[key], abs=1e-6)
    assert np.cov(white[known - 50].T, ddof=0) == pytest.approx(np.eye(5), abs=1e-5)
