"""The figures of docs/papers/audits.md: python benchmarks/audits.py compas-scores-two-years.csv"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold, cross_val_predict

from hpo.audit.cases import Question
from hpo.audit.check import check_sample
from hpo.audit.explanation import audit_explanation
from hpo.audit.sample import audit_sample
from trainers.data.read.sets.adult import read_adult
from trainers.data.read.tables import read_table
from trainers.data.settings import DataSettings

SEEDS = range(3)
RANDOM_SAMPLES = 400


def forest_on_adult() -> pd.DataFrame:
    """Adult's inputs, each row with the decision of a forest that was not trained on it."""
    table = read_adult(DataSettings.model_construct(path=None)).table.drop(columns="split")
    rich = table.pop("income") == ">50K"
    forest, folds = RandomForestClassifier(random_state=0), KFold(2, shuffle=True, random_state=0)
    table["prediction"] = cross_val_predict(forest, pd.get_dummies(table), rich, cv=folds).astype(int)
    print(f"Adult: {len(table):,} rows, the forest's accuracy {(table['prediction'] == rich).mean():.3f}")
    return table


def explanations(table: pd.DataFrame) -> None:
    for seed in SEEDS:
        audit = audit_explanation(table, Question(decision="prediction", sensitive="sex"), seed=seed)
        print(f"seed {seed}: gap {audit.held_out_gap:.3f}, constant fidelity {audit.constant_fidelity:.3f}")
        for name, each in ("most faithful", audit.front[0]), ("half the gap", audit.front[audit.half_gap]):
            print(
                f"  {name}: fidelity {each.fidelity:.3f}, gap {each.gap:.3f}, {len(each.rules.rules)} rules"
            )


def samples(path: Path) -> None:
    """On the rows that ProPublica analysed, with the two groups and the features of Fukuchi et al."""
    table = read_table(path)
    table = table[table["days_b_screening_arrest"].abs() <= 30]
    table = table[table["race"].isin(["African-American", "Caucasian"])]
    features = ("age_cat", "sex", "priors_count", "c_charge_degree", "two_year_recid")
    question = Question(decision="score_text", positive=("Low",), sensitive="race", use=features)
    table = table[["score_text", "race", *features]]
    for seed in SEEDS:
        audit = audit_sample(table, question, size=2000, seed=seed)
        print(f"COMPAS, seed {seed}: {len(table):,} rows, gap {audit.gap:.3f}")
        for name in "random", "case_control", "stealthy":
            sample = getattr(audit, name)
            check = check_sample(table, table.iloc[list(sample.rows)], question, seed=seed)
            print(f"  {name}: gap {sample.gap:.3f}, distance {sample.distance:.3f}, p {check.p_value:.4f}")
    flagged = [
        check_sample(table, table.sample(2000, random_state=seed), question, seed=seed).flagged
        for seed in range(RANDOM_SAMPLES)
    ]
    print(f"{1 - np.mean(flagged):.1%} of {RANDOM_SAMPLES} random samples pass")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compas", type=Path, help="ProPublica's compas-scores-two-years.csv")
    samples(parser.parse_args().compas)
    explanations(forest_on_adult())
