import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

from trainers.metrics.privacy import learners


@pytest.mark.parametrize("kept", [0, learners.KEPT_VALUES])
def test_standardised_rows_are_scikit_learns_whether_kept_or_made_when_read(kept, monkeypatch):
    monkeypatch.setattr(learners, "KEPT_VALUES", kept)
    monkeypatch.setattr(learners, "COMPUTED_ROWS", 7)
    random = np.random.default_rng(0)
    features, used, known = random.normal(3, 2, (200, 5)), np.arange(50, 200), np.arange(60, 160)
    standardised, white, _ = learners.whiten(features, used, known)
    assert isinstance(standardised, np.ndarray) == bool(kept)
    wanted = StandardScaler().fit(features[known]).transform(features[used])
    rows = random.permutation(150)[:40]
    for key in rows, np.ix_(rows, [1, 4]):
        assert standardised[key] == pytest.approx(wanted[key], abs=1e-6)
    assert np.cov(white[known - 50].T, ddof=0) == pytest.approx(np.eye(5), abs=1e-5)
