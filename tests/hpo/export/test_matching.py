"""Matching from a study file to an exported model, for each of its tasks."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import NearestNeighbors

from hpo.config.request import Request
from hpo.run.worker import work
from hpo.workspace import Workspace
from tests.support.command import hpo
from tests.support.exports import exported
from tests.support.faces import faces_study
from trainers.data.samples import Split
from trainers.errors import InputError
from trainers.serving.model import load

pytestmark = pytest.mark.slow

STUDY = """
[data]
path = "vectors.csv"
target = []
sensitive = "group"
private = "secret"
drop = ["colour", "size"]

[search]
trials = 2
alpha = 0.1
beta = 100
bottleneck = "narrow 8"
"""
PROBES = {"data.probes": ["colour", {"column": "size", "at_least": 0}], "data.drop": []}


def vectors(rows=1800):
    """The columns' scales differ. The secret shifts one, and skews another."""
    random = np.random.default_rng(0)
    secret, group, colour = random.integers([2, 2, 3], size=(rows, 3)).T
    x = random.normal(size=(rows, 12)) * np.linspace(3, 1, 12)
    x[:, 0] += 12 * secret
    x[:, 1] = np.where(secret, 3 * random.exponential(size=rows) - 3, x[:, 1])
    x[:, 2] += 6 * colour
    labels = {"secret": secret, "group": group, "colour": np.array(["red", "green", "blue"])[colour]}
    return pd.DataFrame(x).round(4).add_prefix("e").assign(**labels, size=x[:, 3].round(2))


@pytest.fixture
def study(tmp_path):
    vectors().to_csv(tmp_path / "vectors.csv", index=False)
    (tmp_path / "vectors.toml").write_text(STUDY)
    return tmp_path / "vectors.toml"


def test_erasing_alone_keeps_neighbours(study):
    done, inputs = exported(study, trial=1), vectors().filter(regex=r"^e\d")
    released = load(done.folder).predict(inputs)
    assert list(released.columns) == [f"z{index}" for index in range(8)]
    rows = done.samples.rows(Split.TEST)
    x, z = inputs.to_numpy()[rows], released.to_numpy()[rows]
    before, after = (
        NearestNeighbors(n_neighbors=10, metric="cosine").fit(own).kneighbors()[1]
        for own in (x - x.mean(0), z)
    )
    kept = np.mean([len(set(a) & set(b)) / 10 for a, b in zip(before, after, strict=True)])
    assert done.test.utility == pytest.approx(kept, abs=0.002)
    assert done.test.attacker_accuracy < 0.7 < 0.9 < done.study.front().references.test.attacker_on_input
    found = load(done.folder).evaluate(vectors())
    assert (found.utility, found.extra) == (
        pytest.approx(done.test.utility, abs=0.002),
        pytest.approx(done.test.extra, abs=0.002),
    )


def test_probes_measure_labels_that_are_no_inputs(study):
    done = exported(study, PROBES | {"search.trials": 1})
    assert not {"colour", "size"} & set(done.study.definition.data.columns)
    probes = [done.test.extra[f"probe of {name}"] for name in ("colour", "size")]
    assert min(probes) > 0.7
    assert done.test.utility == pytest.approx(np.mean(probes))
    assert load(done.folder).evaluate(vectors()).utility == pytest.approx(done.test.utility, abs=0.01)
    vectors().assign(size=lambda table: -table["size"]).to_csv(study.parent / "vectors.csv", index=False)
    with pytest.raises(InputError, match="probes' labels differ"):
        work(Request(study, settings=PROBES), Workspace(home=study.parent / "runs"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data.target": "colour", "data.probes": "size"}, "write target = \\[\\]"),
        ({"data.private": []}, "needs a private attribute to erase"),
        ({"data.probes": "colour", "data.keep": "colour"}, "cannot be an input"),
        ({"data.probes": "color"}, "colour"),
        ({"data.balanced": True}, "need a target"),
        ({"metrics.utility": "accuracy"}, "Leave out metrics.utility"),
        ({"train.method": "alternating"}, "Its methods are 'matching'"),
    ],
)
def test_what_makes_no_sense_without_a_target_is_refused(study, settings, message):
    with pytest.raises(InputError, match=message):
        work(Request(study, settings=settings), Workspace(home=study.parent / "runs"))


def test_check_describes_a_study_without_a_target(study):
    shown = hpo("check", "--study", study).out
    assert "target     none" in shown
    assert "predicts" not in shown.replace("predicts 'secret'", "")


def test_a_classifier_of_three_classes(study):
    done = exported(study, {"data.target": "colour", "train.method": "matching"}, trial=1)
    rows, table = done.samples.rows(Split.TEST), vectors()
    predicted = load(done.folder).predict(table.filter(regex=r"^e\d"))["prediction"]
    assert balanced_accuracy_score(table["colour"][rows], predicted[rows]) == pytest.approx(done.test.utility)
    assert done.test.utility > 0.6


def test_faces_are_verified_as_reported(tmp_path):
    study = faces_study(tmp_path, "matching")
    study.write_text(study.read_text().replace("epochs = 4\nbatch_size = 16\n", ""))
    done = exported(study, {"search.alpha": 1, "search.beta": 50, "search.bottleneck": "narrow 12"}, trial=1)
    found = load(done.folder).evaluate(tmp_path / "faces.csv")
    assert (found.utility, found.fairness_gap) == pytest.approx((done.test.utility, done.test.fairness_gap))
    assert done.test.utility > 0.5
