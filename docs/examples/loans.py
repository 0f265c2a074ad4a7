"""Writes loans.csv, a made-up table for the tutorial, and applicants.csv, which has no labels."""

import numpy as np
import pandas as pd

random, rows = np.random.default_rng(0), 6000
sex, age = random.choice(["F", "M"], rows), random.integers(18, 75, rows)
income = random.normal(30 + 0.5 * age + 8 * (sex == "M"), 12)
debt = random.gamma(3, 7, rows)
job = random.choice(["employed", "self-employed", "none"], rows, p=[0.7, 0.2, 0.1])
repaid = income - debt - 15 * (job == "none") + random.normal(0, 10, rows) > 28

loans = pd.DataFrame(
    {
        "loan_id": np.arange(rows),
        "sex": sex,
        "age": age,
        "income": income.round(1),
        "debt": debt.round(1),
        "job": job,
        "years_at_address": (random.random(rows) * (age - 17)).round(),
        "reminders_sent": np.where(repaid, 0, random.integers(1, 5, rows)),
        "repaid": np.where(repaid, "yes", "no"),
    }
)
loans[:-20].to_csv("loans.csv", index=False)
loans[-20:][["income", "debt", "job", "years_at_address"]].to_csv("applicants.csv", index=False)
