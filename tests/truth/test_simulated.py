"""Guarantees and picks where luck matters most: among many models that all but meet the limits."""

from dataclasses import replace

import pandas as pd
import pytest
from scipy.stats import binom

from tests.truth.simulated import RATIO_WORLDS, WORLDS, Lender, guarantees, luck, ratio_guarantees

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("world", WORLDS, ids=lambda world: world.name)
def test_a_model_that_breaks_its_limits_is_seldom_exported(world):
    found = guarantees(replace(world, people=min(world.people, 2000), validation=800), 12, trials=10)
    assert found["wrong"].mean() <= 0.06
    assert found.query("case == 'some models meet the limits'")["exported"].any()


def test_an_impact_ratio_is_seldom_broken_and_mostly_proved():
    assert ratio_guarantees(RATIO_WORLDS[1], 20, limit=0.85, best=0.85, trials=6)["wrong"].sum() <= 3
    assert ratio_guarantees(Lender("a tenth"), 20, limit=0.8, best=0.9, trials=6)["exported"].sum() >= 13


@pytest.mark.long
def test_how_often_an_impact_ratio_is_broken():
    found = pd.concat(ratio_guarantees(world, 300, limit=0.85, best=0.85) for world in RATIO_WORLDS)
    print(found.groupby("world", sort=False)["wrong"].mean().round(3).to_string())
    assert found["wrong"].mean() <= 0.05
    assert found.groupby("world")["wrong"].sum().max() <= binom.isf(0.001, 300, 0.05)


@pytest.mark.long
@pytest.mark.parametrize("minority", [0.1, 0.2])
def test_how_often_an_impact_ratio_is_proved(minority):
    found = ratio_guarantees(Lender("lender", minority=minority), 500, limit=0.8, best=0.9)
    print(f"a minority of {minority:.0%}:", found[["exported", "wrong"]].mean().round(3).to_dict())
    assert found["exported"].mean() >= 0.8
    assert found["wrong"].mean() <= 0.05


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
