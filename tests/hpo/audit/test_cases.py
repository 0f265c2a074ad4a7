import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference

from hpo.audit.cases import Question, cases_of, parity_gap
from trainers.errors import InputError


def ask(**settings):
    return Question(**{"decision": "approved", "sensitive": "group"} | settings)


def test_the_gap_of_many_groups_is_fairlearns(loans):
    cases = cases_of(loans, ask(sensitive="income"))
    expected = demographic_parity_difference(loans.repaid, loans.approved, sensitive_features=loans.income)
    assert len(cases.group_names) == 10
    assert parity_gap(cases.counts()) == pytest.approx(expected)


def test_every_row_left_out_is_counted_once_with_its_reason(loans):
    loans = loans.astype({"approved": float})
    loans.loc[:4, "approved"] = np.nan
    loans.loc[3:9, "group"] = " "
    loans.loc[10:11, "group"] = "c"
    cases = cases_of(loans, ask(groups=("a", "b")))
    assert cases.notes == (
        "Left out 5 of 1,200 rows: 'approved' is missing.",
        "Left out 5 of 1,200 rows: 'group' is missing.",
        "Left out 2 of 1,200 rows: their group is not among those compared.",
    )
    assert cases.rows.tolist() == list(range(12, 1200))
    assert cases.positive == ("1",)


def test_other_spellings_and_another_index_give_the_same_cases(loans):
    typed = loans.astype({"approved": float}).astype({"approved": str}).set_axis([7] * len(loans))
    for name in "group", "district":
        typed[name] = np.where(np.arange(len(loans)) < 600, typed[name], " " + typed[name].str.upper())
    clean, other = cases_of(loans, ask()), cases_of(typed, ask(sensitive="GROUP", positive=("1",)))
    assert other.cell.tolist() == clean.cell.tolist()
    pd.testing.assert_frame_equal(other.features, clean.features)


def test_several_decisions_can_be_positive(loans):
    loans["risk"] = pd.cut(loans.debt, [-9, 0, 1, 9], labels=["Low", "Medium", "High"])
    cases = cases_of(loans, ask(decision="risk", positive=("Medium", "High")))
    assert cases.decision.tolist() == (loans.debt > 0).tolist()


def test_the_outputs_of_predict_do_not_describe_a_case(loans):
    noise = np.random.default_rng(0).normal(size=len(loans))
    joined = loans.rename(columns={"approved": "prediction"}).assign(score=noise, z0=noise, z11=noise)
    cases = cases_of(joined, ask(decision="prediction"))
    assert list(cases.features) == ["district", "income", "debt", "repaid"]
    assert "'score', 'z0', 'z11'" in cases.notes[0]


def test_a_column_that_gives_the_decision_away_is_kept_only_by_name(loans):
    loans["logit"] = loans.approved * 20 + loans.debt
    loans["letter"] = np.where(loans.approved, "welcome", loans.district)
    loans["score"] = loans.debt
    assert list(cases_of(loans, ask(drop=("repaid",))).features) == ["district", "income", "debt", "score"]
    assert list(cases_of(loans, ask(use=("logit", "group"))).features) == ["logit"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"decision": "aproved"}, "no column 'aproved'. Did you mean 'approved'"),
        ({"drop": ("dept",)}, "Did you mean 'debt'"),
        ({"decision": "group"}, "both the decision and the sensitive"),
        ({"decision": "income"}, "holds 10 values .* --positive"),
        ({"positive": ("yes",)}, "never holds 'yes'"),
        ({"positive": ("0", "1")}, "the same 'approved'"),
        ({"sensitive": "debt"}, "2 to 20 groups, and 'debt' gives 1200"),
        ({"groups": ("a",)}, "'group' gives 1"),
    ],
)
def test_a_question_that_the_table_cannot_answer_is_refused(loans, settings, message):
    with pytest.raises(InputError, match=message):
        cases_of(loans, ask(**settings))
