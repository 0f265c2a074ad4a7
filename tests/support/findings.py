"""Patients with several findings, and their figures by scikit-learn and fairlearn."""

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from sklearn import metrics as sklearn

NAMES = ["effusion", "mass", "oedema"]
LABELS = {"target": {"each": NAMES}, "sensitive": "sex", "private": "smoker"}
UTILITIES = {
    "accuracy": sklearn.accuracy_score,
    "balanced_accuracy": sklearn.balanced_accuracy_score,
    "tpr": sklearn.recall_score,
    "auc": sklearn.roc_auc_score,
}
GAPS = {
    "equalised_odds": fairlearn.equalized_odds_difference,
    "demographic_parity": fairlearn.demographic_parity_difference,
    "tpr": fairlearn.true_positive_rate_difference,
    "impact_ratio": lambda *pair, **more: 1 - fairlearn.demographic_parity_ratio(*pair, **more),
}


def patients(count=3000, seed=0):
    """Each finding has a sign, and that of `mass` is raised in one sex. Only `oedema` is always known."""
    random = np.random.default_rng(seed)
    sex, smoker = random.integers(2, size=(2, count))
    table = pd.DataFrame({"sex": sex, "smoker": smoker, "cough": random.normal(smoker)})
    for name, rate, unknown in zip(NAMES, (0.4, 0.25, 0.1), (0.1, 0.3, 0), strict=True):
        present = random.random(count) < rate
        table[f"sign of {name}"] = random.normal(2 * present + (name == "mass") * sex)
        table[name] = np.where(random.random(count) < unknown, np.nan, present)
    return table


def assert_agree(figures, truths, decisions, scores, groups, weight=None, **metrics):
    """`figures` are as in JSON. The next three have a column for each finding, with NaN where unknown."""
    utility, gap = metrics.get("utility", "balanced_accuracy"), metrics.get("gap", "equalised_odds")
    columns = (np.asarray(each, float).T for each in (truths, decisions, scores))
    weight, expected = np.ones(len(groups)) if weight is None else np.asarray(weight), []
    for found, truth, decided, score in zip(figures["findings"], *columns, strict=True):
        known = ~np.isnan(truth)
        truth, decided, score, weights = (
            truth[known],
            decided[known],
            score[known],
            {"sample_weight": weight[known]},
        )
        useful = UTILITIES[utility](truth, score if utility == "auc" else decided, **weights)
        apart = GAPS[gap](truth, decided, sensitive_features=np.asarray(groups)[known], **weights)
        assert (found["rows"], found["unknown"]) == (known.sum(), (~known).sum())
        assert (found["utility"], found["fairness_gap"]) == pytest.approx((useful, apart), abs=1e-6)
        assert found["extra"]["AUC"] == pytest.approx(
            sklearn.roc_auc_score(truth, score, **weights), abs=1e-4
        )
        expected.append((useful, apart))
    useful, apart = zip(*expected, strict=True)
    assert (figures["utility"], figures["fairness_gap"]) == pytest.approx(
        (np.mean(useful), max(apart)), abs=1e-6
    )
