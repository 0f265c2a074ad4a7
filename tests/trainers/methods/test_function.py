"""What a user's function returns is measured as it computes, or refused with the reason."""

import sys

import numpy as np
import onnx
import pytest
import torch
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import hpo
from tests.support.exports import loans_study
from trainers.errors import Diverged, UnusableModel
from trainers.models import estimators
from trainers.models.conversion import Converted, from_vectors
from trainers.models.graph import runner
from trainers.models.heads import FittedModel, checkpoint, classifier_checkpoint
from trainers.recipe import Bottleneck

pytestmark = pytest.mark.slow

X = np.random.default_rng(0).normal(size=(300, 2)).astype(np.float32)
MERIT = X.sum(1) + np.random.default_rng(1).normal(size=300)
Y = (MERIT > 0) * 1


def graph_of(nodes):
    return onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 18]> g (float[n, 2] x) => (float[n, 2] out) {' + nodes + "}"
    )


@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
@pytest.mark.parametrize(
    "estimator",
    [
        LinearDiscriminantAnalysis(),
        make_pipeline(StandardScaler(), LinearDiscriminantAnalysis()),
        CalibratedClassifierCV(SVC(), cv=2),
        RandomForestClassifier(30, random_state=0),
    ],
)
def test_the_score_is_the_estimators_probability_and_never_above_1(estimator, cuts):
    wanted = estimator.fit(X, np.digitize(MERIT, cuts)).predict_proba(X)
    graph = from_vectors(estimator, X, "classification", len(cuts) + 1).graph
    head = "two classes, none" if len(cuts) == 1 else "more classes, none"
    outputs = runner(checkpoint(Converted(graph, X), head, "the score", 0.5))(X)
    np.testing.assert_allclose(outputs["z"], wanted[:, 1:] if len(cuts) == 1 else wanted, atol=1e-4)
    assert outputs["score"].max() <= 1 >= outputs["z"].max()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVC().fit(X, Y), "no predict_proba.*CalibratedClassifierCV"),
        (LinearSVC().fit(X, Y), "no predict_proba"),
        (RidgeClassifier().fit(X, Y), "no predict_proba"),
        (LogisticRegression(), "cannot be written as ONNX"),
        (LogisticRegression().fit(X, np.digitize(MERIT, [-1, 1])), r"\[rows, 2\]"),
        (graph_of("out = Identity(x)"), "If they are logits"),
        (graph_of("out = Sigmoid(x)"), "do not sum to 1"),
        (graph_of("out = Nonsense(x)"), "cannot be run"),
        (torch.nn.Softmax(1), "logits are expected"),
    ],
)
def test_what_gives_no_probabilities_is_refused(model, message):
    with pytest.raises(UnusableModel, match=message):
        from_vectors(model, X, "classification", 2)


@pytest.mark.parametrize(
    ("task", "make"),
    [("classification", LogisticRegression), ("regression", Ridge), ("verification", lambda: PCA(1))],
)
def test_a_graph_that_computes_something_else_is_refused(monkeypatch, task, make):
    from_vectors(estimator := make().fit(X, Y), X, task, 2)
    other = estimators.estimator_graph(make().fit(X * [1, 3], Y), 2)
    monkeypatch.setattr(estimators, "estimator_graph", lambda *_: other)
    with pytest.raises(UnusableModel, match="other outputs"):
        from_vectors(estimator, X, task, 2)


class Giving(torch.nn.Module):
    """Gives `pick` of its input, its three features, and its head."""

    def __init__(self, pick, outputs=2):
        super().__init__()
        torch.manual_seed(0)
        self.pick, self.body, self.head = pick, torch.nn.Linear(2, 3), torch.nn.Linear(3, outputs)

    def forward(self, x):
        return self.pick(x, self.body(x).tanh(), self.head)


def honest(x, features, head):
    return features, head(features.view(x.shape[0], -1))


def bypassing(x, features, head):
    """No gradient flows from these logits to the input."""
    return features, head(features) + (x[:, :1] > 0) * torch.arange(head.out_features)


def decoding(x, features, head):
    """A head such as this can compute a parity, which no attacker learns."""
    return features, head(features * features.flip(1))


def deep(x, features, head):
    return features, head(features.relu())


@pytest.mark.parametrize("pick", [honest, bypassing, decoding, deep])
@pytest.mark.parametrize("outputs", [1, 2, 3])
def test_attackers_get_a_networks_features_and_any_score_that_is_not_linear_in_them(pick, outputs):
    network = Giving(pick, outputs)
    features, logits = (part.detach() for part in network(torch.tensor(X)))
    if outputs == 1:
        scores, name = logits, "the prediction"
        stored = checkpoint(from_vectors(network, X, "regression", 0), "regression", "the prediction alone")
    else:
        scores, name = logits.softmax(1)[:, int(outputs == 2) :], "the score"
        converted, threshold = from_vectors(network, X, "classification", outputs), {2: 0.5}.get(outputs)
        stored = classifier_checkpoint(converted, Bottleneck(), threshold)
        closed = runner(classifier_checkpoint(converted, Bottleneck("decision"), threshold))(X)["z"]
        np.testing.assert_array_equal(closed, np.eye(outputs)[logits.argmax(1)][:, int(outputs == 2) :])
    model = FittedModel(stored, Bottleneck(), None)
    given = model.predict(torch.tensor(X))
    np.testing.assert_allclose(
        given["prediction"], logits.argmax(1) if outputs > 1 else logits[:, 0], atol=1e-5
    )
    wanted = features if pick is honest else torch.cat([features, scores], 1)
    np.testing.assert_allclose(given["z"], wanted, atol=1e-5)
    assert model.release.description == ("3 features" if pick is honest else f"3 features and {name}")


def test_a_recogniser_releases_its_features_and_not_its_logits_of_identities():
    network = Giving(honest, outputs=7)
    wanted = network(torch.tensor(X))[0].detach()
    np.testing.assert_allclose(from_vectors(network, X, "verification", 0).outputs, wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("pick", "message"),
    [
        (
            lambda x, z, head: (head(z), z),
            r"\(\[300, 2\], \[300, 3\]\).*logits of \[rows, 2\].*\(features, logits\)",
        ),
        (lambda x, z, head: (z, head(z)[:, 0]), r"\[300, 3\], \[300\]"),
        (lambda x, z, head: (z[..., None], head(z)), r"\[300, 3, 1\].*features of \[rows, width\]"),
        (lambda x, z, head: (z.T, head(z)), r"\[3, 300\]"),
        (lambda x, z, head: (z[:, :0], head(z)), r"\[300, 0\]"),
        (lambda x, z, head: (z, z, head(z)), "or the pair"),
        (lambda x, z, head: (None, head(z)), "a NoneType"),
        (lambda x, z, head: {"logits": head(z)}, "a dict"),
        (lambda x, z, head: (z, head(z).softmax(1)), "logits are expected"),
    ],
)
def test_a_network_that_gives_other_shapes_is_told_which(pick, message):
    with pytest.raises(UnusableModel, match=message):
        from_vectors(Giving(pick), X, "classification", 2)


def test_features_are_checked_as_scores_are():
    with pytest.raises(Diverged):
        from_vectors(Giving(lambda x, z, head: (z.sqrt(), head(z))), X, "classification", 2)
    other = Giving(lambda x, z, head: (-z if torch.compiler.is_exporting() else z, head(z)))
    with pytest.raises(UnusableModel, match="other outputs"):
        from_vectors(other, X, "classification", 2)


def test_neighbours_that_tie_are_no_disagreement():
    coarse = X.round()
    from_vectors(KNeighborsClassifier().fit(coarse[:200], Y[:200]), coarse[200:] + 0.5, "classification", 2)


def test_a_choice_that_cannot_be_stored_is_refused_before_a_study_is_made(tmp_path):
    with pytest.raises(hpo.InputError, match="offers None for 'depth'"):
        study_of(lambda rows, depth=hpo.Choice(3, None): depth, tmp_path, 1)
    assert not hpo.studies()


def test_nan_is_no_fault_of_the_conversion():
    with pytest.raises(Diverged):
        from_vectors(graph_of("out = Sqrt(x)"), X, "classification", 2)


def study_of(method, tmp_path, trials):
    settings = {"train.method": method, "search.bottleneck": "decision"}
    return hpo.work(loans_study(tmp_path), settings=settings, trials=trials)


@pytest.mark.parametrize("kinds", [("logistic", "svm"), ("svm", "logistic")])
def test_an_unusable_choice_fails_its_own_trials_only(tmp_path, kinds):
    def fit(rows, kind=hpo.Choice(*kinds)):
        return (SVC() if kind == "svm" else LogisticRegression()).fit(rows.x, rows.y)

    study = study_of(fit, tmp_path, 4)
    assert study.front(everything=True)["kind"].tolist() == ["logistic"] * 4
    assert all("SVC that has no predict_proba" in reason for reason in study.status().failures)
    assert study.status().counts.failed


def test_a_method_of_which_no_choice_is_usable_is_wrong_input(tmp_path):
    with pytest.raises(hpo.InputError, match="returned a int"):
        study_of(lambda rows, depth=hpo.Choice(1, 2): depth, tmp_path, 2)


def test_nan_gets_no_advice_on_a_learning_rate_that_the_method_lacks(tmp_path):
    def fit(rows):
        model = LogisticRegression().fit(rows.x, rows.y)
        model.coef_ *= np.nan
        return model

    with pytest.raises(hpo.StorageError, match="fit gave NaN") as stopped:
        study_of(fit, tmp_path, 1)
    assert "search.lr" not in str(stopped.value)


def test_a_method_that_exits_does_not_pass_for_a_finished_study(tmp_path):
    with pytest.raises(hpo.InputError, match=r"sys.exit\(0\)"):
        study_of(lambda rows: sys.exit(0), tmp_path, 2)
    with pytest.raises(SystemExit, match="143"):
        hpo.work(
            tmp_path / "loans.toml",
            name="other",
            settings={"train.method": lambda rows: sys.exit(143), "search.bottleneck": "none"},
        )
