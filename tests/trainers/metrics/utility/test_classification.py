import numpy as np
import pytest
from fairlearn import metrics as fairlearn
from sklearn import metrics as sklearn

from tests.support.planted import samples
from trainers.errors import InputError
from trainers.metrics.settings import MetricSettings
from trainers.metrics.utility.classification import ClassificationEvaluator

UTILITIES = {
    "accuracy": sklearn.accuracy_score,
    "balanced_accuracy": sklearn.balanced_accuracy_score,
    "tpr": sklearn.recall_score,
}
GAPS = {
    "equalised_odds": fairlearn.equalized_odds_difference,
    "demographic_parity": fairlearn.demographic_parity_difference,
    "accuracy": fairlearn.accuracy_score_difference,
    "tpr": fairlearn.true_positive_rate_difference,
    "fpr": fairlearn.false_positive_rate_difference,
}


def evaluator(target, sensitive, *, weight=None, person=None, **metrics):
    rows = samples(target, sensitive, target, weight=weight, person=person)
    return ClassificationEvaluator(rows, np.arange(len(target)), MetricSettings(**metrics))


def decisions(seed, classes=2):
    random = np.random.default_rng(seed)
    target, sensitive = random.integers(classes, size=600), random.integers(2 + seed % 3, size=600)
    predicted = np.where(
        random.random(600) < 0.5 + 0.1 * sensitive, target, random.integers(classes, size=600)
    )
    return target, sensitive, predicted, random.uniform(0.2, 3, 600) if seed % 2 else np.ones(600)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("utility", UTILITIES)
def test_utility_equals_scikit_learns(utility, seed):
    target, sensitive, predicted, weight = decisions(seed)
    measured = evaluator(target, sensitive, weight=weight, utility=utility).measure(predicted)
    oracle = UTILITIES[utility]
    assert measured.utility == pytest.approx(oracle(target, predicted, sample_weight=weight))
    for index, group in enumerate(measured.groups):
        pair = target[sensitive == index], predicted[sensitive == index]
        weights = {"sample_weight": weight[sensitive == index]}
        assert group.utility == pytest.approx(oracle(*pair, **weights))
        assert group.tpr == pytest.approx(fairlearn.true_positive_rate(*pair, **weights))
        assert group.fpr == pytest.approx(fairlearn.false_positive_rate(*pair, **weights))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("gap", GAPS)
def test_the_gap_equals_fairlearns(gap, seed):
    target, sensitive, predicted, weight = decisions(seed)
    expected = GAPS[gap](target, predicted, sensitive_features=sensitive, sample_weight=weight)
    assert evaluator(target, sensitive, weight=weight, gap=gap).measure(predicted).gap == pytest.approx(
        expected
    )


def test_with_many_classes_the_gap_is_the_worst_class_against_the_rest():
    target, sensitive, predicted, _ = decisions(2, classes=4)
    measured = evaluator(target, sensitive).measure(predicted)
    gaps = [
        GAPS["equalised_odds"](target == k, predicted == k, sensitive_features=sensitive) for k in range(4)
    ]
    assert measured.gap == pytest.approx(max(gaps))
    assert measured.utility == pytest.approx(sklearn.balanced_accuracy_score(target, predicted))


def test_a_row_of_unknown_group_counts_in_utility_and_not_in_the_gap():
    target, sensitive, predicted, _ = decisions(0)
    sensitive[:200] = -1
    utility, gap = evaluator(target, sensitive, utility="accuracy", gap="tpr").objectives(predicted)
    assert utility == pytest.approx((target == predicted).mean())
    assert gap == pytest.approx(
        GAPS["tpr"](target[200:], predicted[200:], sensitive_features=sensitive[200:])
    )


def test_a_group_without_positives_is_refused_and_not_given_a_gap_of_zero():
    with pytest.raises(InputError, match="No row has s 's1' with y 'y1'"):
        evaluator(np.array([0, 1, 0, 0]), np.array([0, 0, 1, 1]))


@pytest.mark.parametrize("decimals", [1, 6])
def test_the_threshold_gives_the_best_tpr_that_the_roc_allows_at_the_fpr(decimals):
    target, sensitive, _, weight = decisions(1)
    scores = (0.3 * target + 0.7 * np.random.default_rng(0).random(600)).round(decimals)
    scorer = evaluator(target, sensitive, weight=weight, utility="tpr")
    overall, _ = scorer.counts((scores > scorer.threshold(scores)).astype(int))
    fpr, tpr, _ = sklearn.roc_curve(target, scores, sample_weight=weight, drop_intermediate=False)
    assert overall.fpr[1] <= 0.1
    assert overall.tpr[1] == pytest.approx(tpr[fpr <= 0.1].max())


@pytest.mark.parametrize("score", [0.9, 1.0])
def test_always_positive_has_no_tpr_at_a_fixed_fpr(score):
    target, sensitive, _, _ = decisions(0)
    scorer, scores = evaluator(target, sensitive, utility="tpr"), np.full(600, score)
    assert scorer.objectives((scores > scorer.threshold(scores)).astype(int))[0] == 0


@pytest.mark.parametrize(("true_gap", "copies"), [(0.0, 1), (0.1, 1), (0.1, 8)])
def test_intervals_hold_the_truth_even_when_each_person_has_many_rows(true_gap, copies):
    random, held = np.random.default_rng(0), []
    for _ in range(150):
        target, sensitive = random.integers(2, size=(2, 300))
        predicted = np.where(random.random(300) < 0.8 - true_gap * sensitive, target, 1 - target)
        people = np.arange(300).repeat(copies)
        found = evaluator(target[people], sensitive[people], person=people, utility="accuracy").measure(
            predicted[people]
        )
        (low, high), (least, most) = found.utility_interval, found.gap_interval
        held.append([low <= 0.8 - true_gap / 2 <= high, least <= true_gap <= most])
    assert np.all(np.mean(held, axis=0) >= 0.9)


def test_three_positives_all_found_do_not_make_a_gap_certain():
    target, sensitive = (
        np.r_[np.ones(503, int), np.zeros(500, int)],
        np.r_[np.ones(3, int), np.arange(1000) // 750],
    )
    measured = evaluator(target, sensitive, gap="tpr").measure(target)
    assert measured.gap == 0
    assert measured.gap_interval[1] > 0.25


@pytest.mark.parametrize(("seed", "decimals"), [(0, 6), (1, 6), (1, 1)])
def test_the_auc_equals_scikit_learns(seed, decimals):
    target, sensitive, predicted, weight = decisions(seed)
    scores = (0.3 * predicted + 0.7 * np.random.default_rng(9).random(600)).round(decimals)
    scorer = evaluator(target, sensitive, weight=weight, utility="auc")
    measured = scorer.measure(predicted, scores)
    assert measured.utility == pytest.approx(sklearn.roc_auc_score(target, scores, sample_weight=weight))
    assert measured.gap == evaluator(target, sensitive, weight=weight).measure(predicted).gap
    for index, group in enumerate(measured.groups):
        members = sensitive == index
        assert group.utility == pytest.approx(
            sklearn.roc_auc_score(target[members], scores[members], sample_weight=weight[members])
        )
    assert scorer.guess_utility() == pytest.approx(0.5)


def test_the_auc_of_many_classes_is_refused():
    with pytest.raises(InputError, match="needs two classes"):
        evaluator(*decisions(0, classes=3)[:2], utility="auc")
