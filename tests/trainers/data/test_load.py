from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from tests.support.people import loaded, people, settings_for
from trainers.data import limits
from trainers.data.encode.encoder import TableEncoder
from trainers.data.load import load_samples
from trainers.data.samples import Split
from trainers.data.settings import DataSettings
from trainers.data.summary import DataSummary, summarise
from trainers.errors import InputError
from trainers.serving.tables import Surprises

TABLE = people()
FOLDS = np.repeat(["Train", "val", "TEST"], [240, 80, 80])


def test_label_columns_are_no_inputs_unless_kept(tmp_path):
    assert list(loaded(TABLE, tmp_path, drop="ratio").inputs) == ["city", "income", "score"]
    assert "sex" in loaded(TABLE, tmp_path, keep="sex").inputs


def test_neither_a_repeat_of_the_target_nor_a_saved_index_is_an_input(tmp_path):
    pd.concat([TABLE, TABLE.outcome], axis=1).to_csv(tmp_path / "t.csv")
    assert list(load_samples(settings_for(tmp_path / "t.csv"), tmp_path).inputs) == [
        "city",
        "income",
        "ratio",
        "score",
    ]


@pytest.mark.parametrize("seed", range(3))
def test_splits_meet_their_shares_and_keep_groups_whole(tmp_path, seed):
    table = TABLE.assign(family=np.random.default_rng(seed).integers(150, size=400))
    samples = loaded(table, tmp_path, seed=seed, validation=0.25, test=0.15)
    assert pd.Series(samples.split).groupby(table.family).nunique().max() == 1
    assert np.bincount(samples.split) == pytest.approx([240, 100, 60], abs=8)


def test_splits_follow_the_seed_and_not_the_order_of_rows(tmp_path):
    split = loaded(TABLE, tmp_path).split
    shuffled = TABLE.sample(frac=1, random_state=0)
    assert (loaded(shuffled, tmp_path).split == split[shuffled.index]).all()
    assert (loaded(TABLE, tmp_path, seed=1).split != split).mean() > 0.3


@pytest.mark.parametrize("group", ["family", None])
def test_scrambling_the_test_labels_changes_nothing_else(tmp_path, group):
    keys = {"group": group, "skew": {"group": "female"}, "balanced": True}
    before = loaded(TABLE, tmp_path, **keys)
    test, scrambled = before.rows(Split.TEST), TABLE.copy()
    for seed, name in enumerate(["outcome", "sex", "age"]):
        scrambled.loc[test, name] = np.random.default_rng(seed).permutation(TABLE.loc[test, name])
    after = loaded(scrambled, tmp_path, **keys)
    assert (after.split == before.split).all()
    assert (after.weight == before.weight)[before.split != Split.TEST].all()
    assert after.notes == before.notes


def test_a_split_column_is_obeyed_and_what_it_lacks_comes_from_training(tmp_path):
    assert (
        loaded(TABLE.assign(fold=FOLDS), tmp_path, split="fold").split.tolist()
        == [0] * 240 + [1] * 80 + [2] * 80
    )
    samples = loaded(TABLE.assign(fold=["train"] * 300 + ["test"] * 100), tmp_path, split="fold")
    assert samples.rows(Split.TEST).tolist() == list(range(300, 400))
    assert len(samples.rows(Split.VALIDATION)) == 60


def test_people_are_kept_together_even_if_nobody_named_the_column(tmp_path):
    table = TABLE.rename(columns={"family": "PatientID"})
    samples = loaded(table, tmp_path, group=None)
    assert pd.Series(samples.split).groupby(table.PatientID).nunique().max() == 1
    assert "'PatientID'" in samples.notes[0]
    assert len(set(loaded(table, tmp_path, group="").person)) == 400


def test_copied_rows_share_a_split(tmp_path):
    samples = loaded(pd.concat([TABLE, TABLE[:100]]), tmp_path, group=None, drop="family")
    assert (samples.split[:100] == samples.split[400:]).all()
    assert (samples.person[:100] == samples.person[400:]).all()


def test_a_copy_of_a_test_row_is_not_trained_on(tmp_path):
    table = TABLE.assign(fold=FOLDS)
    table = pd.concat([table, table[-10:].assign(fold="train")])
    samples = loaded(table, tmp_path, group=None, drop="family", split="fold")
    assert np.bincount(samples.split).tolist() == [240, 80, 80]
    assert samples.notes == ("Rows left out because a later split holds a copy of their input: 10.",)


@pytest.mark.parametrize("values", [2, 10])
def test_people_who_agree_by_chance_are_not_copies(tmp_path, values):
    answers = pd.DataFrame(np.random.default_rng(0).integers(values, size=(400, 3)), columns=list("abc"))
    assert (
        len(set(loaded(answers.join(TABLE[["outcome", "sex", "age"]]), tmp_path, group=None).person)) == 400
    )


def test_rows_without_a_target_are_left_out_and_others_may_lack_a_label(tmp_path):
    table = TABLE.copy()
    table.loc[:4, "outcome"], table.loc[5:11, "sex"], table.loc[20:22, "age"] = None, "?", np.nan
    samples = loaded(table, tmp_path)
    assert (len(samples), sum(samples.sensitive.codes < 0), sum(samples.private.codes < 0)) == (395, 7, 3)
    assert [
        count in note for count, note in zip(["5 of 400", "7 of", "3 of"], samples.notes, strict=True)
    ] == [True] * 3


def test_the_skew_thins_one_cell_and_balances_the_target(tmp_path):
    plain, skewed = loaded(TABLE, tmp_path), loaded(TABLE, tmp_path, skew={"group": "Female", "keep": 0.2})
    cell = (TABLE.outcome == "yes") & (TABLE.sex == "Female")
    assert cell[skewed.split == Split.TRAIN].sum() == round(0.2 * cell[plain.split == Split.TRAIN].sum())
    assert skewed.target.codes[skewed.rows(Split.TRAIN)].mean() == 0.5
    assert (skewed.rows(Split.TRAIN, Split.SPARE) == plain.rows(Split.TRAIN)).all()


def test_balancing_gives_every_cell_the_same_weight(tmp_path):
    table = TABLE.assign(age=TABLE.age.mask(TABLE.index % 20 == 0))
    samples = loaded(table, tmp_path, balanced=True)
    table = table.assign(weight=samples.weight, split=samples.split, older=table.age >= 40)
    held_out = table[table.split != Split.TRAIN]
    totals = held_out.dropna(subset="age").groupby(["split", "outcome", "sex", "older"]).weight.sum()
    assert totals.tolist() == pytest.approx([80 / 8] * 16)
    assert not held_out.weight[held_out.age.isna()].any()
    assert (table.weight[table.split == Split.TRAIN] == 1).all()


def test_a_regression_has_quantities(tmp_path):
    samples = loaded(TABLE, tmp_path, target="score", regression=True)
    assert samples.target.values.tolist() == TABLE.score.tolist()
    assert {cell.target for cell in summarise(samples).cells} == {None}


def test_an_input_that_is_the_answer_is_noted_wherever_figures_are_shown(tmp_path):
    assert "'paid'" in loaded(TABLE.assign(paid=TABLE.outcome.str.len()), tmp_path).notes[0]


@pytest.mark.parametrize(
    ("columns", "keys", "cause"),
    [
        ({}, {"target": "outcom"}, "Did you mean 'outcome'"),
        ({}, {"drop": ["cty"]}, "Did you mean 'city'"),
        ({}, {"keep": "outcome"}, "cannot be an input"),
        ({}, {"drop": ["city", "income", "ratio", "score"]}, "No column is left"),
        ({}, {"skew": {"group": "Women"}}, "no class 'Women'"),
        ({}, {"sensitive": "income"}, "more than the 100 classes"),
        ({}, {"private": {"column": "age", "at_least": 200}}, "'age < 200' in every row"),
        ({"outcome": "yes"}, {}, "'yes' in every row"),
        ({"outcome": None}, {}, "All 400 rows are left out"),
        ({"family": "one"}, {}, "split is empty"),
        ({"sex": ["Mael", *TABLE.sex[1:]]}, {}, "has sex = 'Mael', which 1 of all 400"),
        ({"outcome": TABLE.outcome.mask(TABLE.sex == "Male", "no")}, {}, "sex = 'Male' and outcome = 'yes'"),
        ({"age": TABLE.age.mask(TABLE.sex == "Male", 20)}, {"balanced": True}, "cannot be balanced"),
        ({"score": ["about 3", *TABLE.score[1:]]}, {}, "row 1 has 'about 3'"),
        ({"score": ["3,5", *TABLE.score[1:]]}, {}, "row 1 has '3,5'"),
        ({"score": [np.inf, *TABLE.score[1:]]}, {}, "row 1 has 'inf'"),
        ({"w": [-1] + [1] * 399}, {"weight": "w"}, "weight of 0 or more in every row, but row 1 has -1"),
        ({"p": 75}, {"score": "p"}, "probability from 0 to 1"),
        ({"p": 0.5, "q": 0.3}, {"score": ["p", "q"]}, "a sum of 1"),
        ({"p": 0.5}, {"target": "city", "score": "p"}, "each of the 3 classes"),
        ({"fold": ["tset", *FOLDS[1:]]}, {"split": "fold"}, "row 1 has 'tset'"),
        ({"fold": ["test", *FOLDS[1:]]}, {"split": "fold"}, "such as 'f000'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, columns, keys, cause):
    with pytest.raises(InputError, match=cause):
        loaded(TABLE.assign(**columns), tmp_path, **keys)


def test_too_many_categories_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CATEGORIES", 2)
    with pytest.raises(InputError, match="'city' has more than the 2 categories"):
        loaded(TABLE, tmp_path)


def test_the_fingerprint_is_of_content_however_it_was_saved(tmp_path):
    summary = summarise(loaded(TABLE, tmp_path))
    assert DataSummary.model_validate_json(summary.model_dump_json()) == summary
    assert sum(cell.rows for cell in summary.cells) == 400
    retyped = TABLE.assign(sex=TABLE.sex.str.upper(), city=TABLE.city.str.replace("'", "’"))
    retyped.iloc[:, ::-1].rename(columns=str.title).to_parquet(tmp_path / "other.parquet")
    assert (
        summary.differences(summarise(load_samples(settings_for(tmp_path / "other.parquet"), tmp_path))) == []
    )


@pytest.mark.parametrize(
    ("table", "keys", "difference"),
    [
        (TABLE.assign(score=[0, *TABLE.score[1:]]), {}, "the inputs differ"),
        (TABLE.assign(outcome=TABLE.outcome[::-1].tolist()), {}, "the target's labels differ"),
        (TABLE.drop(columns="city"), {}, "the input 'city' is missing"),
        (TABLE[:-1], {}, "there are 399 rows instead of 400"),
        (TABLE, {"seed": 1}, "the splits differ"),
    ],
)
def test_a_change_of_the_data_is_named(tmp_path, table, keys, difference):
    assert summarise(loaded(TABLE, tmp_path)).differences(summarise(loaded(table, tmp_path, **keys))) == [
        difference
    ]


def test_settings_survive_json():
    settings = settings_for(
        "t.csv", sensitive=["sex", {"column": "age", "one_of": [1, True]}], skew={"group": "x"}
    )
    assert DataSettings.model_validate_json(settings.model_dump_json()) == settings


@pytest.mark.parametrize(
    "keys", [{"kind": "images"}, {"image": "f"}, {"private": {"skin_tone": "face"}}, {"test": 0.8}]
)
def test_settings_that_contradict_each_other_are_refused(keys):
    with pytest.raises(ValidationError):
        settings_for("t.csv", **keys)


def test_data_that_has_moved_is_found_again(tmp_path):
    for folder in "labels", "images":
        (tmp_path / folder).mkdir()
    table = tmp_path / "labels" / "t.csv"
    table.touch()
    old = settings_for(Path("/old/labels/t.csv"), kind="images", image="f", root=Path("/old/images"))
    for place in tmp_path, table.parent, table:
        assert (old.located(place).path, old.located(place).root) == (table, tmp_path / "images")


def test_a_class_spelt_like_a_missing_value_counts_once_it_is_named(tmp_path):
    table = TABLE.assign(region=["AS", "EU", "NA", None] * 100)
    named = {"column": "region", "classes": ["AS", "EU", "NA"]}
    assert loaded(table, tmp_path, sensitive=named, skew={"group": "NA"}).sensitive.codes[:4].tolist() == [
        0,
        1,
        2,
        -1,
    ]
    assert loaded(table, tmp_path, sensitive={"column": "region", "one_of": "NA"}).sensitive.codes[
        :4
    ].tolist() == [0, 0, 1, -1]
    assert loaded(table, tmp_path, sensitive="region").sensitive.classes == ("AS", "EU")


def test_labels_tell_codes_apart_but_not_true_from_one(tmp_path):
    table = TABLE.assign(code=["250.1", "250.10"] * 200, sex=["True", "1", "FALSE", "0.0"] * 100)
    samples = loaded(table, tmp_path, private="code")
    assert (samples.private.classes, samples.sensitive.codes[:4].tolist()) == (
        ("250.1", "250.10"),
        [1, 1, 0, 0],
    )


def test_a_word_that_recurs_among_amounts_is_missing_in_training_and_later(tmp_path):
    blank = TABLE.assign(score=TABLE.score.mask(TABLE.index % 3 > 0), age=TABLE.age.mask(TABLE.index < 2))
    worded = blank.assign(
        score=blank.score.astype(object).fillna("Exempt"), age=blank.age.astype(object).fillna("N")
    )
    clean, samples = loaded(blank, tmp_path), loaded(worded, tmp_path)
    assert summarise(clean).differences(summarise(samples)) == []
    encoder = TableEncoder.of(samples)
    assert list(Surprises(encoder).count(encoder.parse(worded))) == []
    assert "'exempt' in 'score'" in samples.notes[0]
    assert (TableEncoder.of(samples).transform(worded) == TableEncoder.of(clean).transform(blank)).all()


def test_a_word_that_only_rows_without_a_target_have_is_known_at_prediction(tmp_path):
    children = TABLE.index < 20
    table = TABLE.assign(outcome=TABLE.outcome.mask(children), job=np.where(children, "N", TABLE.index % 2))
    assert TableEncoder.of(loaded(table, tmp_path)).transform(table).shape[0] == 400


def test_letters_among_codes_make_a_column_of_categories(tmp_path):
    codes = [*map(str, range(400, 438)), "V12", "E880.1"] * 10
    assert loaded(TABLE.assign(code=codes), tmp_path).table.code.tolist() == codes


def test_further_words_for_missing_hold_in_every_column_but_for_a_named_class(tmp_path):
    gaps = TABLE.index % 50 == 0
    table = TABLE.assign(outcome=TABLE.outcome.str[0].str.upper())
    marks = {"income": -999, "city": "n", "sex": "Refused", "age": -999}
    target = {"column": "outcome", "classes": ["N", "Y"]}
    clean = loaded(table.assign(**{name: table[name].mask(gaps) for name in marks}), tmp_path, target=target)
    marked = table.assign(**{name: table[name].mask(gaps, mark) for name, mark in marks.items()})
    samples = loaded(marked, tmp_path, target=target, missing=["N", "refused", -999])
    assert summarise(clean).differences(summarise(samples)) == []
    assert (TableEncoder.of(samples).transform(marked) == TableEncoder.of(clean).transform(clean.table)).all()


def test_row_weights_are_no_input_and_multiply_the_balancing_weights(tmp_path):
    table = TABLE.assign(w=TABLE.index % 40)
    plain, even = (loaded(table, tmp_path, weight="w", balanced=balanced) for balanced in (False, True))
    table = table[table.w > 0]
    assert ("w" in plain.table, plain.notes[0]) == (
        False,
        "10 of 400 rows are left out because their 'w' is 0.",
    )
    assert plain.weight == pytest.approx(table.w / 20)
    assert (even.row_weight == plain.weight).all()
    table = table.assign(weight=even.weight, factor=even.weight / table.w)[even.split == Split.TEST]
    cells = table.groupby(["outcome", "sex", table.age >= 40])
    assert cells.weight.sum().tolist() == pytest.approx([table.w.sum() / 20 / 8] * 8)
    assert cells.factor.std().max() < 1e-12


def test_scores_are_inputs_and_count_in_the_fingerprint(tmp_path):
    table = TABLE.assign(yes=np.where(TABLE.outcome == "yes", 0.75, 0.25), no=lambda rows: 1 - rows.yes)
    one, both = loaded(table, tmp_path, score="yes", drop="no"), loaded(table, tmp_path, score=["no", "yes"])
    assert one.score.tolist() == both.score.tolist() == table[["no", "yes"]].to_numpy().tolist()
    assert summarise(loaded(TABLE, tmp_path)).differences(summarise(one)) == [
        "the input 'yes' is new",
        "the existing model's scores differ",
    ]
    assert "worse than guessing" in " ".join(loaded(table, tmp_path, score=["yes", "no"]).notes)
    assert "worse" not in " ".join(both.notes)


def test_all_problems_are_named_at_once(tmp_path):
    table = TABLE.assign(
        score=["12kg", *TABLE.score[1:]], income=["lots", *TABLE.income[1:]], sex=["x", "y", *TABLE.sex[2:]]
    )
    with pytest.raises(InputError, match="5 problems") as refusal:
        loaded(table, tmp_path, drop="cty", weight="ratio")
    assert all(part in str(refusal.value) for part in ("'cty'", "'12kg'", "'lots'", "'x'", "'y'", "a weight"))


@pytest.mark.parametrize(
    ("attribute", "title"),
    [
        ("sex", "sex"),
        ({"column": "age", "at_least": 25, "below": 60.5}, "age ≥ 25 and < 60.5"),
        ({"column": "race", "one_of": [1], "names": {1: "White"}}, "race (White or other)"),
        (["sex", {"column": "age", "below": 18}], "sex & age < 18"),
        ({"each": ["sex", {"column": "pay", "at_least": 1_250_000}]}, "sex or pay ≥ 1250000"),
    ],
)
def test_an_attribute_is_named_with_its_rule(attribute, title):
    assert settings_for("t.csv", private=attribute).private.title == title


def test_an_empty_split_lets_the_seed_move_a_named_data_sets_test_rows(tmp_path):
    def tested(**keys):
        settings = DataSettings(kind="adult", target="income", sensitive="sex", **keys)
        samples = load_samples(settings, tmp_path)
        assert "split" not in samples.inputs
        return set(samples.rows(Split.TEST).tolist())

    assert tested(seed=0) == tested(seed=1)
    first, second = tested(split="", seed=0), tested(split="", seed=1)
    assert len(first) / 48842 == pytest.approx(0.2, abs=0.01)
    assert len(first & second) / len(first) == pytest.approx(0.2, abs=0.03)
