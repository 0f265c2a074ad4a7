import numpy as np
import pytest
from scipy import stats

from hpo.report.grid import Grid, bin_of
from tests.support.worked import baseline, read, trial

GRID = {"search": {"mode": "grid", "grid": [0, 0.01, 1, 10]}}


def cell(alpha, beta, test, validation=(0.8, 0.15, 0.7)):
    extra = {"accuracy": test[0], "TPR at 0.5": test[0] / 2}
    return trial(validation, test, alpha=alpha, beta=beta, extra=extra)


@pytest.fixture
def study():
    trials = [
        cell(0, 0, (0.90, 0.20, 0.80), (0.9, 0.2, 0.8)),
        cell(0, 0, (0.86, 0.12, 0.82)),
        cell(0, 0, (0.89, 0.22, 0.78)),
        cell(1, 0, (0.85, 0.11, 0.80), (0.85, 0.02, 0.8)),
        cell(10, 0, (0.80, 0.04, 0.79)),
        cell(10, 0, (0.50, 0.00, 0.50), (0.5, 0.0, 0.5)),
        cell(0, 10, (0.88, 0.25, 0.77), (0.85, 0.2, 0.55)),
    ]
    return read(trials, settings=GRID)


def test_the_papers_weights_fall_in_the_papers_bins():
    bins = [bin_of(weight) for weight in (0, 0.01, 0.05, 0.1, 0.5, 1, 5, 10)]
    assert bins == ["Baseline", "Low", "Low", "Medium", "Medium", "High", "High", "High"]


def test_a_search_is_no_grid():
    assert Grid.of(read([baseline()]).front) is None


def test_medians_are_of_test_rows_with_alpha_down_and_beta_across(study):
    medians = study.grid.medians("fairness_gap")
    assert list(medians.index) == list(medians.columns) == ["Baseline", "Low", "High"]
    np.testing.assert_allclose(medians, [[0.2, np.nan, 0.25], [np.nan] * 3, [0.04, np.nan, np.nan]])
    assert study.grid.variants == ["TPR at 0.5"]
    assert study.grid.medians("TPR at 0.5").loc["High", "Baseline"] == 0.4


def test_the_best_is_useful_picked_on_validation_rows_and_held_against_every_baseline_seed(study):
    assert [record.trial for record, _ in study.grid.best()] == [0, 3, 6]
    _, fairest = study.grid.best()[1]
    assert fairest.baseline.shown == pytest.approx((0.2, 0.11, 0.23))
    assert (fairest.estimate.value, fairest.verdict) == (0.11, "unclear")


def test_correlations_are_positive_where_objectives_improve_together(study):
    tests = [record.result.test for record in study.front.records]
    merits = np.array([(test.utility, -test.fairness_gap, -test.attacker_accuracy) for test in tests]).T
    for found, (a, b) in zip(study.grid.correlations(), [(0, 1), (0, 2), (1, 2)], strict=True):
        assert found.pearson == pytest.approx(stats.pearsonr(merits[a], merits[b]).statistic)
        assert found.spearman == pytest.approx(stats.spearmanr(merits[a], merits[b]).statistic)
    assert study.grid.correlations()[0].pearson < 0
    assert study.grid.correlations(useful_only=True)[0].trials == 6


def test_csr_picks_on_validation_rows_and_is_stated_on_test_rows(study):
    fairness = study.grid.preferred()[1]
    assert (fairness.preference, fairness.record.trial) == ("fairness", 3)
    assert fairness.validation_csr == pytest.approx(20 * 0.35 / 0.4 + 60 * 0.9)
    assert fairness.test_csr == pytest.approx(20 * 0.35 / 0.4 + 60 * 0.14 / 0.25 + 20 * 0.02 / 0.32)


def test_each_adversarys_own_effect_is_told(study):
    assert [effect.partition(":")[0] for effect in study.grid.effects()] == [
        "A high α alone lowers the equalised odds gap",
        "A high β alone makes no clear change to the attacker accuracy",
    ]


def test_in_a_semi_adversarial_grid_alpha_is_judged_by_matching():
    settings = GRID | {"data": {"kind": "celeba", "target": "identity"}, "train": {"method": "san"}}
    study = read([baseline((0.7, 0.2, 0.8)), cell(10, 0, (0.9, 0.05, 0.8))], settings=settings)
    assert [effect.partition(":")[0] for effect in study.grid.effects()] == [
        "A high α alone raises the true match rate"
    ]


def test_a_beta_that_the_method_ignored_only_repeats_a_cell():
    trials = [baseline(), cell(0, 10, (0.9, 0.1, 0.8)), cell(10, 1, (0.8, 0.04, 0.8))]
    grid = read(trials, settings=GRID | {"train": {"method": "debias"}}).grid
    np.testing.assert_allclose(grid.medians("fairness_gap"), [[0.15], [np.nan], [0.04]])
    assert len(grid.baseline.records) == 2
