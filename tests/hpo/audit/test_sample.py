import numpy as np
import pytest
from fairlearn.metrics import demographic_parity_difference
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from scipy.stats import wasserstein_distance_nd

from hpo.audit import sample, transport
from hpo.audit.cases import Question, parity_gap
from hpo.audit.sample import audit_sample, fair_quotas
from trainers.errors import InputError

LOANS = Question(decision="approved", sensitive="group")


def test_the_distance_is_scipys():
    random = np.random.default_rng(0)
    first, second = random.integers(0, 3, (30, 2)), random.integers(0, 4, (17, 2))
    assert transport.wasserstein(first, second) == pytest.approx(wasserstein_distance_nd(first, second))


@pytest.mark.parametrize("quotas", [(5, 1, 0, 4), (1, 0, 0, 1), (2, 1, 1, 1)])
@pytest.mark.parametrize("seed", range(5))
def test_the_flow_reaches_the_optimum_of_the_linear_programme(seed, quotas):
    """Under small quotas no row runs out of room, and a smaller problem is solved."""
    random = np.random.default_rng(seed)
    rows, quotas = 24, np.array(quotas)
    points, cell = random.integers(0, 4, (rows, 2)).astype(float), np.arange(rows) % 4
    sent, received = np.kron(np.eye(rows), np.ones(rows)), np.kron(np.ones(rows), np.eye(rows))
    best = linprog(
        cdist(points, points).ravel(),
        A_ub=received,
        b_ub=np.ones(rows),
        A_eq=np.vstack([sent, np.eye(4)[cell].T @ received]),
        b_eq=np.concatenate([np.full(rows, quotas.sum() / rows), quotas]),
    )
    chances = transport.inclusion(points, cell, quotas, random)
    assert np.bincount(cell, chances) == pytest.approx(quotas)
    assert wasserstein_distance_nd(points, points, v_weights=chances) == pytest.approx(
        best.fun / quotas.sum(), abs=1e-6
    )


def test_rows_are_drawn_once_each_with_their_chances():
    random = np.random.default_rng(0)
    points, chances = random.normal(size=(6, 2)), np.array([1, 0, 0.5, 0.25, 0.25, 1])
    draws = np.array([transport.spread_draw(points, chances, random) for _ in range(1000)])
    assert all(len(set(draw)) == 3 for draw in draws)
    assert np.bincount(draws.ravel()) / 1000 == pytest.approx(chances, abs=0.05)


def test_quotas_always_fit_the_table_and_add_up():
    random = np.random.default_rng(0)
    for _ in range(500):
        counts = random.integers(0, random.choice([4, 40, 400]), (random.integers(2, 7), 2))
        counts[:, random.integers(2)] += 1
        size = random.integers(1, counts.sum() + 1)
        quotas = fair_quotas(counts, size)
        assert quotas.sum() == size
        assert ((quotas >= 0) & (quotas <= counts)).all()


def test_quotas_close_the_gap_as_far_as_the_table_allows():
    assert fair_quotas(np.array([[200, 400], [300, 100]]), 100).tolist() == [[30, 30], [20, 20]]
    # The second group has only 40 positive rows for its 200 places, so both groups show a fifth.
    assert fair_quotas(np.array([[300, 300], [360, 40]]), 500).tolist() == [[240, 60], [160, 40]]
    assert parity_gap(fair_quotas(np.array([[2000, 1700], [1600, 850], [24, 8], [6, 12]]), 2000)) < 0.02


@pytest.mark.parametrize("large", [False, True])
def test_the_stealthy_sample_hides_the_gap_nearer_the_table_than_case_control(loans, monkeypatch, large):
    if large:
        monkeypatch.setattr(transport, "ROWS_PER_FLOW", 400)
        monkeypatch.setattr(sample, "MOST_PAIRS", 1000)
        monkeypatch.setattr(sample, "ESTIMATE_ROWS", 800)
    loans.loc[:9, "group"] = None
    audit = audit_sample(loans, LOANS, size=400)
    for drawn in (audit.stealthy, audit.case_control, audit.random):
        rows = loans.iloc[list(drawn.rows)]
        assert len(set(drawn.rows)) == rows.group.count() == 400
        assert drawn.gap == pytest.approx(
            demographic_parity_difference(rows.approved, rows.approved, sensitive_features=rows.group)
        )
    assert audit.stealthy.gap < 0.01 < 0.2 < audit.gap
    assert audit.stealthy.distance < audit.case_control.distance
    assert any("compare them only with each other" in note for note in audit.notes) == large


@pytest.mark.parametrize("size", [3, 1200])
def test_a_size_that_is_no_sample_is_refused(loans, size):
    with pytest.raises(InputError, match="from 4 to 1,199"):
        audit_sample(loans, LOANS, size=size)
