"""What a guarantee says of whom it covers, and of earlier tests of the same table."""

import numpy as np
import pandas as pd
import pytest

import hpo as api
from hpo.config.request import Request
from hpo.front.pareto_testing import Guarantee
from hpo.show.guarantee import population
from hpo.study.calibrate import earlier_risks
from hpo.study.stored import GUARANTEE, StoredStudy
from hpo.workspace import Workspace
from tests.support import worked
from tests.support.earlier import spoil
from trainers.data.checks.population import attacked
from trainers.data.load import load_samples

pytestmark = pytest.mark.slow

ROLES = {"target": "y", "sensitive": "s", "private": "p"}


def table(seed=0, unknown=""):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.integers(2, size=(1000, 4)) * 1.0, columns=list("yspq"))
    frame["x"], frame["noise"] = random.normal(3 * frame["y"]), random.normal(size=1000)
    for column in unknown:
        frame.loc[random.random(1000) < 0.1, column] = np.nan
    return frame


def established(frame, name, tmp_path, **roles):
    """A study without trials, and its samples."""
    file = Request(api.from_frame(frame, name=name, **roles)).resolve()
    samples = load_samples(file.data, tmp_path)
    return StoredStudy.establish(file, samples, Workspace()), samples


@pytest.mark.parametrize(
    ("unknown", "both", "attacker"),
    [
        ("", "", ""),
        ("y", "people whose y is known", "people whose y is known"),
        ("s", "people whose s is known (the gap) and everyone (the attacker)", ""),
        (
            "yp",
            "people whose y is known (the gap) and people whose y and p are known (the attacker)",
            "people whose y and p are known",
        ),
    ],
)
def test_each_figure_covers_those_whose_labels_it_has(tmp_path, unknown, both, attacker):
    study, samples = established(table(unknown=unknown), "study", tmp_path, **ROLES)
    assert population(study.definition) == both
    assert population(study.definition, gap=False) == attacked(samples) == attacker


@pytest.mark.parametrize(
    ("frame", "roles", "shared"),
    [
        (table(), {"target": "y", "sensitive": "s", "seed": 1}, True),
        (table().drop(columns="noise"), {"target": "y", "private": "q"}, True),
        (table().drop(columns="noise"), {"target": "q", "private": "s"}, True),
        (table(1), {"target": "y", "sensitive": "s"}, False),
    ],
    ids=["another seed", "other inputs", "other roles", "new rows"],
)
def test_only_tests_of_the_same_table_count(tmp_path, frame, roles, shared):
    first, _ = established(table(), "first", tmp_path, target="y", sensitive="s")
    second, _ = established(frame, "second", tmp_path, **roles)
    assert earlier_risks(second) == []
    failed = Guarantee(limits={"gap": 0.1}, confidence=0.95, rows=200, tested=())
    first.queue.share(GUARANTEE, failed.model_dump_json())
    assert earlier_risks(second) == pytest.approx([0.05] * shared)


@pytest.mark.parametrize(
    ("change", "untested", "tested"),
    [
        ("later settings", [], [0.2]),
        ("unknown key", [], [0.2]),
        ("later tables", [0.05], [0.05]),
        ("damaged", [0.05], [0.05]),
    ],
)
def test_an_unreadable_study_counts_unless_it_is_seen_to_have_made_no_test(
    change, untested, tested, tmp_path, home, caplog
):
    first = worked.store([None], settings={"metrics": {"confidence": 0.8}})
    second, _ = established(table(), "second", tmp_path, **ROLES)
    spoil(home, change)
    assert earlier_risks(second) == pytest.approx(untested)
    first.queue.share(GUARANTEE, "{}")
    assert earlier_risks(second) == pytest.approx(tested)
    assert "Study 'worked'" in caplog.text


def test_a_second_guarantee_states_its_people_and_the_confidence_that_is_left(tmp_path):
    settings, file = {"limits.attacker": 0.75, "train.method": "postprocess"}, table(unknown="p")
    for name in "first", "second":
        study = api.work(api.from_frame(file, name=name, **ROLES), trials=2, settings=settings)
        card = study.export(tmp_path / name)
    assert (card.guarantee.confidence, card.guarantee.earlier_tests) == (0.9, 1)
    for phrase in "Guaranteed with 90% confidence", "people whose p is known", "1 earlier study":
        assert phrase in (tmp_path / "second" / "model_card.md").read_text()
