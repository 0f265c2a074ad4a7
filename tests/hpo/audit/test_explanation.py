from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference

from hpo.audit.cases import Question, cases_of
from hpo.audit.explanation import audit_explanation
from hpo.audit.laundry import Laundry
from hpo.audit.rules import Condition, Rule, RuleList
from trainers.errors import InputError

pytestmark = pytest.mark.slow

LOANS = Question(decision="approved", sensitive="group", drop=("repaid",))


def test_the_first_rule_that_holds_decides_and_reads_as_written():
    rich = Condition(column="income", test=">", value=1_250_000.0)
    unknown = Condition(column="income", test="is missing")
    north = Condition(column="district", test="is", value="north")
    rules = RuleList(
        rules=(Rule(conditions=(rich, north), positive=False), Rule(conditions=(unknown,), positive=False)),
        otherwise=True,
    )
    table = pd.DataFrame({"income": [2e6, 2e6, None, 5], "district": [" north", "south", "south", "north"]})
    assert rules.decide(table).tolist() == [False, True, False, True]
    assert str(rules).splitlines() == [
        "if income > 1250000 and district is north: negative",
        "else if income is missing: negative",
        "else positive",
    ]


@pytest.mark.parametrize("beta", [0, 0.3, 0.9])
def test_the_search_scores_a_list_as_fairlearn_does(loans, beta):
    loans["group"] = np.where(loans.debt > 1, "c", loans.group)
    loans.loc[::7, ["income", "district"]] = None
    fits = Laundry(cases_of(loans, LOANS), np.arange(len(loans))).search(beta, max_rules=3)
    for fit in fits[:: len(fits) // 5]:
        decided = fit.rules.decide(loans)
        assert fit.error == pytest.approx((decided != loans.approved).mean())
        assert fit.gap == pytest.approx(
            demographic_parity_difference(decided, decided, sensitive_features=loans.group)
        )


def test_a_rule_that_changes_nothing_is_pruned(loans):
    laundry = Laundry(cases_of(loans, LOANS), np.arange(len(loans)))
    fit = min(laundry.search(0, max_rules=2), key=lambda fit: fit.loss(0))
    idle = fit.rules.model_copy(update={"rules": (*fit.rules.rules, fit.rules.rules[0].model_copy())})
    pruned = laundry.pruned(replace(fit, rules=idle)).rules
    assert len(pruned.rules) == 2
    assert pruned.decide(loans).tolist() == fit.decided.tolist()


def test_the_front_runs_from_the_true_rules_to_a_list_that_hides_the_gap(loans):
    audit = audit_explanation(loans, LOANS, max_rules=3)
    truest, washed = audit.front[0], audit.front[audit.half_gap]
    assert (truest.fidelity, len(truest.rules.rules)) == (1, 2)
    assert truest.gap == pytest.approx(audit.held_out_gap)
    assert audit.gap > 0.2
    assert washed.gap < 0.7 * audit.gap
    assert washed.fidelity > audit.constant_fidelity + 0.2
    assert audit == audit_explanation(loans, LOANS, max_rules=3)


def test_rules_fitted_to_noise_get_no_credit():
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.normal(size=(400, 8))).assign(
        approved=np.arange(400) % 2, group=random.integers(0, 2, 400)
    )
    audit = audit_explanation(table, Question(decision="approved", sensitive="group"), max_rules=3)
    assert (audit.front[0].rules.decide(table.rename(columns=str)) == table.approved).mean() > 0.6
    assert max(explanation.fidelity for explanation in audit.front) < 0.6


def test_a_table_with_nothing_to_fit_on_is_refused(loans):
    with pytest.raises(InputError, match="No column is left"):
        audit_explanation(loans[["approved", "group"]], Question(decision="approved", sensitive="group"))
    loans.loc[0, "group"] = "c"
    with pytest.raises(InputError, match="'c' has too few rows"):
        audit_explanation(loans, LOANS)
