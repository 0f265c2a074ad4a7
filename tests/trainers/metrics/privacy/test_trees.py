import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import balanced_accuracy_score

from trainers.metrics.privacy.attackers import TREE_COLUMNS, boosted_trees
from trainers.metrics.privacy.folds import Fold


def fold_of(known, guess, labels):
    known = np.random.default_rng(0).permutation(known)
    return Fold(known, guess, labels.max() + 1, labels[known], known, np.ones(len(known)), known % 8 == 0)


def accuracies(features, folds, labels):
    scores = boosted_trees(features.astype(np.float32), folds, seed=0)
    return [
        balanced_accuracy_score(labels[fold.guess], found.argmax(1))
        for fold, found in zip(folds, scores, strict=True)
    ]


@pytest.mark.parametrize("shares", [[0.85, 0.15], [0.6, 0.3, 0.1]])
def test_folds_that_share_their_bins_do_as_well_as_scikit_learns_trees(shares):
    random, rows = np.random.default_rng(0), np.arange(12_000)
    labels, features = random.choice(len(shares), len(rows), p=shares), random.normal(size=(len(rows), 6))
    features[:, 0] += labels * np.sign(features[:, 1]) * 1.5
    folds = [fold_of(np.setdiff1d(rows, guess), guess, labels) for guess in (rows[:1500], rows[-1500:])]
    for fold, ours in zip(folds, accuracies(features, folds, labels), strict=True):
        peer = HistGradientBoostingClassifier(class_weight="balanced", random_state=0)
        guesses = peer.fit(features[fold.known], fold.labels).predict(features[fold.guess])
        assert ours > balanced_accuracy_score(labels[fold.guess], guesses) - 0.02


def test_a_fold_does_not_learn_the_labels_that_only_its_neighbour_knows():
    random, rows = np.random.default_rng(1), np.arange(4000)
    labels, features = random.integers(2, size=len(rows)), random.normal(size=(len(rows), 4))
    features[:, 0] += labels
    changed = np.where(rows < 400, 1 - labels, labels)
    before, after = (
        boosted_trees(
            features,
            [fold_of(rows[:-400], rows[-400:], codes), fold_of(rows[400:], rows[:400], codes)],
            seed=0,
        )
        for codes in (labels, changed)
    )
    assert not np.array_equal(before[0], after[0])
    assert np.array_equal(before[1], after[1])


def test_a_leak_on_unseen_rows_is_found_inside_one_bin_of_the_training_rows():
    random, rows = np.random.default_rng(2), np.arange(30_000)
    labels, features = random.integers(2, size=len(rows)), random.normal(size=(len(rows), 2))
    unseen = rows[-300:]
    features[unseen, 0] = 0.3 + 1e-6 * labels[unseen]
    folds = [fold_of(known, unseen[200:], labels) for known in (rows[:-100], unseen[:200])]
    assert accuracies(features, folds, labels)[1] == 1


def test_each_fold_chooses_its_own_columns():
    random, rows = np.random.default_rng(3), np.arange(3000)
    labels, features = random.integers(2, size=len(rows)), random.normal(size=(len(rows), 3 * TREE_COLUMNS))
    features[:1500, 5] += 4 * labels[:1500]
    features[1500:, -5] += 4 * labels[1500:]
    folds = [fold_of(half[:1200], half[1200:], labels) for half in np.split(rows, 2)]
    assert min(accuracies(features, folds, labels)) > 0.93


def test_folds_of_nearly_the_same_rows_share_no_choice_of_columns():
    """A neighbour's choice rests on the labels of the very rows that this fold guesses."""
    random, rows = np.random.default_rng(4), np.arange(2000)
    labels, features = random.integers(2, size=len(rows)), random.normal(size=(len(rows), 3 * TREE_COLUMNS))
    folds = [fold_of(rows[:-200], rows[-200:], labels), fold_of(rows[200:], rows[:200], labels)]
    together, alone = (boosted_trees(features, fitted, seed=0)[-1] for fitted in (folds, folds[1:]))
    assert np.array_equal(together, alone)
