"""Writes applications.csv, a made-up table, and production.joblib, a model that was fitted on it."""

import joblib
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

random, rows = np.random.default_rng(0), 16_000
woman = random.random(rows) < 0.5
sectors = np.where(woman[:, None], [0.6, 0.25, 0.1, 0.05], [0.05, 0.15, 0.4, 0.4]).cumsum(1)
sector = np.array(["care", "retail", "building", "transport"])[(random.random((rows, 1)) > sectors).sum(1)]
applications = pd.DataFrame(
    {
        "income": random.normal(52 - 8 * woman, 12).round(1),
        "debt": random.gamma(3, 7, rows).round(1),
        "sector": pd.Categorical(sector),
        "years_in_job": random.poisson(7 - 2 * woman),
        "sex": np.where(woman, "F", "M"),
    }
)
margin = applications.income - applications.debt + applications.years_in_job + random.normal(0, 10, rows)
applications["repaid"] = (margin > 35) * 1
applications.to_csv("applications.csv", index=False)

model = LGBMClassifier(n_estimators=60, num_leaves=16, monotone_constraints=[1, -1, 0, 0], verbose=-1)
joblib.dump(model.fit(applications.iloc[:, :4], applications.repaid), "production.joblib")
