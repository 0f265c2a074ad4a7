from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from hpo.comparing.noise import LEVEL, corrected_t_test, holm


def test_the_test_is_scipys_paired_one_with_a_wider_error():
    differences = [0.03, 0.01, 0.025, 0.04, 0.02]
    plain = stats.ttest_1samp(differences, 0)
    assert corrected_t_test(differences, 0) == pytest.approx(plain.pvalue)
    # With 5 seeds and a test set a quarter the size of the rest, 1/5 becomes 1/5 + 1/4.
    assert corrected_t_test(differences, 0.2) == pytest.approx(2 * stats.t.sf(plain.statistic / 1.5, 4))


def test_seeds_that_agree_exactly_prove_nothing():
    assert corrected_t_test([0.3 - 0.2, 0.1, 0.4 - 0.3], 0.2) == corrected_t_test([0, 0], 0.2) == 1


def test_holms_adjustment_of_a_worked_case():
    assert holm([0.04, 0.01, 0.6, 0.03, 0.7]) == pytest.approx([0.12, 0.05, 1, 0.12, 1])
    assert holm([]) == []


def scores(random, seeds, methods=4, rows=200):
    """[methods, seeds]. Equal methods err on different people, and each seed tests on a fifth of them."""
    tested = random.permuted(np.tile(np.arange(rows) < rows // 5, (seeds, 1)), axis=1)
    training = random.normal(0, 0.05, (methods, seeds))
    return random.normal(size=(methods, rows)) @ tested.T / (rows // 5) + training


def differ(scored, test_share):
    return min(holm([corrected_t_test(a - b, test_share) for a, b in combinations(scored, 2)])) < LEVEL


@pytest.mark.slow
def test_equal_methods_are_called_different_in_at_most_5_percent_of_comparisons():
    errors = []
    for seeds in 2, 3, 5, 10:
        random = np.random.default_rng(seeds)
        errors.append(sum(differ(scores(random, seeds), 0.2) for _ in range(2000)))
    assert sum(errors) / 8000 <= 0.05
    # With two seeds the rate is all but 5%, which reaches this count less than once in 1,000 tries.
    assert max(errors) < stats.binom.ppf(0.999, 2000, 0.05)


def test_a_plain_paired_test_would_be_too_bold_and_a_real_difference_is_still_found():
    random = np.random.default_rng(0)
    drawn = [scores(random, 10) for _ in range(300)]
    assert np.mean([differ(each, 0) for each in drawn]) > 0.25
    assert np.mean([differ(each + np.c_[[0.8, 0, 0, 0]], 0.2) for each in drawn]) > 0.9
