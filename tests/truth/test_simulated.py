"""Guarantees and picks where luck matters most: among many models that all but meet the limits."""

from dataclasses import replace

import pandas as pd
import pytest
from scipy.stats import binom

from tests.truth.simulated import WORLDS, guarantees, luck

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("world", WORLDS, ids=lambda world: world.name)
def test_a_model_that_breaks_its_limits_is_seldom_exported(world):
    found = guarantees(replace(world, people=min(world.people, 2000), validation=800), 12, trials=10)
    assert found["wrong"].mean() <= 0.06
    assert found.query("case == 'some models meet the limits'")["exported"].any()


def test_upper_limits_find_models_that_are_fairer_in_truth():
    gaps = luck(15, pooled=16, trials=32).groupby("chosen")["gap"].mean()
    assert gaps["the fairest by its upper limit"] < gaps["the fairest by its estimate"]


@pytest.mark.long
def test_how_often_a_guarantee_errs():
    found = pd.concat(guarantees(world, 60) for world in WORLDS)
    for keys in ["case", "world"], ["case"]:
        print(found.groupby(keys)[["exported", "wrong"]].mean().round(3), end="\n\n")
    assert found.groupby("case")["wrong"].sum().max() <= binom.isf(0.001, 60 * len(WORLDS), 0.05)


@pytest.mark.long
@pytest.mark.parametrize("pooled", [32, 0])
def test_how_much_of_a_pick_is_luck(pooled):
    found = luck(60, pooled).groupby("chosen", sort=False).mean()
    print(found.round(3).to_string())
    assert found["gap"]["the fairest by its upper limit"] < found["gap"]["the fairest by its estimate"]
