"""Attackers of a matched release that the product does not use, one of whom knows the method."""

import numpy as np
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import SVC

from trainers.data.samples import UNKNOWN, Samples, Split
from trainers.metrics.weights import balance, one_each


def outside_attackers(
    released: np.ndarray, closed_form: np.ndarray, logits: np.ndarray, samples: Samples
) -> dict[str, float]:
    """Balanced accuracies on the test rows, for two classes, with each person counting once.

    `closed_form` is the release before its gradient steps. Who has the model and the training rows can learn
    from that, and so undo whatever those steps only hid on the training rows. The informed attacker stacks
    such learners with the `logits` of the model's critics, a Gaussian a class and an SVM, on unseen rows.
    """
    private, people = samples.private.codes, samples.person
    training, unseen = (
        rows[private[rows] != UNKNOWN]
        for rows in (samples.rows(Split.TRAIN), samples.rows(Split.VALIDATION, Split.TEST))
    )
    weights, test = one_each(people), samples.split[unseen] == Split.TEST
    labels, folds = private[unseen], list(GroupKFold(5).split(unseen, groups=people[unseen]))

    def accuracy(scores: np.ndarray) -> float:
        return float(np.mean(balance(labels[test], weights[unseen][test]) * ((scores > 0) == labels)[test]))

    def fitted(model, z: np.ndarray, rows: np.ndarray):
        return model.fit(z[rows], private[rows], sample_weight=balance(private[rows], weights[rows]))

    known, x = np.r_[training, unseen[~test]], released[unseen]
    forest = fitted(RandomForestClassifier(100, min_samples_leaf=30, random_state=0), released, known)
    votes = KNeighborsClassifier(101).fit(released[known], private[known]).predict_proba(x)
    scores = {
        "random forest": forest.predict_proba(x)[:, 1] - 0.5,
        "nearest neighbours": votes[:, 1] - private[known].mean(),
        "RBF SVM": fitted(SVC(), released, known).decision_function(x),
    }

    white = normalize(StandardScaler().fit_transform(x))
    gaussians = QuadraticDiscriminantAnalysis(priors=[0.5, 0.5], solver="eigen", shrinkage=0.7)
    members = [
        *logits[unseen].T,
        cross_val_predict(gaussians, white, labels, cv=folds, method="decision_function"),
        cross_val_predict(SVC(class_weight="balanced"), x, labels, cv=folds, method="decision_function"),
    ]
    signed = balance(private[training], weights[training]) * (2 * private[training] - 1)
    for taught in closed_form, released:
        members.append(fitted(SVC(gamma=1.5), taught, training).decision_function(x))
        likeness = np.exp(16 * x @ taught[training].T)
        members.append(likeness @ signed / (likeness @ np.abs(signed)))
    stack = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
    scores["informed"] = cross_val_predict(
        stack, np.transpose(members), labels, cv=folds, method="decision_function"
    )
    return {name: accuracy(own) for name, own in scores.items()}
