import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from trainers.metrics.utility import embedding
from trainers.metrics.utility.embedding import Neighbours, effective_width, probe


def test_neighbours_kept_agree_with_scikit_learn():
    x = np.random.default_rng(0).normal(size=(300, 8)) + 3
    before = NearestNeighbors(n_neighbors=10, metric="cosine").fit(x - x.mean(0)).kneighbors()[1]
    after = NearestNeighbors(n_neighbors=10).fit(x[:, :5]).kneighbors()[1]
    wanted = [len(set(a) & set(b)) / 10 for a, b in zip(before, after, strict=True)]
    assert Neighbours(x, np.arange(300)).kept(x[:, :5]) == pytest.approx(wanted)


def test_rows_that_tie_are_all_neighbours():
    x = np.eye(4).repeat(50, axis=0)
    assert (
        Neighbours(x, np.arange(200)).kept(x + np.random.default_rng(0).normal(size=x.shape) / 99) == 1
    ).all()


def test_many_rows_are_dealt_to_pools(monkeypatch):
    monkeypatch.setattr(embedding, "POOL", 100)
    x, other = np.random.default_rng(0).normal(size=(2, 1000, 6))
    neighbours = Neighbours(x, np.arange(1000) // 2)
    assert neighbours.kept(other).mean() == pytest.approx(neighbours.chance, abs=0.02)
    assert np.isfinite(Neighbours(x, np.arange(1000), pools=1).kept(x)).sum() == 100


def test_copies_of_one_score_do_not_pass_for_features():
    x = np.random.default_rng(0).normal(size=(2000, 32))
    copies = np.c_[x[:, :1] * np.arange(1, 32), np.ones(2000)]
    assert effective_width(copies) == pytest.approx(1)
    assert effective_width(x * np.arange(1, 33)) == pytest.approx(32, rel=0.03)
    assert Neighbours(x, np.arange(2000)).kept(copies).mean() < 0.03


def test_a_probe_gains_nothing_from_knowing_a_person():
    random, person = np.random.default_rng(0), np.arange(200).repeat(5)
    x, labels = random.normal(size=(200, 150))[person], random.integers(2, size=200)[person]
    assert (probe(x, labels, person, np.ones(1000)) == labels).mean() < 0.6
    x[:, 0] += 6 * labels
    assert (probe(x, labels, person, np.ones(1000)) == labels).mean() > 0.95


def test_neighbours_among_some_rows_are_those_of_a_copy_of_them():
    x, rows = np.random.default_rng(0).normal(size=(600, 8)), np.arange(1, 600, 2)
    x[rows] += 3
    among, copied = Neighbours(x, rows, among=rows), Neighbours(x[rows], rows)
    assert (among.kept(x[rows, :3]) == copied.kept(x[rows, :3])).all()
