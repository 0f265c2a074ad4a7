import numpy as np
import pandas as pd
import pytest

from tests.support.needs import real_data
from tests.support.people import loaded, people, settings_for, visits
from trainers.data.load import load_samples
from trainers.data.read.sets.adult import COLUMNS, PACKAGED
from trainers.data.roles.copies import contents
from trainers.errors import InputError
from trainers.metrics.privacy.evaluator import PrivacyEvaluator
from trainers.metrics.settings import MetricSettings


def whole(samples, person):
    return pd.Series(samples.split).groupby(np.asarray(person)).nunique().max() == 1


@pytest.mark.parametrize(
    ("count", "each"),
    [(250, 12), (400, 2), (80, 110), (500, [30] * 50 + [1] * 450), (900, [2] * 30 + [1] * 870)],
)
def test_people_are_found_at_any_number_of_rows_each(tmp_path, count, each):
    table = visits(count, each)
    samples = loaded(table, tmp_path, group=None)
    assert whole(samples, table.Mitglied)
    assert (len(set(samples.person)), samples.person_columns) == (count, ("Mitglied",))
    assert "Mitglied" not in samples.table


@pytest.mark.parametrize("same", [["sex"], ["outcome"], ["sex", "age"]])
@pytest.mark.parametrize("first", [1, 7_000_000])
def test_one_constant_label_shows_a_column_of_numbers_to_be_people(tmp_path, same, first):
    table = visits(150, 4, same)
    table["会員"] = first + table.pop("Mitglied").str[1:].astype(int) * (1 if first == 1 else 997)
    assert loaded(table, tmp_path, group=None).person_columns == ("会員",)


def test_without_an_id_a_measurement_that_never_changes_ties_the_rows(tmp_path):
    table = visits(200, 4, ["sex", "age", "outcome", "score"])
    samples = loaded(table.drop(columns="Mitglied"), tmp_path, group=None)
    assert whole(samples, table.Mitglied)
    assert "score" in samples.table


def with_visits():
    table = visits(150, 12)
    return table.assign(
        visit=table.Mitglied + "/" + (table.index % 6).astype(str), name="Dr " + table.Mitglied
    )


@pytest.mark.parametrize(("group", "format"), [(None, 3), ("Mitglied", 3), (None, 2), ("visit", 2)])
def test_the_coarsest_unit_counts_and_no_name_is_an_input(tmp_path, group, format):
    samples = loaded(with_visits(), tmp_path, group=group, format=format)
    assert len(set(samples.person)) == 150
    assert list(samples.table) == ["city", "income", "ratio", "score"]


def test_a_stated_group_wins_over_a_coarser_column_which_is_pointed_out(tmp_path):
    samples = loaded(table := with_visits(), tmp_path, group="visit")
    assert (len(set(samples.person)), len(samples.readings)) == (table.visit.nunique(), 1)
    assert "same 'Mitglied' share their labels" in " ".join(samples.notes)


@pytest.mark.parametrize("keys", [{"group": "family"}, {"keep": "given"}, {"categorical": "given"}])
def test_given_names_are_neither_people_nor_withheld_against_the_users_word(tmp_path, keys):
    table = people(1200)
    table["given"] = table.sex + np.random.default_rng(1).integers(80, size=1200).astype(str)
    assert loaded(table, tmp_path, group=None).person_columns == ("given",)
    samples = loaded(table, tmp_path, **{"group": None} | keys)
    assert "given" in samples.table
    assert "given" not in (*samples.person_columns, *" ".join(samples.notes).split("'"))


def test_a_guess_keeps_rows_together_but_attackers_also_go_without_it(tmp_path):
    table = visits(150, 4)
    guessed, plain = loaded(table, tmp_path, group=None).readings
    assert (len(set(guessed.person)), len(set(plain.person))) == (150, 600)
    assert whole(plain, table.Mitglied)
    assert len(loaded(table, tmp_path, group="Mitglied").readings) == 1


def test_a_study_of_segregated_towns_finds_their_leak_and_counts_towns_in_its_interval(tmp_path):
    table, random = people(4000), np.random.default_rng(3)
    town = random.integers(50, size=len(table))
    table = table.assign(town=np.char.add("t", town.astype(str)), age=np.where(town % 2, 30, 50))
    samples = loaded(table.drop(columns="family"), tmp_path, group=None)
    attack = PrivacyEvaluator(samples, MetricSettings())
    assert samples.person_columns == ("town",)
    assert attack.by_counting(town) == pytest.approx((1, 1))
    # A town's decision agrees with its class in three towns of four, and the test rows are of ten towns.
    decision = ((town % 2) ^ (town % 8 < 2)).astype(np.float32)[:, None]
    low, high = attack.leaks(decision, discrete=True)[1].interval
    assert low < 0.72 < high
    assert high - low > 0.25


def test_a_dropped_column_still_names_people_and_a_given_split_must_respect_it(tmp_path):
    table = visits(150, 4)
    assert whole(loaded(table, tmp_path, group=None, drop="Mitglied"), table.Mitglied)
    with pytest.raises(InputError, match="groups of 'Mitglied'"):
        loaded(table.assign(fold=["train", "test"] * 300), tmp_path, group=None, split="fold")


@pytest.mark.parametrize("fresh", [np.arange(1200), [f"r{row}" for row in range(1200)]])
@pytest.mark.parametrize("coarse", [False, True])
def test_rows_copied_under_fresh_ids_share_a_split(tmp_path, fresh, coarse):
    table = people(600).drop(columns="family")
    if coarse:  # No value is nearly unique.
        table = table.assign(
            income=table.income // 3000, score=table.score // 200, ratio=table.ratio.round(1)
        )
    samples = loaded(pd.concat([table, table]).assign(ref=fresh), tmp_path, group=None)
    assert (samples.split[:600] == samples.split[600:]).all()
    assert samples.person_columns == ()


@pytest.mark.parametrize(
    ("file", "target", "sensitive", "private"),
    [
        ("adult", "income", "sex", {"column": "race", "one_of": "White"}),
        (
            "acs/tx2018.csv",
            {"column": "PINCP_DECILE", "one_of": [8, 9]},
            "SEX",
            {"column": "AGEP", "at_least": 40},
        ),
        ("compas/compas-scores-two-years.csv", "two_year_recid", "sex", "age_cat"),
    ],
)
def test_ordinary_categories_raise_no_alarm(tmp_path, file, target, sensitive, private):
    if file == "adult":
        pd.read_csv(PACKAGED / "adult.data.gz", names=COLUMNS).to_csv(path := tmp_path / "t.csv", index=False)
    else:
        folder, name = file.split("/")
        pd.read_csv(real_data(folder) / name, na_values="N").to_csv(path := tmp_path / "t.csv", index=False)
    samples = load_samples(
        settings_for(path, target=target, sensitive=sensitive, private=private, group=None), tmp_path
    )
    assert samples.person_columns == ()
    assert len(set(samples.person)) > 0.999 * len(samples)


def test_copies_do_not_make_an_amount_look_like_an_id(tmp_path):
    table = people(150).assign(family=None, income=np.random.default_rng(0).permutation(150) + 500)
    samples = loaded(pd.concat([table] * 25), tmp_path, group=None)
    assert (len(set(samples.person)), samples.person_columns) == (150, ())
    assert "income" in samples.table


@pytest.mark.parametrize("columns", [3, 200])
def test_equal_rows_are_numbered_as_pandas_does_however_many_columns_there_are(columns):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(0, 3, (40, columns))).sample(300, replace=True, random_state=0)
    table[0] = random.choice([0, 1, np.nan], 300)  # An overflow would lose the first column.
    wanted = table.groupby(list(table), sort=False, dropna=False).ngroup()
    assert contents(table).tolist() == wanted.tolist()
