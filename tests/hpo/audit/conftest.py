import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def loans():
    """A lender that decides on income and on the district, which stands in for the group."""
    random = np.random.default_rng(0)
    rows = 1200
    group = random.choice(["a", "b"], rows, p=[0.6, 0.4])
    north = random.random(rows) < np.where(group == "a", 0.8, 0.2)
    income = random.integers(0, 10, rows)
    approved = (income > 6) | (north & (income > 2))
    return pd.DataFrame(
        {
            "group": group,
            "district": np.where(north, "north", "south"),
            "income": income,
            "debt": random.normal(size=rows),
            "repaid": approved ^ (random.random(rows) < 0.2),
            "approved": approved.astype(int),
        }
    )
