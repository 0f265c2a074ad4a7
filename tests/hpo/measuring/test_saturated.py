"""Scores that 32 bits or one scale cannot hold still give their leak away."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm

import hpo

ROWS = 4000


@pytest.mark.parametrize(
    "distort",
    [
        lambda x: expit(26 + x),
        lambda x: expit(x - 200),
        lambda x: np.exp(8 * x),
        lambda x: np.where(np.arange(ROWS) % 500, x, 1e12),
    ],
    ids=["near 1", "near 0", "odds", "a sentinel"],
)
def test_a_monotone_distortion_hides_nothing(distort):
    random = np.random.default_rng(0)
    private, target = random.integers(2, size=(2, ROWS))
    score = np.where(random.random(ROWS) < 0.02, 0.5, distort(random.normal(2 * private)))
    table = pd.DataFrame({"y": target, "p": private, "decision": target, "score": score})
    found = hpo.measure(table, target="y", private="p", prediction="decision", score="score", group="")
    assert found.attacker_accuracy == pytest.approx(norm.cdf(1), abs=0.03)
