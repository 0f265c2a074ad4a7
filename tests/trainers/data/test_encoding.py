import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from tests.support.people import loaded, people
from trainers.data.encoding import TableEncoder
from trainers.data.tables import read_table
from trainers.errors import InputError


def test_numbers_become_ramps_with_a_mark_for_missing_ones():
    encoder = TableEncoder.fit(pd.DataFrame({"x": [0, 10, 10, 30, np.nan]}))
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
    assert encoder.unseen(new) == {"c": 2}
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
