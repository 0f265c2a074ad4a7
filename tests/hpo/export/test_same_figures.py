"""A study, `evaluate` and `measure` find the same figures in the same outputs."""

import pytest

import hpo
from tests.support.exports import exported, loans, loans_study
from trainers.data.samples import Split

ROLES = {"sensitive": "sex", "private": {"column": "age", "at_least": 50}, "group": "household"}


def utility_and_gap(figures):
    """With their intervals, and every group's figures."""
    found = {"utility": figures.utility, "gap": figures.fairness_gap}
    for name in "utility", "fairness_gap":
        found[name, "low"], found[name, "high"] = getattr(figures.intervals, name)
    for group in figures.groups:
        of_group = group.model_dump(exclude={"name", "extra", "calibration"}, exclude_none=True) | group.extra
        # A score is calibrated on other rows by each of the three, and `measure` is given none.
        of_group |= {name: value for name, value in group.calibration.items() if "calibrat" not in name}
        found |= {(group.name, name): value for name, value in of_group.items()}
    return found


@pytest.mark.parametrize(
    ("data", "metrics", "method"),
    [
        ({"target": "repaid"}, {}, {}),
        ({"target": "grade", "weight": "amount"}, {"utility": "accuracy", "gap": "demographic_parity"}, {}),
        (
            {"target": "amount", "regression": True},
            {},
            {"train.method": "debias", "search.bottleneck": "none"},
        ),
    ],
    ids=["two classes", "three classes with weights", "regression"],
)
def test_all_three_agree_on_utility_and_the_gap(tmp_path, data, metrics, method):
    settings = {f"data.{key}": value for key, value in data.items()}
    settings |= {f"metrics.{key}": value for key, value in metrics.items()}
    study = exported(loans_study(tmp_path), settings | method)
    model, table = hpo.load(study.folder), loans()
    test = table.iloc[study.samples.rows(Split.TEST)]
    decided = test.assign(decision=model.predict(test)["prediction"])

    wanted = pytest.approx(utility_and_gap(study.test), rel=1e-5, abs=1e-6)
    assert study.test.fairness_gap > 0
    assert utility_and_gap(model.evaluate(table)) == wanted
    assert utility_and_gap(model.evaluate(test)) == wanted
    measured = hpo.measure(decided, **data, **ROLES, prediction="decision", metrics=metrics)
    assert utility_and_gap(measured) == wanted
