"""A rate, costs or a ratio is never of a class that only the alphabet chose."""

import numpy as np
import pandas as pd
import pytest

import hpo
from hpo.front.objectives import objectives_of
from tests.support.worked import definition, samples

POINTS = {"positive_rate": 0.4}, {"costs": {"false_positive": 5, "false_negative": 1}}


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    sex, score = random.choice(["F", "M"], 2000), random.random(2000)
    score *= np.where(sex == "F", 0.8, 1)
    outcome, decision = (np.where(score > cut, "approved", "denied") for cut in (random.random(2000), 0.5))
    return pd.DataFrame({"sex": sex, "score": score, "outcome": outcome, "decision": decision})


@pytest.mark.parametrize("metrics", [*POINTS, {"gap": "impact_ratio"}], ids=str)
def test_a_study_of_words_is_refused_until_the_class_is_named(metrics):
    words = samples(target=("approved", "denied"))
    with pytest.raises(hpo.InputError, match="'approved' and 'denied'"):
        definition(data=words, settings={"metrics": metrics})
    ordered = {"target": {"column": "hired", "classes": ["approved", "denied"]}}
    assert definition(data=words, settings={"metrics": metrics, "data": ordered}).data.target.class_count == 2


def test_measure_asks_too_and_then_gives_the_ratio_of_that_class(table):
    columns = {"target": "outcome", "sensitive": "sex", "prediction": "decision"}
    with pytest.raises(hpo.InputError, match=r"metrics\.favourable"):
        hpo.measure(table, **columns, metrics={"gap": "impact_ratio"})
    found = hpo.measure(table, **columns, metrics={"gap": "impact_ratio", "favourable": "approved"})
    rates = (table.decision == "approved").groupby(table.sex).mean()
    assert 1 - found.fairness_gap == pytest.approx(rates["F"] / rates["M"])


def test_the_ratios_definition_names_its_outcome():
    objectives = objectives_of(definition(settings={"metrics": {"gap": "impact_ratio"}}))
    assert "“yes” is taken as the favourable outcome" in objectives["fairness_gap"].definition
