import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from tests.support.people import loaded, people
from trainers.data.encode.encoder import TableEncoder
from trainers.data.read.tables import read_table, table_from
from trainers.errors import InputError
from trainers.serving.tables import Surprises


def test_numbers_become_bins_with_a_mark_for_missing_ones():
    encoder = TableEncoder.fit(pd.DataFrame({"x": [0, 10, 10, 30, np.nan] * 50}))
    encoded = encoder.transform(pd.DataFrame({"x": [-5, 5, 20, 99, np.nan]}))
    assert encoded.dtype == np.float32
    assert encoded.tolist() == [[0, 0, 0], [0.5, 0, 0], [1, 0.5, 0], [1, 1, 0], [1, 0, 1]]


def test_a_band_in_a_column_of_mostly_zeros_can_be_read_linearly():
    random = np.random.default_rng(0)
    gain = np.where(random.random(5000) < 0.92, 0, random.integers(1, 10_000, 5000))
    band = (gain > 3000) & (gain < 6000)
    encoded = TableEncoder.fit(frame := pd.DataFrame({"gain": gain})).transform(frame)
    assert LogisticRegression(C=100).fit(encoded, band).score(encoded[gain > 0], band[gain > 0]) > 0.95


def test_rare_and_new_categories_are_pooled_counted_and_not_stored():
    encoder = TableEncoder.fit(pd.DataFrame({"c": ["a"] * 5 + ["B"] * 5 + ["Ann Smith"]}))
    new = pd.DataFrame({"C": [" A", "b", "Ann Smith", "never seen"], "other": 1})
    assert encoder.transform(new).argmax(axis=1).tolist() == [0, 1, 2, 2]
    assert encoder.parse(new).positions.ravel().tolist() == [0, 1, -1, -1]
    assert "smith" not in encoder.model_dump_json().lower()


def test_an_embedding_is_only_standardised():
    frame = pd.DataFrame(np.random.default_rng(0).normal(3, 0.01, (50, 80))).add_prefix("e")
    assert TableEncoder.fit(frame).transform(frame) == pytest.approx(
        StandardScaler().fit_transform(frame), abs=1e-5
    )


def test_a_row_alone_in_a_file_is_read_as_it_was_in_training(tmp_path):
    table = people().assign(
        code=["01", "1", "2.50", "x", "none", "", "7", "true"] * 50, zone=[1, 2, 30, 4] * 100
    )
    inputs = loaded(table, tmp_path, categorical="zone").inputs
    encoder = TableEncoder.model_validate_json(TableEncoder.fit(inputs).model_dump_json())
    assert {column.name: column.width for column in encoder.columns}["zone"] == 4
    for row, expected in enumerate(encoder.transform(inputs)[:8]):
        table[row : row + 1].to_csv(tmp_path / "one.csv", index=False)
        assert encoder.transform(read_table(tmp_path / "one.csv")).tolist() == [expected.tolist()]


@pytest.mark.parametrize(
    ("frame", "cause"), [({"x": ["1", "many"]}, "row 2 has 'many'"), ({"y": [1]}, "no column 'x'")]
)
def test_a_table_that_the_model_cannot_read_is_refused(frame, cause):
    with pytest.raises(InputError, match=cause):
        TableEncoder.fit(pd.DataFrame({"x": [1, 2]})).transform(pd.DataFrame(frame))


def test_categories_count_people_and_never_list_an_address():
    person = np.arange(600) // 12
    frame = pd.DataFrame(
        {"name": "name " + pd.Series(person).astype(str), "ward": person % 5, "doctor": "a@example.org"}
    )
    encoder = TableEncoder.fit(frame.astype(str), person)
    assert [column.known for column in encoder.columns] == [(), tuple("01234"), ()]


@pytest.mark.parametrize("others", [0, 70], ids=["binned", "standardised"])
@pytest.mark.parametrize("seed", range(3))
def test_no_stored_number_is_one_persons(seed, others):
    random, person = np.random.default_rng(seed), np.arange(3000) // 12
    each = (
        pd.DataFrame(random.normal(size=(250, others)))
        .add_prefix("e")
        .assign(
            serial=np.arange(250) + 1000,
            passport=random.integers(10**8, 10**9, 250),
            wealth=[7_654_321.5, *random.lognormal(8, 1, 249).round(2)],
            fine=[987.5, *[0] * 249],
            dose=[12.25, *[np.nan] * 249],
        )
    )
    stored = {column.name: column for column in TableEncoder.fit(each.loc[person], person).columns}
    for name in each.columns[others:]:
        numbers = {*stored[name].edges, stored[name].centre} - {0}
        assert not numbers & set(each[name]) or (others and name == "serial")
    assert max(stored["wealth"].edges, default=0) < each.wealth.nlargest(2).min() * 2
    assert (stored["fine"].centre, stored["fine"].scale, stored["dose"].centre) == (0, 1, 0)
    assert others or len(stored["passport"].edges) > 20


@pytest.mark.parametrize("trained", [bool, int])
def test_true_is_one(tmp_path, trained):
    flag = np.arange(400) % 3 == 0
    inputs = loaded(people().assign(flag=flag.astype(trained)), tmp_path).table[["flag"]]
    for cells in flag, flag * 1, np.where(flag, "TRUE", "0.0"):
        assert (
            TableEncoder.fit(inputs).transform(table_from(pd.DataFrame({"flag": cells})))[:, 0].tolist()
            == flag.tolist()
        )


@pytest.mark.parametrize("other", ["V12", "401.9"])
def test_codes_that_differ_by_a_last_zero_are_two(tmp_path, other):
    table = people().assign(code=["250.1", "250.10", other, "38.90"] * 100)
    encoder = TableEncoder.fit(loaded(table, tmp_path, categorical="code").table[["code"]])
    assert set(encoder.columns[0].known) == {"250.1", "250.10", other.lower(), "38.90"}
    (tmp_path / "new.csv").write_text("code\n250.1\n250.10\n")
    assert encoder.transform(read_table(tmp_path / "new.csv", text=["code"])).argmax(1).tolist() == [0, 1]
    assert encoder.parse(pd.DataFrame({"code": [38.9]})).positions.item() == 2


@pytest.mark.parametrize(("factor", "named"), [(1, False), (1.2, False), (1000, True), (0.001, True)])
def test_numbers_in_another_unit_are_named(factor, named):
    old, new = (pd.DataFrame({"pay": np.random.default_rng(seed).normal(50, 9, 500)}) for seed in (0, 1))
    encoder = TableEncoder.fit(old)
    said = Surprises(encoder).count(encoder.parse(new * factor))
    assert ["'pay' lies far outside" in each for each in said] == [True] * named
