"""`hpo measure` on another model's outputs, against fairlearn and scikit-learn."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from sklearn import metrics

from hpo import InputError, measure
from tests.support.browser import Phone, assert_tab_reaches_everything, out_of_sight
from tests.support.command import hpo
from trainers.metrics.results import Figures

ROLES = {"target": "y", "sensitive": "race", "private": "old"}
FLAGS = ["--target", "y", "--sensitive", "race", "--private", "age>=50", "--prediction", "decision"]


def decisions(rows=6000):
    random = np.random.default_rng(0)
    race, age = random.choice(["a", "b", "<b>c</b>"], rows), random.integers(20, 80, rows)
    y, w = random.random(rows) < age / 100, random.gamma(2, size=rows) + 0.1
    score = 1 / (1 + np.exp(1 - 2 * y - (race == "a") * w / 3 + random.normal(size=rows)))
    table = {"y": y * 1, "race": race, "age": age, "old": age >= 50, "w": w, "score": score}
    return pd.DataFrame(table).assign(decision=(score > 0.5) * 1)


TABLE = decisions()


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(
    ("gap", "oracle"),
    [
        ("equalised_odds", fair.equalized_odds_difference),
        ("demographic_parity", fair.demographic_parity_difference),
        ("tpr", fair.true_positive_rate_difference),
        ("fpr", fair.false_positive_rate_difference),
        ("accuracy", fair.accuracy_score_difference),
    ],
)
def test_the_figures_are_fairlearns(weight, gap, oracle):
    found = measure(TABLE, **ROLES, prediction="decision", weight=weight, metrics={"gap": gap})
    pair, weights = (TABLE.y, TABLE.decision), TABLE[weight] if weight else None
    assert found.fairness_gap == pytest.approx(
        oracle(*pair, sensitive_features=TABLE.race, sample_weight=weights)
    )
    assert found.utility == pytest.approx(metrics.balanced_accuracy_score(*pair, sample_weight=weights))
    for group in found.groups:
        members = (TABLE.race == group.name) * (TABLE.w if weight else 1.0)
        rates = [
            rate(*pair, sample_weight=members) for rate in (fair.true_positive_rate, fair.false_positive_rate)
        ]
        assert [group.tpr, group.fpr] == pytest.approx(rates)
    # The best reading of one bit is the bit itself.
    best = metrics.balanced_accuracy_score(TABLE.old, TABLE.decision, sample_weight=weights)
    assert found.attacker_accuracy == pytest.approx(best, abs=1e-3)


def test_a_score_gives_the_auc_and_an_embedding_is_attacked():
    table = TABLE[:600].assign(e_0=lambda rows: rows.age + rows.w, e_1=lambda rows: rows.score**2)
    found = measure(table, **ROLES, score="score", features="E_", metrics={"utility": "auc"}, unseen=True)
    assert found.utility == pytest.approx(metrics.roc_auc_score(table.y, table.score))
    assert found.extra["accuracy"] == pytest.approx((table.y == table.decision).mean())
    assert (found.released, found.attacker_bound) == (("score", "e_0", "e_1"), None)
    assert found.attacker_accuracy > 0.95


def test_a_regression_has_an_r_squared():
    table = TABLE.assign(guess=TABLE.decision * 10 + 45)
    found = measure(table, **ROLES | {"target": "age"}, prediction="guess", regression=True, weight="w")
    assert found.utility == pytest.approx(metrics.r2_score(table.age, table.guess, sample_weight=table.w))


@pytest.mark.parametrize(
    ("y", "target", "decision"),
    [
        (["no", "yes"], "y", ["No", " YES"]),
        (["no", "yes"], "y", [0, 1]),
        ([0, 1], "y", [False, True]),
        ([1, 2], "y", [1.0, 2.0]),
        ([1, 2], {"column": "y", "names": {1: "bad", 2: "good"}}, [1, 2]),
        ([10, 90], {"column": "y", "at_least": 50}, [0, 1]),
        ([10, 90], {"column": "y", "at_least": 50}, [49.5, 51]),
        (["bad", "good"], {"column": "y", "one_of": ["good"]}, ["bad", "good"]),
    ],
)
def test_predictions_may_be_written_in_any_plain_way(y, target, decision):
    table = TABLE.assign(y=np.take(y, TABLE.y), decision=np.take(decision, TABLE.decision))
    found = measure(table, **ROLES | {"target": target}, prediction="decision")
    assert found.extra["TPR"] == pytest.approx(metrics.recall_score(TABLE.y, TABLE.decision))


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"prediction": None}, "Name the model's output"),
        ({}, {"prediction": "y"}, "the target itself"),
        ({}, {"prediction": "score"}, "give probabilities with --score"),
        ({"y": TABLE.y + 1}, {}, "'decision' has '0'"),
        ({"decision": TABLE.decision.drop(7)}, {}, "missing in 1 rows, first in row 8"),
        ({}, {"prediction": None, "score": "w"}, "no probability"),
        ({}, {"features": "z"}, "No column of features"),
        ({"zip": 1}, {"features": "z"}, "as a whole word"),
        ({"w": TABLE.w.mask(TABLE.index == 4, 1e300)}, {"weight": "w"}, "row 5 has 1e"),
        ({}, {"metrics": {"gap": "odds"}}, "metrics.gap"),
    ],
)
def test_what_cannot_be_measured_is_refused(columns, options, message):
    with pytest.raises(InputError, match=message):
        measure(TABLE.assign(**columns), **ROLES | {"prediction": "decision"} | options)


def test_a_persons_rows_count_once_and_rows_left_out_are_reported():
    once = measure(TABLE[:1000], **ROLES, prediction="decision", unseen=True)
    table = pd.concat([TABLE[:1000].reset_index(names="client")] * 5 + [TABLE[:3].assign(y=np.nan)])
    often = measure(table, **ROLES, prediction="decision", unseen=True)
    assert often.attacker_bound == once.attacker_bound > once.attacker_accuracy
    assert often.intervals.utility == pytest.approx(once.intervals.utility, abs=0.005)
    assert "'y' is unknown" in " ".join(often.notes)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("target", ["y", {"column": "y", "one_of": "Healthy"}])
def test_decisions_are_read_by_the_codes_of_value_labels(tmp_path, first, target):
    table = TABLE[["race"]].assign(y=TABLE.y + first, decision=TABLE.decision + first)
    labels = {"y": {first: "Healthy", first + 1: "Cancer"}}
    table.to_stata(tmp_path / "t.dta", write_index=False, value_labels=labels)
    found = measure(tmp_path / "t.dta", target=target, sensitive="race", prediction="decision")
    assert found.utility == pytest.approx(metrics.balanced_accuracy_score(TABLE.y, TABLE.decision))


def towns(count, rows=1500):
    """Nearly everyone in a town has one value of `old`, and the model decides by town."""
    random = np.random.default_rng(2)
    town = random.integers(count, size=rows)
    old = (town % 3 == 0) ^ (random.random(rows) < 0.01)
    table = TABLE[:rows].drop(columns="age").assign(town=np.char.add("t", town.astype(str)), old=old)
    return table.assign(z0=random.permutation(count)[town], decision=0)


def test_attackers_learn_across_a_guessed_person_but_not_across_a_stated_one():
    table, roles = towns(30), ROLES | {"prediction": "decision", "features": "z", "unseen": True}
    guessed, stated, plain = (measure(table, **roles, group=group) for group in (None, "town", ""))
    looked_up = table.old.groupby(table.z0).transform("mean") > 0.5
    truth = metrics.balanced_accuracy_score(table.old, looked_up)
    assert "'town' count as one person" in " ".join(guessed.notes)
    assert guessed.attacker_accuracy == plain.attacker_accuracy == pytest.approx(truth, abs=0.01)
    assert stated.attacker_accuracy < 0.8
    assert guessed.attacker_bound >= max(stated.attacker_bound, plain.attacker_bound)
    assert guessed.intervals.utility == stated.intervals.utility


def test_a_guess_of_few_people_refuses_nothing():
    table = towns(11).assign(race=lambda rows: rows.old.map({True: "a", False: "b"}))
    found = measure(table, **ROLES, prediction="decision", features="z")
    assert "'town'" in " ".join(found.notes)
    assert found.attacker_accuracy > 0.95


@pytest.mark.parametrize(
    ("prefix", "wanted"),
    [("z", ["z0", "Z_a", "zBar"]), ("z_", ["Z_a"]), ("emb", ["embedding_1", "embedding_2"])],
)
def test_a_prefix_of_features_ends_with_a_word(prefix, wanted):
    names = "z0", "Z_a", "zBar", "zip", "zone5", "embedding_1", "embedding_2", "embassy"
    table = TABLE[:300].assign(**dict.fromkeys(names, 1))
    found = measure(table, target="y", sensitive="race", prediction="decision", features=prefix)
    assert list(found.released[1:]) == wanted


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float64"])
def test_a_score_is_cut_in_its_own_precision(dtype):
    table = TABLE.assign(score=TABLE.score.round(1).astype(dtype))
    found = measure(table, target="y", sensitive="race", score="score", threshold=0.6)
    assert found.extra["TPR"] == pytest.approx(metrics.recall_score(TABLE.y, TABLE.score.round(1) > 0.65))


def test_a_probability_may_be_a_rounding_error_above_1():
    table = TABLE.assign(score=TABLE.decision * np.float32(1.0000001))
    found = measure(table, target="y", sensitive="race", score="score")
    assert found.extra["accuracy"] == pytest.approx((TABLE.y == TABLE.decision).mean())


@pytest.mark.parametrize("output", [{"score": "score"}, {"prediction": "decision"}])
@pytest.mark.parametrize("names", [("healthy", "sick"), ("well", "ill")])
def test_outputs_for_another_order_of_the_classes_are_pointed_out(output, names):
    found = measure(TABLE.assign(y=np.take(names, TABLE.y)), target="y", sensitive="race", **output)
    assert ("worse than guessing" in " ".join(found.notes)) == (found.utility < 0.5) == (names[0] == "well")


@pytest.mark.parametrize("scale", [1e-300, 1e305])
def test_only_the_ratios_of_weights_matter(scale):
    usual, scaled = (
        measure(TABLE.assign(w=TABLE.w * factor), **ROLES, prediction="decision", weight="w")
        for factor in (1, scale)
    )
    assert scaled.values == pytest.approx(usual.values)


def test_repeated_sensitive_attributes_are_combined_and_a_cut_is_named(tmp_path):
    TABLE.to_csv(table := tmp_path / "t.csv", index=False)
    page = tmp_path / "page.html"
    ran = hpo("measure", table, *FLAGS, "--sensitive", "old", "--unseen", "--format", "json", "--out", page)
    found = json.loads(ran.out)
    gap = fair.equalized_odds_difference(TABLE.y, TABLE.decision, sensitive_features=TABLE[["race", "old"]])
    assert (found["fairness_gap"], found["private"]) == (pytest.approx(gap), "age ≥ 50")
    assert "age ≥ 50" in page.read_text("utf-8").partition("Certificate")[2]
    assert "on age ≥ 50" in " ".join(hpo("measure", table, *FLAGS).out.split())
    assert hpo("measure", table, *FLAGS, "--prediction", "old").status == 2
    assert hpo("measure", table, *FLAGS, "--out", tmp_path / "page.pdf").status == 2


def test_the_command_needs_neither_a_database_nor_torch(tmp_path, home):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    command = [sys.executable, "-X", "importtime", "-m", "hpo", "measure", tmp_path / "t.csv", *FLAGS]
    ran = subprocess.run([*command, "--format", "json"], capture_output=True, text=True, check=True)
    found = json.loads(ran.stdout)
    assert set(Figures.model_fields) <= set(found)
    assert found["attacker_bound"] is None
    assert not {"torch", "sklearn", "lightgbm", "scipy.stats._stats_py"} & set(ran.stderr.split())
    assert not home.exists()


def test_the_report_keeps_names_as_text_and_replaces_only_itself(tmp_path):
    TABLE.to_csv(table := tmp_path / "t.csv", index=False)
    page = tmp_path / "page.html"
    for _ in "written", "replaced":
        ran = hpo("measure", table, *FLAGS, "--unseen", "--out", page)
        assert (ran.status, "any attacker, at most" in ran.out) == (0, True)
    found = measure(table, **ROLES, prediction="decision", unseen=True)
    for html in page.read_text("utf-8"), found._repr_html_():
        assert all(
            text in html for text in ("&lt;b&gt;c", f"{found.attacker_bound:.3f}", f"{found.utility:.3f}")
        )
    assert len(repr(found)) < 100
    page.write_text("mine")
    assert (hpo("measure", table, *FLAGS, "--out", page).status, page.read_text()) == (2, "mine")
    assert hpo("measure", table, *FLAGS, "--out", table, "--force").status == 2


def test_an_attribute_may_be_left_out_and_of_several_the_worst_counts(tmp_path):
    TABLE.to_csv(table := tmp_path / "t.csv", index=False)
    command = "measure", table, "--target", "y", "--prediction", "decision", "--out", tmp_path / "page.html"
    ran = hpo(*command, "--sensitive", "race", "--unseen")
    assert ("gap ↓" in ran.out, "attacker" in ran.out) == (True, False)
    assert "Attacker" not in (tmp_path / "page.html").read_text("utf-8")
    found = json.loads(hpo(*command, "--private", "old", "--private", "w>=2", "--format", "json").out)
    assert found["fairness_gap"] is None
    assert found["attacker_accuracy"] == measure(TABLE, **ROLES, prediction="decision").attacker_accuracy


def test_the_report_shows_its_figures_offline_and_on_a_phone(tmp_path, page):
    found = measure(TABLE, **ROLES, prediction="decision", unseen=True)
    page.goto(found.report(tmp_path / "page.html").as_uri())
    phone = Phone(page)
    assert page.locator(".objective strong").all_inner_texts() == [f"{value:.3f}" for value in found.values]
    assert out_of_sight(page) == []
    assert_tab_reaches_everything(page)
    for table in page.locator(".scroll").all():
        phone.assert_scrolls_from(table)
    assert (page.outside, page.errors) == ([], [])
