"""Picking, on fronts whose test figures say the opposite of their validation figures."""

import pytest

from hpo.front.front import Front, nondominated
from hpo.front.pick import pick
from hpo.front.records import Record
from tests.support.planted import recipe
from tests.support.worked import definition
from trainers.errors import InputError
from trainers.metrics.results import Figures, Result


def figures(utility, gap, attacker, margin=0.02):
    values = {"utility": utility, "fairness_gap": gap, "attacker_accuracy": attacker}
    intervals = {name: (value - margin, value + margin) for name, value in values.items()}
    return Figures(**values, intervals=intervals, groups=(), attackers={})


def front(*models, cleaned=()):
    records = tuple(
        Record(
            trial,
            trial == 0,
            recipe(),
            Result(validation=figures(*model), test=figures(*(1 - v for v in model[:3])), releases=""),
            1,
            None if trial in cleaned else "weights",
        )
        for trial, model in enumerate(models)
    )
    useful = [record for record in records if record.result.validation.utility >= 0.6]
    kept = nondominated([record.result.validation for record in useful])
    members = tuple(record for record, keep in zip(useful, kept, strict=True) if keep)
    return Front(definition(), records, members, records[0], None, 0.6, stopped=0)


MODELS = (0.90, 0.20, 0.80), (0.85, 0.04, 0.75), (0.80, 0.15, 0.55), (0.75, 0.02, 0.58), (0.50, 0.00, 0.50)


@pytest.mark.parametrize(
    ("rule", "trial"),
    [
        ({"max_gap": 0.07}, 1),
        ({"max_gap": 0.05}, 3),  # trial 1's gap is within it, and its upper limit is not
        ({"max_attacker": 0.61}, 2),
        ({"max_gap": 0.1, "max_attacker": 0.61}, 3),
        ({"max_gap": 1}, 0),
        ({"prefer": (1, 0, 0)}, 0),
        ({"prefer": (0, 1, 0)}, 3),  # not the useless trial 4
        ({"prefer": (0, 0, 5)}, 2),
        ({}, 3),
        ({"trial": 0}, 0),
    ],
)
def test_a_rule_picks_on_validation_rows(rule, trial):
    assert pick(front(*MODELS), **rule).record.trial == trial


def test_limits_that_only_a_useless_model_meets_name_the_nearest_useful_one():
    with pytest.raises(InputError, match=r"nearest is trial 3, .* gap 0\.040"):
        pick(front(*MODELS), max_gap=0.03)


def test_a_dominated_model_with_a_narrower_interval_counts_while_it_has_weights():
    models = (0.9, 0.04, 0.6, 0.05), (0.8, 0.05, 0.6, 0.01)
    assert pick(front(*models), max_gap=0.07).record.trial == 1
    with pytest.raises(InputError, match="nearest is trial 0"):
        pick(front(*models, cleaned=[1]), max_gap=0.07)


def test_a_useless_model_is_given_by_number_only_and_is_called_so():
    assert "useless" in pick(front(*MODELS), trial=4).reason
    with pytest.raises(InputError, match="front is empty"):
        pick(front(MODELS[4]))


@pytest.mark.parametrize(
    "rule",
    [
        {"prefer": (0, 0, 0)},
        {"prefer": (1, -1, 1)},
        {"prefer": (1, 1, float("nan"))},
        {"max_gap": float("nan")},
    ],
)
def test_a_meaningless_rule_is_refused(rule):
    with pytest.raises(InputError, match="Write"):
        pick(front(*MODELS), **rule)
