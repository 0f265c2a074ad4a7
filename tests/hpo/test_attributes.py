"""Studies with no private attribute, with no sensitive one, and with several private ones."""

import json
import pkgutil

import numpy as np
import pytest

import hpo
from tests.support import command
from tests.support.exports import loans
from trainers.data.samples import Labels
from trainers.metrics.privacy.evaluator import rescaled

pytestmark = pytest.mark.slow

AGE = {"column": "age", "at_least": 50}
SETTINGS = {"train.epochs": 3, "train.batch_size": 64, "search.bottleneck": ["code 1x4", "decision"]}


def study_of(**attributes):
    table = loans(1500).drop(columns=["grade", "amount", "household"])
    return hpo.from_frame(table, name="loans", target="repaid", **attributes)


@pytest.mark.parametrize(
    ("attributes", "absent", "weight", "word"),
    [
        ({"sensitive": "sex"}, "attacker_accuracy", "beta", "attacker"),
        ({"private": AGE}, "fairness_gap", "alpha", "gap"),
    ],
)
def test_an_objective_that_a_study_lacks_is_neither_searched_nor_shown(
    tmp_path, caplog, attributes, absent, weight, word
):
    caplog.set_level("INFO", "hpo")
    study = hpo.work(study_of(**attributes), trials=10, settings=SETTINGS)
    trials = study.front(everything=True)
    assert (len(trials), set(trials["method"])) == (10, {"alternating", "postprocess", "reduction"})
    assert trials[[f"test_{absent}", f"validation_{absent}_high"]].isna().all(axis=None)
    assert (trials[weight] == 0).all()
    assert trials[{"alpha": "beta", "beta": "alpha"}[weight]].max() > 0
    assert word not in command.hpo("front", "--study", "loans").out.lower()

    logged = [line for line in caplog.messages if "on validation rows" in line]
    assert (len(logged), [line for line in logged if word in line]) == (10, [])
    study.report(tmp_path / "report.html")
    assert absent not in (tmp_path / "report-tables" / "threshold_sweep.csv").read_text()
    study.export(tmp_path / "model")
    loans(600, seed=1).to_csv(tmp_path / "new.csv", index=False)
    ran = command.hpo("evaluate", tmp_path / "model", tmp_path / "new.csv", "--unseen", "--format", "json")
    assert json.loads(ran.out)[absent] is None
    assert json.loads(ran.out)["utility"] > 0.7
    with pytest.raises(hpo.InputError, match="needs a"):
        study.export(tmp_path / "other", **{f"max_{word}": 0.9})
    with pytest.raises(hpo.InputError, match="needs a"):
        hpo.check(study_of(**attributes), name="limited", settings={f"limits.{word}": 0.6})


def test_a_study_needs_one_attribute_at_least():
    with pytest.raises(hpo.InputError, match="a sensitive attribute, a private one, or both"):
        study_of()


def test_of_several_private_attributes_the_worst_counts(tmp_path):
    study = hpo.work(study_of(private={"each": [AGE, "sex"]}), trials=8, settings=SETTINGS)
    for record in study.results().records:
        test = record.result.test
        assert test.attacker_accuracy == max(test.extra["attacker on age"], test.extra["attacker on sex"])
        assert record.result.certificate.bound(0.05) > test.attacker_accuracy
    study.export(tmp_path / "model", trial=0)
    assert "attacker on sex" in hpo.load(tmp_path / "model").evaluate(loans(600, seed=1)).extra


def test_a_leak_of_many_classes_is_not_hidden_behind_a_blind_guess_at_two():
    random = np.random.default_rng(0)
    table = loans(6000).assign(region=random.integers(5, size=6000), coin=random.integers(2, size=6000))
    table["decision"] = np.where(table["region"] == 0, "yes", "no")
    measure = {"target": "repaid", "prediction": "decision", "unseen": True, "group": ""}
    alone, both = (
        hpo.measure(table, private=own, **measure) for own in ("region", {"each": ["coin", "region"]})
    )
    # Two regions of five are named rightly: a quarter of the way from chance to 1, as 0.625 is among two.
    assert alone.attacker_accuracy == both.extra["attacker on region"] == pytest.approx(0.4, abs=0.02)
    assert both.attacker_accuracy == pytest.approx(0.625, abs=0.015)
    assert 0.625 < both.attacker_bound < 0.66


def test_no_folder_takes_the_place_of_a_public_function():
    assert not {module.name for module in pkgutil.iter_modules(hpo.__path__)} & set(hpo.__all__)


def test_rescaling_keeps_chance_and_certainty():
    two, five = (Labels("", np.arange(count), tuple("abcde"[:count])) for count in (2, 5))
    assert [rescaled(own, five, [two, five]) for own in (0.2, 1)] == pytest.approx([0.5, 1])
