from io import StringIO
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_hypergeom

from hpo.audit.cases import Question
from hpo.audit.check import check_sample
from hpo.audit.sample import audit_sample
from trainers.errors import InputError

pytestmark = pytest.mark.slow

LOANS = Question(decision="approved", sensitive="group")


def test_the_counts_p_value_is_that_of_the_exact_hypergeometric_test():
    cells = pd.DataFrame(product("ab", [0, 1]), columns=["group", "approved"])
    whole, shown = [5, 15, 14, 6], [4, 2, 3, 3]
    chance = multivariate_hypergeom(whole, 12).pmf
    chances = chance([counts for counts in product(range(13), repeat=4) if sum(counts) == 12])
    table, sample = cells.loc[cells.index.repeat(whole)], cells.loc[cells.index.repeat(shown)]
    exact = chances[chances <= chance(shown) * (1 + 1e-9)].sum()
    assert check_sample(table, sample, LOANS).p_value == pytest.approx(exact, abs=0.004)


def test_about_one_random_sample_in_twenty_is_flagged(loans):
    loans = loans.loc[:299, ["group", "income", "debt", "approved"]]
    checks = [check_sample(loans, loans.sample(100, random_state=n), LOANS, seed=n) for n in range(60)]
    assert 1 <= sum(check.flagged for check in checks) <= 7
    assert np.mean([check.p_value for check in checks]) == pytest.approx(0.5, abs=0.1)


def test_the_stealthy_sample_is_flagged_by_its_counts(loans):
    rows = audit_sample(loans, LOANS, size=400).stealthy.rows
    check = check_sample(loans, loans.iloc[list(rows)], LOANS)
    assert check.flagged
    assert check.counts_p_value < 0.001
    assert check.sample_gap < check.random_gaps[0] < check.table_gap < check.random_gaps[1]


def test_a_sample_with_honest_counts_that_hides_one_groups_errors_is_flagged(loans):
    wronged = (loans.group == "b") & (loans.approved == 0) & loans.repaid
    quotas = loans.groupby(["group", "approved"]).size() // 2
    sample = pd.concat(rows[: quotas[cell]] for cell, rows in loans[~wronged].groupby(["group", "approved"]))
    check = check_sample(loans, sample, LOANS)
    assert check.flagged
    assert check.counts_p_value > 0.9
    assert check.oddest_column.startswith("repaid is ")
    assert check.oddest_column.endswith("among b with a negative decision")


def test_edited_and_repeated_rows_are_named(loans):
    sample = loans.iloc[[0, 1, 2, 3, 1]].reset_index(drop=True)
    sample.loc[2, "approved"] ^= 1
    check = check_sample(loans, sample, LOANS)
    assert (check.flagged, check.foreign_rows, check.p_value) == (True, (2, 4), None)


def test_a_sample_saved_by_another_program_is_still_the_tables(loans):
    loans.loc[::50, "group"] = None
    sample = loans.sample(400, random_state=0)
    saved = (
        sample.astype({"income": float}).iloc[:, ::-1].to_csv(float_format="%.14e").replace("True", "TRUE")
    )
    check = check_sample(loans, pd.read_csv(StringIO(saved), dtype=str), LOANS)
    assert not check.flagged
    assert check.p_value == check_sample(loans, sample, LOANS).p_value
    assert "Unnamed: 0" in check.notes[-1]


def test_columns_that_were_not_disclosed_are_not_held_against_a_sample(loans):
    loans = loans.sort_values("debt")
    assert not check_sample(loans, loans.sample(400, random_state=0).drop(columns="debt"), LOANS).flagged
    with pytest.raises(InputError, match="sample has no column 'group'"):
        check_sample(loans, loans.drop(columns="group"), LOANS)
